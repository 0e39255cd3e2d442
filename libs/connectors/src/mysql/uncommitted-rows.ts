import { isDeepStrictEqual } from 'node:util';
import type { Cursor, Row } from '#sql';
import type { DescribedRelation } from '#kits/database/described-relation';
import { queryTexts, type Session } from '#kits/database/session';

/** A range with more rows is halved rather than fetched. */
const MOST_FETCHED = 10_000;

/**
 * Finds the rows of open transactions by comparing a READ UNCOMMITTED read with an ordinary one. It
 * takes no locks.
 */
export class UncommittedRows {
  constructor(
    private readonly session: Session,
    private readonly source: DescribedRelation,
    private readonly cursor: Cursor,
  ) {}

  /** `FROM … WHERE …` for the rows above `low`, up to `high`. */
  rowsBetween(low: string | null, high: string): string {
    const { cursor } = this;
    const range = cursor.range(low === null ? null : { value: low, inclusive: false }, high);
    // The range is repeated outside the query, since a placeholder inside it may filter by another
    // expression.
    return `${this.source.relation.from(range)} AND ${range.on(cursor.sql)}`;
  }

  /**
   * Returns the highest cursor value up to `high` such that no uncommitted row lies between `low`
   * and it.
   */
  async noneUpTo(low: string | null, high: string): Promise<string | null> {
    const { session, cursor } = this;
    const rows = this.rowsBetween(low, high);
    const [all, committed] = await this.readBothWays(`SELECT COUNT(*), ${this.checksum()} ${rows}`);
    if (isDeepStrictEqual(all, committed)) return high;

    const count = Number(all[0]?.[0]);
    const belowHigh = `${rows} AND ${cursor.sql} < ${cursor.value(high)}`;
    const middleOf = async (skip: number): Promise<string | undefined> =>
      (await queryTexts(session, cursor.highestQuery(belowHigh, skip)))[0];
    const middle = count > MOST_FETCHED ? ((await middleOf(count >> 1)) ?? (await middleOf(0))) : undefined;
    if (middle === undefined) return this.compareValues(rows, low, high);
    const reached = await this.noneUpTo(low, middle);
    return reached === middle ? this.noneUpTo(middle, high) : reached;
  }

  private async compareValues(rows: string, low: string | null, high: string): Promise<string | null> {
    const { cursor, session } = this;
    const grouped = `SELECT ${cursor.sql} AS cursor_value, COUNT(*) AS copies, ${this.checksum()} AS digest ${rows} GROUP BY 1`;
    const [all, committed] = await this.readBothWays(
      `SELECT ${session.dialect.boundText('cursor_value', cursor.column)}, copies, digest FROM (${grouped}) AS grouped ORDER BY cursor_value LIMIT ${MOST_FETCHED + 1}`,
    );
    const known = new Set(committed.map((row) => JSON.stringify(row)));
    const first = all.findIndex((row) => !known.has(JSON.stringify(row)));
    if (first < 0 && all.length <= MOST_FETCHED) return high;
    return (first < 0 ? all.at(-1) : all[first - 1])?.[0] ?? low;
  }

  /**
   * The checksum includes the key, since an open transaction may have replaced one row with
   * another.
   */
  private checksum(): string {
    const { dialect } = this.session;
    const values = [this.cursor.sql, ...this.source.primaryKey.map((name) => dialect.identifier(name))];
    return `SUM(CRC32(CONCAT_WS(',', ${values.map((value) => `CAST(${value} AS BINARY)`).join(', ')})))`;
  }

  private async readBothWays(sql: string): Promise<[all: Row[], committed: Row[]]> {
    const { session } = this;
    await session.execute('SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED');
    const all = await session
      .query(sql)
      .finally(() => session.execute('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED'));
    return [all, await session.query(sql)];
  }
}
