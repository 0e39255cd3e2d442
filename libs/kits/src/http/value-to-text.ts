import { LosslessNumber, stringify } from 'lossless-json';
import { type Column, type ColumnType, MillraceError, withoutExponent } from '#model';
import { instantOf, isDay } from './instants.js';

/**
 * Converts a value from a reply to the text form of its column's type. An empty string is NULL
 * unless the type is text.
 */
export function valueToText(value: unknown, { name, type, native }: Column): string | null {
  if (value === null || value === undefined) return null;
  if (type.kind === 'json') return stringify(value) ?? null;
  const text = typeof value === 'string' ? value : value instanceof LosslessNumber ? value.value : stringify(value);
  if (type.kind === 'text') return text ?? null;
  if (!text) return null;
  const converted = toTextForm(text, type);
  if (converted !== undefined) return converted;
  // The value itself is not shown, since the column may be one to mask.
  throw new MillraceError('bad_value', `column "${name}": the service sent a value that is no ${native.name}`);
}

function toTextForm(text: string, type: ColumnType): string | undefined {
  switch (type.kind) {
    case 'boolean':
      return text === 'true' || text === 'false' ? text : undefined;
    case 'integer':
      return /^(-?\d+)(\.0+)?$/.exec(withoutExponent(text) ?? '')?.[1];
    case 'decimal':
      return withoutExponent(text);
    case 'date':
      return isDay(text) ? text : undefined;
    case 'time':
      return /^(\d\d:\d\d:\d\d(\.\d*[1-9])?)\.?0*Z?$/.exec(text)?.[1];
    case 'timestamptz':
      return instantOf(text);
    default:
      return text;
  }
}
