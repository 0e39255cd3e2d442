import type { DifferenceCounts } from '#model';
import type { Fields } from '#staging';
import type { Side } from './column-pair.js';
import type { ListedRow } from './listed-rows.js';

/** How many rows with one key and the same other values each side has. */
interface Copies {
  source: number;
  target: number;
  outOfScope: number;
  latest: boolean;
}

const NO_DIFFERENCE: DifferenceCounts = { missing: 0, extra: 0, different: 0 };

/** The rows of both sides that have one key. */
export class KeyGroup {
  /** The hashes of the key. They differ where it is written in different ways, as when it is masked. */
  readonly places: Record<Side, string[]> = { source: [], target: [] };
  /** Whether the next run reads a row with this key. */
  willBeRead = false;
  /** Whether the key has a change that is yet to be loaded. */
  pending = false;
  private readonly contents = new Map<string, Copies>();

  constructor(readonly key: Fields) {}

  add({ side, status, content, latest, place }: ListedRow): void {
    if (!this.places[side].includes(place)) this.places[side].push(place);
    if (side === 'source' && status !== 'settled') this.willBeRead = true;
    if (side === 'source' && status === 'aside') {
      this.pending = true;
      return;
    }
    const copies = this.contents.get(content) ?? { source: 0, target: 0, outOfScope: 0, latest: false };
    this.contents.set(content, copies);
    copies[status === 'aside' ? 'outOfScope' : side]++;
    if (side === 'source' && latest) copies.latest = true;
  }

  /** How many rows the target has with this key, within its scope. */
  get rowsInTarget(): number {
    return this.total(({ target }) => target);
  }

  /** Counts the differences for a load that keeps only the latest row of each key. */
  differencesByKey(): DifferenceCounts {
    if (this.pending || this.total(({ source, target }) => Math.abs(source - target)) === 0) return NO_DIFFERENCE;
    const inScope = this.rowsInTarget;
    if (this.total(({ source }) => source) === 0) return { ...NO_DIFFERENCE, extra: inScope };
    // A load also matches a row outside its scope, if there is none inside.
    const matched = (copies: Copies): number => (inScope > 0 ? copies.target : copies.outOfScope);
    if (this.total(matched) === 0) return { ...NO_DIFFERENCE, missing: 1 };
    const equal =
      this.total(matched) === 1 && this.total((copies) => Math.abs(Number(copies.latest) - matched(copies))) === 0;
    return equal ? NO_DIFFERENCE : { ...NO_DIFFERENCE, different: 1 };
  }

  /**
   * Counts the differences for a load that inserts every row, so that each source row needs its own copy in the target.
   */
  differencesByCopies(): DifferenceCounts {
    const lacking = this.total(({ source, target, outOfScope }) => Math.max(source - target - outOfScope, 0));
    // The target may hold what a row was before it moved past the watermark.
    const surplus = this.pending ? 0 : this.total(({ source, target }) => Math.max(target - source, 0));
    const different = Math.min(lacking, surplus);
    return { missing: lacking - different, extra: surplus - different, different };
  }

  private total(count: (copies: Copies) => number): number {
    let total = 0;
    for (const copies of this.contents.values()) total += count(copies);
    return total;
  }
}
