import { isDeepStrictEqual } from 'node:util';
import { type Incremental, isTemporal, itemAt, lookbackSeconds } from '#model';
import type { Cursor, Floor } from '#sql';
import { type CursorState, exclusive, inOrder, lookBack, NOT_STARTED } from './cursor-position.js';
import type { DescribedRelation } from './described-relation.js';
import { queryTexts, type ReadingSession } from './session.js';
import { RECORDED_TAIL, thinned } from './late-commits.js';
import { localClock, presentValues, type SourceClock } from './source-clock.js';

const DEFAULT_LOOKBACK = '15m';
const DEFAULT_LOOKBACK_MS = lookbackSeconds(DEFAULT_LOOKBACK) * 1000;
/** Up to this many rows may lie far above all others without hiding the rows that arrive after them. */
const STRAY_ROWS = 100;

export type Progress = Pick<CursorState, 'watermark' | 'anchor' | 'floor' | 'settled' | 'pending' | 'trail'>;

/**
 * Decides how far the floor may rise: the cursor value at or below which no row can still arrive. Three things hold
 * it back. They are the source's open transactions, its clock, and the lookback.
 */
export class CursorFloor {
  private constructor(
    private readonly session: ReadingSession,
    private readonly source: DescribedRelation,
    private readonly cursor: Cursor,
    private readonly incremental: Incremental,
    private readonly isJoined: boolean,
    private readonly clock: SourceClock,
    /** The last number that the database has given out for the cursor, if that is known. */
    readonly lastAssigned: string | undefined,
  ) {}

  static async of(
    session: ReadingSession,
    source: DescribedRelation,
    cursor: Cursor,
    incremental: Incremental,
    isJoined: boolean,
  ): Promise<CursorFloor> {
    const clock = (isTemporal(cursor.column.type) && (await session.lateCommits?.clock())) || localClock();
    const last =
      cursor.column.type.kind === 'integer' ? await session.lateCommits?.lastAssigned(source, cursor) : undefined;
    return new CursorFloor(session, source, cursor, incremental, isJoined, clock, last);
  }

  /**
   * Returns a repaired state if the stored floor lies in the future, and otherwise null. Such a floor has hidden every
   * row since an unknown time, so the next run reads from the very start, and the target recognizes the rows that it
   * has.
   */
  async withoutFutureFloor(state: CursorState): Promise<CursorState | null> {
    if (!state.floor || !(await this.isAhead(state.floor.value, 'latest'))) return null;
    const { family, highest, marked, markedAhead } = state;
    const unrecorded = { upTo: highest, unordered: true };
    return { ...NOT_STARTED, started: true, family, highest, marked, markedAhead, unrecorded };
  }

  /** Whether the ids have fallen back below those that were delivered, as when the table was emptied or restored. */
  async hasRestarted({ highest, lastAssigned: before }: CursorState): Promise<boolean> {
    const { session, source, cursor, lastAssigned } = this;
    if (highest === null || before === undefined || lastAssigned === undefined) return false;
    if (BigInt(lastAssigned) >= BigInt(before) || Number(lastAssigned) >= Number(highest)) return false;
    // Rows that were given their ids by hand may be ahead of the sequence, and are then still there.
    const newest = cursor.rowsAbove(source.relation, { value: highest, inclusive: true });
    return (await session.query(session.dialect.anyRowOf(`SELECT 1 ${newest}`))).length === 0;
  }

  /**
   * Returns the floor from which this run reads. A load that merges applies a longer `lookback` at once, while other
   * loads reach it gradually. It also applies the default at once if its floor was stored without one and the target
   * can recognize its rows.
   */
  async start(before: CursorState, merges: boolean, targetRecognizesRows: boolean): Promise<Floor | null> {
    const { session, cursor, lookback } = this;
    const { floor, anchor, lacksDefaults } = before;
    const reachesBack = this.incremental.lookback !== undefined || (lacksDefaults && targetRecognizesRows);
    if (!merges || !reachesBack || !floor || anchor === null) return floor;
    if (lookback === undefined) return lacksDefaults ? { ...floor, inclusive: this.includesTies } : floor;
    return (await inOrder(session, cursor, floor, await lookBack(session, cursor, anchor, lookback)))[0];
  }

  /**
   * Computes the next watermark and floor from `highest`, the source's highest value. Call it before the rows are read.
   */
  async advance(before: CursorState, highest: string | null, start: Floor | null): Promise<Progress> {
    const { session, source, cursor } = this;
    const anchor = await this.highestUpTo('earliest', before.anchor, highest);
    const watermark = anchor === highest ? highest : await this.highestUpTo('latest', before.watermark, highest);
    if (anchor === null) return { watermark, anchor, floor: start, settled: null, pending: null, trail: [] };
    const { settled, pending } =
      anchor !== before.settled && session.lateCommits
        ? await session.lateCommits.settle({
            source,
            cursor,
            settled: before.settled,
            pending: before.pending,
            bound: anchor,
            firstRun: before.anchor === null,
            hasLookback: this.incremental.lookback !== undefined,
          })
        : { settled: anchor, pending: null };
    const progress = { watermark, anchor, settled, pending, trail: [] };
    if (settled === null) return { ...progress, floor: start };
    if (this.hasNoDistance) return { ...progress, ...(await this.trailingFloor({ ...before, floor: start }, settled)) };

    const lookback = this.lookback;
    const floor = this.floorAt(settled, start);
    if (lookback === undefined && !isTemporal(cursor.column.type)) return { ...progress, floor };
    const behind =
      lookback === undefined ? this.floorAt(anchor, start) : await lookBack(session, cursor, anchor, lookback);
    const [lowest] = await inOrder(session, cursor, floor, behind);
    return { ...progress, floor: (await inOrder(session, cursor, lowest, start))[1] };
  }

  /** Describes the ways in which the mapping's own settings allow a row to be missed. */
  async risks(): Promise<string[]> {
    const { operator, lookback, nulls } = this.incremental;
    const { name, type, nullable } = this.cursor.column;
    const isTimestamp = isTemporal(type) && type.kind !== 'date';
    const strict = operator === '>' && lookback === undefined && !isTimestamp;
    const cause = strict ? 'incremental.operator is >' : 'incremental.lookback is 0';
    const risks: string[] = [];
    if ((strict || this.lookbackIsOff) && !(await this.isAssignedInOrder())) {
      risks.push(`${cause}, so a row that arrives with ${name} below the watermark is missed`);
    }
    if (operator === '>' && (strict || this.lookbackIsOff) && !this.isUnique) {
      risks.push(`incremental.operator is >, so a row that arrives with ${name} equal to the watermark is missed`);
    }
    if (nulls === 'ignore' && nullable) {
      risks.push(`incremental.nulls is ignore, so only a first run loads the rows in which ${name} is NULL`);
    }
    return risks;
  }

  private get lookbackIsOff(): boolean {
    return parseFloat(String(this.incremental.lookback)) === 0;
  }

  /** The distance that the floor keeps below the newest row. A date needs none, since its whole day is read again. */
  private get lookback(): string | number | undefined {
    const { type } = this.cursor.column;
    if (this.lookbackIsOff) return undefined;
    return this.incremental.lookback ?? (isTemporal(type) && type.kind !== 'date' ? DEFAULT_LOOKBACK : undefined);
  }

  private get isUnique(): boolean {
    const { cursor, source } = this;
    return (
      cursor.isRowVersion ||
      Object.values(source.constraints).some((columns) => isDeepStrictEqual(columns, [cursor.column.name]))
    );
  }

  private get includesTies(): boolean {
    const { operator } = this.incremental;
    return operator === '>=' || (operator === undefined && !this.isUnique);
  }

  private floorAt(value: string, start: Floor | null): Floor {
    // A floor that excluded its own value must go on excluding it, because the rows with that value have no row hashes.
    return value === start?.value && !start.inclusive ? start : { value, inclusive: this.includesTies };
  }

  private async isAssignedInOrder(): Promise<boolean> {
    const { session, source, cursor } = this;
    if (cursor.isRowVersion || source.relation.hasRowVersionPlaceholder) return true;
    return (await session.lateCommits?.assignsInOrder(source, cursor)) ?? false;
  }

  /** Whether the default lookback applies to an id or a text, from which 15 minutes cannot be subtracted. */
  private get hasNoDistance(): boolean {
    const { cursor, source, incremental } = this;
    const isRowVersion = cursor.isRowVersion || source.relation.hasRowVersionPlaceholder;
    const isDefault = incremental.lookback === undefined && incremental.operator !== '>';
    return isDefault && !isTemporal(cursor.column.type) && !isRowVersion;
  }

  /**
   * Returns a floor that trails the settled value by the time of the default lookback, unless the database assigns the
   * cursor in order. It also stays some rows below that value, which may have been entered by hand far above all
   * others.
   */
  private async trailingFloor(before: CursorState, settled: string): Promise<Pick<Progress, 'floor' | 'trail'>> {
    const { session, source, cursor } = this;
    const { nowMs } = this.clock;
    const trail = settled === before.settled ? before.trail : [...before.trail, { value: settled, at: nowMs }];
    if (trail.length === 0) return { floor: before.floor, trail };
    // Even if ids are assigned in order, a row's partner in a join may arrive after it.
    const delayMs = !this.isJoined && (await this.isAssignedInOrder()) ? -Infinity : DEFAULT_LOOKBACK_MS;
    const due = trail.findLastIndex(({ at }) => nowMs - at >= delayMs);
    const below = async (value: string, rows: number): Promise<Floor | null> => {
      const range = source.relation.from(cursor.range(before.floor, value));
      const [found] = await queryTexts(session, cursor.highestQuery(range, rows));
      return found === undefined ? before.floor : this.floorAt(found, before.floor);
    };
    const rest = thinned(trail.slice(due + 1));
    if (due >= 0) return { floor: await below(itemAt(trail, due).value, STRAY_ROWS), trail: rest };
    // A first run cannot know how old its rows are, so it treats the newest ones as recent.
    return { floor: before.anchor === null ? await below(settled, RECORDED_TAIL) : before.floor, trail: rest };
  }

  /** The highest value that is not ahead of the source's clock, and not below `known`. */
  private async highestUpTo(
    limit: 'earliest' | 'latest',
    known: string | null,
    highest: string | null,
  ): Promise<string | null> {
    const { session, source, cursor } = this;
    if (!(await this.isAhead(highest, limit))) return highest;
    const from = (await this.isAhead(known, 'latest')) ? null : known;
    const rows = cursor.rowsAbove(source.relation, exclusive(from));
    const [found] = await queryTexts(
      session,
      cursor.highestQuery(`${rows} AND ${cursor.sql} <= ${this.present(limit)}`),
    );
    return found ?? from;
  }

  private async isAhead(value: string | null, limit: 'earliest' | 'latest'): Promise<boolean> {
    const { session, cursor } = this;
    const { dialect } = session;
    if (value === null || !isTemporal(cursor.column.type)) return false;
    const later = `${dialect.valueLiteral(value, cursor.column)} > ${this.present(limit)}`;
    return (await session.query(`SELECT 1 FROM ${dialect.oneRow} WHERE ${later}`)).length > 0;
  }

  private present(limit: 'earliest' | 'latest'): string {
    const { column } = this.cursor;
    const lookbackMs = this.lookbackIsOff ? 0 : DEFAULT_LOOKBACK_MS;
    return this.session.dialect.valueLiteral(presentValues(this.clock, column, lookbackMs)[limit], column);
  }
}
