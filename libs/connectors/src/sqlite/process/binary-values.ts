import { isUtf8 } from 'node:buffer';
import type { ColumnType } from '#connector-api';
import { FLOAT_DIGITS } from './requests.js';

/** The serial types of SQLite's records. Those from 1 to 6 are integers, and from 12 on blobs and texts take turns. */
export const SERIAL = { int64: 6, real: 7, zero: 8, one: 9, blob: 12, text: 13 } as const;

/** What an encoder returns for a value that it leaves to SQL. */
export const UNUSUAL = -1;

/**
 * Writes a stored value, which is not NULL, as PostgreSQL's binary COPY has it, and returns where it ends. It takes
 * only the usual forms of its type, all of which `hasType` takes too, and only what PostgreSQL can hold.
 */
export type Encoder = (serial: number, from: DataView, start: number, to: DataView, at: number) => number;

const NUMBER_BYTES = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0];
const LONGEST_VARCHAR = 10_485_760;
const MICROSECOND_DIGITS = 6;
const TWO_TO_32 = 2 ** 32;
const DAYS_BEFORE_MONTH = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
const DAYS_BEFORE_2000 = 730_119;
const [SPACE, PLUS, DASH, POINT, COLON, T, Z] = Buffer.from(' +-.:TZ');

export function lengthOf(serial: number): number {
  return serial >= SERIAL.blob ? (serial - SERIAL.blob) >>> 1 : (NUMBER_BYTES[serial] ?? 0);
}

/** In a column with REAL affinity, SQLite stores a whole float as an integer. */
export function encoderOf(type: ColumnType, hasRealAffinity: boolean): Encoder | undefined {
  switch (type.kind) {
    case 'integer':
      return type.bits === 64 && !hasRealAffinity ? integer : undefined;
    case 'boolean':
      return hasRealAffinity ? undefined : boolean;
    case 'float':
      return type.bits === 64 ? float(hasRealAffinity) : undefined;
    case 'decimal':
      return type.digits && type.digits.scale <= FLOAT_DIGITS ? decimal(type.digits) : undefined;
    case 'text':
      return (type.length ?? 0) <= LONGEST_VARCHAR ? text(type.length ?? Infinity) : undefined;
    case 'binary':
      return blob;
    case 'uuid':
      return uuid;
    case 'date':
      return date;
    case 'timestamp':
    case 'timestamptz':
      return type.precision <= MICROSECOND_DIGITS ? moment(type.precision, type.kind === 'timestamptz') : undefined;
    default:
      return undefined;
  }
}

/** Returns NaN unless the value is a float, or an integer of up to 48 bits. */
function numberAt(serial: number, from: DataView, start: number): number {
  if (serial === SERIAL.real) return from.getFloat64(start);
  if (serial === SERIAL.zero || serial === SERIAL.one) return serial - SERIAL.zero;
  if (serial >= SERIAL.int64) return NaN;
  let value = from.getInt8(start);
  for (let at = start + 1, end = start + lengthOf(serial); at < end; at++) value = value * 256 + from.getUint8(at);
  return value;
}

const integer: Encoder = (serial, from, start, to, at) => {
  if (serial === SERIAL.real || serial > SERIAL.one) return UNUSUAL;
  let low = serial > SERIAL.real ? serial - SERIAL.zero : from.getInt8(start);
  let high = low >> 31;
  for (let next = start + 1, end = start + lengthOf(serial); next < end; next++) {
    high = (high << 8) | (low >>> 24);
    low = (low << 8) | from.getUint8(next);
  }
  to.setInt32(at, high);
  to.setInt32(at + 4, low);
  return at + 8;
};

const boolean: Encoder = (serial, from, start, to, at) => {
  const value = serial === SERIAL.real ? NaN : numberAt(serial, from, start);
  to.setUint8(at, value);
  return value === 0 || value === 1 ? at + 1 : UNUSUAL;
};

function float(takesIntegers: boolean): Encoder {
  return (serial, from, start, to, at) => {
    const value = takesIntegers || serial === SERIAL.real ? numberAt(serial, from, start) : NaN;
    to.setFloat64(at, value);
    return Number.isNaN(value) ? UNUSUAL : at + 8;
  };
}

/** PostgreSQL's digits are to the base 10,000, and the point lies between two of them. */
function decimal({ precision, scale }: { precision: number; scale: number }): Encoder {
  const [factor, bound] = [Number(`1e${scale}`), Number(`1e${Math.min(precision, FLOAT_DIGITS) - scale}`)];
  const fractionDigits = Math.ceil(scale / 4);
  const lastBase = 10 ** (scale % 4 || 4);
  return (serial, from, start, to, at) => {
    const value = numberAt(serial, from, start);
    const size = Math.abs(value);
    let units = Math.round(size * factor);
    if (!(size < bound) || units / factor !== size) return UNUSUAL;
    let count = 1;
    for (let limit = lastBase; limit <= units; limit *= 10_000) count++;
    to.setInt16(at, count);
    to.setInt16(at + 2, count - fractionDigits - 1);
    to.setInt16(at + 4, value < 0 ? 0x4000 : 0);
    to.setInt16(at + 6, scale);
    for (let digit = count - 1, base = lastBase; digit >= 0; digit--, base = 10_000) {
      const rest = Math.floor(units / base);
      to.setInt16(at + 8 + 2 * digit, (units - rest * base) * (10_000 / base));
      units = rest;
    }
    return at + 8 + 2 * count;
  };
}

function isText(serial: number): boolean {
  return serial >= SERIAL.text && (serial & 1) === 1;
}

function bytesOf({ buffer, byteOffset }: DataView, start: number, length: number): Uint8Array {
  return new Uint8Array(buffer, byteOffset + start, length);
}

function text(mostCharacters: number): Encoder {
  return (serial, from, start, to, at) => {
    if (!isText(serial)) return UNUSUAL;
    const length = lengthOf(serial);
    // Subtracting 1 sets the top bit of a NUL, so this stays clear of top bits only for plain ASCII.
    let seen = 0;
    let done = 0;
    for (; done + 4 <= length; done += 4) {
      const word = from.getInt32(start + done, true);
      to.setInt32(at + done, word, true);
      seen |= word | (word - 0x01010101);
    }
    for (; done < length; done++) {
      const byte = from.getUint8(start + done);
      to.setUint8(at + done, byte);
      seen |= byte | (byte - 1);
    }
    if ((seen & 0x80808080) === 0) return length <= mostCharacters ? at + length : UNUSUAL;
    const bytes = bytesOf(from, start, length);
    if (!isUtf8(bytes) || bytes.includes(0)) return UNUSUAL;
    const fits = length <= mostCharacters || bytes.filter((byte) => byte >> 6 !== 2).length <= mostCharacters;
    return fits ? at + length : UNUSUAL;
  };
}

const blob: Encoder = (serial, from, start, to, at) => {
  if (serial < SERIAL.blob || isText(serial)) return UNUSUAL;
  const length = lengthOf(serial);
  bytesOf(to, at, length).set(bytesOf(from, start, length));
  return at + length;
};

const HEX_VALUES = Int16Array.from({ length: 256 }, (_, byte) => {
  const value = parseInt(String.fromCharCode(byte), 16);
  return Number.isNaN(value) ? -256 : value;
});

const uuid: Encoder = (serial, from, start, to, at) => {
  if (!isText(serial) || lengthOf(serial) !== 36) return UNUSUAL;
  for (let byte = 0, next = start; byte < 16; byte++, next += 2) {
    if (byte >= 4 && byte <= 10 && byte % 2 === 0 && from.getUint8(next++) !== DASH) return UNUSUAL;
    const value = 16 * (HEX_VALUES[from.getUint8(next)] ?? 0) + (HEX_VALUES[from.getUint8(next + 1)] ?? 0);
    if (value < 0) return UNUSUAL;
    to.setUint8(at + byte, value);
  }
  return at + 16;
};

/** Returns a large negative number for anything but two digits, which any sum of them keeps below zero. */
function twoDigits(from: DataView, at: number): number {
  const tens = from.getUint8(at) - 48;
  const ones = from.getUint8(at + 1) - 48;
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : -1_000_000;
}

/** Returns the days from 1 January of the year 1 to a date such as 2024-02-29, or UNUSUAL. */
function dayAt(from: DataView, start: number): number {
  const year = twoDigits(from, start) * 100 + twoDigits(from, start + 2);
  const month = twoDigits(from, start + 5);
  const day = twoDigits(from, start + 8);
  if (year < 1 || month < 1 || month > 12 || day < 1) return UNUSUAL;
  if (from.getUint8(start + 4) !== DASH || from.getUint8(start + 7) !== DASH) return UNUSUAL;
  const leapDay = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 1 : 0;
  const ofYear = (DAYS_BEFORE_MONTH[month - 1] ?? 0) + (month > 2 ? leapDay : 0) + day;
  if (ofYear > (DAYS_BEFORE_MONTH[month] ?? 0) + (month > 1 ? leapDay : 0)) return UNUSUAL;
  const past = year - 1;
  return past * 365 + (past >> 2) - ((past / 100) | 0) + ((past / 400) | 0) + ofYear - 1;
}

const date: Encoder = (serial, from, start, to, at) => {
  const day = isText(serial) && lengthOf(serial) === 10 ? dayAt(from, start) : UNUSUAL;
  to.setInt32(at, day - DAYS_BEFORE_2000);
  return day === UNUSUAL ? UNUSUAL : at + 4;
};

/** Takes what SQLite itself, Python, Rails and JavaScript write: a time in UTC, with or without a fraction. */
function moment(precision: number, hasZone: boolean): Encoder {
  return (serial, from, start, to, at) => {
    let end = start + lengthOf(serial);
    if (!isText(serial) || end < start + 19) return UNUSUAL;
    if (hasZone && from.getUint8(end - 1) === Z) end -= 1;
    else if (hasZone && from.getUint8(end - 3) === PLUS && twoDigits(from, end - 2) === 0) end -= 3;
    const day = dayAt(from, start);
    const divider = from.getUint8(start + 10);
    const hour = twoDigits(from, start + 11);
    const minute = twoDigits(from, start + 14);
    const second = twoDigits(from, start + 17);
    if (day === UNUSUAL || (divider !== SPACE && divider !== T)) return UNUSUAL;
    if (from.getUint8(start + 13) !== COLON || from.getUint8(start + 16) !== COLON) return UNUSUAL;
    if ((hour | minute | second) < 0 || hour > 23 || minute > 59 || second > 59) return UNUSUAL;
    let micros = 0;
    if (end !== start + 19) {
      if (end < start + 21 || end > start + 20 + precision || from.getUint8(start + 19) !== POINT) return UNUSUAL;
      for (let next = start + 20; next < start + 20 + MICROSECOND_DIGITS; next++) {
        const digit = next < end ? from.getUint8(next) - 48 : 0;
        if (digit < 0 || digit > 9) return UNUSUAL;
        micros = micros * 10 + digit;
      }
    }
    // A day has 20 times 2³² and 500,654,080 microseconds. As one number, distant times would lose digits.
    const days = day - DAYS_BEFORE_2000;
    const rest = days * 500_654_080 + (hour * 3600 + minute * 60 + second) * 1e6 + micros;
    const carry = Math.floor(rest / TWO_TO_32);
    to.setInt32(at, days * 20 + carry);
    to.setUint32(at + 4, rest - carry * TWO_TO_32);
    return at + 8;
  };
}
