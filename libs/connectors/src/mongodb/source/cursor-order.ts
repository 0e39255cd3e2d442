import { Long, ObjectId } from 'mongodb';
import { type CursorScale, instantAt, millisecondsAt } from '#connector-api/rows';
import type { Elements } from './bson.js';
import { INTEGERS, Kind, smallInt64Of, textOf } from './values.js';

// A read by a cursor has a hidden column, whose text sorts as the cursor does. For a date and an ObjectId that is an
// instant, and for an integer its distance from the lowest one.

export const ORDER_COLUMN = '_millrace_order';

const LOWEST_INTEGER = -(2n ** 63n);
const LAST_INSTANT = Date.UTC(9999, 11, 31);

export const INTEGER_SCALE: CursorScale = {
  wanted: 'an integer',
  lowest: orderOfInteger(LOWEST_INTEGER),
  keyOf: (text) => (/^-?\d{1,19}$/.test(text) ? orderOfInteger(BigInt(text)) : undefined),
  textOf: (order) => String(integerAt(order)),
  before: (order, lookback) => orderOfInteger(integerAt(order) - BigInt(Math.ceil(Number(lookback)))),
  justAfter: (order) => orderOfInteger(integerAt(order) + 1n),
  at: () => '9'.repeat(20),
};

export function orderOf(element: Elements, kind: number): string {
  if (kind & INTEGERS) return orderOfInteger(BigInt(textOf(element, kind) ?? 0));
  const milliseconds = kind === Kind.objectId ? element.bytes.readUInt32BE(element.at) * 1000 : smallInt64Of(element);
  return instantAt(Math.min(milliseconds, LAST_INSTANT));
}

function orderOfInteger(value: bigint): string {
  return String(value > LOWEST_INTEGER ? value - LOWEST_INTEGER : 0n).padStart(20, '0');
}

function integerAt(order: string): bigint {
  return BigInt(order) + LOWEST_INTEGER;
}

/** Returns the lowest value, of a field with these kinds, that sorts at or above the text. */
export function valueAt(order: string, kinds: number): unknown {
  if (/^\d+$/.test(order)) return Long.fromBigInt(BigInt(order) < 2n ** 64n ? integerAt(order) : -LOWEST_INTEGER - 1n);
  const milliseconds = millisecondsAt(order);
  if (!(kinds & Kind.objectId)) return new Date(milliseconds);
  const seconds = Math.min(Math.max(Math.floor(milliseconds / 1000), 0), 2 ** 32 - 1);
  return new ObjectId(seconds.toString(16).padStart(8, '0').padEnd(24, '0'));
}
