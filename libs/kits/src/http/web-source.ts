import {
  addedColumn,
  type CheckRequest,
  type Column,
  type Incremental,
  type ListedTable,
  MillraceError,
  type Partition,
  type Position,
  type PreparedRead,
  type ReadColumn,
  type ReadPlan,
  type ReadRequest,
  requireByName,
  type ScanRequest,
  type Source,
  type SourceDescription,
  type SourceSelection,
  TEXT,
} from '#model';
import { shapeRows, type Shaping } from './shape-rows.js';
import { cursorOf, type WebCatalog, type WebTable } from './web-table.js';

/**
 * A source for any web service. A service has no SQL, so this class does what a database would do
 * in a SELECT.
 */
export class WebSource implements Source {
  private readonly tables = new Map<string, Promise<WebTable>>();

  constructor(private readonly catalog: WebCatalog) {}

  async list(schema?: string): Promise<ListedTable[]> {
    const names = schema === undefined ? await this.catalog.tableNames() : [];
    return names.map((name) => ({ name, kind: 'table', inDefaultSchema: true }));
  }

  async *scan({ selection, limit }: ScanRequest): AsyncGenerator<Uint8Array> {
    const table = await this.tableOf(selection);
    const columns = namesOf(table.description.columns);
    yield* shapeRows(table, { wanted: { columns, limit }, data: columns, offset: 0 }, null);
  }

  async check({ selection, incremental }: CheckRequest): Promise<void> {
    const table = await this.tableOf(selection);
    if (incremental) cursorOf(table, incremental);
    await table.check?.();
  }

  async describe(selection: SourceSelection): Promise<SourceDescription> {
    return (await this.tableOf(selection)).description;
  }

  async prepare(request: ReadRequest): Promise<PreparedRead> {
    const { selection, incremental, extractors } = request;
    const table = await this.tableOf(selection);
    const { columns: all, primaryKey: ownKey } = table.description;
    const primaryKey = ownKey.length > 0 ? ownKey : request.key;
    if (incremental && primaryKey.length === 0 && table.cursorKeyOf && !request.idempotent) {
      throw new MillraceError('invalid_config', 'an incremental load needs a key, to know a record that is read again');
    }
    const data = request.columns.map(({ sourceColumn = '' }) => requireByName('column', sourceColumn, all));
    const masked = namesOf(data.filter((_, index) => request.columns[index]?.mask));
    const mayHash = primaryKey.length > 0 && !primaryKey.some((name) => masked.includes(name));
    const advance = incremental && (await cursorOf(table, incremental).advance(request, incremental, mayHash));
    const { range, hashes, doubtsNulls } = advance ?? {};

    const { limit, offset = 0 } = selection;
    const cursor = range ? [requireByName('cursor', range.column, all)] : [];
    const hashed = hashes?.of === 'values' ? namesOf(data).filter((name) => !masked.includes(name)) : [];
    const shaping: Shaping = {
      wanted: {
        columns: [...new Set([...namesOf([...data, ...cursor]), ...(hashes ? primaryKey : [])])],
        range,
        limit: limit === undefined ? undefined : limit + offset,
      },
      data: namesOf(data),
      offset,
      doubtsNulls,
      hashes: hashes && { ...hashes, columns: [...primaryKey, ...namesOf(cursor), ...hashed] },
    };
    const sliced = limit !== undefined || offset > 0;
    const { parts, warnings = [], risks = [] } = await table.divide(shaping.wanted, sliced ? 1 : extractors);
    const hashColumn = (role: ReadColumn['role']): ReadColumn => ({ ...addedColumn(`_millrace_${role}`, TEXT), role });
    return {
      columns: [
        ...request.columns.map(({ name, mask }, index): ReadColumn => ({
          ...(data[index] as Column),
          name,
          role: 'data',
          mask,
        })),
        ...cursor.map((column): ReadColumn => ({ ...column, name: '_millrace_cursor', role: 'cursor' })),
        ...(hashes?.repeats ? [hashColumn('repeat')] : []),
        ...(hashes ? [hashColumn('record')] : []),
        ...(doubtsNulls ? [hashColumn('unrecorded')] : []),
      ],
      formats: ['csv'],
      context: shaping,
      partitions: parts.map(({ label, slice }) => ({ label, slice })),
      statements: parts.map(({ statement }) => statement),
      consistent: table.consistent,
      fetchedRows: table.fetchedRows,
      position: advance?.position ?? null,
      span: advance?.span,
      replacesSpan: advance?.replacesSpan,
      oldHashes: advance?.keepsHashes ? 'keep' : 'drop',
      // A load that reads all rows finds out by itself whether the source is empty.
      sourceIsEmpty: request.probeEmpty && range !== undefined && (await isEmpty(table)),
      warnings: [
        ...(advance?.warnings ?? []),
        ...warnings,
        ...(extractors > 1 && parts.length === 1 ? ['this read cannot be split, so one extractor does it'] : []),
      ],
      risks: [...(advance?.risks ?? []), ...risks],
    };
  }

  async *read({ selection, context, stagedAs }: ReadPlan, { slice }: Partition): AsyncGenerator<Uint8Array> {
    if (stagedAs !== undefined && !this.tables.has(keyOf(selection))) {
      throw new MillraceError('plan_outdated', 'the rows that were fetched for the plan are no longer staged');
    }
    yield* shapeRows(await this.tableOf(selection), context as Shaping, slice);
  }

  async positionAt(selection: SourceSelection, incremental: Incremental, watermark: string): Promise<Position> {
    return cursorOf(await this.tableOf(selection), incremental).positionAt(watermark, incremental);
  }

  async close(): Promise<void> {
    for (const opening of this.tables.values()) await (await opening.catch(() => undefined))?.close?.();
  }

  protected tableOf(selection: SourceSelection): Promise<WebTable> {
    const table = this.tables.get(keyOf(selection)) ?? this.catalog.table(selection);
    this.tables.set(keyOf(selection), table);
    return table;
  }
}

function keyOf({ table, filter }: SourceSelection): string {
  return JSON.stringify([table, filter]);
}

async function isEmpty(table: WebTable): Promise<boolean> {
  if (table.fetchedRows) return false;
  const columns = namesOf(table.description.columns.slice(0, 1));
  for await (const rows of table.rows({ columns, limit: 1 }, null)) if (rows.length > 0) return false;
  return true;
}

function namesOf(columns: Column[]): string[] {
  return columns.map(({ name }) => name);
}
