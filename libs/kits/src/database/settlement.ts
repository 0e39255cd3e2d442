import type { Json } from '#model';
import type { Cursor } from '#sql';
import type { DescribedRelation } from './described-relation.js';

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
  /** No row with a cursor at or below it can still commit. It never falls. Null while no such value is known. */
  settled: string | null;
  /** What the next run needs to raise it. Null at first. */
  pending: Json;
}

/** How many of its newest rows a first load takes for recent, and the most that a window records where it has a choice. */
export const RECORDED_TAIL = 10_000;

const KEPT_AT_EACH_END = 10;

/** Keeps the state small while bounds wait to settle. The oldest settle first, and the newest raise the floor most. */
export function thinned<T>(pending: T[]): T[] {
  return pending.toSpliced(KEPT_AT_EACH_END, Math.max(pending.length - 2 * KEPT_AT_EACH_END, 0));
}
