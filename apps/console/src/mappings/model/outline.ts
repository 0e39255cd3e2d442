import type { FieldError } from '../../api/types';
import { type Fields, listIn, type Path, textIn } from '../../forms/paths';
import type { Facts } from './facts';
import { type Output, outputsOf } from './outputs';
import { aloneOf, type Relation, relationsOf } from './relations';
import { aggregateIn } from './sql-names';

/** A draft with its names resolved. It is derived anew after each change, so the draft stays the only state. */
export interface Outline {
  draft: Fields;
  facts: Facts;
  relations: Relation[];
  outputs: Output[];
}

export function outlineOf(draft: Fields, facts: Facts): Outline {
  const relations = relationsOf(draft, facts);
  return { draft, facts, relations, outputs: outputsOf(draft, relations, facts) };
}

export function isWithin(path: Path, outer: Path): boolean {
  return `${path}.`.startsWith(`${outer}.`);
}

/** Returns the relation that the setting at this path belongs to. */
export function relationAt({ relations }: Outline, path: Path): Relation {
  return relations.find((relation) => isWithin(path, relation.path) || relation.path === 'source') as Relation;
}

/** Returns what the SQL at this path may name. */
export function scopeAt(outline: Outline, path: Path): Relation {
  const relation = relationAt(outline, path);
  const index = relation.entries.findIndex((entry) => isWithin(path, entry.path));
  const entry = relation.entries[index];
  if (!entry) return relation;
  if (path !== `${entry.path}.condition`) return aloneOf(entry);
  return { ...relation, entries: [...relation.entries.slice(0, index), { ...entry, isTest: false }] };
}

/**
 * Returns the `aggregate` that a column needs once it has this expression. One that was set for a function that is not
 * known here stays.
 */
export function aggregateFor(expression: string | undefined, before: Fields, quote: string): true | undefined {
  if (expression === undefined) return undefined;
  const wasSetByHand = before.aggregate === true && !aggregateIn(textIn(before, 'expression') ?? '', quote);
  return aggregateIn(expression, quote) !== undefined || wasSetByHand || undefined;
}

/** Finds the columns that aggregate without saying so. MySQL may then return one row where groups were meant. */
export function unmarkedAggregates(draft: Fields): FieldError[] {
  const lists = ['steps', 'targets'].flatMap((key) => listIn(draft, key).map((_, index) => `${key}.${index}.columns`));
  return ['columns', ...lists].flatMap((path) =>
    listIn(draft, path).flatMap((column, index) => {
      const called = column.aggregate === true ? undefined : aggregateIn(textIn(column, 'expression') ?? '', '"');
      const message = `${called}() needs "aggregate: true", which makes the other columns the groups`;
      return called ? { path: `${path}.${index}`.replace(/\.(\d+)/g, '[$1]'), message } : [];
    }),
  );
}
