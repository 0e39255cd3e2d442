import { type Fields, listIn, type Path, textIn, valueAt, withValue } from '../../forms/paths';
import { maskedCopyOf } from '../../mappings/model/masks';
import { aggregateFor, type Outline, outlineOf } from '../../mappings/model/outline';
import type { Output, OutputColumn } from '../../mappings/model/outputs';
import { hasTwoMeanings, isSameName, named, plainOf, type Reference, sqlOf } from '../../mappings/model/relations';
import { aggregateIn } from '../../mappings/model/sql-names';
import { withRenamed } from './rewrite-names';

// Each edit returns a new draft in which only the named columns of one target or step have changed.

export const FUNCTIONS = ['sum', 'count', 'count distinct', 'avg', 'min', 'max'];

export function outputAt({ outputs }: Outline, path: Path): Output {
  return outputs.find((output) => output.path === path) as Output;
}

export function defined(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

export function withList(draft: Fields, path: Path, items: Fields[]): Fields {
  return withValue(draft, path, items.length > 0 ? items : undefined);
}

/** Returns the SQL that gives the column its value. */
export function valueOf({ relation }: Output, { name, settings, uses: [used] }: OutputColumn): string {
  return textIn(settings, 'expression') ?? (used ? sqlOf(relation, used) : (textIn(settings, 'sourceColumn') ?? name));
}

/** Whether one of a target's own columns builds on a masked column of the mapping as a whole. */
function inheritsMask(draft: Fields, { hasShared }: Output, settings: Fields): boolean {
  const base = textIn(settings, 'sourceColumn') ?? textIn(settings, 'name');
  return hasShared && listIn(draft, 'columns').some((one) => one.mask && isSameName(textIn(one, 'name'), base));
}

/** Changes settings of these columns in the output's own list, and lists those that are not there yet. */
function withSettings(draft: Fields, output: Output, changes: [name: string, change: Fields][]): Fields {
  const list = listIn(draft, output.listPath);
  for (const [name, change] of changes) {
    const column = output.columns.find((one) => one.name === name);
    const index = column ? (column.own ?? -1) : list.findIndex((one) => one.name === name && one.enabled === false);
    const own = list[index] ?? { name };
    // A value of its own cuts a target's column off from the mapping's, whose other settings it must then repeat.
    const inherited = 'expression' in change && { ...column?.settings, mask: undefined };
    const rename = 'name' in change && (own.sourceColumn ?? own.expression) === undefined && { sourceColumn: name };
    const settings = defined({ name, ...inherited, ...own, enabled: undefined, ...rename, ...change });
    if (settings.sourceColumn === settings.name) delete settings.sourceColumn;
    if (column?.settings.mask && !inheritsMask(draft, output, settings)) settings.mask ??= column.settings.mask;
    list.splice(index < 0 ? list.length : index, 1, settings);
  }
  return withList(draft, output.listPath, list);
}

/**
 * Undoes what an edit of the `changed` columns has done to any others. Listing a column can keep another from passing
 * through, and taking one off the list can let one through, even one that was masked.
 */
function sparingOthers(before: Outline, output: Output, draft: Fields, changed: string[]): Fields {
  const after = outputAt(outlineOf(draft, before.facts), output.path);
  if (after.passesThrough && !output.passesThrough && after.onlyListedPath)
    return sparingOthers(before, output, withValue(draft, after.onlyListedPath, true), changed);
  const missingFrom = ({ columns }: Output, others: Output): string[] => {
    const known = new Set([...changed, ...columns.map(({ name }) => name)]);
    return others.columns.flatMap(({ name }) => (known.has(name) ? [] : name));
  };
  // The columns that pass through would all become groups of a first aggregate, so only those stay that a table has.
  const startsGrouping = output.passesThrough && after.isAggregated;
  const lost = missingFrom(after, output).filter((name) => !startsGrouping || named(name, output.facts?.columns ?? []));
  const added = [
    ...lost.map((name) => ({ name })),
    ...missingFrom(output, after).map((name) => ({ name, enabled: false })),
  ];
  return added.length > 0 ? withList(draft, output.listPath, [...listIn(draft, output.listPath), ...added]) : draft;
}

function copying(output: Output, reference: Reference): Fields {
  const { relation, hasShared } = output;
  const mask = maskedCopyOf(output, reference)?.settings.mask;
  // Among a target's own columns, a `sourceColumn` would mean the mapping's column of that name.
  const value =
    hasShared || hasTwoMeanings(relation, plainOf(relation, reference))
      ? { sourceColumn: undefined, expression: sqlOf(relation, reference) }
      : { sourceColumn: plainOf(relation, reference), expression: undefined };
  return { ...value, aggregate: undefined, ...(mask !== undefined && { mask }) };
}

/** Gives each named column the value of a source's column, with the mask that it has in this target or step. */
export function mapColumns(outline: Outline, path: Path, pairs: [name: string, from: Reference][]): Fields {
  const output = outputAt(outline, path);
  const existing = output.facts?.columns;
  for (const [index, [name, from]] of pairs.entries()) {
    const masked = maskedCopyOf(output, from);
    if (!masked || !existing || named(masked.name, existing)) continue;
    if (!named(name, existing) || named(name, output.columns)) continue;
    // A masked column that the table does not have is renamed, by which it keeps its stored secret.
    const draft = renameColumn(outline, path, masked.name, name);
    return pairs.length > 1 ? mapColumns(outlineOf(draft, outline.facts), path, pairs.toSpliced(index, 1)) : draft;
  }
  const changes = pairs.map(([name, from]): [string, Fields] => [name, copying(output, from)]);
  // A column that passed through, and that the table does not have, is meant to be renamed rather than copied.
  const renamed = pairs.flatMap(([, { column }]) => (existing && !named(column, existing) ? column : []));
  const unlisted = output.columns.flatMap(({ name, path: at }) =>
    at === undefined && renamed.includes(name) ? name : [],
  );
  const draft = withSettings(outline.draft, output, changes);
  return sparingOthers(outline, output, draft, [...pairs.map(([name]) => name), ...unlisted]);
}

export function setExpression(outline: Outline, path: Path, name: string, expression: string | undefined): Fields {
  const output = outputAt(outline, path);
  const before = named(name, output.columns)?.settings ?? {};
  const aggregate = aggregateFor(expression, before, output.relation.quote);
  const draft = withSettings(outline.draft, output, [[name, { sourceColumn: undefined, expression, aggregate }]]);
  return sparingOthers(outline, output, draft, [name]);
}

export function setColumnType(outline: Outline, path: Path, name: string, type: string | undefined): Fields {
  return withSettings(outline.draft, outputAt(outline, path), [[name, { type }]]);
}

/** Splits SQL such as `sum(x)` into one of `FUNCTIONS` and its argument. Other SQL is all argument. */
export function splitAggregate(sql: string): { called?: string; argument: string } {
  const [, name, distinct, argument = ''] = /^(\w+)\((distinct )?(.*)\)$/is.exec(sql.trim()) ?? [];
  const called = `${name}${distinct ? ' distinct' : ''}`.toLowerCase();
  let depth = 0;
  const isOneCall = [...argument].every((sign) => (depth += Number(sign === '(') - Number(sign === ')')) >= 0);
  return FUNCTIONS.includes(called) && isOneCall ? { called, argument } : { argument: sql };
}

export function aggregateSql(called: string | undefined, argument: string): string {
  if (called === undefined) return argument === '*' ? '1' : argument;
  return called === 'count distinct' ? `count(DISTINCT ${argument})` : `${called}(${argument})`;
}

/** Whether the function of a column can be chosen from a list, which it cannot for SQL such as `sum(a) / sum(b)`. */
export function isSimpleAggregate(sql: string, quote: string): boolean {
  return aggregateIn(splitAggregate(sql).argument, quote) === undefined;
}

export function renameColumn(outline: Outline, path: Path, name: string, to: string): Fields {
  const output = outputAt(outline, path);
  let draft = withSettings(outline.draft, output, [[name, { name: to }]]);
  const emptied = { ...output, columns: output.columns.filter((column) => column.name !== name) };
  draft = sparingOthers(outline, emptied, draft, [to]);
  if (path.startsWith('steps')) {
    const readers = outline.relations.flatMap(({ entries }) => entries.filter(({ step }) => step === path));
    const isIt = ({ owner, column }: Reference): boolean =>
      column === name && readers.some((one) => one.path === owner);
    return withRenamed(outline, draft, (reference) => (isIt(reference) ? { column: to } : undefined));
  }
  const keyPath = path === 'target' ? 'key' : `${path}.key`;
  const key = valueAt(draft, keyPath) ?? draft.key;
  if (!Array.isArray(key) || !key.includes(name)) return draft;
  return withValue(
    draft,
    keyPath,
    key.map((part) => (part === name ? to : part)),
  );
}

export function removeColumns(outline: Outline, path: Path, names: string[]): Fields {
  const output = outputAt(outline, path);
  const removed = output.columns.filter(({ name }) => names.includes(name));
  // While the source's columns are unknown, only a column that stays listed is sure not to pass through again.
  const mustStay = output.passesThrough && !output.relation.entries[0]?.columns;
  const list = listIn(outline.draft, output.listPath).flatMap((settings, index): Fields[] => {
    if (!removed.some(({ own }) => own === index)) return [settings];
    return mustStay ? [{ ...settings, enabled: false }] : [];
  });
  const kept = { ...output, columns: output.columns.filter((column) => !removed.includes(column)) };
  const draft = withList(outline.draft, output.listPath, list);
  const groupsByShared = output.hasShared && removed.some(({ settings }) => settings.aggregate);
  const spared = sparingOthers(outline, kept, draft, []);
  if (!groupsByShared) return spared;
  // An aggregate that is only switched off would still make the rows groups.
  const own = listIn(spared, output.listPath).map((settings) =>
    settings.enabled === false && removed.some(({ name, settings: was }) => name === settings.name && was.aggregate)
      ? { ...settings, aggregate: false }
      : settings,
  );
  return sparingOthers(outline, kept, withList(spared, output.listPath, own), []);
}

export function removeAllColumns(outline: Outline, path: Path): Fields {
  const { listPath, onlyListedPath, hasShared, relation } = outputAt(outline, path);
  const draft = withValue(outline.draft, listPath, undefined);
  const wouldGetOthers = hasShared || relation.entries.length === 1;
  return onlyListedPath && wouldGetOthers ? withValue(draft, onlyListedPath, true) : draft;
}
