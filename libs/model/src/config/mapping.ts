import type { FeedUse } from '../feed.js';
import {
  CHANGE_FEEDS,
  type ChangeFeed,
  isIdempotent,
  LOAD_TYPES,
  type LoadRules,
  type LoadType,
  type LoadTypeDefinition,
} from '../load-types.js';
import { parseTableName, type TableName } from '../names.js';
import type { Json } from '../state.js';
import type { ColumnSettings } from './columns.js';
import type { Incremental } from './mapping-settings.js';
import type { WrittenInput } from './written-mapping.js';

/** Settings that only one load type has. */
export const LOAD_OF_SETTING = { ifExists: 'match', ifNotExists: 'match', scd: 'scd2' } as const;

/**
 * A mapping as `runnable` returns it. `destinationsOf` sets `filter` and `sharedColumns` for each of several targets.
 */
export type MappingInput = WrittenInput & {
  source: { connection: string };
  target: NonNullable<WrittenInput['target']>;
  /** A SQL condition: only these rows go to the target. */
  filter?: string;
  /** The columns of the mapping as a whole, which this target's expressions may use. */
  sharedColumns?: ColumnSettings[];
};
export type Mapping = MappingInput & {
  name: string;
  /** The name of the wildcard that the mapping came from. The tables of one wildcard share a replication slot. */
  wildcard?: string;
  /** The wildcard's own target schema, if that has a placeholder. */
  wildcardSchema?: string;
  /** What the wildcard matches and excludes. It is set only if it carries structure, and so takes views and types too. */
  wildcardScope?: TableName & { include?: string[]; exclude?: string[] };
  /** Set if the wildcard may send tables of different names to this one's target table. */
  originNamesTable?: true;
  /** Set during planning to the value of `target.originColumn`, and to the SQL condition for the rows that have it. */
  origin?: { value: string; ownRows: string };
  /** A warning about the wildcard as a whole. Only the first of its tables has it, so that it is shown once. */
  notice?: string;
  /** Set during planning to the names of the slot and publication that the targets' state records. */
  feed?: Pick<FeedUse, 'name' | 'reader' | 'suffix'>;
  /** Set for a run whose position is not kept, such as a repair. */
  oneOff?: true;
  /** For such a run, what the source remembers in the state of the mapping that it serves. */
  sourceMemory?: Json;
};

export function isWildcard({ source }: { source: { schema?: string; table?: string } }): boolean {
  return source.table !== undefined && `${source.schema}.${source.table}`.includes('*');
}

export function connectionNamesOf(mapping: WrittenInput): string[] {
  const { source } = mapping;
  const places = placesOf(mapping);
  return [
    ...new Set([
      ...places.flatMap((place) => place?.connection ?? []),
      ...[source.transformOn ?? mapping.transformOn ?? []].flat(),
    ]),
  ];
}

export function loadTypeOf({ load = 'full_refresh' }: { load?: LoadType }): LoadTypeDefinition {
  return LOAD_TYPES[load];
}

/** The mapping's cursor, if its load type uses one. */
export function incrementalOf(mapping: MappingInput): Incremental | undefined {
  return loadTypeOf(mapping).reads === 'all' ? undefined : mapping.incremental;
}

export function changeFeedOf(mapping: Pick<MappingInput, 'load' | 'scd'>): ChangeFeed | undefined {
  return mapping.scd?.changes ?? CHANGE_FEEDS.find((feed) => feed === loadTypeOf(mapping).reads);
}

/** Returns the names under which the mapping reads the source's log, or undefined if it reads no log. */
export function feedUseOf(mapping: Mapping): FeedUse | undefined {
  if (changeFeedOf(mapping) !== 'cdc') return undefined;
  return { ...mapping.cdc, name: mapping.wildcard ?? mapping.name, reader: mapping.name, ...mapping.feed };
}

/** Whether a run goes on from where the last one ended. */
export function keepsPosition(mapping: MappingInput): boolean {
  return (incrementalOf(mapping) ?? changeFeedOf(mapping)) !== undefined;
}

/** Whether each run compares the keys of source and target, to find the deletes that its cursor cannot show. */
export function comparesKeys({ load, options }: MappingInput): boolean {
  return load === 'incremental_upsert' && options?.onDelete !== undefined;
}

export function rulesOf(mapping: MappingInput): LoadRules {
  const preset = loadTypeOf(mapping);
  return {
    ifExists: mapping.ifExists ?? preset.ifExists,
    ifNotExists: mapping.ifNotExists ?? preset.ifNotExists,
    // Only a read of everything shows what is absent.
    ifAbsent: incrementalOf(mapping) ? 'keep' : preset.ifAbsent,
    ...((changeFeedOf(mapping) ?? comparesKeys(mapping)) && {
      ifDeleted: preset.ifExists === 'version' ? 'close' : (mapping.options?.onDelete ?? 'flag'),
    }),
  };
}

export function isAggregated({ columns = [] }: { columns?: ColumnSettings[] }): boolean {
  return columns.some(({ aggregate }) => aggregate);
}

/** Whether a column's new value is made from its present one, so that a row must not be loaded twice. */
export function buildsOnTarget({ columns = [] }: MappingInput): boolean {
  return columns.some(({ at, expression = '' }) => at === 'target' && /\btarget["`\]]?\s*\./i.test(expression));
}

/** Whether delivering a row twice leaves the target as delivering it once would. */
export function toleratesRepeatedRows(mapping: MappingInput): boolean {
  return isIdempotent(rulesOf(mapping)) && !buildsOnTarget(mapping);
}

/** Whether the target gets the source's defaults, constraints, indexes and the like, and not only its columns. */
export function carriesStructure({ target }: Pick<MappingInput, 'target'>): boolean {
  return target.structure === 'full';
}

/** Applies `target.nameCase` to the name of a table or a column. */
export function inTargetCase({ target }: MappingInput, name: string): string {
  if (target.nameCase === 'lower') return name.toLowerCase();
  return target.nameCase === 'upper' ? name.toUpperCase() : name;
}

export function targetTableOf(mapping: MappingInput): TableName {
  const { source, target } = mapping;
  const { schema = target.schema, name } =
    target.table === undefined
      ? { name: parseTableName(source.table ?? '', source.schema).name }
      : parseTableName(target.table, target.schema);
  return { schema, name: inTargetCase(mapping, name) };
}

/** Returns the name of the rejects table. `target` is the target table, with its schema. */
export function rejectsTableOf(mapping: MappingInput, target: TableName): TableName {
  const named = mapping.rejects?.table;
  const { schema = target.schema, name } =
    named === undefined ? { name: target.name + inTargetCase(mapping, '_rejects') } : parseTableName(named);
  return { schema, name };
}

/**
 * Returns a key that is equal for mappings into one table. It ignores letter case, as a target does in finding a table.
 */
export function targetKeyOf(mapping: MappingInput): string {
  const { schema, name } = targetTableOf(mapping);
  return JSON.stringify([mapping.target.connection, schema?.toLowerCase(), name.toLowerCase()]);
}

export function asResourceName(text: string): string {
  return text.replace(/[\p{Cc}/\\]/gu, '_');
}

/** Returns the target settings with this table, written so that a dot in its name is not read as a schema separator. */
export function withTargetTable(target: MappingInput['target'], { schema, name }: TableName): MappingInput['target'] {
  if (schema !== undefined) return { ...target, schema, table: name };
  return { ...target, table: name.includes('.') ? `.${name}` : name };
}

/** Names the targets after the whole file name, dots included, since a folder has no schemas. */
export function withFileTarget<M extends WrittenInput>(mapping: M): M {
  const { source, target, targets } = mapping;
  const { table: name } = source;
  if (!name?.includes('.') || isWildcard(mapping)) return mapping;
  const named = <T extends MappingInput['target']>(one: T): T =>
    one.table === undefined ? { ...one, ...withTargetTable(one, { schema: one.schema, name }) } : one;
  return { ...mapping, ...(target && { target: named(target) }), ...(targets && { targets: targets.map(named) }) };
}

/** Returns a copy of the mapping that uses the connection under its new name. */
export function withConnectionRenamed<M extends WrittenInput>(mapping: M, from: string, to: string): M {
  const copy = structuredClone(mapping);
  for (const place of placesOf(copy)) if (place?.connection === from) place.connection = to;
  for (const holder of [copy, copy.source]) if (holder.transformOn === from) holder.transformOn = to;
  return copy;
}

function placesOf(mapping: WrittenInput): ({ connection?: string } | undefined)[] {
  const { source, target, targets = [], steps = [], overrides = [] } = mapping;
  const entries = [source, ...steps].flatMap(({ from = [] }) => from);
  return [source, ...entries, target, ...targets, ...overrides.map((override) => override.target)];
}
