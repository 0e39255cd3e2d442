import { isNumber, MillraceError } from '#model';
import type { LoadContext, LoadedValue } from '../load-context.js';
import { type LoadStatement, REFUSED_ROW } from '../statement.js';
import type { UniqueIndex } from '../target-structure.js';

const HASH_CHARACTERS = 32;
/** A shorter prefix of a hash would collide too often. */
const LEAST_HASH_CHARACTERS = 8;

/**
 * Frees the values that the target's rows for which `where` holds have in a unique index, by giving one of `columns` a
 * placeholder. A check or a foreign key may refuse it, so several kinds are tried. If the target takes none, the rows
 * stay as they are, or with `orFail` the statements fail with `bad_value`.
 */
export function freeUniqueValues(
  context: LoadContext,
  index: UniqueIndex,
  columns: LoadedValue[],
  where: string,
  orFail = false,
): LoadStatement[] {
  const { dialect, target, key } = context;
  if (!dialect.hasSavepoints) return [];
  const keys = key.map(({ present }, at) => `${present} AS k${at}`).join(', ');
  const on = context.keysMatch((_, at) => `freed.k${at}`);
  const updates = columns.flatMap((column) =>
    placeholdersFor(context, index, column).map((placeholder) => {
      const from = `(SELECT DISTINCT ${keys}, ${placeholder} AS placeholder FROM ${target} t WHERE ${where}) freed`;
      const set: [string, string][] = [[dialect.identifier(column.target.name), 'freed.placeholder']];
      return dialect.update({ table: target, alias: 't', set, join: { from, on }, where: '1 = 1' });
    }),
  );
  const failure: LoadStatement = {
    sql: dialect.anyRowOf(`SELECT 1 FROM ${target} t WHERE ${where}`),
    toError: () => new MillraceError('bad_value', `no placeholder fits the unique index "${index.name}"`),
  };
  return updates.reduceRight<LoadStatement[]>(
    (otherwise, sql) => [{ attempt: [{ sql }], on: REFUSED_ROW, otherwise }],
    orFail ? [failure] : [],
  );
}

/** Values that neither the target nor the source is likely to hold, and that differ from row to row. */
function placeholdersFor(context: LoadContext, index: UniqueIndex, column: LoadedValue): string[] {
  const { dialect, facts, fromWork } = context;
  const { target, present, value } = column;
  // A referenced column is not set to NULL, because a cascade would detach its children permanently.
  const isReferenced = facts.structure.referrers.some(({ parentColumns }) => parentColumns.includes(target.name));
  const nulls = target.nullable && !index.nullsCollide && !isReferenced ? [dialect.cast('NULL', target)] : [];
  const number = dialect.rowNumber();
  const hash = dialect.hash([dialect.literal(facts.runId), dialect.text(number)]);
  if (isNumber(target.type)) {
    const extreme = (aggregate: string): string =>
      `(SELECT ${aggregate}(v) FROM (SELECT ${aggregate}(${present}) AS v FROM ${context.target} t UNION ALL SELECT ${aggregate}(${value}) ${fromWork}) extremes)`;
    return [...nulls, `${extreme('max')} + ${number}`, `${extreme('min')} - ${number}`];
  }
  if (target.type.kind === 'boolean') return [...nulls, dialect.truth(false)];
  if (target.type.kind === 'uuid') return [...nulls, dialect.cast(hash, target)];
  if (target.type.kind !== 'text') return nulls;
  const length = Math.min(target.type.length ?? HASH_CHARACTERS, HASH_CHARACTERS);
  return [
    ...nulls,
    length < LEAST_HASH_CHARACTERS
      ? dialect.concat(dialect.text(number), "'~'")
      : dialect.firstCharacters(hash, length),
    // This keeps the value's shape, for a check such as LIKE '%@%'.
    dialect.concat(dialect.firstCharacters(hash, LEAST_HASH_CHARACTERS), present),
  ];
}

/** The unique indexes in which rows with different keys can collide, each with those of `columns` that it reads. */
export function contestedIndexes(
  context: LoadContext,
  columns: LoadedValue[],
): { index: UniqueIndex; columns: LoadedValue[] }[] {
  return context.facts.structure.uniques.flatMap((index) => {
    const read = context.loaded(index.columns).filter((one) => columns.includes(one) && !context.key.includes(one));
    return read.length === 0 || includesKey(context, index) ? [] : [{ index, columns: read }];
  });
}

/** Whether every column of the load's key is a part of the index. */
export function includesKey({ dialect, key }: LoadContext, { parts }: UniqueIndex): boolean {
  return key.length > 0 && key.every(({ target }) => parts.includes(dialect.identifier(target.name)));
}
