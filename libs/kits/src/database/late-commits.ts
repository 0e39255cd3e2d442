import type { Json } from '#model';
import type { Cursor } from '#sql';
import type { DescribedRelation } from './described-relation.js';
import type { SourceClock } from './source-clock.js';

/**
 * What a source can tell about rows that commit late, with a cursor below values that are already visible.
 * `CursorFloor` uses it to decide how far the floor may rise.
 */
export interface LateCommits {
  /** Finds the cursor value up to which no transaction can still commit a row. It is called before the snapshot. */
  settle(request: SettleRequest): Promise<Settlement>;
  /** Whether the database numbers the cursor in the transaction that writes it, so that `settle` alone is enough. */
  assignsInOrder(source: DescribedRelation, cursor: Cursor): Promise<boolean>;
  /** Returns the last number that the database gave out for the cursor, if it numbers it and the login may see that. */
  lastAssigned(source: DescribedRelation, cursor: Cursor): Promise<string | undefined>;
  /** Reads the server's clock and time zone. */
  clock(): Promise<SourceClock>;
}

export interface SettleRequest extends Settlement {
  source: DescribedRelation;
  cursor: Cursor;
  /** This run's upper bound, which is above `settled`. */
  bound: string;
  firstRun: boolean;
  /** Whether the user has said how late a row can be. */
  hasLookback: boolean;
}

export interface Settlement {
  /**
   * No row with a cursor at or below this value can still commit. It never falls, and is null until such a value is
   * known.
   */
  settled: string | null;
  /** What the next run needs in order to raise `settled`. It is null at first. */
  pending: Json;
}

/**
 * How many of its newest rows a first load treats as recent. It is also the most row hashes that a window records, if
 * it can do without them.
 */
export const RECORDED_TAIL = 10_000;

const KEPT_AT_EACH_END = 10;

/**
 * Drops the middle of a long list of pending bounds, to keep the state small. The oldest settle first, and the newest
 * raise the floor most.
 */
export function thinned<T>(pending: T[]): T[] {
  return pending.toSpliced(KEPT_AT_EACH_END, Math.max(pending.length - 2 * KEPT_AT_EACH_END, 0));
}
