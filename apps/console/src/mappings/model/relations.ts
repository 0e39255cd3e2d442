import { type Fields, isFields, listIn, type Path, textIn } from '../../forms/paths';
import { type Column, type Facts, factsAt, quoteOfJoin, sourcePlace, type TableFacts } from './facts';
import { namesIn, quoted, type SqlName } from './sql-names';

/** The joined rows of the mapping itself, or of one of its steps. */
export interface Relation {
  /** `source`, or a step's path. Its `from` and `filter` are below it. */
  path: Path;
  computedPath: Path;
  entries: Entry[];
  computed: { path: Path; name: string; expression?: string }[];
  quote: string;
}

/** An item of `from`, or a mapping's plain source. */
export interface Entry {
  path: Path;
  fields: Fields;
  /** A plain source has none. */
  alias?: string;
  /** The path of the step that it reads. */
  step?: Path;
  facts?: TableFacts;
  /** Undefined while they are not known. */
  columns?: Column[];
  /** Whether it only tests for rows, and so gives no columns. */
  isTest: boolean;
  /** The quote of its own filter, which its source applies. */
  quote: string;
}

/** A column of an entry, or a computed field, by the path of what has it. */
export interface Reference {
  owner: Path;
  column: string;
}

/** Reads a draft's relations, with that of the mapping itself last. A draft may be malformed in any way. */
export function relationsOf(draft: Fields, facts: Facts): Relation[] {
  const steps = listIn(draft, 'steps');
  const entryOf = (fields: Fields, path: Path): Entry => {
    const index = steps.findIndex(({ name }) => name !== undefined && name === fields.step);
    const table = factsAt(facts, sourcePlace(fields));
    const ofStep = listIn(steps[index], 'columns').flatMap(({ name, enabled }) =>
      typeof name === 'string' && enabled !== false ? { name } : [],
    );
    return {
      ...{ path, fields, facts: table, alias: path === 'source' ? undefined : textIn(fields, 'alias') },
      ...(index < 0 ? { columns: table?.columns ?? undefined } : { step: `steps.${index}`, columns: ofStep }),
      isTest: String(fields.join).endsWith('exists'),
      quote: index < 0 ? (facts.quotes[String(fields.connection)] ?? '"') : quoteOfJoin([fields], draft, facts),
    };
  };
  const relationOf = (written: Fields, path: Path, computedPath: Path): Relation => {
    const from = listIn(written, 'from').map((fields, index) => entryOf(fields, `${path}.from.${index}`));
    const isPlain = path === 'source' && ['connection', 'table', 'query'].some((key) => key in written);
    const entries = from.length === 0 && isPlain ? [entryOf(written, path)] : from;
    const computed = listIn(draft, computedPath).map((field, index) => ({
      path: `${computedPath}.${index}`,
      name: textIn(field, 'name') ?? '',
      expression: textIn(field, 'expression'),
    }));
    const fields = entries.map((entry) => entry.fields);
    return { path, computedPath, entries, computed, quote: quoteOfJoin(fields, draft, facts) };
  };
  return [
    ...steps.map((step, index) => relationOf(step, `steps.${index}`, `steps.${index}.computed`)),
    relationOf(isFields(draft.source) ? draft.source : {}, 'source', 'computed'),
  ];
}

export function isSameName(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && a.toLowerCase() === b?.toLowerCase();
}

/** Finds the item with exactly this name, or else one that differs in letter case, as a run does. */
export function named<T extends { name: string }>(name: string, items: T[] = []): T | undefined {
  return items.find((item) => item.name === name) ?? items.find((item) => isSameName(item.name, name));
}

export function unusedName(name: string, taken: { name: string }[]): string {
  let candidate = name;
  for (let number = 2; named(candidate, taken); number++) candidate = `${name}_${number}`;
  return candidate;
}

function columnOf({ path, columns }: Entry, name: string): Reference {
  return { owner: path, column: named(name, columns)?.name ?? name };
}

/** Resolves a name in SQL. `within` is the path of the computed field whose SQL it is, which may shadow a column. */
export function resolve(
  { entries, computed }: Relation,
  { qualifier, name }: Pick<SqlName, 'qualifier' | 'name'>,
  within?: Path,
): Reference | undefined {
  const entry = entries.find(({ alias, fields }) =>
    isSameName(qualifier, alias ?? textIn(fields, 'table')?.split('.').at(-1)),
  );
  if (entry) return columnOf(entry, name);
  if (qualifier !== undefined && !isSameName(qualifier, 'source')) return undefined;
  const field = named(name, computed);
  if (field && field.path !== within) return { owner: field.path, column: field.name };
  const holder = entries.find(({ columns, isTest }) => !isTest && named(name, columns));
  return holder && columnOf(holder, name);
}

/** Resolves a `sourceColumn`, which is a name with or without an alias, and has no quotes. */
export function resolvePlain(relation: Relation, text: string): Reference | undefined {
  const [alias, ...rest] = text.split('.');
  const [first, another] = relation.entries;
  return (
    resolve(relation, { name: text }) ??
    (rest.length > 0 ? resolve(relation, { qualifier: alias, name: rest.join('.') }) : undefined) ??
    (first && !another && !first.columns ? columnOf(first, text) : undefined)
  );
}

/** Whether a `sourceColumn` is both an alias with a column, and the whole name of another column. */
export function hasTwoMeanings(relation: Relation, text: string): boolean {
  const [qualifier, ...rest] = text.split('.');
  const entry = relation.entries.find(({ alias }) => isSameName(qualifier, alias));
  return named(rest.join('.'), entry?.columns) !== undefined && resolve(relation, { name: text }) !== undefined;
}

export function referencesIn(relation: Relation, sql: string | undefined, within?: Path): Reference[] {
  const found = namesIn(sql ?? '', relation.quote).flatMap((name) => resolve(relation, name, within) ?? []);
  return [...new Map(found.map((reference) => [JSON.stringify(reference), reference])).values()];
}

/** Returns the relation that an entry's own filter sees. */
export function aloneOf(entry: Entry): Relation {
  return {
    path: entry.path,
    computedPath: '',
    entries: [{ ...entry, isTest: false }],
    computed: [],
    quote: entry.quote,
  };
}

function aliasOf({ entries }: Relation, { owner }: Reference): string | undefined {
  return entries.find(({ path }) => path === owner)?.alias;
}

/** Writes a reference as SQL. */
export function sqlOf(relation: Relation, reference: Reference): string {
  const alias = aliasOf(relation, reference);
  return `${alias === undefined ? '' : `${alias}.`}${quoted(reference.column, relation.quote)}`;
}

/** Writes a reference as a `sourceColumn`. */
export function plainOf(relation: Relation, reference: Reference): string {
  const alias = aliasOf(relation, reference);
  return alias === undefined ? reference.column : `${alias}.${reference.column}`;
}

/** Lists all that SQL in this relation may name. */
export function namesOf({ entries, computed }: Relation): (Reference & { type?: string })[] {
  return [
    ...entries.flatMap(({ path, columns = [], isTest }) =>
      isTest ? [] : columns.map(({ name, type }) => ({ owner: path, column: name, type })),
    ),
    ...computed.map(({ path, name }) => ({ owner: path, column: name })),
  ];
}
