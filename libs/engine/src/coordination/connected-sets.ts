/** Groups items so that two which share a key, directly or through others, are in one set. Their order is kept. */
export function connectedSets<T>(items: T[], keysOf: (item: T) => string[]): T[][] {
  const keys = new Map(items.map((item) => [item, keysOf(item)]));
  const itemsByKey = new Map<string, T[]>();
  for (const [item, own] of keys) {
    for (const key of own) if (!itemsByKey.get(key)?.push(item)) itemsByKey.set(key, [item]);
  }
  const sets: T[][] = [];
  const setOf = new Map<T, T[]>();
  for (const first of items) {
    if (!setOf.has(first)) {
      const [set, reached] = [[] as T[], new Set([first])];
      for (const item of reached) {
        setOf.set(item, set);
        for (const key of keys.get(item) ?? []) {
          for (const other of itemsByKey.get(key) ?? []) reached.add(other);
          itemsByKey.delete(key);
        }
      }
      sets.push(set);
    }
    setOf.get(first)?.push(first);
  }
  return sets;
}
