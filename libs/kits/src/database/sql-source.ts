import {
  type CheckRequest,
  type ChecksumRequest,
  type ColumnTraits,
  type ComparedRows,
  type FixedRead,
  type Incremental,
  itemAt,
  type ListedTable,
  MillraceError,
  parseTableName,
  type Partition,
  type Position,
  type PreparedRead,
  type ReadPlan,
  type ReadRequest,
  type RowChecksum,
  type RowChooser,
  type RowSet,
  type ScanRequest,
  type Source,
  type SourceDescription,
  type SourceSelection,
  type SourceStructure,
  type StructureScope,
  type TableName,
  type TraitsRequest,
} from '#model';
import { listTables, scanRows } from './browsing.js';
import { prepareFeed, requireFeed } from './change-table.js';
import { cursorPositionAt, describeCursor, floorOf, refuseCombinedOverlap } from './cursor-position.js';
import { describeOperand, describeRelation, spellTypeByCast } from './describe-source.js';
import type { DescribedRelation, SelectedColumn } from './described-relation.js';
import { withObservedDigits } from './fraction-digits.js';
import { IncrementalRead } from './incremental-read.js';
import { readDerived } from './landed-tables.js';
import { asInteger, partition } from './partitioning.js';
import { checksumRows } from './row-checksum.js';
import type { CopyQuery, ReadingSession } from './session.js';
import { findSourceTable } from './table-names.js';
import { SqlRowSet } from './verify-rows.js';

// What a plan stores of a read. It is a type alias because an interface is not assignable to `Json`.
export type ReadContext = {
  expressions: string[];
  from: string;
  snapshot: string | null;
  lost?: string;
  shape?: string;
};

export interface RowQuery {
  expressions: string[];
  /** `FROM … WHERE …` */
  from: string;
}

export function selectOf({ expressions, from }: RowQuery): string {
  return `SELECT ${expressions.join(', ')} ${from}`;
}

/** The query must select the columns of the read. */
export function copyQueryOf(read: ReadPlan, { expressions, from }: RowQuery): CopyQuery {
  const columns = read.columns.map((column, index) => ({ expression: itemAt(expressions, index), column }));
  const { snapshot } = read.context as ReadContext;
  return { columns, from, format: read.format, snapshot, table: read.selection.table };
}

/** The `Source` for all SQL databases. What differs between them is in the session and its dialect. */
export class SqlSource implements Source {
  private readonly described = new Map<SourceSelection, DescribedRelation>();
  /** Whether this session already reads from a snapshot. */
  private isInSnapshot = false;

  readonly share: Source['share'];

  constructor(protected readonly session: ReadingSession) {
    this.share = session.share?.bind(session);
  }

  list(schema?: string): Promise<ListedTable[]> {
    return listTables(this.session, schema);
  }

  async serverVersion(): Promise<string | undefined> {
    return (await this.session.query(this.session.dialect.versionQuery))[0]?.[0] ?? undefined;
  }

  literal(text: string): string {
    return this.session.dialect.literal(text);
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
    const { relation, ...described } = await this.relationOf(selection);
    const keysMayRepeat = this.session.dialect.holdWriters !== undefined;
    return {
      ...described,
      keysMayRepeat,
      lacksMd5: this.session.dialect.lacksMd5 || undefined,
      combinesRange: relation.rangeUse.combines,
    };
  }

  describeStructure(scope: StructureScope): Promise<SourceStructure> {
    if (!this.session.describeStructure)
      throw new MillraceError('invalid_config', 'this source cannot describe its structure');
    return this.session.describeStructure(scope);
  }

  async joinedTo({ table = '', schema }: SourceSelection): Promise<TableName[]> {
    const { catalog } = this.session;
    return (await catalog.keys(await findSourceTable(catalog, parseTableName(table, schema)))).joinedTo ?? [];
  }

  async spellType(selection: SourceSelection, typeName: string): Promise<string | undefined> {
    const { session } = this;
    return session.spellType?.(typeName) ?? spellTypeByCast(session, await this.relationOf(selection), typeName);
  }

  async traitsOf(selection: SourceSelection, request: TraitsRequest): Promise<Map<string, ColumnTraits>> {
    return this.session.traitsOf?.(await this.relationOf(selection), request) ?? new Map();
  }

  async requireWholeList(schema?: string): Promise<void> {
    const { catalog } = this.session;
    const name = schema ?? (await catalog.searchPath())[0];
    if (name !== undefined) await catalog.requireWholeList?.(name);
  }

  async estimateRows(tables: TableName[]): Promise<(number | undefined)[]> {
    const schemas = [...new Set(tables.flatMap(({ schema }) => schema ?? []))];
    const query = schemas.length > 0 ? this.session.catalog.rowEstimatesQuery?.(schemas) : undefined;
    const rows = query === undefined ? [] : await this.session.query(query);
    const estimates = new Map(rows.map(([schema, name, count]) => [JSON.stringify([schema, name]), Number(count)]));
    return tables.map(({ schema, name }) => estimates.get(JSON.stringify([schema, name])));
  }

  async prepare(request: ReadRequest): Promise<PreparedRead> {
    const { session } = this;
    const source = await this.relationOf(request.selection);
    const declared = await this.select(source, request);
    const selected = request.probeTypes ? await withObservedDigits(session, source, declared) : declared;
    const incrementalRead = await IncrementalRead.of(session, source, request, selected);
    const incremental = await incrementalRead?.prepare();
    const feed = request.changes && (await prepareFeed(requireFeed(session.changeTable), source, request, selected));
    const from =
      feed?.from ?? [source.relation.from(incremental?.range), incremental?.condition ?? []].flat().join(' AND ');
    const { partitions, by, warning } = await partition(session, source, request, from, incrementalRead?.numbersRows);
    const warnings = [
      ...(incremental?.warnings ?? []),
      ...(warning ? [warning] : []),
      ...((request.probeRisks && (await session.foreseeWarnings?.({ columns: selected, from }))) || []),
    ];
    const risks = (request.probeRisks && (await incrementalRead?.risks())) || [];
    const sourceIsEmpty = await this.isFoundEmpty(source, request);
    const snapshot = await this.snapshotFor(request, from, partitions.length);
    const consistent = snapshot !== undefined || partitions.length === 1;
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
      context: { ...(await this.contextOf(expressions, from)), ...(feed?.lost && { lost: feed.lost }) },
      snapshot,
      partitions,
      statements: partitions.map(({ slice }) => `SELECT ${expressions.join(', ')} ${from} AND ${slice}`),
      consistent,
      position: (incremental ?? feed)?.position ?? null,
      span: incremental?.span,
      floor: floorOf(incremental?.position),
      oldHashes: incremental?.oldHashes ?? 'drop',
      sourceIsEmpty,
      isSmall: source.isSmall,
      warnings,
      risks,
    };
  }

  async fixInstant(reads: ReadPlan[], shares: boolean): Promise<FixedRead[]> {
    const contexts = reads.map(({ context }) => context as ReadContext);
    const froms = contexts.filter((_, index) => reads[index]?.snapshot === 'shared').map(({ from }) => from);
    const snapshot = shares ? ((await this.session.snapshots?.share?.(froms)) ?? null) : null;
    if (shares && snapshot === null) throw new MillraceError('plan_outdated', 'the source gave no snapshot');
    return contexts.map((context, index) => ({
      context: { ...context, snapshot: reads[index]?.snapshot === 'shared' ? snapshot : null },
    }));
  }

  async readTogether(reads: ReadPlan[]): Promise<void> {
    if (this.isInSnapshot) return;
    this.isInSnapshot = true;
    const contexts = reads.map(({ context }) => context as ReadContext);
    await this.session.snapshots?.hold?.(
      itemAt(contexts, 0).snapshot,
      contexts.map(({ from }) => from),
    );
  }

  async *read(read: ReadPlan, { slice }: Partition): AsyncGenerator<Uint8Array> {
    const { expressions, from, snapshot, lost } = read.context as ReadContext;
    if (read.derived) {
      yield* readDerived(this.session, read.selection.composed, read.derived.columns);
      return;
    }
    if (snapshot !== null) await this.readTogether([read]);
    yield* this.copyOut(read, [{ expressions, from: `${from} AND ${slice as string}` }]);
    if (lost !== undefined && (await this.session.query(lost)).length > 0) {
      throw new MillraceError('plan_outdated', 'the source let go of changes while they were read');
    }
  }

  takeWarnings(): Record<string, number> {
    return this.session.takeWarnings?.() ?? {};
  }

  async checksum(request: ChecksumRequest): Promise<RowChecksum | undefined> {
    return checksumRows(this.session, await this.relationOf(request.selection), request);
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

  async holdSnapshot(): Promise<boolean> {
    const { snapshots } = this.session;
    await snapshots?.hold?.(null, []);
    return snapshots?.hold !== undefined;
  }

  async *readChosen(read: ReadPlan, request: ComparedRows, choose: RowChooser): AsyncGenerator<Uint8Array> {
    const { expressions, from } = read.context as ReadContext;
    const compare = (): Promise<RowSet> => this.compare(request);
    // The comparison runs inside `copyOut`, which fails if the table has been rewritten and so reads as empty.
    async function* queries(): AsyncGenerator<RowQuery> {
      for await (const condition of choose(await compare())) yield { expressions, from: `${from} AND ${condition}` };
    }
    await this.readTogether([read]);
    yield* this.copyOut(read, queries());
  }

  close(): Promise<void> {
    return this.session.close();
  }

  /** Streams the rows of these queries, each of which selects the columns of the read. */
  protected copyOut(read: ReadPlan, queries: Iterable<RowQuery> | AsyncIterable<RowQuery>): AsyncIterable<Uint8Array> {
    const { session } = this;
    const { shape, ...planned } = read.context as ReadContext;
    async function* rows(): AsyncGenerator<Uint8Array> {
      if (read.selection.needsEveryRow) await session.refuseHiddenRows?.(true);
      for await (const query of queries) yield* session.copyOut(copyQueryOf(read, query));
    }
    return session.guardRead?.(selectOf(planned), shape, rows()) ?? rows();
  }

  protected async contextOf(expressions: string[], from: string): Promise<ReadContext> {
    const shape = await this.session.shapeOf?.(selectOf({ expressions, from }));
    return { expressions, from, snapshot: null, ...(shape !== undefined && { shape }) };
  }

  protected async snapshotFor(request: ReadRequest, from: string, partitions: number): Promise<ReadPlan['snapshot']> {
    const { snapshots } = this.session;
    if (request.mayHoldSnapshot && snapshots?.alwaysShares) return 'shared';
    if (partitions === 1 && !request.sharesInstant) return undefined;
    if (request.mayHoldSnapshot && (await snapshots?.share?.([from]))) return 'shared';
    return partitions === 1 && snapshots?.hold ? 'session' : undefined;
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
