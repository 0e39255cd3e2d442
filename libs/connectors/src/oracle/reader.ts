import { type ChunkFormat, MillraceError } from '#model';
import { asCsv, type DriverValue } from '#kits/database/driver-rows';
import { type CopyQuery, queryTexts, type ReadingSession, type Snapshots } from '#kits/database/session';
import { EXACT_VALUES, OracleSession } from './session.js';
import { isLarge } from './types.js';

const ROWS_AT_ONCE = 2000;
/** Fewer rows are fetched if they have large objects, since each object is kept whole in memory. */
const LARGE_ROWS_AT_ONCE = 100;

export class OracleReader extends OracleSession implements ReadingSession {
  readonly formats: ChunkFormat[] = ['csv'];
  readonly snapshots: Snapshots = {
    // Returns null if the user may not use DBMS_FLASHBACK, which Oracle reports as a missing
    // package.
    share: async () => {
      try {
        return (await queryTexts(this, 'SELECT DBMS_FLASHBACK.GET_SYSTEM_CHANGE_NUMBER FROM DUAL'))[0] ?? null;
      } catch (error) {
        if (['not_found', 'permission_denied'].includes(MillraceError.from(error).code)) return null;
        throw error;
      }
    },
  };

  async *copyOut({ columns, from, snapshot }: CopyQuery): AsyncGenerator<Uint8Array> {
    // Unlike AS OF SCN, this applies to every table that a query reads.
    if (snapshot !== null)
      await this.execute(`BEGIN DBMS_FLASHBACK.ENABLE_AT_SYSTEM_CHANGE_NUMBER(${BigInt(snapshot)}); END;`);
    const values = columns.map(({ expression, column }, index) => {
      const comesExact = column.type.kind === 'float' || column.type.kind === 'binary';
      return `${comesExact ? expression : this.dialect.toText(expression, column)} AS millrace_${index}`;
    });
    const types = columns.map(({ column }) => column);
    yield* asCsv(
      this.stream(`SELECT ${values.join(', ')} ${from}`, types.some(isLarge) ? LARGE_ROWS_AT_ONCE : ROWS_AT_ONCE),
      types,
    );
    if (snapshot !== null) await this.execute('BEGIN DBMS_FLASHBACK.DISABLE; END;');
  }

  private async *stream(sql: string, count: number): AsyncGenerator<DriverValue[]> {
    const options = { ...EXACT_VALUES, resultSet: true, fetchArraySize: count };
    const { resultSet } = await this.call(() => this.connection.execute<DriverValue[]>(sql, [], options));
    if (!resultSet) throw new MillraceError('internal', 'a query gave no result set');
    try {
      for (let rows; (rows = await this.call(() => resultSet.getRows(count))).length > 0;) yield* rows;
    } finally {
      await resultSet.close().catch(() => undefined);
    }
  }
}
