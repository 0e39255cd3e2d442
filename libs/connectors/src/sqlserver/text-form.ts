import { type Column, isTemporal } from '#model';
import { fullMoment } from '#kits/database/moment-text';
import { LONG_TEXT, parseType } from './types.js';

/**
 * Trims a trailing character from a number or a time. RTRIM accepts no character before SQL Server
 * 2022, so it is swapped with a space, which these texts must not contain.
 */
export function trimEnd(text: string, character: string): string {
  if (character === ' ') return `RTRIM(${text})`;
  return `REPLACE(RTRIM(REPLACE(${text}, '${character}', ' ')), ' ', '${character}')`;
}

const trimFraction = (text: string): string => trimEnd(trimEnd(text, '0'), '.');

function timestampToText(value: string): string {
  const text = `STUFF(CONVERT(varchar(27), CAST(${value} AS datetime2(7)), 121), 11, 1, 'T')`;
  return `STUFF(${trimFraction(text)}, 11, 1, ' ')`;
}

/**
 * The SQL for a value's text form. The server converts it, since the driver would turn decimals
 * into doubles and cut times to milliseconds.
 */
export function toText(value: string, { type, native }: Column): string {
  const { base } = parseType(native.name);
  switch (type.kind) {
    case 'boolean':
      return `CASE ${value} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END`;
    case 'integer':
      return `CAST(${value} AS varchar(20))`;
    case 'decimal':
      // Money is cast to a decimal first, since its own text is rounded to two places.
      return `CAST(${base.endsWith('money') ? `CAST(${value} AS decimal(19,4))` : value} AS varchar(50))`;
    case 'float':
      return `CONVERT(varchar(30), CAST(${value} AS float), 3)`;
    case 'binary':
      return `('\\x' + LOWER(CONVERT(varchar(max), CAST(${value} AS varbinary(max)), 2)))`;
    case 'date':
      return `CONVERT(varchar(10), ${value}, 23)`;
    case 'time':
      return trimFraction(`CAST(CAST(${value} AS time(7)) AS varchar(16))`);
    case 'timestamp':
      // A datetime counts in three-hundredths of a second, which seven digits would show as .0033333.
      return timestampToText(base === 'datetime' ? `CAST(${value} AS datetime2(3))` : value);
    case 'timestamptz':
      return `(${timestampToText(`SWITCHOFFSET(${value}, '+00:00')`)} + '+00')`;
    case 'uuid':
      return `LOWER(CAST(${value} AS varchar(36)))`;
    default:
      if (base === 'nvarchar' || base === 'nchar') return value;
      if (base === 'sql_variant') return `CONVERT(${LONG_TEXT}, ${value}, 126)`;
      return `CAST(${value} AS ${LONG_TEXT})`;
  }
}

/** Converts a value's canonical text form to the text that `parse` reads. */
export function inputText(text: string, { type }: Column): string {
  if (type.kind === 'binary') return `0x${text.slice(2)}`;
  if (!isTemporal(type)) return text;
  const { local, offset } = fullMoment(text);
  return `${local} ${offset}`;
}

/**
 * The SQL that converts a text to the column's type. Text and bytes are not cast to their length,
 * since a cast truncates where an insert would fail.
 */
export function parse(text: string, { type, native }: Column): string {
  if (type.kind === 'text') return text;
  if (type.kind === 'binary') return `CONVERT(varbinary(max), ${text}, 1)`;
  // Style 1 keeps white space.
  if (native.name === 'xml') return `CONVERT(xml, ${text}, 1)`;
  if (native.name === 'sql_variant') return text;
  return `CAST(${isTemporal(type) ? `CAST(${text} AS datetimeoffset(7))` : text} AS ${native.name})`;
}
