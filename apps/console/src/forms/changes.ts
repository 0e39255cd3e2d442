import { type Fields, isFields, isSame } from './paths';

export interface Change {
  /** The keys that lead to the value. A list counts as one value. */
  keys: string[];
  before: unknown;
  after: unknown;
}

export function changesBetween(before: unknown, after: unknown, keys: string[] = []): Change[] {
  if (isSame(before, after)) return [];
  if (!isFields(before) || !isFields(after)) return [{ keys, before, after }];
  return Object.keys({ ...before, ...after }).flatMap((key) => changesBetween(before[key], after[key], [...keys, key]));
}

/** Makes my changes of `base` on top of someone else's. Where both have changed a value, mine is kept. */
export function merged(base: unknown, mine: unknown, theirs: unknown): unknown {
  if (isSame(base, mine)) return theirs;
  if (!isFields(base) || !isFields(mine) || !isFields(theirs)) return mine;
  const entries = Object.keys({ ...mine, ...theirs }).map((key) => [key, merged(base[key], mine[key], theirs[key])]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Fields;
}

/** Whether one of the changes is of this value, of a part of it, or of something around it. */
export function touches(changes: Change[], { keys }: Change): boolean {
  return changes.some((other) => other.keys.every((key, index) => index >= keys.length || key === keys[index]));
}
