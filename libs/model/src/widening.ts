import { type ColumnType, NO_VALUES, TEXT } from './column.js';

const INTEGER_DIGITS = { 8: 3, 16: 5, 32: 10, 64: 19 } as const;

type ExactNumber = Extract<ColumnType, { kind: 'integer' | 'decimal' }>;

/** Whether every value of `narrow` is, unchanged, a value of `wide`. It is false if `wide` is of kind `other`. */
export function holds(wide: ColumnType, narrow: ColumnType): boolean {
  return wide.kind !== 'other' && sameType(widen(wide, narrow), wide);
}

/** The narrowest type that holds every value of both. Text holds anything. */
export function widen(a: ColumnType, b: ColumnType): ColumnType {
  if (sameType(a, b) || sameType(b, NO_VALUES)) return a;
  if (sameType(a, NO_VALUES)) return b;
  if (a.kind === 'integer' && b.kind === 'integer') return a.bits > b.bits ? a : b;
  if (a.kind === 'float' && b.kind === 'float') return a.bits > b.bits ? a : b;
  if (isExactNumber(a) && isExactNumber(b)) return widenDecimal(a, b);
  if (a.kind === 'text' && b.kind === 'text' && a.length !== null && b.length !== null) {
    return a.length > b.length ? a : b;
  }
  if ('precision' in a && 'precision' in b && a.kind === b.kind) return a.precision > b.precision ? a : b;
  if (a.kind === 'timestamp' && b.kind === 'date') return a;
  if (a.kind === 'date' && b.kind === 'timestamp') return b;
  return TEXT;
}

export function sameType(a: ColumnType, b: ColumnType): boolean {
  return nameOf(a) === nameOf(b);
}

function nameOf(type: ColumnType): string {
  if ('bits' in type) return `${type.kind}${type.bits}`;
  if ('digits' in type) return `decimal(${type.digits?.precision},${type.digits?.scale})`;
  if ('length' in type) return `text(${type.length})`;
  return 'precision' in type ? `${type.kind}(${type.precision})` : type.kind;
}

function isExactNumber(type: ColumnType): type is ExactNumber {
  return type.kind === 'integer' || type.kind === 'decimal';
}

function widenDecimal(...types: ExactNumber[]): ColumnType {
  let whole = 0;
  let scale = 0;
  for (const type of types) {
    const digits = type.kind === 'integer' ? { precision: INTEGER_DIGITS[type.bits], scale: 0 } : type.digits;
    if (!digits) return { kind: 'decimal', digits: null };
    whole = Math.max(whole, digits.precision - digits.scale);
    scale = Math.max(scale, digits.scale);
  }
  return { kind: 'decimal', digits: { precision: whole + scale, scale } };
}
