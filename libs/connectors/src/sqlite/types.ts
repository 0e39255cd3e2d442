import { type ColumnType, TEXT, type ValueLimits } from '#connector-api';
import { FLOAT_DIGITS } from './process/requests.js';

export const INTEGER: ColumnType = { kind: 'integer', bits: 64 };
export const FLOAT: ColumnType = { kind: 'float', bits: 64 };
export const ANY_DECIMAL: ColumnType = { kind: 'decimal', digits: null };
export const BINARY: ColumnType = { kind: 'binary' };

/** Matches the texts that a numeric column gives back as they were: plain integers, and all that is no number. */
const KEPT_BY_NUMERIC_COLUMN = String.raw`^(?!\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$)|^(0|-?[1-9]\d{0,17})$`;

/** What SQLite converts a column's values to where it can. It goes by parts of the declared type's name. */
export function affinityOf(declared: string): 'integer' | 'text' | 'none' | 'real' | 'numeric' {
  if (/INT/i.test(declared)) return 'integer';
  if (/CHAR|CLOB|TEXT/i.test(declared)) return 'text';
  if (/BLOB|^(ANY)?$/i.test(declared)) return 'none';
  return /REAL|FLOA|DOUB/i.test(declared) ? 'real' : 'numeric';
}

/** Returns the type that a declaration asks for, or undefined if its name says nothing certain. */
export function declaredType(declared: string): ColumnType | undefined {
  const [modifier = '', ...numbers] = /\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)/.exec(declared) ?? [];
  const [size, scale = 0] = numbers.map((digits) => (digits ? Number(digits) : undefined));
  const name = declared.replace(modifier, '').replace(/\s+/g, ' ').toUpperCase();
  const precision = Math.min(size ?? 6, 9);
  if (/^BOOL(EAN)?$/.test(name)) return { kind: 'boolean' };
  if (/^(DECIMAL|NUMERIC|NUMBER|MONEY|DECIMAL_TEXT)$/.test(name))
    return size && scale <= size ? { kind: 'decimal', digits: { precision: size, scale } } : ANY_DECIMAL;
  if (/^(DATETIME|TIMESTAMP)( WITHOUT TIME ZONE)?$/.test(name)) return { kind: 'timestamp', precision };
  if (/^(TIMESTAMPTZ|TIMESTAMP WITH TIME ZONE)$/.test(name)) return { kind: 'timestamptz', precision };
  if (name === 'TIME') return { kind: 'time', precision };
  if (name === 'DATE') return { kind: 'date' };
  if (/^(UUID|GUID)$/.test(name)) return { kind: 'uuid' };
  if (/^(JSONB?|JSON_TEXT)$/.test(name)) return { kind: 'json' };
  if (/BLOB|BINARY|^BYTEA$/.test(name)) return BINARY;
  if (/^(POINT|INTERVAL)$/.test(name)) return undefined;
  const text: ColumnType = { kind: 'text', length: size || null };
  return { integer: INTEGER, text, real: FLOAT, none: undefined, numeric: undefined }[affinityOf(name)];
}

/** Returns the declaration under which SQLite keeps every value of the type as it is given. */
export function declarationOf(type: ColumnType): string | undefined {
  switch (type.kind) {
    case 'integer':
      // A primary key that is declared INTEGER would get a number in place of a NULL.
      return 'BIGINT';
    case 'float':
      return 'REAL';
    case 'decimal': {
      if (!type.digits || type.digits.scale < 0 || type.digits.scale > type.digits.precision) return 'DECIMAL_TEXT';
      const { precision, scale } = type.digits;
      const isExact = precision <= (scale === 0 ? 18 : FLOAT_DIGITS);
      return `${isExact ? 'DECIMAL' : 'DECIMAL_TEXT'}(${precision},${scale})`;
    }
    case 'time':
    case 'timestamp':
    case 'timestamptz':
      return type.kind.toUpperCase() + (type.precision > 6 ? '(9)' : '');
    case 'binary':
      return 'BLOB';
    case 'json':
      return 'JSON_TEXT';
    case 'text':
    case 'other':
      return undefined;
    default:
      return type.kind.toUpperCase();
  }
}

/** Returns the values that a column with this declaration would change. */
export function limitsOfDeclared(declared: string): ValueLimits {
  const affinity = affinityOf(declared);
  const { kind } = declaredType(declared) ?? TEXT;
  if (affinity === 'text' || affinity === 'none') return {};
  if (kind === 'float' || kind === 'decimal') return { binaryNumbers: true };
  return kind === 'text' || kind === 'json' ? { pattern: KEPT_BY_NUMERIC_COLUMN } : {};
}
