import { type Column, isTemporal } from '#model';
import { INTEGER_BITS, parseType } from '../types.js';

/** The character sets that the log reader decodes exactly as MySQL does. */
const CHARACTER_SETS = /^(utf8|utf16|utf32|ucs2|ascii|latin1)/;

/** The collation of each column that has one, by its name. */
export type Collations = Map<string, string>;

/** Whether a value of the column comes out of the log exactly. */
export function canBeKey({ name, native, type }: Column, collations: Collations): boolean {
  const { base, members } = parseType(native.name);
  if (base === 'enum') return members.every((member) => /^[^,'"\\?]*$/.test(member));
  if (/(char|text)$/.test(base)) return CHARACTER_SETS.test(collations.get(name) ?? '');
  return base in INTEGER_BITS || /^(decimal|year|uuid)$|(binary|blob)$/.test(base) || isTemporal(type);
}

/**
 * Converts a logged key value to text. Returns null if no row could be found by it: for NULL, an
 * unlogged value, a zero date or an undecodable character.
 */
export function keyText(value: unknown, { type }: Column): string | null {
  if (typeof value === 'number') return String(value);
  if (Buffer.isBuffer(value)) return type.kind === 'binary' ? value.toString('hex') : null;
  if (typeof value !== 'string' || value.includes('\uFFFD')) return null;
  return isTemporal(type) && !isRealDay(value.slice(0, 10)) ? null : value;
}

function isRealDay(day: string): boolean {
  const time = Date.parse(day);
  return !day.startsWith('0000') && !Number.isNaN(time) && new Date(time).toISOString().startsWith(day);
}

/** The inverse of `keyText` in SQL, in a type that lets the column's index be used. */
export function keyValue(text: string, { name, native, type }: Column, collations: Collations): string {
  const { base, size, scale = 0, unsigned } = parseType(native.name);
  const collation = collations.get(name);
  if (collation) return `CONVERT(${text} USING ${collation.split('_')[0]}) COLLATE ${collation}`;
  if (type.kind === 'binary') return `UNHEX(${text})`;
  if (base === 'uuid') return text;
  if (base === 'decimal') return `CAST(${text} AS DECIMAL(${size ?? 10},${scale}))`;
  if (isTemporal(type)) return `CAST(${text} AS ${base === 'date' ? 'DATE' : `DATETIME(${size ?? 0})`})`;
  // The year 0 is decoded as 1900, which the type does not have.
  if (base === 'year') return `IF(${text} = '1900', 0, CAST(${text} AS UNSIGNED))`;
  return `CAST(${text} AS ${unsigned ? 'UNSIGNED' : 'SIGNED'})`;
}
