import type { Column, ColumnType } from '#connector-api';
import { FLOAT_DIGITS } from './process/requests.js';

/** Returns SQL for any value as text, whatever its storage class. Bytes are written as `\x00ff`. */
export function anyText(value: string): string {
  return `CASE typeof(${value}) WHEN 'real' THEN millrace_float_text(${value}, '.0') WHEN 'blob' THEN '\\x' || lower(hex(${value})) ELSE CAST(${value} AS TEXT) END`;
}

/** Returns SQL for the value in the text form of the column's type, or as it is if it does not have that type. */
export function toText(value: string, { type, native }: Column): string {
  if (type.kind === 'text' || type.kind === 'other')
    return native.system === 'millrace' ? `CAST(${value} AS TEXT)` : anyText(value);
  return `coalesce(${typedText(value, type)}, ${anyText(value)})`;
}

/** Returns a condition that a value which is not NULL has the type. The condition itself may be NULL in place of false. */
export function hasType(value: string, type: ColumnType): string {
  switch (type.kind) {
    case 'integer':
      return `typeof(${value}) = 'integer'`;
    case 'float':
      return `(typeof(${value}) = 'real' OR ${value} IN ('NaN', 'Infinity', '-Infinity'))`;
    case 'binary':
      return `typeof(${value}) IN ('blob', 'text')`;
    case 'text':
      return `(typeof(${value}) = 'text'${type.length === null ? '' : ` AND ${isShort(value, type.length)}`})`;
    case 'decimal': {
      const plain = type.digits ? isPlainDecimal(value, type.digits) : `typeof(${value}) IN ('integer', 'real')`;
      return `(${plain} OR ${fitted(value, type)} IS NOT NULL)`;
    }
    default:
      return `${typedText(value, type)} IS NOT NULL`;
  }
}

/**
 * Returns SQL for the value in the text form of the type, which is NULL unless the value has that type. The usual
 * spellings are handled in SQL, which is several times faster than a call into JavaScript.
 */
export function typedText(value: string, type: ColumnType): string {
  const when = (condition: string, text: string, otherwise = 'NULL'): string =>
    `CASE WHEN ${condition} THEN ${text} ELSE ${otherwise} END`;
  const asText = `CAST(${value} AS TEXT)`;
  switch (type.kind) {
    case 'integer':
      return when(hasType(value, type), asText);
    case 'float':
      return when(`typeof(${value}) = 'real'`, `millrace_float_text(${value}, '')`, when(hasType(value, type), value));
    case 'boolean':
      return when(`typeof(${value}) = 'integer'`, `CASE ${value} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END`);
    case 'binary':
      return when(hasType(value, type), `'\\x' || lower(hex(${value}))`);
    case 'json':
      return when(`typeof(${value}) <> 'blob' AND json_valid(${anyText(value)})`, anyText(value));
    case 'decimal': {
      if (!type.digits) return when(`typeof(${value}) = 'integer'`, asText, fitted(value, type));
      return when(
        isPlainDecimal(value, type.digits),
        `format('%.${type.digits.scale}f', ${value})`,
        fitted(value, type),
      );
    }
    case 'date':
      return when(`${value} = date(${value}, '+0 days') AND ${value} >= '0001-01-01'`, value, fitted(value, type));
    case 'timestamp':
    case 'timestamptz':
      return usualMoment(value, type, fitted(value, type));
    case 'text':
    case 'other':
      return type.kind === 'text' && type.length !== null ? when(hasType(value, type), value) : anyText(value);
    default:
      return fitted(value, type);
  }
}

/** Returns a condition that a time has a zone. */
export function hasZone(value: string): string {
  return `substr(${value}, 17) GLOB '*[Z+-]*'`;
}

/** `length` stops at a NUL, so a text with one must fit by its bytes. */
function isShort(value: string, length: number): string {
  return `(octet_length(${value}) <= ${length} OR length(${value}) <= ${length} AND NOT instr(${value}, char(0)))`;
}

/** A float is the one nearest to a decimal if dividing that decimal's digits by a power of ten gives the same float. */
function isPlainDecimal(value: string, { precision, scale }: { precision: number; scale: number }): string {
  if (scale > FLOAT_DIGITS) return '0';
  const bound = `1e${Math.min(precision, FLOAT_DIGITS) - scale}`;
  return `(typeof(${value}) IN ('integer', 'real') AND +${value} > -${bound} AND +${value} < ${bound} AND round(${value} * 1e${scale}) / 1e${scale} = +${value})`;
}

/** Handles what SQLite itself, Python, Rails and JavaScript write: a time in UTC, with or without a fraction. */
function usualMoment(value: string, type: ColumnType & { precision: number }, otherwise: string): string {
  const zone = type.kind === 'timestamptz' ? " || '+00'" : '';
  const [start, rest] = [`substr(${value}, 1, 19)`, `substr(${value}, 20)`];
  const whole = `replace(${start}, 'T', ' ')`;
  const hasFraction = (suffix: string): string =>
    `octet_length(${value}) BETWEEN ${21 + suffix.length} AND ${20 + type.precision + suffix.length} AND ${rest} GLOB '.*' AND ltrim(substr(${value}, 21), '0123456789') = '${suffix}'`;
  const suffixes = zone ? ['Z', '+00'] : [''];
  const isUsual = suffixes.map((suffix) => `${hasFraction(suffix)} OR ${rest} = '${suffix}'`).join(' OR ');
  const trimmed = `rtrim(rtrim(rtrim(${zone ? `replace(${rest}, '+00', '')` : rest}, 'Z'), '0'), '.')`;
  const ownSuffix = zone ? '+00' : '';
  return `CASE WHEN ${value} < '0001-01-01' OR typeof(${value}) <> 'text' THEN ${otherwise}
    WHEN octet_length(${value}) = 19 AND ${value} = datetime(${value}, '+0 days') THEN ${value}${zone}
    WHEN ${hasFraction(ownSuffix)} AND substr(${value}, ${-1 - ownSuffix.length}, 1) <> '0' AND ${start} = datetime(${start}, '+0 days') THEN ${value}
    WHEN (${isUsual}) AND ${whole} = datetime(${whole}, '+0 days') THEN ${whole} || ${trimmed}${zone}
    ELSE ${otherwise} END`;
}

/** The driver ends a text at a NUL, so such a text would be judged by its beginning. */
function fitted(value: string, type: ColumnType): string {
  return `CASE WHEN typeof(${value}) <> 'blob' AND NOT instr(${value}, char(0)) THEN millrace_fit(${value}, '${JSON.stringify(type)}') END`;
}
