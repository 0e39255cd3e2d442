import {
  addedColumn,
  type Column,
  findByName,
  incrementalOf,
  isAggregated,
  isAlwaysPresent,
  itemAt,
  type PreparedRead,
  type Query,
  type QueryEntry,
  type ReadColumn,
  type Rows,
  soleReference,
  toleratesRepeatedRows,
} from '#model';
import { CHANGE_COLUMN } from '#sql';
import { OWN_DUCKDB } from '../connection-facts.js';
import type { Destination } from '../planning/destination.js';
import type { PlanDraft, PlannedRead } from '../planning/plan-draft.js';
import { afterMask } from '../values/mask-rows.js';
import { Engine, engineOf } from './engine.js';
import { type Extent, type Extraction, groupsOf } from './extraction.js';
import { keyOf } from '../planning/leaves.js';
import { checkNumbersAsText, usesOf } from './numbers-as-text.js';
import type { Placed } from './placement.js';
import { refuse } from './scope.js';

/** The columns that a destination can load: as they are read, or from a query on an engine. */
export type AvailableColumns = { read: PreparedRead } & (
  | { index: number }
  | { engine: Engine; query: Query; statement: string; /** As the engine gives them. */ columns: ReadColumn[] }
);

/** Decides which rows of its driving entry a destination needs. */
export function extentOf({ mapping, stored, options, computesAllGroups }: Destination): Extent {
  const recomputes = isAggregated(mapping) && incrementalOf(mapping) && toleratesRepeatedRows(mapping);
  if (!recomputes || !(stored.position ?? options.range)) return 'new';
  return computesAllGroups ? 'all groups' : 'touched';
}

export function addsToTotals({ mapping }: Destination): boolean {
  return isAggregated(mapping) && incrementalOf(mapping) !== undefined && !toleratesRepeatedRows(mapping);
}

/** Plans the reads that a placed query needs, and the query over them. */
export async function availableColumnsOf(
  placed: Placed,
  destination: Destination,
  draft: PlanDraft,
): Promise<AvailableColumns> {
  const { query } = placed;
  // The driving entry is read first, so that its rows are never newer than the rows that they join.
  const landings = placed.landings.toSorted((a, b) => Number(!a.extraction.driver) - Number(!b.extraction.driver));
  const reads: PlannedRead[] = [];
  for (const { extraction } of landings) reads.push(await extraction.read(extraction.driver ? 'new' : 'all'));
  const picks = onlyPicks(placed);
  const [first] = reads;
  if (picks && first && takesAllOf(query, first.read)) {
    const columns = first.read.columns.map((column, index) => ({
      ...column,
      name: query.columns[index]?.name ?? column.name,
    }));
    return { index: first.index, read: { ...first.read, columns } };
  }
  const engine = await Engine.open(picks ? OWN_DUCKDB : engineOf(destination), destination, draft);
  const transformation = new Transformation(query, engine, destination, picks);
  for (const [index, { entry, extraction }] of landings.entries())
    await transformation.land(entry, extraction, itemAt(reads, index));
  return transformation.result();
}

/** Whether the query only selects columns and rows of one extraction, and computes nothing. */
function onlyPicks({ query, landings, filteredAtSource }: Placed): boolean {
  const alone = query.entries.length === 1 && landings[0]?.entry === query.entries[0];
  const onlyFlags = filteredAtSource === true || query.where.length === 0;
  return (
    alone && onlyFlags && query.columns.every(({ expression, aggregate }) => !aggregate && soleReference(expression))
  );
}

function takesAllOf({ columns, where }: Query, read: PreparedRead): boolean {
  const data = read.columns.filter(({ role }) => role === 'data');
  const inOrder = columns.every(({ expression }, index) => soleReference(expression)?.column === data[index]?.name);
  return where.length === 0 && columns.length === data.length && inOrder;
}

interface Landed {
  entry: QueryEntry;
  extraction: Extraction;
  read: PreparedRead;
  rows: Extract<Rows, { kind: 'landed' }>;
}

class Transformation {
  private readonly landed: Landed[] = [];
  /** The driving entry's new rows, if they serve only to give the position and the groups to compute again. */
  private fresh?: Landed;

  constructor(
    private readonly query: Query,
    private readonly engine: Engine,
    private readonly destination: Destination,
    private readonly picks: boolean,
  ) {}

  async land(entry: QueryEntry, extraction: Extraction, planned: PlannedRead): Promise<void> {
    const { engine, destination } = this;
    const adds = extraction.driver !== undefined && addsToTotals(destination);
    const landedOf = (of: PlannedRead): Landed => {
      const input = engine.land(of, {
        asText: this.picks,
        recordsHashes: adds,
        maySize: (column) => this.maySize(entry, column),
      });
      const names = of.read.columns.map(({ name }) => name);
      const unseenBy = adds ? { table: destination.target.table, mapping: destination.mapping.name } : undefined;
      return {
        entry,
        extraction,
        read: of.read,
        rows: { kind: 'landed', schema: engine.schema, input, names, unseenBy },
      };
    };
    const recomputes = extraction.driver && extentOf(destination) !== 'new';
    if (recomputes) this.fresh = landedOf(planned);
    const landed = landedOf(recomputes ? await extraction.read('all') : planned);
    entry.rows = landed.rows;
    this.landed.push(landed);
  }

  async result(): Promise<AvailableColumns> {
    const { query, engine, fresh, landed } = this;
    const ofText = checkNumbersAsText(query, engine.connection, (entry, column) => this.numberAsText(entry, column));
    const driver = fresh ?? landed.find(({ extraction }) => extraction.driver);
    const roles = driver ? this.carryTrackingColumns(driver) : [];
    let { columns, statement } = await engine.describe(query);
    if (fresh && extentOf(this.destination) === 'touched') {
      const entries = query.entries.map((entry) => (entry === fresh.entry ? { ...entry, rows: fresh.rows } : entry));
      query.touchedBy = { entries, groups: groupsOf(query, columns) };
      ({ columns, statement } = await engine.describe(query));
    }
    const dataCount = columns.length - roles.length;
    const made = columns.map((column, index) => this.columnsOf(column, index, roles[index - dataCount] ?? 'data'));
    const reads = [...(fresh ? [fresh] : []), ...landed].map(({ read }) => read);
    const read: PreparedRead = {
      position: null,
      oldHashes: 'drop',
      sourceIsEmpty: false,
      ...driver?.read,
      columns: made.map(({ delivered }) => delivered),
      formats: ['csv'],
      context: null,
      partitions: [],
      statements: [],
      consistent: reads.every(({ consistent }) => consistent) || query.columns.some(({ aggregate }) => aggregate),
      incomplete: reads.some(({ incomplete }) => incomplete),
      warnings: [...reads.flatMap(({ warnings }) => warnings), ...engine.warnings, ...ofText],
      risks: reads.flatMap(({ risks }) => risks),
    };
    return { read, engine, query, statement, columns: made.map(({ inEngine }) => inEngine) };
  }

  /**
   * Passes the driving row's cursor, hashes and change on to each result row. Returns the roles of the added columns.
   */
  private carryTrackingColumns(driver: Landed): ReadColumn['role'][] {
    const { query, picks } = this;
    if (query.columns.some(({ aggregate }) => aggregate)) return [];
    const tracking = driver.read.columns.filter(({ role }) => role !== 'data');
    const change = tracking.find(({ role }) => role === 'change');
    if (change && !(picks && query.where.length === 0)) {
      this.applyChangeFeed(driver, change.name);
      return ['change'];
    }
    const { alias } = driver.entry;
    query.columns.push(
      ...tracking.map(({ name }) => ({ name, expression: [{ alias, column: name }], field: 'source' })),
    );
    return tracking.map(({ role }) => role);
  }

  private applyChangeFeed({ entry: { alias }, extraction, rows }: Landed, change: string): void {
    const { query } = this;
    const key = (extraction.driver ? keyOf(extraction.driver) : []).map((name) => {
      const inFeed = extraction.outputs.find(({ expression }) => soleReference(expression)?.column === name)?.name;
      const column = query.columns.find(({ expression }) => {
        const sole = soleReference(expression);
        return sole?.alias === alias && sole.column === inFeed;
      });
      return inFeed !== undefined && column
        ? { inFeed, column: column.name }
        : refuse(`a delete names only "${name}", so that must be a column`);
    });
    query.where.push({ expression: [{ alias, column: change }, " NOT IN ('D', 'T')"], field: 'source' });
    rows.latestOf = key.map(({ inFeed }) => inFeed);
    query.changedKeys = { rows, key, change };
  }

  /**
   * Types one column of the result. A column that only passes through keeps its own type, which the engine may lack.
   */
  private columnsOf(
    described: Column,
    index: number,
    role: ReadColumn['role'],
  ): Record<'inEngine' | 'delivered', ReadColumn> {
    const { query, engine, landed } = this;
    const name = query.columns[index]?.name ?? CHANGE_COLUMN;
    const sole = soleReference(query.columns[index]?.expression ?? []);
    const from = landed.find(({ entry }) => query.entries.includes(entry) && entry.alias === sole?.alias);
    const at = from?.rows.names.indexOf(sole?.column ?? '') ?? -1;
    const [arrived, stored] = [from?.read.columns[at], from?.rows.input.columns[at]];
    if (!from || !arrived || !stored) {
      const column = {
        ...(role === 'change'
          ? engine.capabilities.storedAs(addedColumn(name, { kind: 'text', length: 1 }))
          : described),
        name,
        role,
      };
      return { inEngine: column, delivered: column };
    }
    const original = { ...afterMask(arrived), mask: undefined };
    const isKey = query.changedKeys?.key.some(({ column }) => column === name) ?? true;
    const nullable = original.nullable || !isKey || !isAlwaysPresent(query.entries, query.entries.indexOf(from.entry));
    const isSized = original.type.kind === 'decimal' && !original.type.digits && stored.type.kind === 'decimal';
    const wasArray = (original.type.kind === 'other' && original.type.arrayOf !== undefined) || undefined;
    const restored = !engine.isTarget && ['text', original.type.kind].includes(stored.type.kind);
    return {
      inEngine: { ...stored, ...(restored && isSized && { type: original.type }), name, role },
      delivered: {
        ...(restored ? original : stored),
        enumeration: original.enumeration,
        wasArray,
        name,
        role,
        nullable,
      },
    };
  }

  /** Whether a decimal or an array that would be text in the engine gets a type there that fits its values. */
  private maySize(entry: QueryEntry, { name, type }: Column): boolean {
    const { query, engine, destination } = this;
    const { isComputedWith, outputs } = usesOf(query, entry, name);
    // A text column of the target must keep getting the source's own text, by which a key finds its row.
    if (outputs.some((output) => findByName(output, destination.target.columns ?? [])?.type.kind === 'text'))
      return false;
    // An array that an expression uses stays text, since the expression was written for that.
    if (type.kind === 'other') return engine.isTarget && !isComputedWith;
    const isOutputAsItIs = query.entries.includes(entry) && !engine.isTarget;
    return isComputedWith || !isOutputAsItIs;
  }

  private numberAsText(entry: QueryEntry, column: string): Column | undefined {
    const { read, rows } = this.landed.find((one) => one.entry === entry) ?? {};
    const at = rows?.names.indexOf(column) ?? -1;
    const [arrived, stored] = [read?.columns[at], rows?.input.columns[at]];
    return arrived?.type.kind === 'decimal' && stored?.type.kind === 'text' ? arrived : undefined;
  }
}
