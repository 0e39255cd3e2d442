import { isDeepStrictEqual } from 'node:util';
import {
  addedColumn,
  type CursorSpan,
  type Incremental,
  MillraceError,
  type PreparedRead,
  type ReadRequest,
} from '#model';
import type { Cursor, CursorFilter, Floor } from '#sql';
import { CursorFloor } from './cursor-floor.js';
import {
  type CursorState,
  describeCursor,
  exclusive,
  familyOf,
  fromPosition,
  readCursorValue,
  refuseCombinedOverlap,
  toPosition,
} from './cursor-position.js';
import type { DescribedRelation } from './described-relation.js';
import { RowMarks, type SelectedColumn } from './row-marks.js';
import { queryTexts, type ReadingSession } from './session.js';
import { RECORDED_TAIL } from './settlement.js';
import { type Window, WindowSummaries } from './window-summary.js';

/** A join's smaller windows are read in every run, since one of their rows may have found its partner by now. */
const RETRIED_JOIN_ROWS = 1000;
/** For a larger window even a checksum is too slow, so a run first asks whether the table was written to at all. */
const VERSIONED_ROWS = 50_000;

/** Marks do not say when their rows leave the window, so those that are kept for rows that may return all go at once. */
const MOST_KEPT_MARKS = 100_000;

const NONE_UNRECORDED: CursorState['unrecorded'] = { upTo: null, unordered: false };

export interface IncrementalPart extends Pick<PreparedRead, 'position' | 'span' | 'oldMarks' | 'warnings'> {
  /** Undefined if every row is read. */
  range?: CursorFilter;
  addedColumns: SelectedColumn[];
}

/**
 * Fixes the rows that an incremental run reads: from the floor, below which nothing can still arrive, up to the
 * source's maximum, and those with a NULL cursor. The ones that were delivered before make up the window. The target
 * recognizes them by their marks or, where they are unrecorded, by comparing them with its own rows.
 */
export class IncrementalRead {
  private readonly marks: RowMarks;
  private readonly summaries: WindowSummaries;

  private constructor(
    private readonly session: ReadingSession,
    private readonly source: DescribedRelation,
    private readonly request: ReadRequest,
    private readonly incremental: Incremental,
    private readonly cursor: Cursor,
    private readonly floors: CursorFloor,
    selected: SelectedColumn[],
  ) {
    this.marks = new RowMarks(session.dialect, cursor, selected, source, request);
    this.summaries = new WindowSummaries(session, source, cursor, this.marks);
  }

  static async of(
    session: ReadingSession,
    source: DescribedRelation,
    request: ReadRequest,
    selected: SelectedColumn[],
  ): Promise<IncrementalRead | undefined> {
    const { incremental } = request;
    if (!incremental) return undefined;
    const cursor = await describeCursor(session, source, incremental);
    if (!request.idempotent) refuseCombinedOverlap(source, incremental);
    const floors = await CursorFloor.of(session, source, cursor, incremental, request.joins === true);
    return new IncrementalRead(session, source, request, incremental, cursor, floors, selected);
  }

  async prepare(): Promise<IncrementalPart> {
    const { request, cursor } = this;
    const { sql, column } = this.session.dialect.sortable(cursor.sql, cursor.column);
    const before = fromPosition(request.from, cursor);
    const part = request.span ? await this.spanAgain(before, request.span) : await this.newRange(before);
    const value: SelectedColumn = { expression: sql, column: { ...column, name: '_millrace_cursor', role: 'cursor' } };
    return { ...part, addedColumns: [value, ...part.addedColumns] };
  }

  risks(): Promise<string[]> {
    return this.readsWhole ? Promise.resolve([]) : this.floors.risks();
  }

  /** Whether the read numbers identical rows, which must then be in one partition. */
  get numbersRows(): boolean {
    return this.numbersCopies && !this.marks.isUnique;
  }

  private get numbersCopies(): boolean {
    return this.request.joins === true && !this.request.idempotent;
  }

  /** Totals over a part of the rows would overwrite those over all of them. */
  private get readsWhole(): boolean {
    return this.source.relation.rangeUse.combines && this.request.idempotent;
  }

  private async newRange(stored: CursorState): Promise<IncrementalPart> {
    const { session, source, cursor, floors, request } = this;
    const mended = await floors.withoutFutureFloor(stored);
    const before = mended ?? stored;
    // First, so that it differs next time if a row is written while this run looks at the table.
    const version = (source.table && (await session.activity?.version(source.table))) ?? undefined;
    const above = cursor.rowsAbove(source.relation, exclusive(before.highest));
    const [highest = before.highest] = await queryTexts(session, cursor.highestQuery(above));
    const start = await floors.start(before, request.idempotent, this.mayOmitMarks);
    const sameWindow = highest === before.highest && isDeepStrictEqual(start, before.floor);
    if (sameWindow && version !== undefined && version === before.summary?.version && this.mayKeep(before)) {
      return {
        range: cursor.range(null, null),
        addedColumns: [],
        position: request.from,
        oldMarks: 'keep',
        warnings: [],
      };
    }
    const next: CursorState = {
      ...(await floors.advance(before, highest, start)),
      highest,
      family: highest === null ? null : (familyOf(cursor.column.type) ?? before.family),
      started: true,
      marked: null,
      marksKept: 0,
      markedAhead: false,
      unrecorded: NONE_UNRECORDED,
    };
    if (this.readsWhole) return { addedColumns: [], position: toPosition(next), oldMarks: 'drop', warnings: [] };
    if (source.relation.rangeUse.combines) return this.nextBatch(stored, next);
    const part = await this.withWindow(before, next, start, version);
    return mended ? { ...part, warnings: [this.explainMending(stored), ...part.warnings] } : part;
  }

  private async withWindow(
    before: CursorState,
    next: CursorState,
    start: Floor | null,
    version: string | undefined,
  ): Promise<IncrementalPart> {
    const { cursor, marks, summaries, request } = this;
    const loadsUnordered = this.incremental.nulls !== 'ignore';
    const { floor, highest } = next;
    const counted = await summaries.count({ floor, upTo: highest, unordered: cursor.mayBeUnordered });
    const window: Window = { floor, upTo: highest, unordered: loadsUnordered && counted.unordered > 0 };
    const rows = counted.rows - (loadsUnordered ? 0 : counted.unordered);
    const old = this.mayKeep(before) && isDeepStrictEqual(start, before.floor) ? before.summary : undefined;
    const hasMarks = before.marked !== null;
    // The new summary comes first. A row that arrives in between then shows as a change of the old one.
    const summary =
      rows > (request.joins ? RETRIED_JOIN_ROWS : 0) || (old && !hasMarks)
        ? await summaries.summarize(window)
        : undefined;
    const omitsMarks = summary !== undefined && this.mayOmitMarks && rows > RECORDED_TAIL;
    // The marks of rows that are not read again must be kept, and would pile up if the window moved meanwhile.
    const maySkip = summary !== undefined && (!hasMarks || omitsMarks || isDeepStrictEqual(window, old?.window));
    const skips = maySkip && old?.window.unordered === window.unordered && (await summaries.isUnchanged(old));
    const unrecorded = omitsMarks || (skips && !hasMarks);

    // Where a placeholder stands for another column, its NULLs are other rows, which are read only if need be.
    const mayHaveUnordered = this.source.relation.rangeUse.reachesOutside ? window.unordered : cursor.mayBeUnordered;
    const readsUnordered = !before.started || (loadsUnordered && mayHaveUnordered && !skips);
    const { columns: addedColumns, warnings } = skips
      ? { columns: [], warnings: [] }
      : this.recognize(before, start, window.unordered);
    const readsAgain = !isDeepStrictEqual(floor, exclusive(highest)) || (loadsUnordered && mayHaveUnordered);
    if (readsAgain && !unrecorded) {
      addedColumns.push(marks.select('record', marks.columns, this.inWindow(floor, loadsUnordered)));
      next.marked = marks.columns;
    }
    if (this.numbersCopies && addedColumns.length > 0) addedColumns.push(marks.copyNumber(this.inWindow(start, true)));
    const keepsMarks =
      hasMarks && isDeepStrictEqual(before.marked, next.marked) && (skips || this.keepsOldMarks(before, floor));
    const marksKept = (keepsMarks ? before.marksKept : 0) + (skips || unrecorded ? 0 : rows);
    if (!loadsUnordered && before.started && counted.unordered > 0)
      warnings.push(this.explainIgnored(counted.unordered));
    const state: CursorState = {
      ...next,
      marksKept,
      unrecorded: { upTo: unrecorded ? highest : null, unordered: unrecorded || !loadsUnordered },
      ...(summary && { summary: { ...summary, ...(rows > VERSIONED_ROWS && version !== undefined && { version }) } }),
    };
    return {
      range: cursor.range(skips ? exclusive(before.highest) : start, highest, readsUnordered),
      addedColumns,
      position: toPosition(state),
      oldMarks: keepsMarks ? 'keep' : 'drop',
      warnings,
    };
  }

  /** The columns by which the target tells the rows that it has had from new ones. */
  private recognize(
    before: CursorState,
    start: Floor | null,
    hasUnordered: boolean,
  ): { columns: SelectedColumn[]; warnings: string[] } {
    const { cursor, marks, request } = this;
    const columns: SelectedColumn[] = [];
    const lost = before.marked !== null && !marks.canMake(before.marked);
    if (before.marked && !lost) {
      const anywhere = before.markedAhead || before.highest === null || this.source.relation.rangeUse.reachesOutside;
      const delivered = anywhere
        ? '1 = 1'
        : `NOT (${cursor.above(exclusive(before.highest))}) OR ${cursor.unordered()}`;
      columns.push(marks.select('repeat', before.marked, delivered));
    }
    const unrecorded = lost ? { upTo: before.highest, unordered: true } : before.unrecorded;
    const { upTo } = unrecorded;
    const belowFloor = isDeepStrictEqual(start, before.floor) ? [] : [`NOT (${cursor.above(before.floor)})`];
    const ordered = upTo === null ? belowFloor : [`${cursor.sql} <= ${cursor.value(upTo)}`];
    const conditions = [
      ...ordered.map((condition) => `${condition} AND NOT (${cursor.unordered()})`),
      ...(unrecorded.unordered && hasUnordered ? [cursor.unordered()] : []),
    ];
    if (conditions.length === 0) return { columns, warnings: [] };
    columns.push({
      expression: `CASE WHEN ${conditions.map((condition) => `(${condition})`).join(' OR ')} THEN 'Y' END`,
      column: { ...addedColumn('_millrace_unrecorded', { kind: 'text', length: 1 }), role: 'unrecorded' },
    });
    if (request.idempotent || request.targetRecognizesRows) return { columns, warnings: [] };
    const which = upTo === null ? `in which ${cursor.column.name} is NULL` : `up to ${before.watermark}`;
    const warning = `no record tells which rows ${which} were loaded, and this target cannot be compared with them, so this run cannot look for late rows among them`;
    return { columns, warnings: [warning] };
  }

  /** A row that is missing from the window now may be found again, and a load that inserts must not take it for new. */
  private keepsOldMarks(before: CursorState, floor: Floor | null): boolean {
    const { idempotent, rowsMayReturn = false } = this.request;
    if (idempotent) return false;
    return isDeepStrictEqual(floor, before.floor) || (rowsMayReturn && before.marksKept <= MOST_KEPT_MARKS);
  }

  private inWindow(floor: Floor | null, withUnordered: boolean): string {
    const { cursor } = this;
    if (this.source.relation.rangeUse.reachesOutside) return '1 = 1';
    return withUnordered ? `${cursor.above(floor)} OR ${cursor.unordered()}` : cursor.above(floor);
  }

  private get mayOmitMarks(): boolean {
    const { request, source } = this;
    // A rejected row is not in the target, and would be rejected again. Rows from outside the range have no cursor to go by.
    return request.targetRecognizesRows && !request.keepsRejects && !source.relation.rangeUse.reachesOutside;
  }

  /** Whether the stored window still serves under the mapping's present settings, if none of its rows has changed. */
  private mayKeep({ marked, unrecorded }: CursorState): boolean {
    if (marked === null) return this.mayOmitMarks;
    const coversUnordered = !unrecorded.unordered || this.incremental.nulls === 'ignore';
    return coversUnordered && isDeepStrictEqual(marked, this.marks.columns);
  }

  /**
   * For a query that combines its range, in a load that inserts each run's result. No range can be read twice, since
   * its rows would count in both results. So a row that arrives late can be noticed, but not loaded.
   */
  private async nextBatch(before: CursorState, next: CursorState): Promise<IncrementalPart> {
    const { cursor, summaries } = this;
    const watches = this.incremental.operator !== '>';
    const window = { floor: next.floor, upTo: next.highest, unordered: this.incremental.nulls !== 'ignore' };
    const summary = watches ? await summaries.summarize(window) : undefined;
    const comparable = watches && before.summary && this.marks.canMake(before.summary.columns);
    if (comparable && before.summary && !(await summaries.isUnchanged(before.summary))) {
      throw new MillraceError(
        'source_changed',
        `rows up to ${before.watermark} have changed or arrived late, and the query has already combined that range into rows of the target; ` +
          "load it with incremental_upsert and a key into a new table, or set incremental.operator to '>' to go on without those changes",
      );
    }
    return {
      range: cursor.range(exclusive(before.highest), next.highest, !before.started),
      addedColumns: [],
      position: toPosition({ ...next, ...(summary && { summary }) }),
      oldMarks: 'drop',
      warnings: [],
    };
  }

  /** The watermark stays. What lies above the floor is marked, so that the next run does not insert it again. */
  private async spanAgain(before: CursorState, { from, to }: CursorSpan): Promise<IncrementalPart> {
    const { session, cursor, marks, request } = this;
    const [start, end] = [
      from === undefined ? undefined : await readCursorValue(session, cursor, from),
      to === undefined ? undefined : await readCursorValue(session, cursor, to),
    ];
    const part: IncrementalPart = {
      range: this.readsWhole ? undefined : cursor.span({ from: start?.native, to: end?.native }, !request.idempotent),
      span: { from: start?.spelled, to: end?.spelled },
      addedColumns: [],
      position: request.from,
      oldMarks: 'keep',
      warnings: [],
    };
    if (request.idempotent) return part;
    const lost = before.marked !== null && !marks.canMake(before.marked);
    const marked = (!lost && before.marked) || marks.columns;
    const unrecorded = lost ? { upTo: before.highest, unordered: true } : before.unrecorded;
    const recorded = cursor.above(before.floor);
    return {
      ...part,
      addedColumns: [
        marks.select('record', marked, recorded),
        ...(this.numbersCopies ? [marks.copyNumber(recorded)] : []),
      ],
      position: toPosition({ ...before, marked, markedAhead: true, unrecorded, summary: undefined }),
      oldMarks: before.marked && !lost ? 'keep' : 'drop',
    };
  }

  private explainMending({ watermark }: CursorState): string {
    const problem = `the watermark ${watermark} is in the future, and has hidden newer rows`;
    if (this.request.idempotent || this.request.targetRecognizesRows) return `${problem}, so all rows are read again`;
    throw new MillraceError(
      'source_changed',
      `${problem}; give the time of the newest real row that the target has to "millrace state set", or load all rows anew with --recreate-target`,
    );
  }

  private explainIgnored(count: number): string {
    const rows = count === 1 ? '1 row has' : `${count} rows have`;
    return `${rows} a NULL or infinite cursor ${this.cursor.column.name}; with incremental.nulls: ignore, only a first run loads such rows`;
  }
}
