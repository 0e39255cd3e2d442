import {
  type ConfigPath,
  copyOfEntry,
  drivingEntryOf,
  entriesOf,
  isAggregated,
  itemAt,
  type Json,
  type Mapping,
  MillraceError,
  onlyTests,
  parseTableName,
  showPath,
  type SourceDescription,
  type SourceEntry,
  type SourceSelection,
  type TableName,
} from '#model';
import type { KeptSource } from '../connections.js';
import type { Destination } from '../planning/destination.js';
import type { PlanDraft } from '../planning/plan-draft.js';
import { selectionFor } from '../planning/source-use.js';
import { refuse } from './scope.js';

/** A table, a query or files that a transformation reads. */
export interface Leaf {
  alias: string;
  field: string;
  /** The copy that would read it alone. */
  copy: Mapping;
  selection: SourceSelection;
  /** Null for a target that is not there yet. */
  description: SourceDescription | null;
  /** Whether its new rows or changes are what the run reads. */
  drives: boolean;
  /** The columns by which a change feed names its rows, if they are not its primary key. */
  key?: string[];
  /** It is one of the run's own targets: `pending` if an earlier load of the same transaction changes it. */
  loaded?: 'target' | 'pending';
  /** The session that described it, where describing costs a read of all rows. */
  kept?: KeptSource;
}

/** Describes the sources of destinations that share their reads. A mapping without `from` has one, under `undefined`. */
export async function describeLeaves(
  group: Destination[],
  draft: PlanDraft,
): Promise<Map<SourceEntry | undefined, Leaf>> {
  const { mapping } = itemAt(group, 0);
  const leaves = new Map<SourceEntry | undefined, Leaf>();
  if (!mapping.source.from) return leaves.set(undefined, await describeLeaf(group, draft, undefined, ['source']));
  for (const { entry, path } of entriesOf(mapping)) {
    if (entry.step === undefined) leaves.set(entry, await describeLeaf(group, draft, entry, path));
  }
  return leaves;
}

/** What the next run's leaves get back. */
export function memoryOf(leaves: Map<SourceEntry | undefined, Leaf>): Json | undefined {
  const only = leaves.get(undefined);
  if (only) return only.description?.memory;
  const kept = [...leaves.values()].flatMap(({ copy, description }) =>
    description?.memory === undefined ? [] : [[memoryKeyOf(copy), description.memory] as const],
  );
  return kept.length > 0 ? { entries: Object.fromEntries(kept) } : undefined;
}

function memoryKeyOf({ source }: Mapping): string {
  return `${source.connection}/${source.table}`;
}

async function describeLeaf(
  group: Destination[],
  draft: PlanDraft,
  entry: SourceEntry | undefined,
  path: ConfigPath,
): Promise<Leaf> {
  const { mapping } = itemAt(group, 0);
  const copy = entry ? copyOfEntry(mapping, entry) : mapping;
  const selection = selectionOf(group, copy, entry);
  const { connection, table, schema } = selection;
  const name = table === undefined ? undefined : parseTableName(table, schema);
  const drives = entry === drivingEntryOf(mapping);
  const leaf = { alias: entry?.alias ?? name?.name ?? 'source', field: showPath(path), copy, selection, drives };
  const isIt = (place: string, { schema, name: other }: TableName): boolean =>
    place === connection && same(name?.name, other) && (name?.schema === undefined || same(name.schema, schema));
  const pending = draft.pendingTables().findLast((one) => isIt(one.connection, one.table));
  if (pending) return { ...leaf, description: descriptionOf(pending), loaded: 'pending' };
  const tested =
    entry && onlyTests(entry) && group.find((one) => isIt(one.mapping.target.connection, one.target.table));
  if (tested) {
    const { table, columns } = tested.target;
    const isThere = columns && !tested.options.truncateTarget;
    return { ...leaf, description: isThere ? descriptionOf({ table, columns }) : null, loaded: 'target' };
  }
  const kept = draft.connections.isFolder(connection) ? await draft.keep(connection) : undefined;
  const use = kept ?? ((action) => draft.connections.withSource(connection, action));
  const description = await use((source) => source.describe(selection)).catch((error: unknown) => {
    throw entry ? MillraceError.from(error).at(leaf.field) : error;
  });
  const own = group.find(
    ({ target }) => description.location !== undefined && target.location === description.location,
  );
  if (own && !(entry && onlyTests(entry))) {
    refuse(`${leaf.field}: it is also the target of "${mapping.name}", which only an exists test may be`);
  }
  return { ...leaf, description, kept };
}

function selectionOf(group: Destination[], copy: Mapping, entry?: SourceEntry): SourceSelection {
  const { mapping, target, stored, options } = itemAt(group, 0);
  const { entries } = (stored.memory ?? {}) as { entries?: Record<string, Json> };
  const state = entry ? { ...stored, memory: entries?.[memoryKeyOf(copy)] } : stored;
  const columns = group
    .flatMap((destination) => destination.mapping.columns ?? [])
    .map((column) => ({
      ...column,
      sourceColumn: entry ? column.sourceColumn?.split('.').at(-1) : column.sourceColumn,
    }));
  const drives = entry === drivingEntryOf(mapping);
  const otherSql = [
    ...[mapping, ...(mapping.steps ?? [])].flatMap(({ computed = [] }) => computed.map(({ expression }) => expression)),
    ...(mapping.steps ?? []).flatMap((step) => [step.filter, ...step.columns.map(({ expression }) => expression)]),
    ...entriesOf(mapping).map((one) => one.entry.condition),
    ...group.map((destination) => destination.mapping.filter),
    mapping.source.filter,
  ];
  const selection = selectionFor(
    // A line that cannot be read belongs to no group.
    { ...copy, columns, ...(isAggregated({ columns }) && { rejects: undefined }) },
    entry || group.length > 1 ? null : target.columns,
    drives ? state : { ...state, position: null },
    drives ? options : {},
    otherSql,
  );
  const ownSql = [copy.source.filter, copy.incremental?.expression, copy.split?.expression].join(' ');
  const namesAlias = entry && new RegExp(`\\b${entry.alias}\\.`, 'i').test(ownSql);
  return { ...selection, ...(namesAlias && { alias: entry.alias }) };
}

function descriptionOf({ table, columns }: Pick<SourceDescription, 'table' | 'columns'>): SourceDescription {
  return { identity: '', table, columns, primaryKey: [], constraints: {} };
}

function same(a: string | undefined, b: string | undefined): boolean {
  return a?.toLowerCase() === b?.toLowerCase();
}

export function keyOf({ key, description }: Leaf): string[] {
  return key ?? description?.primaryKey ?? [];
}
