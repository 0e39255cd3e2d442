import { type Column, type ColumnType, type ValueLimits } from '#model';
import { widensOnly } from '#kits/database/in-place-widening';

/** This collation compares by code units, although `=` still ignores trailing spaces. */
export const EXACT_COLLATION = 'Latin1_General_100_BIN2';
export const LONG_TEXT = 'nvarchar(max)';
export const MOST_CHARACTERS = 4000;
const MOST_DIGITS = 38;
const MOST_FRACTION_DIGITS = 7;

export interface TypeName {
  base: string;
  /** The declared size, which is undefined if there is none or it is `max`. */
  size?: number;
  scale?: number;
}

export function parseType(nativeName: string): TypeName {
  const [, base = '', size, scale] = /^([^(]*)(?:\((\d+)(?:, ?(\d+))?)?/.exec(nativeName) ?? [];
  return { base: base.trim(), size: size ? Number(size) : undefined, scale: scale ? Number(scale) : undefined };
}

const PLAIN_TYPES = new Map<string, ColumnType>(
  Object.entries<ColumnType>({
    bit: { kind: 'boolean' },
    // A tinyint ranges from 0 to 255, so it does not fit into 8 signed bits.
    tinyint: { kind: 'integer', bits: 16 },
    smallint: { kind: 'integer', bits: 16 },
    int: { kind: 'integer', bits: 32 },
    bigint: { kind: 'integer', bits: 64 },
    smallmoney: { kind: 'decimal', digits: { precision: 10, scale: 4 } },
    money: { kind: 'decimal', digits: { precision: 19, scale: 4 } },
    real: { kind: 'float', bits: 32 },
    float: { kind: 'float', bits: 64 },
    date: { kind: 'date' },
    smalldatetime: { kind: 'timestamp', precision: 0 },
    datetime: { kind: 'timestamp', precision: 3 },
    uniqueidentifier: { kind: 'uuid' },
    json: { kind: 'json' },
  }),
);

const TIME_TYPES = { time: 'time', timestamp: 'datetime2', timestamptz: 'datetimeoffset' } as const;

export function columnTypeOf(nativeName: string): ColumnType {
  const { base, size, scale = 0 } = parseType(nativeName);
  if (/^n?(char|varchar|text)$/.test(base)) return { kind: 'text', length: size ?? null };
  if (/^(binary|varbinary|image|rowversion)$/.test(base)) return { kind: 'binary' };
  if (base === 'decimal' || base === 'numeric') return { kind: 'decimal', digits: { precision: size ?? 18, scale } };
  for (const kind of ['time', 'timestamp', 'timestamptz'] as const) {
    if (base === TIME_TYPES[kind]) return { kind, precision: size ?? MOST_FRACTION_DIGITS };
  }
  return PLAIN_TYPES.get(base) ?? { kind: 'other' };
}

export function nativeTypeOf(type: ColumnType): string | undefined {
  switch (type.kind) {
    case 'boolean':
      return 'bit';
    case 'integer':
      return { 8: 'smallint', 16: 'smallint', 32: 'int', 64: 'bigint' }[type.bits];
    case 'decimal':
      if (!type.digits || type.digits.precision > MOST_DIGITS) return undefined;
      return `decimal(${type.digits.precision},${type.digits.scale})`;
    case 'float':
      return type.bits === 32 ? 'real' : 'float';
    case 'text':
      return type.length && type.length <= MOST_CHARACTERS ? `nvarchar(${type.length})` : undefined;
    case 'binary':
      return 'varbinary(max)';
    case 'date':
      return 'date';
    case 'time':
    case 'timestamp':
    case 'timestamptz':
      return type.precision > MOST_FRACTION_DIGITS ? undefined : `${TIME_TYPES[type.kind]}(${type.precision})`;
    case 'uuid':
      return 'uniqueidentifier';
    default:
      return undefined;
  }
}

/**
 * Whether a copy of the column keeps its type. A `varchar` becomes `nvarchar`, since the copy would
 * not have its code page.
 */
export function isCopiedAsItIs(nativeName: string): boolean {
  const { base } = parseType(nativeName);
  return (
    base === 'xml' || (columnTypeOf(nativeName).kind !== 'other' && !/^(char|varchar|n?text|image|json)$/.test(base))
  );
}

const until9999 = (min: string): ValueLimits => ({ finite: true, min: `${min} 00:00:00`, max: '9999-12-31 23:59:59' });

export function limitsOf({ native, type }: Column): ValueLimits {
  const { base, size } = parseType(native.name);
  switch (base) {
    case 'tinyint':
      return { min: '0', max: '255' };
    case 'date':
    case 'datetime2':
    case 'datetimeoffset':
      return until9999('0001-01-01');
    // datetime silently rounds to 1/300 of a second, and smalldatetime to a minute.
    case 'datetime':
      return { ...until9999('1753-01-01'), pattern: ':\\d\\d(\\.\\d\\d?|\\.\\d\\d[037])?$' };
    case 'smalldatetime':
      return { ...until9999('1900-01-01'), max: '2079-06-06 23:59:00', pattern: ':00$' };
    case 'binary':
      // A shorter value would be padded.
      return { pattern: `^\\\\x[\\da-fA-F]{${(size ?? 1) * 2}}$` };
    case 'varbinary':
      return size ? { maxBytes: size } : {};
    default:
      return type.kind === 'float' || type.kind === 'decimal' ? { finite: true } : {};
  }
}

/**
 * Only texts and integers are widened to text, since ALTER COLUMN would format other values in its
 * own way, such as a float with six digits.
 */
export const fitIntoTable = widensOnly(
  (from, to) => to.type.kind !== 'text' || from.type.kind === 'text' || from.type.kind === 'integer',
);

/** The most bytes that a value takes in an index, or Infinity if it cannot be indexed. */
export function indexBytes({ native, type }: Column): number {
  const { base, size } = parseType(native.name);
  if (type.kind === 'text' || type.kind === 'binary') return (size ?? Infinity) * (base.startsWith('n') ? 2 : 1);
  return type.kind === 'other' || type.kind === 'json' ? Infinity : 17;
}
