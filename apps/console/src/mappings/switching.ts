import type { LoadType } from '../api/types';
import { type Fields, isFields, listIn } from '../forms/paths';

/** The settings that are carried over between a single source and the first input of a join. */
const CARRIED = ['connection', 'schema', 'table', 'query', 'file'];
const FOREIGN_TO: Record<string, string[]> = { table: ['query'], query: ['schema', 'table'] };

function fieldsWhere(fields: Fields, isKept: (key: string) => boolean): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => isKept(key)));
}

/** Converts a source to a `table`, a `query` or a join (`from`), and keeps every setting that still applies. */
export function asKind(written: unknown, kind: string): Fields {
  const source = isFields(written) ? written : {};
  const [first] = listIn(source, 'from');
  const rest = fieldsWhere(source, (key) => ![...CARRIED, 'from'].includes(key));
  const place = fieldsWhere(first ?? source, (key) => CARRIED.includes(key) && !FOREIGN_TO[kind]?.includes(key));
  if (kind === 'from') return { ...rest, from: [{ alias: 'a', ...place }, { alias: 'b' }] };
  // The first input's filter is merged into the source's, because without it more rows would be loaded than before.
  const filters = [first?.filter, source.filter].filter((filter) => typeof filter === 'string');
  const filter = filters.length > 1 ? filters.map((one) => `(${one})`).join(' AND ') : filters[0];
  return { ...place, ...rest, ...(filter !== undefined && { filter }) };
}

export function takesCursor({ reads }: LoadType): boolean {
  return ['new range', 'either'].includes(reads);
}

export function settingsOf(type: LoadType): string[] {
  return takesCursor(type) ? [...type.settings, 'incremental'] : type.settings;
}

/** Returns the settings that are used neither by this load type, nor by the load type of any target or override. */
export function unusedWith(load: LoadType, mapping: Fields, types: LoadType[]): string[] {
  const own = [...listIn(mapping, 'targets'), ...listIn(mapping, 'overrides')].map((part) => part.load);
  const used = [load, ...types.filter(({ name }) => own.includes(name))].flatMap(settingsOf);
  return [...new Set(types.flatMap(settingsOf))].filter((key) => !used.includes(key));
}
