import type { Column } from '#model';

/** An amount of money is a 64-bit integer, which has up to 19 digits. */
const PRECISION = 19;

/** A SQL expression for the number of decimals that amounts have, which the database's `lc_monetary` decides. */
export const MONEY_SCALE = "scale('0'::money::numeric)";

/**
 * The numeric type that represents `money` or `money[]` independently of `lc_monetary`. Returns
 * undefined for other types.
 */
export function numericTypeOf({ native }: Pick<Column, 'native'>): string | undefined {
  if (native.system !== 'postgres') return undefined;
  if (native.name === 'money') return 'numeric';
  return native.name === 'money[]' ? 'numeric[]' : undefined;
}

/**
 * Casts money to a number for reading and comparing, since both its text and its binary form depend
 * on `lc_monetary`.
 */
export function asNumber(value: string, column: Column): string {
  const type = numericTypeOf(column);
  return type === undefined ? value : `CAST(${value} AS ${type})`;
}

export function moneyColumn(column: Column, scale: number): Column {
  const type = { kind: 'decimal', digits: { precision: PRECISION, scale } } as const;
  return { ...column, type, native: { ...column.native, builtIn: false } };
}

/**
 * The work table's column for a target's column of money. The server would read the point in 12.50 as a thousands
 * separator under some locales, so numbers stay numbers until they are assigned. Text is left to the server to read.
 */
export function stagedMoney(target: Column, source: Column): Column {
  const numeric = numericTypeOf(target);
  if (numeric === undefined) return target;
  const isNumber =
    ['integer', 'decimal', 'float'].includes(source.type.kind) || /^(money|numeric.*)\[\]$/.test(source.native.name);
  if (!isNumber) return { ...target, type: { kind: 'other' } };
  const digits = target.type.kind === 'decimal' ? target.type.digits : null;
  const name = digits ? `numeric(${digits.precision},${digits.scale})` : numeric;
  const type = numeric === 'numeric' ? ({ kind: 'decimal', digits } as const) : target.type;
  return { ...target, type, native: { ...target.native, name, builtIn: true } };
}
