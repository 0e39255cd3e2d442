import { showValue } from '#model';

/**
 * For each file's column names, says why they do not match the group's, or gives undefined if they
 * do. The group's columns are `known`, or else those that most files have. Columns may be added and
 * removed, as long as more than half of the shorter list is shared.
 */
export function otherShapes(files: string[][], known?: string[]): (string | undefined)[] {
  const usual = known ?? commonest(files.filter((names) => names.length > 0));
  const folded = new Set(usual.map((name) => name.toLowerCase()));
  return files.map((names) => {
    const shared = names.filter((name) => folded.has(name.toLowerCase())).length;
    if (names.length === 0 || shared * 2 > Math.min(names.length, usual.length)) return undefined;
    return `has the columns ${showValue(names.join(', '))}, where the group has ${showValue(usual.join(', '))}`;
  });
}

/** Returns the most common list of names. The first one wins a tie. */
function commonest(files: string[][]): string[] {
  const tallies = new Map<string, { names: string[]; count: number }>();
  for (const names of files) {
    const key = JSON.stringify(names.map((name) => name.toLowerCase()).sort());
    tallies.set(key, { names, count: (tallies.get(key)?.count ?? 0) + 1 });
  }
  return [...tallies.values()].sort((a, b) => b.count - a.count)[0]?.names ?? [];
}
