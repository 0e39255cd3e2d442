import type { TableName } from '#model';
import { queryTexts, type Session } from '../database/session.js';
import { SMALL_TABLE_BYTES, type TableActivity } from '../database/table-activity.js';
import { isOf } from './catalog.js';

/** The time of a write is kept in whole seconds, and a checkpoint is taken just before its own commit. */
const MARGIN_SECONDS = 2;

/** Goes by the times at which a table was made and last written to. InnoDB forgets the second when it restarts. */
export class MysqlActivity implements TableActivity {
  constructor(private readonly session: Pick<Session, 'query' | 'execute' | 'dialect'>) {}

  /** Null within a second of a write, since another write in that second would leave the same time. */
  version(table: Required<TableName>): Promise<string | null> {
    return this.ask(table, "CONCAT(create_time, '/', update_time)", 'update_time < NOW() - INTERVAL 1 SECOND');
  }

  checkpoint(table: Required<TableName>): Promise<string | null> {
    return this.ask(table, "CONCAT(create_time, '/', NOW())", `data_length >= ${SMALL_TABLE_BYTES}`);
  }

  async onlyGrewSince(table: Required<TableName>, checkpoint: string): Promise<boolean> {
    const [made, noted] = checkpoint.split('/').map((time) => this.session.dialect.literal(time));
    const untouched = `create_time = ${made} AND update_time <= ${noted} + INTERVAL ${MARGIN_SECONDS} SECOND`;
    return (await this.ask(table, '1', untouched)) !== null;
  }

  private async ask(table: Required<TableName>, value: string, condition: string): Promise<string | null> {
    const { session } = this;
    // MySQL 8 would otherwise answer from a cache that is up to a day old. MariaDB skips a comment with this version.
    await session.execute('SET autocommit = @@autocommit /*!80003 , information_schema_stats_expiry = 0 */');
    const [answer = null] = await queryTexts(
      session,
      `SELECT ${value} FROM information_schema.tables WHERE ${isOf(session.dialect, table)} AND ${condition}`,
    );
    return answer;
  }
}
