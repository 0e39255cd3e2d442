import { changeFeedOf, type Column, type Mapping, MillraceError, type ColumnToRead } from '#model';

/** A string, a quoted name, or a word that is not the name of a function. */
const TOKENS = /'(?:[^']|'')*'|"([^"]+)"|`([^`]+)`|\[([^\]]+)\]|([\p{L}_][\p{L}\d_$]*)(?![\p{L}\d_$]|\s*[(.])/gu;

/** A change feed gives only the key of a deleted row, so a key that is computed from other columns would find no row. */
export function refuseKeyUnknownToFeed(mapping: Mapping, key: ColumnToRead[], source: Column[]): void {
  const inKey = key.flatMap(({ sourceColumn }) => sourceColumn ?? []);
  // If no source column is in the key, the source itself refuses the key.
  if (changeFeedOf(mapping) !== 'cdc' || inKey.length === 0) return;
  for (const { name, expression = '' } of key) {
    const names = [...expression.matchAll(TOKENS)].map(([, ...groups]) => groups.join('').toLowerCase());
    const other = source.find((column) => !inKey.includes(column.name) && names.includes(column.name.toLowerCase()));
    if (!other) continue;
    throw new MillraceError(
      'invalid_config',
      `key column "${name}" is computed from "${other.name}", which the log does not give for a deleted row; ` +
        `take "${name}" out of "key", or add "${other.name}" to it`,
    );
  }
}
