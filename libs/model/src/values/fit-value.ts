import type { ColumnType, ValueLimits } from '../column.js';
import { type Elements, elementTypesOf, formatElements, parseElements } from './lists.js';
import { fitNumber } from './numbers.js';
import { fitMoment, fitTime } from './times.js';

export { withoutExponent } from './numbers.js';

const TRUE = /^(t|true|y|yes|1)$/i;
const FALSE = /^(f|false|n|no|0)$/i;
const JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/**
 * Converts a value of type `from` to the text form of type `to`, or returns undefined if `to` cannot hold it unchanged.
 * Databases round, cut and guess in such casts, each in its own way, so none is left to them.
 */
export function fitValue(text: string, from: ColumnType, to: ColumnType, limits: ValueLimits): string | undefined {
  const fitted = convert(text, from, to, limits);
  if (fitted === undefined || (limits.noNul && fitted.includes('\0'))) return undefined;
  const bytes = to.kind === 'binary' ? fitted.length / 2 - 1 : Buffer.byteLength(fitted);
  if (bytes > (limits.maxBytes ?? Infinity)) return undefined;
  return limits.pattern === undefined || new RegExp(limits.pattern, 'u').test(fitted) ? fitted : undefined;
}

/** Applies `fitValue` to each element of an array that goes into a list, or of a list that goes into an array. */
export function fitElements(text: string, from: ColumnType, to: ColumnType): Elements | undefined {
  const types = elementTypesOf(from, to);
  if (!types) return undefined;
  // DuckDB's decimals have no NaN.
  const limits: ValueLimits = types.to.kind === 'decimal' ? { finite: true } : {};
  const fitted = parseElements(text, from)?.map((element) =>
    element === null ? null : fitValue(element, types.from, types.to, limits),
  );
  return fitted?.every((element): element is string | null => element !== undefined) ? fitted : undefined;
}

function convert(text: string, from: ColumnType, to: ColumnType, limits: ValueLimits): string | undefined {
  switch (to.kind) {
    case 'other': {
      if (!elementTypesOf(from, to)) return text;
      const elements = fitElements(text, from, to);
      return elements && formatElements(elements, to);
    }
    case 'text':
      return to.length === null || text.length <= to.length || [...text].length <= to.length ? text : undefined;
    case 'binary':
      return from.kind === 'binary' ? text : `\\x${Buffer.from(text).toString('hex')}`;
    case 'boolean':
      return TRUE.test(text.trim()) ? 'true' : FALSE.test(text.trim()) ? 'false' : undefined;
    case 'uuid':
      return UUID.test(text.trim()) ? text.trim().toLowerCase() : undefined;
    case 'json':
      if (from.kind !== 'json' && !isJson(text)) return undefined;
      return limits.binaryJsonNumbers && !jsonNumbersFit(text) ? undefined : text;
    case 'integer':
    case 'decimal':
    case 'float': {
      const number = fitNumber(from.kind === 'boolean' ? String(Number(TRUE.test(text))) : text.trim(), to, limits);
      return number !== undefined && limits.binaryNumbers && !fitsBinaryNumber(number, to) ? undefined : number;
    }
    case 'time':
      return fitTime(text.trim(), to.precision);
    case 'date':
    case 'timestamp':
    case 'timestamptz':
      return fitMoment(text.trim(), to, limits);
  }
}

function fitsBinaryNumber(number: string, { kind }: ColumnType): boolean {
  if (kind === 'float') return !Object.is(Number(number), -0);
  return (['integer', 'float'] as const).some((as) => fitNumber(number, { kind: as, bits: 64 }, {}) !== undefined);
}

function jsonNumbersFit(json: string): boolean {
  const numbers = json.replace(JSON_STRING, '').match(/-?\d[\d.eE+-]*/g) ?? [];
  return numbers.every((number) => {
    const isInteger = /^-?\d+$/.test(number) && BigInt(number) >= -(2n ** 63n) && BigInt(number) < 2n ** 64n;
    return isInteger || fitNumber(number, { kind: 'float', bits: 64 }, {}) !== undefined;
  });
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
