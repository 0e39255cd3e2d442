import { itemAt } from '../item-at.js';
import type { ColumnSettings } from './columns.js';
import type { SourceEntry } from './joins.js';
import type { Incremental } from './mapping-settings.js';
import { changeFeedOf, LOAD_OF_SETTING, type MappingInput } from './mapping.js';
import type { ConfigPath } from './problems.js';
import { splitTarget } from './targets.js';
import type { WrittenInput } from './written-mapping.js';

/** Lists the entries of `source.from` and of every step, each with its path in the mapping. */
export function entriesOf({ source, steps = [] }: WrittenInput): { entry: SourceEntry; path: ConfigPath }[] {
  return [
    ...(source.from ?? []).map((entry, index) => ({ entry, path: ['source', 'from', index] })),
    ...steps.flatMap(({ from }, step) => from.map((entry, index) => ({ entry, path: ['steps', step, 'from', index] }))),
  ];
}

/**
 * Finds the entry whose new rows or changes a run reads. If the cursor or feed is set on the mapping itself, that is
 * the entry that the cursor names, or else the first.
 */
export function drivingEntryOf(mapping: WrittenInput): SourceEntry | undefined {
  const { source, incremental, targets = [] } = mapping;
  const { from = [] } = source;
  const own = from.find((entry) => entry.incremental ?? entry.changes);
  if (own || !(incremental ?? [mapping, ...targets].some(changeFeedOf))) return own;
  const cursor = incremental?.column ?? incremental?.expression ?? '';
  return from.find(({ alias }) => new RegExp(`\\b${alias}\\.`, 'i').test(cursor)) ?? from[0];
}

/** Gives a mapping one `source.connection` and one `target`, taken from its driving entry and its first target. */
export function runnable<M extends WrittenInput>(mapping: M): M & MappingInput {
  const driver = drivingEntryOf(mapping);
  const leading = driver ?? entriesOf(mapping).find(({ entry }) => entry.connection !== undefined)?.entry;
  const { connection = leading?.connection ?? '', transformOn = mapping.transformOn } = mapping.source;
  const incremental = driver && unqualified(driver.incremental ?? mapping.incremental, driver);
  return {
    ...mapping,
    source: { ...mapping.source, connection, ...(transformOn !== undefined && { transformOn }) },
    target: mapping.target ?? splitTarget(itemAt(mapping.targets ?? [], 0)).target,
    ...(incremental && { incremental }),
  };
}

function unqualified(incremental: Incremental | undefined, entry: SourceEntry): Incremental | undefined {
  if (incremental?.column === undefined) return incremental;
  return { ...incremental, column: withoutAlias(incremental.column, entry) };
}

/** Returns one mapping for each target, with that target's own settings merged in. */
export function destinationsOf<M extends MappingInput>(mapping: M): M[] {
  const destinations = mapping.targets?.map((listed): M => {
    const { target, settings } = splitTarget(listed);
    const foreign = Object.entries(LOAD_OF_SETTING).filter(([, load]) => load !== (settings.load ?? load));
    return {
      ...mapping,
      ...Object.fromEntries(foreign.map(([setting]) => [setting, undefined])),
      ...settings,
      options: { ...mapping.options, ...settings.options },
      templates: { ...mapping.templates, ...settings.templates },
      columns: mergeColumns(mapping.columns ?? [], settings.columns ?? [], settings.onlyListedColumns),
      sharedColumns: mapping.columns ?? [],
      target,
      targets: undefined,
    };
  });
  return (destinations ?? [mapping]).map(withFeedOfEntry);
}

function withFeedOfEntry<M extends MappingInput>(mapping: M): M {
  const changes = mapping.source.from?.find((entry) => entry.changes)?.changes;
  if (!changes) return mapping;
  return mapping.load === 'scd2'
    ? { ...mapping, scd: { ...mapping.scd, changes } }
    : { ...mapping, load: mapping.load ?? changes };
}

/** A target's column builds on the mapping's column that it names, and so keeps its mask. */
function mergeColumns(shared: ColumnSettings[], own: ColumnSettings[], onlyOwn = false): ColumnSettings[] {
  const baseOf = ({ name, sourceColumn = name, expression }: ColumnSettings): ColumnSettings | undefined =>
    shared.find((column) => column.name.toLowerCase() === (expression ? name : sourceColumn).toLowerCase());
  const merge = (column: ColumnSettings): ColumnSettings => {
    const base = baseOf(column);
    if (!base) return column;
    if (column.expression !== undefined) return { mask: base.mask, ...column };
    const sourceColumn = base.expression === undefined ? (base.sourceColumn ?? base.name) : undefined;
    return { ...base, enabled: undefined, ...column, sourceColumn };
  };
  if (onlyOwn) return own.map(merge);
  const inPlace = shared.flatMap((base) => {
    const instead = own.filter((column) => baseOf(column) === base);
    return instead.length > 0 ? instead.map(merge) : base;
  });
  return [...inPlace, ...own.filter((column) => !baseOf(column))];
}

/** Translates a path in one destination's settings to the path at which the user wrote that setting. */
export function pathInDestination({ targets }: WrittenInput, index: number, path: ConfigPath): ConfigPath {
  const listed = targets?.[index];
  const [field = '', ...rest] = path;
  if (listed && field === 'target') return ['targets', index, ...rest];
  return listed && field in listed ? ['targets', index, ...(field === 'columns' ? [field] : path)] : path;
}

/** Whether the mapping does more than copy one source into one target. */
export function isTransformed({
  source,
  targets,
  filter,
  sharedColumns,
  computed,
  columns = [],
}: MappingInput): boolean {
  const parts = [source.from, source.transformOn, targets, filter, sharedColumns, computed];
  return parts.some(Boolean) || columns.some(({ at = 'source', aggregate }) => at !== 'source' || aggregate);
}

/**
 * Returns a mapping that only copies one entry of a join, so that the rules for a single source can be applied to it.
 */
export function copyOfEntry<M extends MappingInput>(mapping: M, entry: SourceEntry): M {
  const { connection = '', schema, table, query, filter, file, extractors = mapping.extractors } = entry;
  const drives = entry === drivingEntryOf(mapping);
  const split = entry.split ?? (entry === mapping.source.from?.[0] ? mapping.split : undefined);
  return {
    ...mapping,
    ...(!drives && { load: 'append', incremental: undefined, scd: undefined }),
    source: { connection, schema, table, query, filter, file, visibleRowsOnly: mapping.source.visibleRowsOnly },
    columns: [],
    rejects: undefined,
    extractors,
    split: split?.column === undefined ? split : { ...split, column: withoutAlias(split.column, entry) },
  };
}

function withoutAlias(column: string, { alias }: SourceEntry): string {
  return column.replace(new RegExp(`^${alias}\\.`, 'i'), '');
}
