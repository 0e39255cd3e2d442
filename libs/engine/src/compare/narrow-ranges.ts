import type { KeyRanges, RangeChecksum } from '#model';
import type { BothSides, Comparison } from './comparison.js';

const FIRST_DIGITS = 3;
const MOST_DIGITS = 9;
/** Listing so few rows, or so small a share of all rows, costs less than another scan. */
const FEW_ROWS = 2000;
const SMALL_SHARE = 0.002;
/** A range with so few rows, on both sides together, would give about as many checksums as it has rows. */
const FEW_ROWS_IN_A_RANGE = 32;
/** So few ranges can be split by two digits at once, which may save a scan. */
const FEW_RANGES = 256;
/** This bounds the memory of a round. */
const MOST_CHECKSUMS = 16 * 8192;

/** The ranges whose counts or checksums differ. */
export interface DifferingRanges {
  totals: { source: number; target: number; pending: number };
  ranges: string[];
  digits: number;
  /** The number of rows in those ranges, on both sides together. */
  rows: number;
}

/** Compares the checksums of all rows, in one scan of each side. */
export function compareRanges(sides: BothSides): Promise<DifferingRanges> {
  return differing(sides, 'all', FIRST_DIGITS);
}

/** Splits the ranges for as long as that pays. Returns those to list, and how many rows they have. */
export async function narrowRanges(
  { pairs, key }: Comparison,
  sides: BothSides,
  first: DifferingRanges,
): Promise<{ ranges: KeyRanges; rows: number }> {
  // The ranges of a masked key would tell the target's database something about the real keys.
  if (key.some(({ masked }) => masked)) return { ranges: 'all', rows: first.rows };
  const { source, target } = first.totals;
  const fewRows = pairs.every(({ hashesAlike }) => hashesAlike)
    ? Math.max(FEW_ROWS, (source + target) * SMALL_SHARE)
    : Infinity;
  let found = first;
  for (let more = digitsToAdd(found, fewRows); more > 0; more = digitsToAdd(found, fewRows)) {
    found = await differing(sides, withinOf(found), found.digits + more);
  }
  return { ranges: withinOf(found), rows: found.rows };
}

function digitsToAdd({ ranges, rows, digits }: DifferingRanges, fewRows: number): number {
  if (rows <= fewRows || digits >= MOST_DIGITS || ranges.length * 16 > MOST_CHECKSUMS) return 0;
  if (ranges.length > FEW_RANGES) return rows > ranges.length * FEW_ROWS_IN_A_RANGE ? 1 : 0;
  // In a large table, the second digit brings many checksums, and is left out if the first is enough.
  return rows > 16 * FEW_ROWS && rows <= 16 * fewRows ? 1 : 2;
}

function withinOf({ ranges, digits }: DifferingRanges): KeyRanges {
  return ranges.length === 16 ** digits ? 'all' : ranges;
}

async function differing(sides: BothSides, within: KeyRanges, digits: number): Promise<DifferingRanges> {
  const { source, target } = await sides((rows) => rows.checksums(within, digits));
  const totals = { source: sum(source, 'rows'), target: sum(target, 'rows'), pending: sum(source, 'aside') };
  const ranges = new Set([...unmatched(source, target), ...unmatched(target, source)]);
  const sums = [...source, ...target].filter(({ range }) => ranges.has(range));
  return { totals, ranges: [...ranges].sort(), digits, rows: sum(sums, 'rows') + sum(sums, 'aside') };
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
