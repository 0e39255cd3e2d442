import { createReadStream } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { DIFFERENCE_KINDS, type DifferenceCounts, type KeyChoice, MillraceError } from '#model';
import type { Side } from './column-pair.js';
import { type BothSides, type Comparison, listRanges } from './comparison.js';
import type { KeyGroup } from './key-group.js';
import { compareRanges, type DifferingRanges, narrowRanges } from './narrow-ranges.js';

/** The places of this many keys go into one statement. */
const KEYS_IN_A_BATCH = 50_000;
/** Each batch takes a scan of the source, and about this many scans cost as much as reading all its rows. */
const MOST_BATCHES = 20;
/** About this many rows are listed to estimate how much of a table differs. */
const SAMPLE_ROWS = 4000;
/** With fewer rows to list, an estimate would save too little. */
const FEWEST_ROWS_TO_SAMPLE = 10 * SAMPLE_ROWS;

/** Whether the load mends a key with these differences. */
export function isMended(choice: KeyChoice, group: KeyGroup, counts: DifferenceCounts): boolean {
  const kinds = DIFFERENCE_KINDS.filter((kind) => counts[kind] > 0);
  return (
    kinds.length > 0 &&
    kinds.every((kind) => choice.mends.includes(kind)) &&
    !(choice.leavesRecentKeys && group.willBeRead)
  );
}

/**
 * The keys that a comparison chooses, by their places: those to read from the source, and those to remove from the
 * target. They wait in files of a scratch folder, so that there may be any number of them.
 */
export class ChosenKeys {
  /** Whether so much differs that the whole source is read instead. No places are given then. */
  readsAll = false;
  private readonly counts: Record<Side, number> = { source: 0, target: 0 };

  constructor(
    private readonly choice: KeyChoice,
    private readonly comparison: Comparison,
    private readonly folder: string,
  ) {}

  /** Compares the sides. Fails if more of the target would be removed than the mapping allows. */
  async choose(sides: BothSides): Promise<void> {
    const { choice, comparison, counts } = this;
    const first = await compareRanges(sides);
    this.readsAll = choice.mayReadAll === true && (await this.mostRowsDiffer(sides, first));
    if (this.readsAll) return;
    const { ranges, rows } = await narrowRanges(comparison, sides, first);
    let removed = 0;
    for await (const groups of comparison.match(rows, listRanges(sides, ranges))) {
      const places: Record<Side, string[]> = { source: [], target: [] };
      for (const group of groups) {
        const differences = comparison.differencesOf(group);
        if (!isMended(choice, group, differences)) continue;
        removed += differences.extra;
        places.source.push(...group.places.source);
        if (choice.replaces || differences.extra > 0) places.target.push(...group.places.target);
      }
      for (const side of ['source', 'target'] as const) {
        counts[side] += places[side].length;
        await appendFile(join(this.folder, side), places[side].map((place) => `${place}\n`).join(''));
      }
    }
    if (removed * 100 > first.totals.target * choice.maxDeletePercent) throw tooManyDeletes(removed, first, choice);
    this.readsAll = choice.mayReadAll === true && counts.source > KEYS_IN_A_BATCH * MOST_BATCHES;
  }

  async *batches(side: Side): AsyncGenerator<string[]> {
    if (this.readsAll || this.counts[side] === 0) return;
    const batch: string[] = [];
    for await (const place of createInterface({ input: createReadStream(join(this.folder, side)) })) {
      if (batch.push(place) === KEYS_IN_A_BATCH) yield batch.splice(0);
    }
    if (batch.length > 0) yield batch;
  }

  /**
   * Estimates it from a few of the ranges, which are a random sample since they are ranges of a hash. The answer is no
   * unless the removals are also well within their limit, since only a full comparison counts them.
   */
  private async mostRowsDiffer(sides: BothSides, { ranges, rows, digits }: DifferingRanges): Promise<boolean> {
    const { comparison, choice } = this;
    const isSampled = rows >= FEWEST_ROWS_TO_SAMPLE && ranges.length * 2 > 16 ** digits;
    if (!isSampled || !comparison.key.every(({ hashesAlike }) => hashesAlike)) return false;
    const sample = ranges.slice(0, Math.ceil((ranges.length * SAMPLE_ROWS) / rows));
    const found = { source: 0, target: 0, toRead: 0, toRemove: 0 };
    for await (const groups of comparison.match((rows * sample.length) / ranges.length, listRanges(sides, sample))) {
      for (const group of groups) {
        const { missing, extra, different } = comparison.differencesOf(group);
        found.source += Math.sign(group.places.source.length);
        found.target += group.rowsInTarget;
        found.toRead += missing + different;
        found.toRemove += choice.mends.includes('extra') ? extra : 0;
      }
    }
    const removesFew =
      choice.maxDeletePercent === 100 ||
      !choice.mends.includes('extra') ||
      (found.toRemove * 2 + 20) * 100 <= found.target * choice.maxDeletePercent;
    return removesFew && found.toRead * 2 > found.source;
  }
}

function tooManyDeletes(removed: number, { totals }: DifferingRanges, { maxDeletePercent }: KeyChoice): MillraceError {
  return new MillraceError(
    'source_changed',
    `the source lacks ${removed} of the target's ${totals.target} rows, which is more than ${maxDeletePercent}%, so nothing was changed; ` +
      `if it is the right source and those rows should go, set options.maxDeletePercent to ${Math.ceil((removed * 100) / totals.target)} or more`,
  );
}
