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
} from '#model';
import type { KeptSource } from '../connections.js';
import type { Destination } from '../planning/destination.js';
import type { PlanDraft } from '../planning/plan-draft.js';
import { probesEmpty, requestFor } from '../planning/read-request.js';
import { selectionFor } from '../planning/source-use.js';
import { describePending, findSelected, readsPendingTable, refusePendingElsewhere } from './own-tables.js';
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

/** Describes the sources of a group of `all` destinations. A mapping without `from` has one, under `undefined`. */
export async function describeLeaves(
  group: Destination[],
  all: Destination[],
  draft: PlanDraft,
): Promise<Map<SourceEntry | undefined, Leaf>> {
  const { mapping } = itemAt(group, 0);
  const leaves = new Map<SourceEntry | undefined, Leaf>();
  if (!mapping.source.from) return leaves.set(undefined, await describeLeaf(group, all, draft, undefined, ['source']));
  for (const { entry, path } of entriesOf(mapping)) {
    if (entry.step === undefined) leaves.set(entry, await describeLeaf(group, all, draft, entry, path));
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
  all: Destination[],
  draft: PlanDraft,
  entry: SourceEntry | undefined,
  path: ConfigPath,
): Promise<Leaf> {
  const { mapping } = itemAt(group, 0);
  const copy = entry ? copyOfEntry(mapping, entry) : mapping;
  const selection = selectionOf(group, copy, entry);
  // A hidden row of any source may change or remove rows of the result.
  selection.needsEveryRow = !mapping.source.visibleRowsOnly;
  const { connection, table, schema } = selection;
  const name = table === undefined ? undefined : parseTableName(table, schema);
  const drives = entry === drivingEntryOf(mapping);
  const leaf = { alias: entry?.alias ?? name?.name ?? 'source', field: showPath(path), copy, selection, drives };
  const { connections } = draft;
  const pending = await findSelected(selection, draft.pendingTables(), connections);
  if (pending) return { ...leaf, description: await describePending(pending, connections), loaded: 'pending' };
  const isTest = entry !== undefined && onlyTests(entry);
  const targets = all.map(({ mapping, target, options }) => ({
    ...target,
    connection: mapping.target.connection,
    options,
  }));
  const tested = isTest && (await findSelected(selection, targets, connections));
  if (tested) {
    const { table, columns, options } = tested;
    const isThere = columns && !options.truncateTarget;
    const description = isThere ? { identity: '', table, columns, primaryKey: [], constraints: {} } : null;
    return { ...leaf, description, loaded: 'target' };
  }
  const kept = connections.isFolder(connection) ? await draft.keep(connection) : undefined;
  const use = kept ?? ((action) => connections.withSource(connection, action));
  const request = requestFor(copy, group, false, draft.purpose);
  // The result alone would not show it: a left join has its rows without the entry's, and an incremental one may have none.
  const probeEmpty = entry !== undefined && !isTest && !drives && probesEmpty(mapping, draft.purpose);
  const description = await use(async (source) => {
    const described = await source.describe(selection);
    if (!probeEmpty) return described;
    const columns = described.columns.slice(0, 1).map(({ name }) => ({ name, sourceColumn: name }));
    const whole = { extractors: 1, split: undefined };
    await draft.prepare(source, { ...request, ...whole, selection, columns, key: [], probeEmpty });
    return described;
  }).catch((error: unknown) => {
    throw entry ? MillraceError.from(error).at(leaf.field) : error;
  });
  refusePendingElsewhere(selection, description, draft);
  const { location } = description;
  if (!isTest && location !== undefined && targets.some((target) => target.location === location)) {
    refuse(`${leaf.field}: it is also the target of "${mapping.name}", which only an exists test may be`);
  }
  return { ...leaf, description, kept, ...((await readsPendingTable(selection, draft)) && { loaded: 'pending' }) };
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
  // In the user's own spelling, quoted or not.
  const [, alias] = (entry && new RegExp(`(?<!\\w)(["\`[]?${entry.alias}["\`\\]]?)\\.`, 'i').exec(ownSql)) ?? [];
  return { ...selection, alias };
}

export function keyOf({ key, description }: Leaf): string[] {
  return key ?? description?.primaryKey ?? [];
}
