import {
  type CheckRequest,
  type ComparedRows,
  type Incremental,
  itemAt,
  type ListedTable,
  MillraceError,
  type Partition,
  type Position,
  type PreparedRead,
  type ReadPlan,
  type ReadRequest,
  type RowSet,
  type ScanRequest,
  type Source,
  type SourceDescription,
  type SourceSelection,
} from '#model';
import { listTables, scanRows } from './browsing.js';
import { prepareFeed, requireFeed } from './change-table.js';
import { cursorPositionAt, describeCursor, refuseCombinedOverlap } from './cursor-position.js';
import { readDerived } from './landed-tables.js';
import { type DescribedRelation, describeOperand, describeRelation } from './described-relation.js';
import { withObservedDigits } from './fraction-digits.js';
import { IncrementalRead } from './incremental-read.js';
import { asInteger, partition } from './partitioning.js';
import type { SelectedColumn } from './row-marks.js';
import type { ReadingSession } from './session.js';
import { SqlRowSet } from './verify-rows.js';

// A type alias, since an interface would not count as JSON.
export type ReadContext = { expressions: string[]; from: string; snapshot: string | null; lost?: string };

/** The one source for every database. */
export class SqlSource implements Source {
  private readonly described = new Map<SourceSelection, DescribedRelation>();

  constructor(protected readonly session: ReadingSession) {}

  list(schema?: string): Promise<ListedTable[]> {
    return listTables(this.session, schema);
  }

  async *scan(request: ScanRequest): AsyncGenerator<Uint8Array> {
    yield* scanRows(this.session, await this.relationOf(request.selection), request);
  }

  async check(request: CheckRequest): Promise<void> {
    const { incremental, split } = request;
    const source = await this.relationOf(request.selection);
    await this.select(source, request);
    if (incremental) await describeCursor(this.session, source, incremental);
    if (incremental && request.selection.use?.idempotent === false) refuseCombinedOverlap(source, incremental);
    if (request.changes) await requireFeed(this.session.changeTable).position(source);
    const operand = split && (await describeOperand(this.session, source, 'split', split));
    if (operand && split.strategy !== 'range') asInteger(operand);
  }

  async describe(selection: SourceSelection): Promise<SourceDescription> {
    const {
      identity,
      location,
      table,
      isInherited,
      ownRowsOnly,
      columns,
      primaryKey,
      constraints,
      joinedTo,
      volatile,
      relation,
    } = await this.relationOf(selection);
    const keysMayRepeat = this.session.dialect.holdWriters !== undefined;
    return {
      identity,
      location,
      table,
      isInherited,
      ownRowsOnly,
      columns,
      primaryKey,
      keysMayRepeat,
      constraints,
      joinedTo,
      volatile,
      combinesRange: relation.rangeUse.combines,
    };
  }

  async prepare(request: ReadRequest): Promise<PreparedRead> {
    const { session } = this;
    const source = await this.relationOf(request.selection);
    const declared = await this.select(source, request);
    const selected = request.probeTypes ? await withObservedDigits(session, source, declared) : declared;
    const incrementalRead = await IncrementalRead.of(session, source, request, selected);
    const incremental = await incrementalRead?.prepare();
    const feed = request.changes && (await prepareFeed(requireFeed(session.changeTable), source, request, selected));
    const from = feed?.from ?? source.relation.from(incremental?.range);
    const { partitions, by, warning } = await partition(session, source, request, from, incrementalRead?.numbersRows);
    const warnings = [
      ...(incremental?.warnings ?? []),
      ...(warning ? [warning] : []),
      ...((await session.readWarnings?.({ columns: selected, from })) ?? []),
    ];
    const risks = (request.probeRisks && (await incrementalRead?.risks())) || [];
    const sourceIsEmpty = await this.isFoundEmpty(source, request);
    // Last, so that the snapshot holds every row that has settled.
    const snapshot = request.mayHold ? ((await session.shareSnapshot?.(partitions.length)) ?? null) : null;
    // With nothing to hold, an open session would only keep writers out of a database file.
    if (snapshot === null) await session.close();

    const consistent = snapshot !== null || partitions.length === 1;
    if (!consistent && by !== undefined && !request.key.includes(by)) {
      warnings.push(
        `partitions share no snapshot: a row whose ${by} changes during the run may be missed or read twice`,
      );
    }
    const columns = feed?.selected ?? [...selected, ...(incremental?.addedColumns ?? [])];
    const expressions = columns.map(({ expression }) => expression);
    return {
      columns: columns.map(({ column }) => column),
      formats: session.formats,
      context: { expressions, from, snapshot, ...(feed?.lost && { lost: feed.lost }) } satisfies ReadContext,
      partitions,
      statements: partitions.map(({ slice }) => `SELECT ${expressions.join(', ')} ${from} AND ${slice}`),
      consistent,
      position: (incremental ?? feed)?.position ?? null,
      span: incremental?.span,
      oldMarks: incremental?.oldMarks ?? 'drop',
      sourceIsEmpty,
      warnings,
      risks,
    };
  }

  async *read(read: ReadPlan, { slice }: Partition): AsyncGenerator<Uint8Array> {
    if (read.selection.needsEveryRow) await this.session.refuseHiddenRows?.();
    if (read.derived) {
      yield* readDerived(this.session, read.selection.composed, read.derived.columns);
      return;
    }
    const { columns, context, format } = read;
    const { expressions, from, snapshot, lost } = context as ReadContext;
    yield* this.session.copyOut({
      columns: columns.map((column, index) => ({ expression: itemAt(expressions, index), column })),
      from: `${from} AND ${slice as string}`,
      format,
      snapshot,
      table: read.selection.table,
    });
    if (lost !== undefined && (await this.session.query(lost)).length > 0) {
      throw new MillraceError('plan_outdated', 'the source let go of changes while they were read');
    }
  }

  async positionAt(selection: SourceSelection, incremental: Incremental, watermark: string): Promise<Position> {
    return cursorPositionAt(this.session, await this.relationOf(selection), incremental, watermark);
  }

  async feedPositionAt(selection: SourceSelection, watermark: string): Promise<Position> {
    const position: Position = { kind: 'log', watermark };
    await requireFeed(this.session.changeTable).since(await this.relationOf(selection), position);
    return position;
  }

  async compare(request: ComparedRows): Promise<RowSet> {
    return SqlRowSet.of(this.session, await this.relationOf(request.selection), request);
  }

  close(): Promise<void> {
    return this.session.close();
  }

  protected async isFoundEmpty({ relation }: DescribedRelation, { probeEmpty }: ReadRequest): Promise<boolean> {
    const { session } = this;
    return probeEmpty && (await session.query(session.dialect.anyRowOf(`SELECT 1 ${relation.from()}`))).length === 0;
  }

  protected async select(source: DescribedRelation, { columns }: CheckRequest): Promise<SelectedColumn[]> {
    const selected: SelectedColumn[] = [];
    for (const { name, sourceColumn, expression, mask } of columns) {
      const { sql, column } = await describeOperand(this.session, source, `"${name}":`, {
        column: sourceColumn,
        expression,
      });
      selected.push({ expression: sql, column: { ...column, name, role: 'data', ...(mask && { mask }) } });
    }
    return selected;
  }

  protected async relationOf(selection: SourceSelection): Promise<DescribedRelation> {
    const relation = this.described.get(selection) ?? (await describeRelation(this.session, selection));
    this.described.set(selection, relation);
    return relation;
  }
}
