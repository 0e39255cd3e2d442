import { type Fields, listIn, type Path, textIn, withValue } from '../../forms/paths';
import { type Outline, outlineOf, relationAt, scopeAt } from '../../mappings/model/outline';
import { type Reference, type Relation, resolve, resolvePlain } from '../../mappings/model/relations';
import { quoted, replaceNames } from '../../mappings/model/sql-names';

/** How a reference is to be written from now on. What is left out stays as it is. */
interface NewName {
  column?: string;
  /** For a reference that has an alias, and with `qualifies` for any. */
  alias?: string;
  qualifies?: boolean;
}

function columnPathsOf({ draft, outputs }: Outline): Path[] {
  const lists = new Set(['columns', ...outputs.map(({ listPath }) => listPath)]);
  return [...lists].flatMap((list) => listIn(draft, list).map((_, index) => `${list}.${index}`));
}

function sqlPathsOf(outline: Outline): Path[] {
  const paths = [
    ...outline.relations.flatMap(({ path, entries, computed }) => [
      `${path}.filter`,
      ...entries.flatMap((entry) => [`${entry.path}.filter`, `${entry.path}.condition`]),
      ...computed.map((field) => `${field.path}.expression`),
    ]),
    ...outline.outputs.map(({ path }) => `${path}.filter`),
    ...columnPathsOf(outline).map((path) => `${path}.expression`),
  ];
  return [...new Set(paths)];
}

/**
 * Rewrites the references in all SQL and listed columns of `draft`. They are resolved in `outline`, which must have its
 * settings at the same paths.
 */
export function withRenamed(
  outline: Outline,
  draft: Fields,
  rename: (reference: Reference, scope: Relation) => NewName | undefined,
): Fields {
  let result = draft;
  const change = (path: Path, text: string): void => {
    if (text !== textIn(result, path)) result = withValue(result, path, text);
  };
  for (const path of sqlPathsOf(outline)) {
    const [sql, scope] = [textIn(draft, path), scopeAt(outline, path)];
    if (sql === undefined) continue;
    const rewritten = replaceNames(sql, scope.quote, (name) => {
      const isOurs = name.qualifier !== undefined || !name.isNested;
      const reference = isOurs ? resolve(scope, name, path.replace(/\.expression$/, '')) : undefined;
      const to = reference && rename(reference, scope);
      if (!reference || !to) return undefined;
      const keepsAlias = name.qualifier === undefined ? !to.qualifies : name.qualifier.toLowerCase() === 'source';
      const alias = keepsAlias ? name.qualifier : (to.alias ?? name.qualifier);
      if (alias === name.qualifier && to.column === undefined) return undefined;
      return `${alias === undefined ? '' : `${alias}.`}${quoted(to.column ?? reference.column, scope.quote)}`;
    });
    change(path, rewritten);
  }
  const shared = listIn(outline.draft, 'columns').map(({ name }) => String(name).toLowerCase());
  const cursors = ['incremental.column', 'split.column'];
  for (const path of [...columnPathsOf(outline), ...cursors]) {
    const setting = cursors.includes(path) ? path : `${path}.sourceColumn`;
    const written = textIn(draft, setting) ?? textIn(draft, `${path}.name`);
    if (written === undefined || textIn(draft, `${path}.expression`) !== undefined) continue;
    if (path.startsWith('targets') && shared.includes(written.toLowerCase())) continue;
    const scope = relationAt(outline, path);
    const reference = resolvePlain(scope, written);
    const to = reference && rename(reference, scope);
    if (!reference || !to) continue;
    const oldAlias = written.length > reference.column.length ? written.split('.')[0] : undefined;
    const alias = oldAlias === undefined && !to.qualifies ? undefined : (to.alias ?? oldAlias);
    const text = `${alias === undefined ? '' : `${alias}.`}${to.column ?? reference.column}`;
    if (text !== written) change(setting, text);
  }
  return result;
}

/**
 * Rewrites the quoted column names in SQL that another database will run now. That happens when a join gets a table of
 * a second database, or a target. Only SQL that the edit has left as it was is changed.
 */
export function requoted(before: Outline, draft: Fields): Fields {
  const after = outlineOf(draft, before.facts);
  const quotesOf = (outline: Outline): [string | undefined, string][] =>
    sqlPathsOf(outline).map((path) => [textIn(outline.draft, path), scopeAt(outline, path).quote]);
  const earlier = quotesOf(before);
  return sqlPathsOf(after).reduce((result, path) => {
    const [sql, scope] = [textIn(draft, path), scopeAt(after, path)];
    const quotes = earlier.flatMap(([text, quote]) => (text === sql ? quote : []));
    const [quote] = quotes;
    if (sql === undefined || quote === undefined || quotes.includes(scope.quote)) return result;
    const rewritten = replaceNames(sql, quote, ({ qualifier, name, start, end }) => {
      if (!sql.slice(start, end).includes(quote)) return undefined;
      return `${qualifier === undefined ? '' : `${quoted(qualifier, scope.quote)}.`}${quoted(name, scope.quote)}`;
    });
    return rewritten === sql ? result : withValue(result, path, rewritten);
  }, draft);
}
