import { MillraceError } from './error.js';

/** Returns the item at an index that the caller knows to exist, and throws if it does not. */
export function itemAt<T>(items: readonly T[], index: number): T {
  const item = items[index];
  if (item === undefined) throw new MillraceError('internal', `expected an item at ${index} of ${items.length}`);
  return item;
}
