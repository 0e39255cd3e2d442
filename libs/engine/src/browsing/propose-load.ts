import type { Column, MappingInput, SourceDescription } from '#model';

export type ProposedLoad = Pick<MappingInput, 'load' | 'key' | 'incremental' | 'split'>;

// Not a time of creation, by which updates would be missed.
const TIME_OF_CHANGE =
  /^(last_?|date_?|si_)?(update|modif(y|ied)|change)d?(_?(at|on|date|time|timestamp|ts|dt))?$|^system_?modstamp$/i;

/** Spark writes a table anew under other names, so loading each of its files once would repeat the rows. */
const SPARK_PART = /(^|\/)part-\d{5}-[\da-f]{8}-/;

/**
 * For a table whose files arrive one by one: a load of each file once, which keeps the rows of a file that is archived.
 * Undefined for a table that is one file of its own name.
 */
export function proposeForFiles(table: string, paths: string[]): ProposedLoad | undefined {
  const isWholeTable = (path: string): boolean =>
    path === table || (path.startsWith(`${table}.`) && !/^\.\d|\//.test(path.slice(table.length)));
  if (paths.every(isWholeTable) || paths.some((path) => SPARK_PART.test(path))) return undefined;
  return { load: 'incremental_insert', incremental: { by: 'file' } };
}

/** An incremental load where the table has a key and says when a row changed, and else a full refresh. */
export function proposeLoad({ columns, primaryKey, constraints, bestCursor }: SourceDescription): ProposedLoad {
  const columnNamed = (wanted?: string): Column | undefined => columns.find(({ name }) => name === wanted);
  const key = [primaryKey, ...Object.values(constraints)].find(
    (names) => names.length > 0 && names.every((name) => columnNamed(name)?.nullable === false),
  );
  if (!key) return { load: 'full_refresh' };
  const tellsOfChange = ({ name, type }: Column): boolean =>
    TIME_OF_CHANGE.test(name) && (type.kind === 'timestamp' || type.kind === 'timestamptz');
  const guesses = bestCursor === undefined;
  const cursor = columns.find((column) => (guesses ? tellsOfChange(column) : column.name === bestCursor));
  const split = key.find((name) => guesses && columnNamed(name)?.type.kind === 'integer');
  return {
    load: cursor ? 'incremental_upsert' : 'full_refresh',
    key: [...key],
    ...(cursor && { incremental: { column: cursor.name, operator: '>=' } }),
    ...(split !== undefined && { split: { column: split } }),
  };
}
