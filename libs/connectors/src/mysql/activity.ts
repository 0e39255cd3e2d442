import type { TableName } from '#model';
import { queryTexts, type Session } from '#kits/database/session';
import { SMALL_TABLE_BYTES, type TableActivity } from '#kits/database/table-activity';
import { isOf } from './catalog.js';

type Queries = Pick<Session, 'query' | 'execute' | 'dialect'>;

/**
 * The margin is needed because write times are in whole seconds, and a checkpoint is taken just
 * before its own commit.
 */
const MARGIN_SECONDS = 2;

/**
 * Detects changes from a table's creation time and last write time. InnoDB forgets the write time
 * when it restarts.
 */
export class MysqlActivity implements TableActivity {
  constructor(private readonly session: Queries) {}

  /**
   * Returns null within a second of a write, since another write in that second would not change
   * the time.
   */
  version(table: Required<TableName>): Promise<string | null> {
    return tableStatus(
      this.session,
      table,
      "CONCAT(create_time, '/', update_time)",
      'update_time < NOW() - INTERVAL 1 SECOND',
    );
  }

  checkpoint(table: Required<TableName>): Promise<string | null> {
    return tableStatus(this.session, table, "CONCAT(create_time, '/', NOW())", `data_length >= ${SMALL_TABLE_BYTES}`);
  }

  async onlyGrewSince(table: Required<TableName>, checkpoint: string): Promise<boolean> {
    const [made, noted] = checkpoint.split('/').map((time) => this.session.dialect.literal(time));
    const untouched = `create_time = ${made} AND update_time <= ${noted} + INTERVAL ${MARGIN_SECONDS} SECOND`;
    return (await tableStatus(this.session, table, '1', untouched)) !== null;
  }
}

/**
 * Selects a current value from the table's row in `information_schema.tables`. Returns null if the
 * condition is false.
 */
export async function tableStatus(
  session: Queries,
  table: Required<TableName>,
  value: string,
  condition: string,
): Promise<string | null> {
  // MySQL 8 would otherwise answer from a cache that is up to a day old. MariaDB skips a comment with this version.
  await session.execute('SET sql_safe_updates = 0 /*!80003 , information_schema_stats_expiry = 0 */');
  const [answer = null] = await queryTexts(
    session,
    `SELECT ${value} FROM information_schema.tables WHERE ${isOf(session.dialect, table)} AND ${condition}`,
  );
  return answer;
}
