import { type Column, isTemporal } from '#model';
import { fullMoment } from '#kits/database/moment-text';
import { MOST_DIGITS } from './types.js';

export const DATE_FORMAT = 'YYYY-MM-DD HH24:MI:SS';

/**
 * Keeps a NULL as NULL. Oracle's `||` treats it as an empty string, which would leave only the
 * prefix or suffix.
 */
export const unlessNull = (value: string, text: string): string => `CASE WHEN ${value} IS NOT NULL THEN ${text} END`;

function timestampToText(value: string, zone: string): string {
  const text = `RTRIM(RTRIM(TO_CHAR(${value}, '${DATE_FORMAT}.FF9'), '0'), '.')`;
  return unlessNull(value, `${text}${zone} || CASE WHEN ${value} < DATE '0001-01-01' THEN ' BC' END`);
}

/**
 * The SQL for a value's text form. The server converts it, since the driver would turn numbers into
 * doubles and times into Dates.
 */
export function toText(value: string, { type, native }: Column): string {
  switch (type.kind) {
    case 'boolean':
      return `CASE WHEN ${value} THEN 'true' WHEN NOT ${value} THEN 'false' END`;
    case 'decimal': {
      if (!type.digits || type.digits.precision >= MOST_DIGITS) {
        return `REGEXP_REPLACE(TO_CHAR(${value}, 'TM9'), '^(-?)[.]', '\\10.')`;
      }
      // The format is as wide as any NUMBER of this scale, since a value that does not fit is
      // written as ####.
      const { scale } = type.digits;
      return `TO_CHAR(${value}, 'FM${'9'.repeat(MOST_DIGITS - scale - 1)}0${scale > 0 ? `.${'0'.repeat(scale)}` : ''}')`;
    }
    case 'float':
      return `REPLACE(REPLACE(TO_CHAR(${value}), 'Inf', 'Infinity'), 'Nan', 'NaN')`;
    case 'binary':
      return unlessNull(value, `'\\x' || LOWER(RAWTOHEX(${native.name === 'BLOB' ? blobAsRaw(value) : value}))`);
    case 'timestamp':
      return timestampToText(`CAST(${value} AS TIMESTAMP(9))`, '');
    case 'timestamptz':
      return timestampToText(`SYS_EXTRACT_UTC(CAST(${value} AS TIMESTAMP(9) WITH TIME ZONE))`, " || '+00'");
    case 'json':
      return `JSON_SERIALIZE(${value} RETURNING CLOB)`;
    case 'other':
      return native.name === 'XMLTYPE' ? `XMLSERIALIZE(CONTENT ${value} AS CLOB)` : `('' || ${value})`;
    default:
      return value;
  }
}

/**
 * Converts a BLOB to RAW. It asks for more bytes than a RAW holds, so that a longer value fails
 * instead of being truncated.
 */
export function blobAsRaw(value: string): string {
  return `DBMS_LOB.SUBSTR(${value}, 32767, 1)`;
}

/** Converts a value's canonical text form to the text that `parse` reads. */
export function inputText(text: string, { type }: Column): string {
  if (type.kind === 'float') return text.replace('Infinity', 'INF');
  if (!isTemporal(type)) return text;
  const { local, offset } = fullMoment(text);
  return type.kind === 'timestamptz' ? `${local} ${offset}` : local;
}

/**
 * The SQL that converts a text to the column's type. Text and bytes are not cast, since a cast
 * truncates where an insert would fail.
 */
export function parse(text: string, { type }: Column): string {
  switch (type.kind) {
    case 'decimal':
      return `TO_NUMBER(${text})`;
    case 'float':
      return `TO_BINARY_${type.bits === 32 ? 'FLOAT' : 'DOUBLE'}(${text})`;
    case 'timestamp':
      return `TO_TIMESTAMP(${text}, '${DATE_FORMAT}.FF')`;
    case 'timestamptz':
      return `TO_TIMESTAMP_TZ(${text}, '${DATE_FORMAT}.FF TZH:TZM')`;
    default:
      return text;
  }
}
