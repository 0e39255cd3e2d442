import { isLosslessNumber } from 'lossless-json';
import { type JsonRecord, recordOf } from '#connector-api/web';

const SEARCHED_DEPTH = 4;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !isLosslessNumber(value);
}

/** Returns the text of a string or a number. */
export function scalarText(value: unknown): string | undefined {
  return typeof value === 'string' ? value : isLosslessNumber(value) ? value.value : undefined;
}

/** Follows a path with dots. A name that itself holds dots, such as `@odata.nextLink`, is found too. */
export function valueAt(json: unknown, path: string): unknown {
  if (typeof json !== 'object' || json === null) return json === null ? null : undefined;
  const within = json as Record<string, unknown>;
  if (Object.hasOwn(within, path)) return within[path];
  const [, step = '', rest = ''] = /^([^.]*)\.(.*)$/s.exec(path) ?? [];
  return rest && Object.hasOwn(within, step) ? valueAt(within[step], rest) : undefined;
}

/** Returns the JSON text at a path of a record. */
export function fieldAt(record: JsonRecord, path: string): string | undefined {
  const [, step = '', rest = ''] = /^([^.]*)\.(.*)$/s.exec(path) ?? [];
  const inner = record.get(step);
  return (
    record.get(path) ?? (inner?.startsWith('{') ? fieldAt(recordOf(inner), rest) : inner === 'null' ? inner : undefined)
  );
}

/** Returns a copy of an object or a list, with the value at a path. */
export function withValueAt(json: unknown, path: string, value: unknown): object {
  const [, step = path, rest] = /^([^.]*)\.(.*)$/s.exec(path) ?? [];
  const inner = rest === undefined ? value : withValueAt(valueAt(json, step), rest, value);
  if (Array.isArray(json)) return Object.assign([...(json as unknown[])], { [step]: inner });
  return { ...(isObject(json) && json), [step]: inner };
}

/** Lists the paths and values in the upper levels of nested objects. */
export function entriesIn(json: unknown, depth = SEARCHED_DEPTH): [path: string, value: unknown][] {
  if (!isObject(json) || depth === 0) return [];
  return Object.entries(json).flatMap(([name, value]): [string, unknown][] => [
    [name, value],
    ...entriesIn(value, depth - 1).map(([path, inner]): [string, unknown] => [`${name}.${path}`, inner]),
  ]);
}
