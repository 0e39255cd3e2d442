import { isDeepStrictEqual } from 'node:util';
import { addedColumn, type Incremental, MillraceError, type PreparedRead, type ReadRequest } from '#model';
import type { Cursor, CursorFilter, Floor } from '#sql';
import { type CursorState, exclusive, toPosition, type Window, type WindowSummary } from './cursor-position.js';
import type { DescribedRelation, SelectedColumn } from './described-relation.js';
import type { RowHashes } from './row-hashes.js';
import { RECORDED_TAIL } from './late-commits.js';
import { VERSIONED_ROWS } from './table-activity.js';
import { isOpen, type WindowSummaries } from './window-summary.js';

/**
 * A join's window of up to this many rows is read in every run, since one of its rows may have found its partner by
 * now.
 */
const RETRIED_JOIN_ROWS = 1000;
/**
 * Row hashes do not say when their rows leave the window, so those kept for rows that may return are all dropped once
 * there are more than this.
 */
const MOST_KEPT_HASHES = 100_000;

export interface IncrementalPart extends Pick<PreparedRead, 'position' | 'span' | 'oldHashes' | 'warnings'> {
  /** Undefined if every row is read. */
  range?: CursorFilter;
  /** A further condition that the rows of the range must meet. */
  condition?: string;
  addedColumns: SelectedColumn[];
}

/**
 * Decides what a run does about the window: the delivered rows above the floor, and those with a NULL cursor. It reads
 * them again unless their checksum is unchanged. The target then recognizes them by their row hashes or, if the window was
 * too large to be recorded, by comparing them with its own rows.
 *
 * A read that shares its instant with others is open-ended. Its snapshot is taken after it is planned, and it must
 * give all that the snapshot has, or a child could arrive without its parent.
 */
export class WindowRead {
  constructor(
    private readonly source: DescribedRelation,
    private readonly request: ReadRequest,
    private readonly incremental: Incremental,
    private readonly cursor: Cursor,
    private readonly hashes: RowHashes,
    private readonly summaries: WindowSummaries,
    readonly isOpenEnded: boolean,
  ) {}

  get mayOmitHashes(): boolean {
    const { targetRecognizesRows, keepsRejects } = this.request;
    // With rejects, row hashes are needed: a rejected row is not in the target, and would be rejected again.
    return targetRecognizesRows && !keepsRejects && !this.reachesOutside;
  }

  /** The stored summary, if a run that starts from `start` may rely on it under the mapping's present settings. */
  usableSummary({ summary, floor, marked, unrecorded }: CursorState, start: Floor | null): WindowSummary | undefined {
    if (!summary || !isDeepStrictEqual(start, floor)) return undefined;
    if (marked === null) return this.mayOmitHashes ? summary : undefined;
    const coversUnordered = !unrecorded.unordered || !this.loadsUnordered;
    const retriesJoin = this.request.joins === true && summary.rows <= RETRIED_JOIN_ROWS;
    return coversUnordered && !retriesJoin && isDeepStrictEqual(marked, this.hashes.columns) ? summary : undefined;
  }

  /**
   * Plans the read. `next` has the new floor and the highest value. `version` is the table's version from before the
   * run examined it.
   */
  async plan(before: CursorState, next: CursorState, start: Floor | null, version?: string): Promise<IncrementalPart> {
    const { hashes, summaries } = this;
    const window = await this.windowOf(next);
    // The new summary is computed first. A row that arrives in between then shows as a change of the old one.
    const summary = await summaries.summarize(window);
    const isTooLarge = this.mayOmitHashes && summary.checksum !== null && summary.rows > RECORDED_TAIL;
    const skips = await this.maySkip(before, start, window, isTooLarge);
    const isUnrecorded = isTooLarge || (skips && before.marked === null);
    const marked = (isOpen(window) || this.isOpenEnded) && !isUnrecorded ? hashes.columns : null;

    const mayRepeat = !skips || this.isOpenEnded || before.markedAhead;
    const old = mayRepeat
      ? await this.recognize(before, start, summary.unorderedRows > 0)
      : { columns: [], warnings: [] };
    const columns = [...old.columns, ...(marked ? [hashes.select('record', marked, this.isReadFrom(next.floor))] : [])];
    const keepsHashes =
      marked !== null && isDeepStrictEqual(marked, before.marked) && (skips || this.rowsMayReturn(before, next.floor));
    const state: CursorState = {
      ...next,
      marked,
      markedAhead: this.isOpenEnded,
      identifiedBy: skips ? before.identifiedBy : hashes.identity,
      marksKept: (keepsHashes ? before.marksKept : 0) + (marked && !skips ? summary.rows : 0),
      unrecorded: { upTo: isUnrecorded ? next.highest : null, unordered: isUnrecorded || !this.loadsUnordered },
      summary: { ...summary, ...(summary.rows > VERSIONED_ROWS && version !== undefined && { version }) },
    };
    return {
      ...this.rowsToRead(before, next, start, window, skips),
      addedColumns: columns.length === 0 ? [] : [...columns, ...hashes.companionColumns(this.isReadFrom(start))],
      position: toPosition(state),
      oldHashes: keepsHashes ? (skips ? 'keep' : 'recount') : 'drop',
      warnings: [...(skips ? [] : old.warnings), ...(await this.ignoredRowsWarning(before))],
    };
  }

  /**
   * Plans an open-ended read of a table that has not been written to. It reads only rows that arrive between now and
   * the snapshot.
   */
  async planUntouched(before: CursorState, start: Floor | null): Promise<IncrementalPart> {
    const { cursor, hashes } = this;
    const record = before.marked ? [hashes.select('record', before.marked, '1 = 1')] : [];
    const columns = [...(await this.recognize(before, start, false)).columns, ...record];
    return {
      range: cursor.openRange(exclusive(before.highest)),
      addedColumns: columns.length === 0 ? [] : [...columns, ...hashes.companionColumns('1 = 1')],
      position: toPosition({ ...before, markedAhead: true }),
      oldHashes: 'keep',
      warnings: [],
    };
  }

  private rowsToRead(
    before: CursorState,
    next: CursorState,
    start: Floor | null,
    window: Window,
    skips: boolean,
  ): Pick<IncrementalPart, 'range' | 'condition'> {
    const { cursor } = this;
    const newRows = exclusive(before.highest);
    if (!this.isOpenEnded) {
      return {
        range: cursor.range(skips ? newRows : start, next.highest, !before.started || (window.unordered && !skips)),
      };
    }
    const range = cursor.openRange(start, !before.started || window.unordered);
    if (!skips || !before.summary) return { range };
    // The window may still change before the snapshot, so the query itself checks whether it must be read.
    const isNew = `${cursor.above(newRows)} AND NOT (${cursor.unordered()})`;
    return { range, condition: `(${isNew} OR ${this.summaries.changedCondition(before.summary)})` };
  }

  private get loadsUnordered(): boolean {
    return this.incremental.nulls !== 'ignore';
  }

  /** Whether the query returns rows whose own cursor is outside the range, in which case every row needs a row hash. */
  private get reachesOutside(): boolean {
    return this.source.relation.rangeUse.reachesOutside;
  }

  private async windowOf({ floor, highest }: CursorState): Promise<Window> {
    const mayBeUnordered = this.loadsUnordered && this.cursor.mayBeUnordered;
    // If a placeholder stands for another column, its NULLs select other rows, which are read only if there are any.
    const unordered = mayBeUnordered && (!this.reachesOutside || (await this.summaries.countUnordered(floor)) > 0);
    return { floor, upTo: highest, unordered };
  }

  private async maySkip(
    before: CursorState,
    start: Floor | null,
    window: Window,
    isTooLarge: boolean,
  ): Promise<boolean> {
    const old = this.usableSummary(before, start);
    if (this.isOpenEnded && this.reachesOutside) return false;
    if (!old || old.window.unordered !== window.unordered || !isOpen(old.window)) return false;
    // The row hashes of rows that are not read again must be kept, and would accumulate if the window moved meanwhile.
    const needsNoHashes = before.marked === null || isTooLarge;
    if (!needsNoHashes && !isDeepStrictEqual(old.window, window)) return false;
    return (await this.summaries.hasChanged(old)) === false;
  }

  /** Returns the columns by which the target tells rows that were already delivered from new ones. */
  private async recognize(
    before: CursorState,
    start: Floor | null,
    hasUnordered: boolean,
  ): Promise<{ columns: SelectedColumn[]; warnings: string[] }> {
    const { cursor, hashes, request } = this;
    const columns: SelectedColumn[] = [];
    const areHashesLost = before.marked !== null && !hashes.canMake(before.marked);
    const canCompare = request.idempotent || request.targetRecognizesRows;
    const lacksHashes = areHashesLost || before.unrecorded.upTo !== null;
    const lateRows = !canCompare && lacksHashes ? await this.findLateRows(before) : undefined;
    if (before.marked && (!areHashesLost || lateRows === 'by identity')) {
      const anywhere = before.markedAhead || before.highest === null || this.reachesOutside;
      const delivered = `NOT (${cursor.above(exclusive(before.highest))}) OR ${cursor.unordered()}`;
      columns.push(
        hashes.select('repeat', areHashesLost ? hashes.columns : before.marked, anywhere ? '1 = 1' : delivered),
      );
    }
    const lost = { upTo: lateRows === 'by identity' ? null : before.highest, unordered: true };
    const { upTo, unordered } = areHashesLost ? lost : before.unrecorded;
    const belowFloor = isDeepStrictEqual(start, before.floor) ? [] : [`NOT (${cursor.above(before.floor)})`];
    const upToBound = upTo === null ? belowFloor : [`${cursor.sql} <= ${cursor.value(upTo)}`];
    // An open-ended read that kept no row hashes may have delivered rows above its bound.
    const ordered =
      before.markedAhead && (before.marked === null || (areHashesLost && canCompare)) ? ['1 = 1'] : upToBound;
    const conditions = [
      ...ordered.map((condition) => `${condition} AND NOT (${cursor.unordered()})`),
      ...(unordered && hasUnordered ? [cursor.unordered()] : []),
    ];
    if (conditions.length === 0) return { columns, warnings: [] };
    columns.push({
      expression: `CASE WHEN ${conditions.map((condition) => `(${condition})`).join(' OR ')} THEN 'Y' END`,
      column: { ...addedColumn('_millrace_unrecorded', { kind: 'text', length: 1 }), role: 'unrecorded' },
    });
    if (canCompare || lateRows) return { columns, warnings: [] };
    const which = upTo === null ? `in which ${cursor.column.name} is NULL` : `up to ${before.watermark}`;
    const warning = `no record tells which rows ${which} were loaded, and this target cannot be compared with them, so this run cannot look for late rows among them`;
    return { columns, warnings: [warning] };
  }

  /**
   * Looks for late rows among delivered rows that have no usable row hashes, in a target that cannot be compared with
   * them. Their number shows whether there is one, and identity hashes may still show which. Returns undefined if they
   * were never counted.
   */
  private async findLateRows(before: CursorState): Promise<'none' | 'by identity' | undefined> {
    const { summary, identifiedBy, marked, watermark } = before;
    if (!summary) return undefined;
    const now = await this.summaries.summarize(summary.window);
    if (now.unorderedRows === summary.unorderedRows) {
      if (now.rows === summary.rows) return 'none';
      if (marked && identifiedBy && isDeepStrictEqual(identifiedBy, this.hashes.identity)) return 'by identity';
    }
    throw new MillraceError(
      'source_changed',
      `rows up to ${watermark} have come or gone, and since the mapping or its columns have changed too, nothing tells which of them the target has; ` +
        'undo that change for one run, or, if the source still has every row that you need, run with --recreate-target',
    );
  }

  /**
   * Whether old row hashes must be kept. A row that is missing from the window now may reappear, and a load that
   * inserts must not take it for new.
   */
  private rowsMayReturn(before: CursorState, floor: Floor | null): boolean {
    const { idempotent, rowsMayReturn = false } = this.request;
    if (idempotent) return false;
    return isDeepStrictEqual(floor, before.floor) || (rowsMayReturn && before.marksKept <= MOST_KEPT_HASHES);
  }

  /** The condition for the rows that a run from this floor reads. */
  private isReadFrom(floor: Floor | null): string {
    const { cursor } = this;
    if (this.reachesOutside) return '1 = 1';
    return this.loadsUnordered ? `${cursor.above(floor)} OR ${cursor.unordered()}` : cursor.above(floor);
  }

  private async ignoredRowsWarning({ started, floor }: CursorState): Promise<string[]> {
    const count = started && !this.loadsUnordered ? await this.summaries.countUnordered(floor) : 0;
    if (count === 0) return [];
    const rows = count === 1 ? '1 row has' : `${count} rows have`;
    return [
      `${rows} a NULL or infinite cursor ${this.cursor.column.name}; with incremental.nulls: ignore, only a first run loads such rows`,
    ];
  }
}
