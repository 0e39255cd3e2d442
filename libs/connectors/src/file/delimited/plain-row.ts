import type { Column, ColumnType } from '#model';
import { literalPattern } from '../literal-pattern.js';

const DAY = '(?:0[1-9]|1[0-2])-(?:0[1-9]|1\\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31';
const FOURTH = '0[48]|[2468][048]|[13579][26]';
const DATE = `(?:[1-9]\\d{3}-(?:${DAY})|(?:[1-9]\\d(?:${FOURTH})|(?:[2468][048]|[13579][26])00)-02-29)`;
const TIME = '[T ](?:[01]\\d|2[0-3]):[0-5]\\d(?::[0-5]\\d(?:\\.\\d{1,6})?)?';
const OFFSET = '(?:Z|[+-](?:0\\d|1[0-4])(?::?[0-5]\\d)?)';
const ANY_TEXT = '(?:"[^"\\0]*(?:""[^"\\0]*)*"|[^,"\\r\\n\\0]*)';
/**
 * A row made only of these characters may be blank. Millrace skips blank rows, and a database would
 * not.
 */
const MAYBE_BLANK = ',\\t\\v\\f \\x1a\\x80-\\xff';

const SURE_DIGITS = 18;
/** The size of a regular expression is limited, so wider files are not checked with one. */
const MOST_COLUMNS = 400;

/**
 * Builds a pattern that matches one row which a database parses exactly as Millrace would, and
 * which cannot change the types of these columns. The pattern applies to UTF-8 bytes decoded as
 * Latin-1. `header` is the whole first line. Returns undefined if some column's type has no such
 * pattern.
 */
export function plainRowPattern(columns: Column[], header: string): RegExp | undefined {
  const fields = columns.map(({ type }) => fieldPattern(type));
  if (fields.length > MOST_COLUMNS || fields.includes(undefined)) return undefined;
  const notHeader = `(?!${literalPattern(header.replace(/^\xef\xbb\xbf/, ''))})`;
  const notBlank = `(?=[${MAYBE_BLANK}]*[^\\r\\n${MAYBE_BLANK}])`;
  return new RegExp(notHeader + notBlank + fields.join(',') + lineEndOf(header), 'y');
}

export function lineEndOf(header: string): string {
  return header.endsWith('\r\n') ? '\r\n' : '\n';
}

function fieldPattern(type: ColumnType): string | undefined {
  if (type.kind === 'text') return type.length === 0 ? '' : ANY_TEXT;
  const value = valuePattern(type);
  return value && `(?:${value}|"(?:${value})"|)`;
}

function valuePattern(type: ColumnType): string | undefined {
  const positive = (digits: number): string => `[1-9]\\d{0,${digits - 1}}`;
  switch (type.kind) {
    case 'boolean':
      return 'true|false|True|False|TRUE|FALSE';
    case 'integer':
      return `0|-?${positive(SURE_DIGITS)}`;
    case 'decimal': {
      const { precision = 0, scale = 0 } = type.digits ?? {};
      // One digit is reserved, because type inference counts a minus sign as a digit.
      const digits = Math.min(precision - scale - 1, SURE_DIGITS);
      if (digits < 1) return undefined;
      const fraction = `\\.\\d{1,${scale}}`;
      return scale === 0 ? `0|-?${positive(digits)}` : `-?${positive(digits)}(?:${fraction})?|-?0${fraction}|0`;
    }
    case 'date':
      return DATE;
    case 'timestamp':
      return `${DATE}(?:${TIME})?`;
    case 'timestamptz':
      return DATE + TIME + OFFSET;
    default:
      return undefined;
  }
}
