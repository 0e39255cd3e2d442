import type { ColumnType, ValueLimits, ValueSize } from '../column.js';

/** The exact number `digits` × 10^-`scale`, with no zero at the end of a fraction. */
interface Exact {
  digits: bigint;
  scale: number;
}

const NUMBER = /^([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i;
const PLAIN_NUMBER = /^-?([1-9]\d*)(?:\.(\d+))?$/;
const NON_FINITE: Record<string, string> = {
  nan: 'NaN',
  inf: 'Infinity',
  infinity: 'Infinity',
  '-inf': '-Infinity',
  '-infinity': '-Infinity',
};

function parseExact(text: string): Exact | undefined {
  const [, sign, whole = '', fraction = '', exponent = '0'] = NUMBER.exec(text) ?? [];
  if (whole + fraction === '') return undefined;
  const significant = (whole + fraction).replace(/0+$/, '');
  if (significant === '') return { digits: 0n, scale: 0 };
  const scale = significant.length - whole.length - Number(exponent);
  return { digits: BigInt(`${sign}${significant}`) * 10n ** BigInt(Math.max(-scale, 0)), scale: Math.max(scale, 0) };
}

function toText({ digits, scale }: Exact): string {
  const text = String(digits < 0n ? -digits : digits).padStart(scale + 1, '0');
  return `${digits < 0n ? '-' : ''}${text.slice(0, text.length - scale)}${scale > 0 ? `.${text.slice(-scale)}` : ''}`;
}

/** Writes a number in plain digits, all of which it keeps. Undefined if it is no finite number. */
export function withoutExponent(text: string): string | undefined {
  if (/^-?\d+(\.\d+)?$/.test(text)) return text;
  const number = parseExact(text);
  return number && toText(number);
}

/** How many digits the number needs on each side of its point. Undefined if it is no finite number. */
export function digitsOf(text: string): ValueSize | undefined {
  const number = parseExact(text);
  if (!number) return undefined;
  const { digits, scale } = number;
  const length = digits === 0n ? 0 : String(digits < 0n ? -digits : digits).length;
  return { whole: Math.max(length - scale, 0), scale };
}

/** Whether `a` is the lower number, by all their digits. Undefined if either is no finite number. */
export function isLowerNumber(a: string, b: string): boolean | undefined {
  const [first, second] = [parseExact(a), parseExact(b)];
  return first && second && first.digits * 10n ** BigInt(second.scale) < second.digits * 10n ** BigInt(first.scale);
}

/** Returns the number in the text form of `type`, or undefined if the text is no number or would be rounded. */
export function fitNumber(text: string, type: ColumnType, limits: ValueLimits): string | undefined {
  if (type.kind === 'decimal' && type.digits && limits.min === undefined && limits.max === undefined) {
    // Most numbers plainly fit, and need no arithmetic.
    const [, whole, fraction = ''] = PLAIN_NUMBER.exec(text) ?? [];
    const { precision, scale } = type.digits;
    if (whole && whole.length <= precision - scale && fraction.length <= scale) {
      return fraction.endsWith('0') ? text.replace(/\.?0+$/, '') : text;
    }
  }
  const special = Object.hasOwn(NON_FINITE, text.toLowerCase()) ? NON_FINITE[text.toLowerCase()] : undefined;
  if (special) {
    // A decimal with a precision has no room for infinity, even where it takes NaN.
    const bounded = type.kind === 'integer' || (type.kind === 'decimal' && type.digits !== null && special !== 'NaN');
    return limits.finite || bounded ? undefined : special;
  }
  const number = parseExact(text);
  if (!number) return undefined;
  const { digits, scale } = number;
  const unit = 10n ** BigInt(scale);
  if (limits.min !== undefined && digits < BigInt(limits.min) * unit) return undefined;
  if (limits.max !== undefined && digits > BigInt(limits.max) * unit) return undefined;
  if (type.kind === 'integer')
    return scale === 0 && BigInt.asIntN(type.bits, digits) === digits ? String(digits) : undefined;
  if (type.kind === 'float') return survivesAsFloat(text, number, type.bits) ? text : undefined;
  if (type.kind !== 'decimal' || !type.digits) return /e/i.test(text) ? toText(number) : text;
  const ceiling = 10n ** BigInt(type.digits.precision - type.digits.scale) * unit;
  return scale <= type.digits.scale && -ceiling < digits && digits < ceiling ? toText(number) : undefined;
}

/** Rounds a finite number to the digits of `type`. Returns undefined for any other text. */
export function roundNumber(text: string, type: ColumnType): string | undefined {
  const number = parseExact(text);
  if (!number) return undefined;
  if (type.kind === 'float') {
    const float = nearestFloat(text, type.bits);
    return Number.isFinite(Number(float)) ? float : undefined;
  }
  const scale = type.kind === 'decimal' ? (type.digits?.scale ?? number.scale) : 0;
  if (number.scale <= scale) return text;
  const unit = 10n ** BigInt(number.scale - scale);
  return toText({ digits: (number.digits + (number.digits < 0n ? -unit : unit) / 2n) / unit, scale });
}

/** The shortest text form of the nearest float. */
function nearestFloat(text: string, bits: 32 | 64): string {
  const round = bits === 32 ? Math.fround : (value: number) => value;
  const float = round(Number(text));
  let shortest = String(float);
  for (let precision = 9; bits === 32 && precision > 0; precision--) {
    const candidate = float.toPrecision(precision);
    if (round(Number(candidate)) === float) shortest = candidate;
  }
  return shortest;
}

function survivesAsFloat(text: string, number: Exact, bits: 32 | 64): boolean {
  const back = parseExact(nearestFloat(text, bits));
  return back?.digits === number.digits && back.scale === number.scale;
}
