import type { ChunkFormat } from '#model';
import { asCsv, type DriverValue } from '#kits/database/driver-rows';
import type { CopyQuery, ReadingSession } from '#kits/database/session';
import { ChangeTracking } from './change-tracking.js';
import { errorNumberOf } from './errors.js';
import { SqlServerSession } from './session.js';

const SNAPSHOT_NOT_ALLOWED = 3952;
const ALLOWS_SNAPSHOT = 'SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND snapshot_isolation_state = 1';

export class SqlServerReader extends SqlServerSession implements ReadingSession {
  readonly formats: ChunkFormat[] = ['csv'];
  readonly changeTable = new ChangeTracking(this);
  /** Whether a read without a snapshot must use locks to keep rows from moving. */
  locksRows = false;

  async *copyOut({ columns, from }: CopyQuery): AsyncGenerator<Uint8Array> {
    const values = columns.map(({ expression, column }) =>
      column.type.kind === 'float' || column.type.kind === 'binary'
        ? expression
        : this.dialect.toText(expression, column),
    );
    const rows = this.atOneMoment(`SELECT ${values.join(', ')} ${from}`);
    try {
      yield* asCsv(
        rows,
        columns.map(({ column }) => column),
      );
    } catch (error) {
      const failure = this.explain(error);
      await this.close();
      throw failure;
    }
  }

  /**
   * Reads under snapshot isolation if the database allows it. Without it, a scan can miss a row
   * that moves, or read it twice.
   */
  private async *atOneMoment(sql: string): AsyncGenerator<DriverValue[], void> {
    if ((await this.query(ALLOWS_SNAPSHOT)).length === 0) return yield* this.withoutSnapshot(sql);
    await this.execute('SET TRANSACTION ISOLATION LEVEL SNAPSHOT');
    let [delivered, refused] = [false, false];
    try {
      for await (const row of this.stream(sql)) {
        delivered = true;
        yield row;
      }
    } catch (error) {
      // A view or a query may read another database, which may not allow snapshots.
      refused = !delivered && errorNumberOf(error) === SNAPSHOT_NOT_ALLOWED;
      if (!refused) throw error;
    }
    await this.execute('SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
    if (refused) yield* this.withoutSnapshot(sql);
  }

  private async *withoutSnapshot(sql: string): AsyncGenerator<DriverValue[], void> {
    if (!this.locksRows) return yield* this.stream(sql);
    // In a deadlock the application's transaction must win. The read is tried again.
    await this.execute('SET DEADLOCK_PRIORITY LOW; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE');
    yield* this.stream(sql);
    await this.execute('SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
  }

  private async *stream(sql: string): AsyncGenerator<DriverValue[], void> {
    const request = this.request();
    const rows = request.toReadableStream({ highWaterMark: 256 });
    // Errors are ignored here, since the stream reports them too.
    const ended = request.batch(sql).catch(() => undefined);
    let abandoned = true;
    try {
      yield* rows as AsyncIterable<DriverValue[]>;
      abandoned = false;
    } catch (error) {
      abandoned = false;
      throw error;
    } finally {
      // An abandoned read closes the session, since the driver would otherwise fetch and discard
      // all remaining rows.
      await (abandoned ? this.close() : ended);
    }
  }
}
