import { type Fields, isFields, listIn, type Path, textIn, valueAt, withValue } from '../../forms/paths';
import { defaultTargetTable, factsAt, sourcePlace } from '../../mappings/model/facts';
import { type Outline, outlineOf, relationAt } from '../../mappings/model/outline';
import { type Entry, named, type Reference, referencesIn, sqlOf, unusedName } from '../../mappings/model/relations';
import { defined, outputAt, removeColumns, withList } from './column-edits';
import { requoted, withRenamed } from './rewrite-names';

/** The settings of a plain source that become those of an entry. */
const OF_AN_ENTRY = ['connection', 'schema', 'table', 'query', 'file', 'filter'];
const LONGEST_ALIAS = 26;

/** A changed draft, and the path of what was added to it. */
export interface Added {
  draft: Fields;
  path: Path;
}

function split(fields: Fields, keys: string[]): [picked: Fields, rest: Fields] {
  const part = (isPicked: boolean): Fields =>
    Object.fromEntries(Object.entries(fields).filter(([key]) => keys.includes(key) === isPicked));
  return [part(true), part(false)];
}

export function entryAt(outline: Outline, path: Path): Entry {
  return relationAt(outline, path).entries.find((entry) => entry.path === path) as Entry;
}

/** The alias is the table's name where that can be one, since SQL on a plain source may already use it so. */
function aliasFor(fields: Fields, entries: Entry[]): string {
  const written = textIn(fields, 'table') ?? textIn(fields, 'step') ?? 'query';
  const name = fields.schema === undefined ? written.slice(written.indexOf('.') + 1) : written;
  const word = name.replace(/^[^a-z]+|\W+$/gi, '').replace(/\W+/g, '_') || 't';
  const taken = ['source', 'target', ...entries.map(({ alias }) => alias ?? '')].map((one) => ({ name: one }));
  return unusedName(word.slice(0, LONGEST_ALIAS), taken);
}

/** Turns a plain source into the only entry of `from`. */
function withFrom(outline: Outline): Outline {
  const { draft, facts } = outline;
  const [plain] = relationAt(outline, 'source').entries;
  if (plain?.path !== 'source') return outline;
  const [entry, rest] = split(plain.fields, OF_AN_ENTRY);
  let result = withValue(draft, 'source', { from: [{ alias: aliasFor(entry, []), ...entry }], ...rest });
  for (const { path, fields } of outline.outputs)
    if (!path.startsWith('steps') && fields.connection !== undefined && fields.table === undefined)
      result = withValue(result, `${path}.table`, defaultTargetTable(fields, draft));
  return outlineOf(result, facts);
}

/** Lists the columns that pass through to a target, since a join puts out only listed ones. */
function withListedColumns(outline: Outline): Outline {
  const draft = outline.outputs.reduce((result, { fields, columns, listPath, facts }) => {
    const unlisted = columns.filter(({ path }) => path === undefined && fields.connection !== undefined);
    const kept = unlisted.filter(({ name }) => !facts?.columns || named(name, facts.columns));
    if (kept.length === 0) return result;
    return withList(result, listPath, [...listIn(result, listPath), ...kept.map(({ name }) => ({ name }))]);
  }, outline.draft);
  return outlineOf(draft, outline.facts);
}

/** Adds a table, a query or a step to the mapping's sources, or to those of the step at `into`. */
export function addSource(outline: Outline, table: Fields, into: Path = 'source'): Added {
  if (into === 'source' && relationAt(outline, into).entries.length === 0 && table.step === undefined) {
    const rest = isFields(outline.draft.source) ? split(outline.draft.source, ['from'])[1] : {};
    return { draft: withValue(outline.draft, 'source', { ...table, ...rest }), path: 'source' };
  }
  const joinable = into === 'source' ? withListedColumns(withFrom(outline)) : outline;
  const { entries } = relationAt(joinable, into);
  const step = outline.outputs.find(({ path, fields }) => path.startsWith('steps') && fields.name === table.step);
  const arriving = step?.columns ?? factsAt(outline.facts, sourcePlace(table))?.columns ?? [];
  // A name without an alias would become ambiguous if the new source has it too.
  const qualified = withRenamed(joinable, joinable.draft, ({ owner, column }, scope) => {
    const alias = entries.find(({ path }) => path === owner)?.alias;
    return alias && scope.path === into && named<{ name: string }>(column, arriving)
      ? { alias, qualifies: true }
      : undefined;
  });
  const from = [...listIn(qualified, `${into}.from`), { alias: aliasFor(table, entries), ...table }];
  const draft = requoted(outlineOf(qualified, outline.facts), withValue(qualified, `${into}.from`, from));
  return { draft, path: `${into}.from.${from.length - 1}` };
}

/** A further target starts with the columns of the first, and so with their masks. */
export function addTarget(outline: Outline, table: Fields): Added {
  const { draft } = outline;
  const hasOne = textIn(draft, 'target.connection') !== undefined;
  const targets = hasOne ? [draft.target as Fields] : listIn(draft, 'targets');
  if (targets.length === 0) {
    const target = { ...table, ...(isFields(draft.target) && split(draft.target, ['schema', 'table'])[1]) };
    return { draft: requoted(outline, withValue(draft, 'target', target)), path: 'target' };
  }
  const [own] = split(targets[0] ?? {}, ['columns', 'onlyListedColumns']);
  const several = withValue(withValue(draft, 'targets', [...targets, { ...table, ...own }]), 'target', undefined);
  return { draft: several, path: `targets.${targets.length}` };
}

export function addField(outline: Outline, into: Path, from?: Reference): Added {
  const relation = relationAt(outline, into);
  const { computedPath, computed, entries } = relation;
  const name = unusedName('expr', [...computed, ...entries.flatMap(({ columns = [] }) => columns)]);
  const field = { name, expression: from ? sqlOf(relation, from) : 'NULL' };
  const draft = withValue(outline.draft, computedPath, [...listIn(outline.draft, computedPath), field]);
  return { draft, path: `${computedPath}.${computed.length}` };
}

/** Puts a step between an entry's table and the entry. The step gives the columns that are in use, so no row changes. */
export function addStep(given: Outline, entryPath: Path): Added {
  const outline = withFrom(given);
  const entry = entryAt(outline, entryPath === 'source' ? 'source.from.0' : entryPath);
  const relation = relationAt(outline, entry.path);
  const outputs = outline.outputs.filter((output) => output.relation === relation);
  const sql = [
    ...[relation, ...outputs].map(({ path }) => textIn(outline.draft, `${path}.filter`)),
    ...relation.entries.map(({ fields }) => textIn(fields, 'condition')),
  ];
  const used = [
    ...sql.flatMap((text) => referencesIn(relation, text)),
    ...relation.computed.flatMap(({ expression, path }) => referencesIn(relation, expression, path)),
    ...outputs.flatMap(({ columns }) => columns.flatMap(({ uses }) => uses)),
  ].flatMap(({ owner, column }) => (owner === entry.path ? column : []));
  const all = (entry.columns ?? []).map(({ name }) => name);
  const names = new Set([...all.filter((name) => used.includes(name)), ...used]);
  const columns = (names.size > 0 ? [...names] : all.slice(0, 1)).map((name) => ({ name }));
  const steps = listIn(outline.draft, 'steps');
  const taken = steps.map((step) => ({ name: String(step.name) }));
  const name = unusedName(`${entry.alias}_step`, taken);
  const [origin, rest] = split(entry.fields, [...OF_AN_ENTRY, 'step', 'extractors', 'split']);
  const step = { name, from: [{ alias: entry.alias, ...origin }], columns };
  const draft = withValue(outline.draft, entry.path, { alias: entry.alias, step: name, ...rest });
  return { draft: withValue(draft, 'steps', [...steps, step]), path: `steps.${steps.length}` };
}

/** Removes the columns that are made from this entry or field, in the mapping's list as well as in its targets'. */
function withoutColumnsFrom(outline: Outline, owner: Path): Fields {
  const usesIt = ({ uses }: { uses: Reference[] }): boolean => uses.some((one) => one.owner === owner);
  const remove = (draft: Fields, path: Path): Fields => {
    const now = outlineOf(draft, outline.facts);
    const listed = outputAt(now, path).columns.filter((column) => column.path !== undefined && usesIt(column));
    const names = listed.map(({ name }) => name);
    return names.length > 0 ? removeColumns(now, path, names) : draft;
  };
  const { targets } = outline.draft;
  const shared = withValue(remove(withValue(outline.draft, 'targets', undefined), 'target'), 'targets', targets);
  return outline.outputs.reduce((draft, { path }) => remove(draft, path), shared);
}

export function removeEntry(outline: Outline, path: Path): Fields {
  const { entries, path: at } = relationAt(outline, path);
  // The columns of a mapping's only source stay, with their masks, for the source that takes its place.
  if (entries.length === 1 && at === 'source')
    return withValue(
      outline.draft,
      at,
      nonEmpty(split(valueAt(outline.draft, at) as Fields, [...OF_AN_ENTRY, 'from'])[1]),
    );
  let draft = withoutColumnsFrom(outline, path);
  const from = entries
    .filter((entry) => entry.path !== path)
    .map(({ fields }, index) => (index === 0 ? defined({ ...fields, join: undefined, condition: undefined }) : fields));
  const isAloneNow = at === 'source' && from.length === 1;
  const hasColumns = outlineOf(draft, outline.facts).outputs.some(
    (one) => one.onlyListedPath && one.columns.length > 0,
  );
  if (isAloneNow && hasColumns) draft = withValue(draft, 'onlyListedColumns', true);
  return requoted(outline, withList(draft, `${at}.from`, from));
}

function nonEmpty(fields: Fields): Fields | undefined {
  return Object.keys(fields).length > 0 ? fields : undefined;
}

function withoutItem(draft: Fields, path: Path): Fields {
  const [, list = '', index] = /^(.*)\.(\d+)$/.exec(path) ?? [];
  return withList(draft, list, listIn(draft, list).toSpliced(Number(index), 1));
}

export function removeField(outline: Outline, path: Path): Fields {
  return withoutItem(withoutColumnsFrom(outline, path), path);
}

/** Removes a step, and the entries that read it. */
export function removeStep(outline: Outline, path: Path): Fields {
  const reader = outline.relations.flatMap(({ entries }) => entries).findLast(({ step }) => step === path);
  if (!reader) return withoutItem(outline.draft, path);
  return removeStep(outlineOf(removeEntry(outline, reader.path), outline.facts), path);
}

export function removeTarget(outline: Outline, path: Path): Fields {
  const { draft } = outline;
  if (path === 'target') return requoted(outline, withValue(draft, path, undefined));
  const rest = withoutItem(draft, path);
  const [only, another] = listIn(rest, 'targets');
  const isPlain = only && !another && nonEmpty(split(only, ['connection', 'schema', 'table'])[1]) === undefined;
  return requoted(outline, isPlain ? withValue(withValue(rest, 'target', only), 'targets', undefined) : rest);
}

export function renameAlias(outline: Outline, path: Path, alias: string): Fields {
  const draft = withRenamed(outline, outline.draft, ({ owner }) => (owner === path ? { alias } : undefined));
  return withValue(draft, `${path}.alias`, alias);
}

export function renameField(outline: Outline, path: Path, column: string): Fields {
  const draft = withRenamed(outline, outline.draft, ({ owner }) => (owner === path ? { column } : undefined));
  return withValue(draft, `${path}.name`, column);
}

export function renameStep(outline: Outline, path: Path, name: string): Fields {
  const readers = outline.relations.flatMap(({ entries }) => entries.filter(({ step }) => step === path));
  const paths = [`${path}.name`, ...readers.map((entry) => `${entry.path}.step`)];
  return paths.reduce((draft, at) => withValue(draft, at, name), outline.draft);
}
