import { type Difference, DIFFERENCE_KINDS, type DifferenceCounts, type Verification } from '#model';
import { makeScratchFolder } from '#staging';
import type { Comparison } from './comparison.js';
import type { KeyGroup } from './key-group.js';
import { listedRows } from './listed-rows.js';
import { narrowRanges } from './narrow-ranges.js';
import { RowBuckets } from './row-buckets.js';

const MOST_LISTED = 100;

export type Findings = Pick<Verification, 'rows' | 'differences'>;

/** Compares the rows. `onDifference` is called for every key that differs, even for those beyond the listed ones. */
export async function findDifferences(
  comparison: Comparison,
  signal: AbortSignal,
  onDifference?: (group: KeyGroup, counts: DifferenceCounts) => void,
): Promise<Findings> {
  const { totals, ranges, rows: expected } = await narrowRanges(comparison);
  const rows = { ...totals, missing: 0, extra: 0, different: 0, fetched: 0 };
  if (expected === 0) return { rows, differences: [] };

  const names = comparison.pairs.filter(({ inKey }) => inKey).map(({ target }) => target.name);
  const listed: Record<Difference['kind'], Difference[]> = { missing: [], extra: [], different: [] };
  const note = (group: KeyGroup): void => {
    const counts = comparison.merges ? group.differencesByKey() : group.differencesByCopies();
    const kinds = DIFFERENCE_KINDS.filter((kind) => counts[kind] > 0);
    if (kinds.length > 0) onDifference?.(group, counts);
    for (const kind of kinds) {
      rows[kind] += counts[kind];
      if (listed[kind].length === MOST_LISTED) continue;
      const key = Object.fromEntries(names.map((name, index) => [name, group.key[index] ?? null]));
      listed[kind].push({ kind, key, rows: counts[kind] });
    }
  };

  const scratch = await makeScratchFolder();
  try {
    const buckets = new RowBuckets(scratch.path, expected);
    const fetched = await comparison.withBothSides((set, side) =>
      buckets.add(listedRows(set.list(ranges), comparison.pairs, side)),
    );
    rows.fetched = fetched.source + fetched.target;
    for await (const groups of buckets.groups()) {
      signal.throwIfAborted();
      for (const group of groups) note(group);
    }
  } finally {
    await scratch.remove();
  }
  return { rows, differences: DIFFERENCE_KINDS.flatMap((kind) => listed[kind].toSorted(byKey)) };
}

function byKey(a: Difference, b: Difference): number {
  return Object.values(a.key).join().localeCompare(Object.values(b.key).join(), 'en', { numeric: true });
}
