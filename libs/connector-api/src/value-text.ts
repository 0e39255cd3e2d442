import { isLosslessNumber, stringify } from 'lossless-json';
import { type Column, type ColumnType, fitValue, MillraceError } from '#model';
import { instantOf } from '#kits/http/instants';

/** Any decimal with this many digits survives being made a JavaScript number. */
const SAFE_DIGITS = 15;

/**
 * A connector's value as the text that is staged. The target trusts a column's type and would round what exceeds it,
 * so a value that does not fit its declared type is refused here. No error shows the value, which may be one to mask.
 */
export function valueText(value: unknown, { name, type, native, nullable }: Column): string | null {
  const refuse = (why: string): never => {
    throw new MillraceError('bad_value', `column "${name}": the connector gave ${why}`);
  };
  if (value === null || value === undefined)
    return nullable ? null : refuse('no value, which a key or a cursor must have');
  if (type.kind === 'json') return stringify(value) ?? refuse('a value that JSON cannot hold');
  if (typeof value === 'number' && type.kind !== 'float' && mayBeRounded(value)) {
    refuse('a JavaScript number that may have lost digits; it must give such a number as text, or use parseJson');
  }
  const text = plainText(value, type);
  const fitted = text === undefined ? undefined : fitValue(text, type, type, {});
  // Instants are compared as text, so each must have exactly one text form.
  const canonical = fitted !== undefined && type.kind === 'timestamptz' ? instantOf(fitted) : fitted;
  return canonical ?? refuse(`a value that its type, ${native.name}, cannot hold`);
}

function mayBeRounded(value: number): boolean {
  if (Number.isInteger(value)) return !Number.isSafeInteger(value);
  return value.toExponential().replace(/e.*|\D/g, '').length > SAFE_DIGITS;
}

function plainText(value: unknown, { kind }: ColumnType): string | undefined {
  if (value instanceof Uint8Array) return kind === 'binary' ? `\\x${Buffer.from(value).toString('hex')}` : undefined;
  if (kind === 'binary') return typeof value === 'string' && /^\\x([\da-f]{2})*$/.test(value) ? value : undefined;
  // A Date is refused for a type without a zone, since it could mean local time or UTC.
  if (value instanceof Date) return kind === 'timestamptz' ? (value.toJSON() ?? undefined) : undefined;
  if (isLosslessNumber(value)) return value.value;
  if (Object.is(value, -0)) return kind === 'float' ? '-0' : '0';
  const isScalar =
    typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean';
  return isScalar ? String(value) : undefined;
}
