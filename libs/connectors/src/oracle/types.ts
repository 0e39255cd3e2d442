import { type Column, type ColumnType, isTemporal, TEXT, type ValueLimits } from '#model';

export const MOST_DIGITS = 38;
/**
 * The size limit of a VARCHAR2 and of any string in SQL, unless the database has extended strings.
 */
export const MOST_BYTES = 4000;

export interface TypeName {
  /** The name without its sizes in parentheses, such as `TIMESTAMP WITH TIME ZONE`. */
  base: string;
  size?: number;
  scale?: number;
}

export function parseType(nativeName: string): TypeName {
  const [, size, scale] = /\((\d+)(?:, ?(-?\d+))?/.exec(nativeName) ?? [];
  const base = nativeName.replace(/\(.*?\)/g, '');
  return { base, size: size ? Number(size) : undefined, scale: scale ? Number(scale) : undefined };
}

export function columnTypeOf(nativeName: string): ColumnType {
  const { base, size, scale = 0 } = parseType(nativeName);
  switch (base) {
    case 'NUMBER': {
      // The scale may be negative, or above the precision.
      const fraction = Math.max(scale, 0);
      return {
        kind: 'decimal',
        digits: size ? { precision: Math.max(size - scale, 0) + fraction, scale: fraction } : null,
      };
    }
    // Oracle's FLOAT is a NUMBER whose precision is counted in bits.
    case 'FLOAT':
      return { kind: 'decimal', digits: null };
    case 'BINARY_FLOAT':
      return { kind: 'float', bits: 32 };
    case 'BINARY_DOUBLE':
      return { kind: 'float', bits: 64 };
    case 'CHAR':
    case 'NCHAR':
    case 'VARCHAR2':
    case 'NVARCHAR2':
      return { kind: 'text', length: size ?? 1 };
    case 'CLOB':
    case 'NCLOB':
    case 'LONG':
      return TEXT;
    case 'RAW':
    case 'BLOB':
    case 'LONG RAW':
      return { kind: 'binary' };
    case 'DATE':
      return { kind: 'timestamp', precision: 0 };
    case 'TIMESTAMP':
      return { kind: 'timestamp', precision: size ?? 6 };
    case 'TIMESTAMP WITH TIME ZONE':
    case 'TIMESTAMP WITH LOCAL TIME ZONE':
      return { kind: 'timestamptz', precision: size ?? 6 };
    case 'BOOLEAN':
      return { kind: 'boolean' };
    case 'JSON':
      return { kind: 'json' };
    default:
      return { kind: 'other' };
  }
}

const varchar = (length: number): string | undefined =>
  length > 0 && length <= MOST_BYTES ? `VARCHAR2(${length} CHAR)` : undefined;

export function nativeTypeOf(type: ColumnType): string | undefined {
  switch (type.kind) {
    case 'boolean':
      return 'NUMBER(1,0)';
    case 'integer':
      return `NUMBER(${{ 8: 3, 16: 5, 32: 10, 64: 19 }[type.bits]},0)`;
    case 'decimal': {
      if (!type.digits) return 'NUMBER';
      const { precision, scale } = type.digits;
      // The text has room for a sign, a point and a leading zero.
      return precision > MOST_DIGITS ? varchar(precision + 3) : `NUMBER(${precision},${scale})`;
    }
    case 'float':
      return type.bits === 32 ? 'BINARY_FLOAT' : 'BINARY_DOUBLE';
    case 'text':
      return varchar(type.length ?? 0);
    case 'binary':
      return 'BLOB';
    case 'date':
      return 'DATE';
    case 'time':
      return varchar(18);
    case 'timestamp':
      return `TIMESTAMP(${type.precision})`;
    case 'timestamptz':
      return `TIMESTAMP(${type.precision}) WITH TIME ZONE`;
    case 'uuid':
      return varchar(36);
    default:
      return undefined;
  }
}

/**
 * Whether a copy of the column keeps its type. The excluded types are missing from some versions,
 * or allowed only once in a table.
 */
export function isCopiedAsItIs(nativeName: string): boolean {
  return (
    nativeName.startsWith('INTERVAL') ||
    (columnTypeOf(nativeName).kind !== 'other' && !/^(LONG|JSON|BOOLEAN)/.test(nativeName))
  );
}

/** Whether its values, or their texts, are large objects, which SQL cannot compare. */
export function isLarge({ native }: Column): boolean {
  return /^(N?CLOB|BLOB|JSON|XMLTYPE)$/.test(native.name);
}

export function isNational({ native }: Column): boolean {
  return /^N(CHAR|VARCHAR2|CLOB)/.test(native.name);
}

export function limitsOf({ native, type }: Column): ValueLimits {
  const { base, size = 126, scale = 0 } = parseType(native.name);
  if (isTemporal(type)) return { finite: true, min: '0001-01-01 00:00:00', max: '9999-12-31 23:59:59' };
  if (type.kind === 'decimal') {
    // Oracle silently rounds a value that has more digits.
    const digits = base === 'FLOAT' ? Math.ceil(size * Math.log10(2)) : MOST_DIGITS;
    if (!type.digits)
      return { finite: true, pattern: `^(?=.{1,126}$)-?[0.]*([1-9]\\.?(\\d\\.?){0,${digits - 1}}[0.]*)?$` };
    return { finite: true, ...(scale < 0 && { pattern: `^0$|0{${-scale}}$` }) };
  }
  if (base === 'RAW' || native.name.endsWith('BYTE)')) return { maxBytes: size };
  return base === 'VARCHAR2' && size > MOST_BYTES / 4 && size <= MOST_BYTES ? { maxBytes: MOST_BYTES } : {};
}

/**
 * Limits a type change to what Oracle allows for a column with values: a larger size of the same
 * type, or DATE to TIMESTAMP.
 */
export function fitIntoTable(column: Column, table: Column[]): Column {
  const present = table.find(({ name }) => name === column.name);
  if (!present) return column;
  const [from, to] = [parseType(present.native.name).base, parseType(column.native.name).base];
  if (from === to || (from === 'DATE' && to === 'TIMESTAMP')) return column;
  return from === 'VARCHAR2' && to === 'CLOB' ? asLongestVarchar(column) : present;
}

/** A CLOB can have no index, and a key's value must fit into a VARCHAR2 anyway. */
export function asKeyColumn(column: Column): Column {
  return column.native.name === 'CLOB' ? asLongestVarchar(column) : column;
}

function asLongestVarchar(column: Column): Column {
  const name = `VARCHAR2(${MOST_BYTES} CHAR)`;
  return { ...column, type: columnTypeOf(name), native: { ...column.native, name } };
}

/** The most bytes that a value takes in an index, or Infinity if it cannot be indexed. */
export function indexBytes(column: Column): number {
  const { type, native } = column;
  if (isLarge(column)) return Infinity;
  return type.kind === 'text' || type.kind === 'binary'
    ? Math.min((parseType(native.name).size ?? 1) * 4, MOST_BYTES)
    : 22;
}
