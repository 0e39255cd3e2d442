import type { KeyRanges, RangeChecksum } from '#model';
import type { Comparison } from './comparison.js';

const FIRST_DIGITS = 3;
const MORE_DIGITS = 2;
const MOST_DIGITS = 9;
/** Fetching so few rows costs less than another scan. */
const FEW_ROWS = 2000;
/** Splitting more ranges than this would give too many checksums to keep in memory. */
const MOST_RANGES_TO_SPLIT = 256;

export interface Narrowed {
  totals: { source: number; target: number; pending: number };
  ranges: KeyRanges;
  /** The number of rows in those ranges, on both sides together. */
  rows: number;
}

/** Finds the ranges whose counts or checksums differ, and splits them for as long as that pays. */
export async function narrowRanges(comparison: Comparison): Promise<Narrowed> {
  let totals: Narrowed['totals'] | undefined;
  let within: KeyRanges = 'all';
  for (let digits = FIRST_DIGITS; ; digits += MORE_DIGITS) {
    const { source, target } = await comparison.withBothSides((rows) => rows.checksums(within, digits));
    totals ??= { source: sum(source, 'rows'), target: sum(target, 'rows'), pending: sum(source, 'aside') };
    const ranges = new Set([...unmatched(source, target), ...unmatched(target, source)]);
    const differing = [...source, ...target].filter(({ range }) => ranges.has(range));
    const rows = sum(differing, 'rows') + sum(differing, 'aside');
    within = [...ranges];
    if (rows <= FEW_ROWS || ranges.size > MOST_RANGES_TO_SPLIT || digits >= MOST_DIGITS) {
      return { totals, rows, ranges: ranges.size === 16 ** digits ? 'all' : within };
    }
  }
}

function unmatched(these: RangeChecksum[], others: RangeChecksum[]): string[] {
  const byRange = new Map(others.map((other) => [other.range, other]));
  return these.flatMap(({ range, rows, checksum }) => {
    const other = byRange.get(range) ?? { rows: 0, checksum: 0n };
    return rows === other.rows && checksum === other.checksum ? [] : [range];
  });
}

function sum(ranges: RangeChecksum[], field: 'rows' | 'aside'): number {
  return ranges.reduce((total, range) => total + range[field], 0);
}
