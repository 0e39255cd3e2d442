import { lookbackSeconds } from '#model';
import { instantAt, instantOf, millisecondsAt } from './instants.js';

/** What the values of a cursor are. Each has a key, which is text that sorts as the values do. */
export interface CursorScale {
  /** The end of a sentence that says what a value is not. */
  wanted: string;
  lowest: string;
  /** Unset for numbers that rise and say nothing about when a row was written. */
  isTime?: boolean;
  keyOf(text: string): string | undefined;
  textOf(key: string): string;
  /** Goes back by the lookback, and by `marginMs` more. */
  before(key: string, lookback: string | number, marginMs: number): string;
  justAfter(key: string): string;
  /** The key of a time in milliseconds. It is above all values if they are no times. */
  at(milliseconds: number): string;
}

export const TIMES: CursorScale = {
  wanted: 'a time, such as 2024-01-31 12:00:00+00',
  lowest: instantAt(-Infinity),
  isTime: true,
  keyOf: instantOf,
  textOf: (key) => key,
  before: (key, lookback, marginMs) => instantAt(millisecondsAt(key) - lookbackSeconds(lookback) * 1000 - marginMs),
  justAfter: (key) => instantAt(millisecondsAt(key) + 1),
  at: instantAt,
};

const KEY_DIGITS = 40;
const NUMBER = /^(\d{1,39})(?:\.(\d*?)0*)?$/;

/** Numbers that are not negative. With `perSecond` they are Unix times, in that many units to a second. */
export function numbers(perSecond?: number): CursorScale {
  const padded = (whole: bigint | string): string => String(whole).padStart(KEY_DIGITS, '0');
  const units = (milliseconds: number): bigint => BigInt(Math.ceil((milliseconds / 1000) * (perSecond ?? 0)));
  return {
    wanted: 'a number of 0 or more',
    lowest: padded(0n),
    isTime: perSecond !== undefined,
    keyOf(text) {
      const [, whole, fraction] = NUMBER.exec(text) ?? [];
      return whole && padded(whole) + (fraction ? `.${fraction}` : '');
    },
    textOf: (key) => key.replace(/^0+(?=\d)/, ''),
    before(key, lookback, marginMs) {
      const back = typeof lookback === 'number' ? BigInt(Math.ceil(lookback)) : units(lookbackSeconds(lookback) * 1000);
      const whole = BigInt(key.slice(0, KEY_DIGITS)) - back - units(marginMs);
      return padded(whole < 0n ? 0n : whole);
    },
    justAfter: (key) => `${key}${key.includes('.') ? '' : '.'}${padded(1n)}`,
    at: (milliseconds) => (perSecond ? padded(units(milliseconds)) : '9'.repeat(KEY_DIGITS)),
  };
}
