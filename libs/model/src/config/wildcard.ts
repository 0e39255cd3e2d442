import type { ListedTable } from '../browsing.js';
import { MillraceError } from '../error.js';
import { findByName, parseTableName, showTableName, suggestion, type TableName } from '../names.js';
import { runnable } from './destinations.js';
import { mappingSchema } from './mapping-schema.js';
import {
  asResourceName,
  LOAD_OF_SETTING,
  type Mapping,
  type Override,
  targetKeyOf,
  targetTableOf,
  withTargetTable,
} from './mapping.js';
import { checkConfig, showPath } from './problems.js';

type Settings = Record<string, unknown>;

type Table = TableName & Pick<ListedTable, 'descendants'>;

const PLACEHOLDER = '{table}';

/** The tables that a name or a pattern means. A pattern ignores letter case, and either may begin with the schema. */
export function tablesMatching<T extends TableName>(pattern: string, tables: T[]): T[] {
  const inSchema = tables.filter(({ schema }) => schema !== undefined && pattern.startsWith(`${schema}.`));
  const matching = (text: string, among: T[]): T[] => {
    if (text.includes('*')) return among.filter(({ name }) => fitsPattern(name, text));
    const exact = among.filter(({ name }) => name === text);
    if (exact.length > 0) return exact;
    const similar = findByName(text, among);
    return similar ? [similar] : [];
  };
  const qualified = matching(pattern.slice((inSchema[0]?.schema?.length ?? 0) + 1), inSchema);
  return qualified.length > 0 ? qualified : matching(pattern, tables);
}

/** Not a regular expression, which many stars would make slow. */
function fitsPattern(name: string, pattern: string): boolean {
  const text = name.toLowerCase();
  const [first = '', ...middle] = pattern.toLowerCase().split('*');
  const last = middle.pop() ?? '';
  let at = first.length;
  for (const part of middle) {
    at = text.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return text.startsWith(first) && text.endsWith(last) && at <= text.length - last.length;
}

/** A mapping for each of the tables that the wildcard has found, apart from those that it excludes. */
export function mappingsOfTables(wildcard: Mapping, found: Table[]): Mapping[] {
  const { name, overrides = [], ...shared } = wildcard;
  const { exclude = [], ...source } = shared.source;
  const excluded = new Set(exclude.flatMap((pattern) => tablesMatching(pattern, found)));
  const tables = found.filter((table) => !excluded.has(table));
  if (tables.length === 0) throw new MillraceError('not_found', `no table matches "${source.table}"`);
  const overridden = overrides.map((override, index) => tablesOfOverride(override, index, tables));
  const mappings = tables.map((table) => {
    const own = { ...shared, source: { ...source, schema: table.schema, table: table.name } };
    const settings = overrides
      .filter((_, index) => overridden[index]?.has(table))
      .reduce<Settings>(applyOverride, withOwnRows(own, table, tables));
    const checked = checkConfig(mappingSchema, settings);
    if (checked.problems) {
      const causes = checked.problems.map(({ path, message }) => `${showPath(path)}: ${message}`);
      throw new MillraceError('invalid_config', `for table "${table.name}": ${causes.join('; ')}`);
    }
    const mapping = runnable(checked.value);
    const { target } = mapping;
    const { schema, name: template } = parseTableName(target.table ?? PLACEHOLDER, target.schema);
    return {
      ...mapping,
      name: asResourceName(`${name}.${table.name}`),
      wildcard: name,
      target: withTargetTable(target, { schema, name: template.replaceAll(PLACEHOLDER, () => table.name) }),
    };
  });
  refuseSharedTargets(mappings);
  return mappings;
}

/** Where a table is loaded together with one that inherits from it, each row belongs in its own table only. */
export function withOwnRows<M extends Pick<Mapping, 'source' | 'target'>>(
  mapping: M,
  table: Table,
  loaded: TableName[],
): M {
  const isLoaded = (child: TableName): boolean =>
    loaded.some(({ schema, name }) => schema === child.schema && name === child.name);
  if (!table.descendants?.some(isLoaded)) return mapping;
  const { source, target } = mapping;
  return {
    ...mapping,
    source: { ...source, ownRowsOnly: source.ownRowsOnly ?? true },
    target: { ...target, ownRowsOnly: target.ownRowsOnly ?? true },
  };
}

function tablesOfOverride({ tables: patterns }: Override, index: number, tables: TableName[]): Set<TableName> {
  const matches = patterns.map((pattern) => tablesMatching(pattern, tables));
  const none = matches.every(({ length }) => length === 0);
  // A name that is misspelt must not hide behind the others of its list.
  const missed = patterns.find((pattern, at) => matches[at]?.length === 0 && (none || !pattern.includes('*')));
  if (missed === undefined) return new Set(matches.flat());
  const names = tables.map(({ name }) => name);
  throw new MillraceError(
    'invalid_config',
    `overrides[${index}]: no table matches "${missed}"${suggestion(missed, names)}`,
  );
}

function applyOverride(settings: Settings, override: Override): Settings {
  const newLoad = override.load !== undefined && override.load !== settings.load;
  const keepsLog = override.load === 'cdc' || override.scd?.changes === 'cdc';
  const inherited = newLoad
    ? without(settings, [...Object.keys(LOAD_OF_SETTING), ...(keepsLog ? [] : ['cdc'])])
    : settings;
  return merge(inherited, without(override, ['tables']));
}

/** Lists are replaced whole, and so is the choice between a column and an expression. */
function merge(base: Settings, changes: Settings): Settings {
  const chooses = 'column' in changes || 'expression' in changes;
  const merged = without(base, chooses ? ['column', 'expression'] : []);
  for (const [field, value] of Object.entries(changes)) {
    const before = merged[field];
    merged[field] = isSettings(before) && isSettings(value) ? merge(before, value) : value;
  }
  return merged;
}

function without(settings: Settings, fields: string[]): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([field]) => !fields.includes(field)));
}

function isSettings(value: unknown): value is Settings {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function refuseSharedTargets(mappings: Mapping[]): void {
  const [byTarget, byName] = [new Map<string, Mapping>(), new Map<string, Mapping>()];
  for (const mapping of mappings) {
    const both = ({ source }: Mapping): string => `tables "${source.table}" and "${mapping.source.table}" would both`;
    const rival = byTarget.get(targetKeyOf(mapping));
    if (rival) {
      const remedy = `put ${PLACEHOLDER} in target.table, or give one of them its own in "overrides"`;
      throw new MillraceError(
        'invalid_config',
        `${both(rival)} go to ${showTableName(targetTableOf(mapping))}; ${remedy}`,
      );
    }
    const namesake = byName.get(mapping.name);
    if (namesake)
      throw new MillraceError('invalid_config', `${both(namesake)} be mapping "${mapping.name}"; exclude one`);
    byTarget.set(targetKeyOf(mapping), mapping);
    byName.set(mapping.name, mapping);
  }
}
