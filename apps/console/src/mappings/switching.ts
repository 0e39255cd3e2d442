import type { LoadType } from '../api/types';
import { type Fields, isFields, listIn } from '../forms/paths';

/** What goes along between a single source and the first of a join. */
const CARRIED = ['connection', 'schema', 'table', 'query', 'file'];
const FOREIGN_TO: Record<string, string[]> = { table: ['query'], query: ['schema', 'table'] };

function fieldsWhere(fields: Fields, isKept: (key: string) => boolean): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => isKept(key)));
}

/** The source as a `table`, a `query` or a join (`from`), with all that such a one can keep. */
export function asKind(written: unknown, kind: string): Fields {
  const source = isFields(written) ? written : {};
  const [first] = listIn(source, 'from');
  const rest = fieldsWhere(source, (key) => ![...CARRIED, 'from'].includes(key));
  const place = fieldsWhere(first ?? source, (key) => CARRIED.includes(key) && !FOREIGN_TO[kind]?.includes(key));
  if (kind === 'from') return { ...rest, from: [{ alias: 'a', ...place }, { alias: 'b' }] };
  // Without the input's own filter, more rows would be loaded than before.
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

/** The settings that neither this load type uses, nor one that a target or an override has for itself. */
export function unusedWith(load: LoadType, mapping: Fields, types: LoadType[]): string[] {
  const own = [...listIn(mapping, 'targets'), ...listIn(mapping, 'overrides')].map((part) => part.load);
  const used = [load, ...types.filter(({ name }) => own.includes(name))].flatMap(settingsOf);
  return [...new Set(types.flatMap(settingsOf))].filter((key) => !used.includes(key));
}
