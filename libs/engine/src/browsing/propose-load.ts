import type { Column, MappingInput, SourceDescription } from '#model';

export type ProposedLoad = Pick<MappingInput, 'load' | 'key' | 'incremental' | 'split'>;

// Matches the usual names of a time of change. A time of creation does not count, since it would miss updates.
const TIME_OF_CHANGE =
  /^(last_?|date_?|si_)?(update|modif(y|ied)|change)d?(_?(at|on|date|time|timestamp|ts|dt))?$|^system_?modstamp$/i;

/** Spark writes a table anew under other names, so loading each of its files once would repeat the rows. */
const SPARK_PART = /(^|\/)part-\d{5}-[\da-f]{8}-/;

/**
 * Proposes to load each file once, which suits files that arrive one by one and keeps the rows of archived ones.
 * Returns undefined for a table that is a single file of its own name.
 */
export function proposeForFiles(table: string, paths: string[]): ProposedLoad | undefined {
  const isWholeTable = (path: string): boolean =>
    path === table || (path.startsWith(`${table}.`) && !/^\.\d|\//.test(path.slice(table.length)));
  if (paths.every(isWholeTable) || paths.some((path) => SPARK_PART.test(path))) return undefined;
  return { load: 'incremental_insert', incremental: { by: 'file' } };
}

/** Proposes an incremental load if the table has a key and a time of change, and otherwise a full refresh. */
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
