import { isUtf8 } from 'node:buffer';
import { BSON, Decimal128 } from 'mongodb';
import { type ColumnType, MillraceError, NO_VALUES, TEXT } from '#connector-api';
import { type Elements, Type } from './bson.js';

/**
 * The kinds of value that decide a column's type, as bits. A `long` is an integer that a float would round, and `json`
 * is all that has no column type of its own. States store the names.
 */
export const Kind = {
  null: 1,
  string: 2,
  objectId: 4,
  integer: 8,
  long: 16,
  double: 32,
  decimal: 64,
  boolean: 128,
  date: 256,
  binary: 512,
  uuid: 1024,
  json: 2048,
} as const;

export const INTEGERS = Kind.integer | Kind.long;
export const NUMBERS = INTEGERS | Kind.double | Kind.decimal;

const ANY_DECIMAL: ColumnType = { kind: 'decimal', digits: null };

/** Each type with the kinds that it holds. A column gets the first that holds all of its own, or else is text. */
const TYPES: [kinds: number, type: ColumnType, name: string][] = [
  [0, NO_VALUES, 'null'],
  [Kind.string, TEXT, 'string'],
  [Kind.objectId, { kind: 'text', length: 24 }, 'objectId'],
  [INTEGERS, { kind: 'integer', bits: 64 }, 'long'],
  [Kind.integer | Kind.double, { kind: 'float', bits: 64 }, 'double'],
  [NUMBERS, ANY_DECIMAL, 'decimal'],
  [Kind.boolean, { kind: 'boolean' }, 'bool'],
  [Kind.date, { kind: 'timestamptz', precision: 3 }, 'date'],
  [Kind.binary, { kind: 'binary' }, 'binData'],
  [Kind.uuid, { kind: 'uuid' }, 'uuid'],
  [Kind.json, { kind: 'json' }, 'document'],
];

/** The dates that both JavaScript and PostgreSQL have, in units of 2^32 milliseconds. */
const DATES = { from: -49_000, to: 2_000_000 };
const LONG_FROM = 2 ** 21;
const UUID_SUBTYPE = 4;
const DECIMAL_BIAS = 6176;

const DAY_MS = 86_400_000;
const FIRST_DAY_AD = -719_162;
const MOST_DAY_TEXTS = 50_000;
const TWO_DIGITS = Array.from({ length: 60 }, (_, number) => String(number).padStart(2, '0'));
const FRACTIONS = Array.from({ length: 1000 }, (_, milliseconds) => String(milliseconds / 1000).slice(1));
const dayTexts = new Map<number, string>();

export function typeOf(kinds: number): { type: ColumnType; name: string; holds: number } {
  const [holds, type, name] = TYPES.find(([held]) => (kinds & ~Kind.null & ~held) === 0) ?? [~0, TEXT, 'mixed'];
  return { type, name, holds: holds | Kind.null };
}

export function kindOf({ type, bytes, at }: Elements): number {
  switch (type) {
    case Type.string:
      return Kind.string;
    case Type.int32:
      return Kind.integer;
    case Type.double:
      return Kind.double;
    case Type.objectId:
      return Kind.objectId;
    case Type.boolean:
      return Kind.boolean;
    case Type.decimal:
      return Kind.decimal;
    case Type.null:
    case Type.undefined:
      return Kind.null;
    case Type.int64: {
      const high = bytes.readInt32LE(at + 4);
      return high >= -LONG_FROM && high < LONG_FROM ? Kind.integer : Kind.long;
    }
    case Type.date: {
      const high = bytes.readInt32LE(at + 4);
      return high >= DATES.from && high < DATES.to ? Kind.date : Kind.json;
    }
    case Type.binary:
      if (bytes[at + 4] === UUID_SUBTYPE && bytes.readInt32LE(at) === 16) return Kind.uuid;
      return bytes[at + 4] === 0 ? Kind.binary : Kind.json;
    default:
      return Kind.json;
  }
}

/** Returns the value in the text form of its kind. That is the same in a column of any type, so keys outlast a wider one. */
export function textOf(element: Elements, kind: number): string | null {
  const { type, bytes, at, end } = element;
  switch (kind) {
    case Kind.string:
      return stringOf(element);
    case Kind.integer:
      return String(type === Type.int32 ? bytes.readInt32LE(at) : smallInt64Of(element));
    case Kind.long:
      return String(bytes.readBigInt64LE(at));
    case Kind.double: {
      const number = bytes.readDoubleLE(at);
      return Object.is(number, -0) ? '-0' : String(number);
    }
    case Kind.decimal:
      return decimalText(bytes.subarray(at, end));
    case Kind.objectId:
      return bytes.toString('hex', at, end);
    case Kind.boolean:
      return bytes[at] ? 'true' : 'false';
    case Kind.date:
      return dateText(smallInt64Of(element));
    case Kind.binary:
      return `\\x${bytes.toString('hex', at + 5, end)}`;
    case Kind.uuid:
      return bytes.toString('hex', at + 5, end).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
    case Kind.json:
      return jsonOf(element);
    default:
      return null;
  }
}

/** Returns the value in MongoDB's relaxed Extended JSON, with every digit of a 64-bit integer. */
export function jsonOf(element: Elements): string {
  const { type, bytes, at } = element;
  if (type === Type.document || type === Type.array) {
    const items: string[] = [];
    for (const { inner } = element; inner.next();)
      items.push(type === Type.array ? jsonOf(inner) : `${JSON.stringify(inner.name)}:${jsonOf(inner)}`);
    return type === Type.array ? `[${items.join(',')}]` : `{${items.join(',')}}`;
  }
  const kind = kindOf(element);
  if (kind === Kind.string) return JSON.stringify(stringOf(element));
  if (kind & (INTEGERS | Kind.boolean | Kind.null)) return String(textOf(element, kind));
  if (kind === Kind.objectId) return `{"$oid":"${textOf(element, kind)}"}`;
  if (kind === Kind.double && Number.isFinite(bytes.readDoubleLE(at)))
    return String(textOf(element, kind)).replace(/^-?\d+$/, '$&.0');
  if (type === Type.date && kind !== Kind.date) return `{"$date":{"$numberLong":"${bytes.readBigInt64LE(at)}"}}`;
  return BSON.EJSON.stringify(element.value, { relaxed: true });
}

/** Reads a date's milliseconds, or an Int64 that a float holds. */
export function smallInt64Of({ bytes, at }: Elements): number {
  return bytes.readInt32LE(at + 4) * 2 ** 32 + bytes.readUInt32LE(at);
}

function stringOf(element: Elements): string {
  const { bytes, at, end } = element;
  const text = bytes.toString('utf8', at + 4, end - 1);
  if (!text.includes('\uFFFD') || isUtf8(bytes.subarray(at + 4, end - 1))) return text;
  throw new MillraceError('bad_value', `the field "${element.name}" holds a string that is not valid UTF-8`);
}

function dateText(milliseconds: number): string {
  const day = Math.floor(milliseconds / DAY_MS);
  const time = milliseconds - day * DAY_MS;
  const seconds = Math.floor(time / 1000);
  const clock = `${TWO_DIGITS[Math.floor(seconds / 3600)]}:${TWO_DIGITS[Math.floor(seconds / 60) % 60]}:${TWO_DIGITS[seconds % 60]}`;
  return `${dayText(day)} ${clock}${FRACTIONS[time % 1000]}${day < FIRST_DAY_AD ? '+00 BC' : '+00'}`;
}

/** The texts are remembered, since a `Date` takes longer to format than all the rest of a usual document. */
function dayText(day: number): string {
  const known = dayTexts.get(day);
  if (known) return known;
  const iso = new Date(day * DAY_MS).toISOString();
  const year = Number(iso.slice(0, -20));
  const text = String(year > 0 ? year : 1 - year).padStart(4, '0') + iso.slice(-20, -14);
  if (dayTexts.size >= MOST_DAY_TEXTS) dayTexts.clear();
  dayTexts.set(day, text);
  return text;
}

/** Keeps the zeros at the end, as MongoDB does. */
function decimalText(bytes: Buffer): string {
  const high = bytes.readBigUInt64LE(8);
  // With these two bits set it is NaN, an infinity, or a zero that is spelled in an invalid way.
  if (((high >> 61n) & 3n) === 3n) return new Decimal128(bytes).toString().replace(/E.*/, '');
  const scale = DECIMAL_BIAS - Number((high >> 49n) & 0x3fffn);
  const units = (BigInt.asUintN(49, high) << 64n) | bytes.readBigUInt64LE(0);
  const sign = high >> 63n && units ? '-' : '';
  if (scale <= 0) return sign + String(units * 10n ** BigInt(-scale));
  const digits = String(units).padStart(scale + 1, '0');
  return `${sign}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}
