import {
  addedColumn,
  type ComparedRows,
  type KeyRanges,
  type RangeChecksum,
  type RowSet,
  type RowStatus,
  TEXT,
} from '#model';
import { type HashedColumn, isLive, RowHashes, statusByCursor, statusInScope } from '#sql';
import { describeCursor, fromPosition } from './cursor-position.js';
import { describeOperand } from './describe-source.js';
import type { DescribedRelation } from './described-relation.js';
import type { ReadingSession } from './session.js';

const NULL_OPERAND = { sql: null, column: addedColumn('', TEXT) };

/** One side of a comparison, in any database. */
export class SqlRowSet implements RowSet {
  private constructor(
    private readonly session: ReadingSession,
    private readonly source: DescribedRelation,
    private readonly request: ComparedRows,
    private readonly hashes: RowHashes,
    private readonly status: string,
    private readonly rank: string,
  ) {}

  static async of(session: ReadingSession, source: DescribedRelation, request: ComparedRows): Promise<SqlRowSet> {
    const columns: HashedColumn[] = [];
    for (const column of request.columns) {
      const isNull = (column.column ?? column.expression) === undefined;
      const operand = isNull ? NULL_OPERAND : await describeOperand(session, source, 'compared', column);
      columns.push({ ...column, ...operand });
    }
    if (request.comparesLiveness) {
      const sql = request.live ? `CASE WHEN ${isLive(session.dialect, request.live)} THEN NULL ELSE 'D' END` : null;
      columns.push({ ...NULL_OPERAND, sql, freeText: false, inKey: false, listed: false });
    }
    const hashes = new RowHashes(session.dialect, columns, request);
    const rankBy = request.rankBy && (await describeOperand(session, source, 'compared', request.rankBy));
    const status = await statusOf(session, source, request);
    return new SqlRowSet(session, source, request, hashes, status, rankBy ? hashes.rank(rankBy.sql) : '1');
  }

  async checksums(within: KeyRanges, digits: number): Promise<RangeChecksum[]> {
    const groups = await this.session.query(this.hashes.checksumQuery(this.from(within), this.status, digits));
    const ranges = new Map<string, RangeChecksum>();
    for (const [range, status, rows, checksum] of groups) {
      const sums = ranges.get(String(range)) ?? { range: String(range), rows: 0, checksum: 0n, aside: 0 };
      ranges.set(sums.range, sums);
      if (status === 'aside') sums.aside += Number(rows);
      else {
        sums.rows += Number(rows);
        sums.checksum += BigInt(String(checksum));
      }
    }
    return [...ranges.values()];
  }

  list(within: KeyRanges): AsyncIterable<Uint8Array> {
    return this.listing(this.from(within), this.status, this.rank);
  }

  /** Lists other rows with the same columns, all with the status `aside`. */
  listAside(from: string, within: KeyRanges): AsyncIterable<Uint8Array> {
    return this.listing(`${from} AND ${this.hashes.within(within)}`, "'aside'", '1');
  }

  restriction(places: string[], statuses?: RowStatus[]): string {
    const listed = statuses?.map((status) => this.session.dialect.literal(status)).join(', ');
    return [...(listed ? [`${this.status} IN (${listed})`] : []), this.hashes.within(places)].join(' AND ');
  }

  private listing(from: string, status: string, rank: string): AsyncIterable<Uint8Array> {
    const { session, hashes } = this;
    const fields = [hashes.place, status, rank, hashes.unlisted, ...hashes.listed];
    const columns = fields.map((expression) => ({ expression, column: addedColumn('', TEXT) }));
    return session.copyOut({ columns, from, format: 'csv', snapshot: null });
  }

  private from(within: KeyRanges): string {
    const live = isLive(this.session.dialect, this.request.comparesLiveness ? undefined : this.request.live);
    return `${this.source.relation.from()} AND ${live} AND ${this.hashes.within(within)}`;
  }
}

async function statusOf(
  session: ReadingSession,
  source: DescribedRelation,
  { loaded, scope }: ComparedRows,
): Promise<string> {
  if (!loaded) return statusInScope(session.dialect, scope);
  const cursor = await describeCursor(session, source, loaded.incremental);
  const { highest, floor } = fromPosition(loaded.position, cursor);
  return statusByCursor(cursor, highest, floor, loaded.incremental.nulls !== 'ignore');
}
