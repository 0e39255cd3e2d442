import { type CursorSpan, type Incremental, MillraceError, type ReadRequest } from '#model';
import type { Cursor } from '#sql';
import { CursorFloor } from './cursor-floor.js';
import {
  type CursorState,
  describeCursor,
  exclusive,
  familyOf,
  fromPosition,
  NOT_STARTED,
  readCursorValue,
  refuseCombinedOverlap,
  toPosition,
} from './cursor-position.js';
import type { DescribedRelation, SelectedColumn } from './described-relation.js';
import { RowHashes } from './row-hashes.js';
import { queryTexts, type ReadingSession } from './session.js';
import { type IncrementalPart, WindowRead } from './window-read.js';
import { WindowSummaries } from './window-summary.js';

/**
 * Decides which rows an incremental run reads: from the floor, below which nothing can still arrive, up to the source's
 * maximum, and those with a NULL cursor.
 */
export class IncrementalRead {
  private readonly hashes: RowHashes;
  private readonly summaries: WindowSummaries;
  private readonly window: WindowRead;

  private constructor(
    private readonly session: ReadingSession,
    private readonly source: DescribedRelation,
    private readonly request: ReadRequest,
    private readonly incremental: Incremental,
    private readonly cursor: Cursor,
    private readonly floors: CursorFloor,
    selected: SelectedColumn[],
  ) {
    this.hashes = new RowHashes(session.dialect, cursor, selected, source, request);
    this.summaries = new WindowSummaries(session, source, cursor, this.hashes);
    const isOpenEnded = request.sharesInstant === true && session.snapshots !== undefined;
    this.window = new WindowRead(source, request, incremental, cursor, this.hashes, this.summaries, isOpenEnded);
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
    const part = request.span ? await this.rereadSpan(before, request.span) : await this.newRange(before);
    const value: SelectedColumn = { expression: sql, column: { ...column, name: '_millrace_cursor', role: 'cursor' } };
    return { ...part, addedColumns: [value, ...part.addedColumns] };
  }

  risks(): Promise<string[]> {
    return this.readsWhole ? Promise.resolve([]) : this.floors.risks();
  }

  /** Whether the read numbers identical rows, which must then be in one partition. */
  get numbersRows(): boolean {
    return this.hashes.numbersRows;
  }

  /** Whether every run must read all rows, because totals over some of them would overwrite the totals over all. */
  private get readsWhole(): boolean {
    return this.source.relation.rangeUse.combines && this.request.idempotent;
  }

  private async newRange(stored: CursorState): Promise<IncrementalPart> {
    const { session, source, cursor, floors, request } = this;
    if (await floors.hasRestarted(stored)) return this.startOver(stored);
    const repaired = await floors.withoutFutureFloor(stored);
    const before = repaired ?? stored;
    // The version is read first, so that it differs next time if a row is written while this run examines the table.
    const version = (source.table && (await session.activity?.version(source.table))) ?? undefined;
    const above = cursor.rowsAbove(source.relation, exclusive(before.highest));
    const [highest = before.highest] = await queryTexts(session, cursor.highestQuery(above));
    const start = await floors.start(before, request.idempotent, this.window.mayOmitHashes);
    const isUntouched = version !== undefined && version === this.window.usableSummary(before, start)?.version;
    if (isUntouched && highest === before.highest) {
      if (this.window.isOpenEnded) return this.window.planUntouched(before, start);
      return {
        range: cursor.range(null, null),
        addedColumns: [],
        position: request.from,
        oldHashes: 'keep',
        warnings: [],
      };
    }
    const next: CursorState = {
      ...NOT_STARTED,
      ...(await floors.advance(before, highest, start)),
      highest,
      family: highest === null ? null : (familyOf(cursor.column.type) ?? before.family),
      started: true,
      lastAssigned: floors.lastAssigned,
    };
    if (this.readsWhole) return { addedColumns: [], position: toPosition(next), oldHashes: 'drop', warnings: [] };
    if (source.relation.rangeUse.combines) return this.nextBatch(stored, next);
    const part = await this.window.plan(before, next, start, version);
    return repaired ? { ...part, warnings: [this.explainFutureWatermark(stored), ...part.warnings] } : part;
  }

  private async startOver({ watermark }: CursorState): Promise<IncrementalPart> {
    const problem = `the source numbers ${this.cursor.column.name} from below the watermark ${watermark} again, as after a TRUNCATE or a restore`;
    if (!this.request.idempotent) {
      throw new MillraceError(
        'source_changed',
        `${problem}; "millrace state reset" makes the next run read all of its rows`,
      );
    }
    const part = await this.newRange(NOT_STARTED);
    return { ...part, warnings: [`${problem}, so all rows are read again`, ...part.warnings] };
  }

  /**
   * Reads the next range of a query that combines its rows, in a load that inserts each run's result. No range can be
   * read twice, since its rows would count in both results. So a late row can be detected, but not loaded.
   */
  private async nextBatch(before: CursorState, next: CursorState): Promise<IncrementalPart> {
    const { cursor, summaries } = this;
    const watches = this.incremental.operator !== '>';
    const window = { floor: next.floor, upTo: next.highest, unordered: this.incremental.nulls !== 'ignore' };
    const summary = watches ? await summaries.summarize(window) : undefined;
    if (watches && before.summary && (await summaries.hasChanged(before.summary))) {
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
      oldHashes: 'drop',
      warnings: [],
    };
  }

  /**
   * Reads a span again, and leaves the watermark alone. Rows above the floor get row hashes, so that the next run does
   * not insert them again.
   */
  private async rereadSpan(before: CursorState, { from, to }: CursorSpan): Promise<IncrementalPart> {
    const { session, cursor, hashes, request } = this;
    const [start, end] = [
      from === undefined ? undefined : await readCursorValue(session, cursor, from),
      to === undefined ? undefined : await readCursorValue(session, cursor, to),
    ];
    const part: IncrementalPart = {
      range: this.readsWhole ? undefined : cursor.span({ from: start?.native, to: end?.native }, !request.idempotent),
      span: { from: start?.standard, to: end?.standard },
      addedColumns: [],
      position: request.from,
      oldHashes: 'keep',
      warnings: [],
    };
    if (request.idempotent) return part;
    const lost = before.marked !== null && !hashes.canMake(before.marked);
    const marked = (!lost && before.marked) || hashes.columns;
    const unrecorded = lost ? { upTo: before.highest, unordered: true } : before.unrecorded;
    const recorded = cursor.above(before.floor);
    return {
      ...part,
      addedColumns: [hashes.select('record', marked, recorded), ...hashes.companionColumns(recorded)],
      position: toPosition({ ...before, marked, markedAhead: true, unrecorded, summary: undefined }),
      oldHashes: before.marked && !lost ? 'keep' : 'drop',
    };
  }

  private explainFutureWatermark({ watermark }: CursorState): string {
    const problem = `the watermark ${watermark} is in the future, and has hidden newer rows`;
    if (this.request.idempotent || this.request.targetRecognizesRows) return `${problem}, so all rows are read again`;
    throw new MillraceError(
      'source_changed',
      `${problem}; give the time of the newest real row that the target has to "millrace state set", or load all rows anew with --recreate-target`,
    );
  }
}
