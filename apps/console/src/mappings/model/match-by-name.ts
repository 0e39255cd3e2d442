import type { Output } from './outputs';
import { isSameName, named, namesOf, plainOf, type Reference, unusedName } from './relations';

/**
 * Pairs the columns of an existing table that have no value yet with the one source column that has their name,
 * ignoring letter case and punctuation if need be. For a new table or a step, it takes every column that is not used.
 */
export function matchByName(output: Pick<Output, 'relation' | 'columns' | 'facts'>): [name: string, from: Reference][] {
  const { relation, columns, facts } = output;
  const available = namesOf(relation).map(({ owner, column }) => ({ owner, column }));
  if (!facts?.columns) {
    const used = new Set(columns.flatMap(({ uses }) => uses.map((one) => JSON.stringify(one))));
    const taken = columns.map(({ name }) => ({ name }));
    return available.flatMap((reference): [string, Reference][] => {
      if (used.has(JSON.stringify(reference))) return [];
      const prefixed = plainOf(relation, reference).replace('.', '_');
      const name = named(reference.column, taken) ? unusedName(prefixed, taken) : reference.column;
      taken.push({ name });
      return [[name, reference]];
    });
  }
  const bare = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
  const byBareName = new Map<string, Reference[]>();
  for (const one of available) byBareName.set(bare(one.column), [...(byBareName.get(bare(one.column)) ?? []), one]);
  return facts.columns.flatMap(({ name }): [string, Reference][] => {
    const alike = named(name, columns) ? [] : (byBareName.get(bare(name)) ?? []);
    const exact = alike.filter(({ column }) => isSameName(column, name));
    const [only, rival] = exact.length > 0 || bare(name) === '' ? exact : alike;
    return only && !rival ? [[name, only]] : [];
  });
}
