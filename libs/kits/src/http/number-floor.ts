/** A row may become visible this long after one with a higher number, unless the mapping has a lookback. */
const LATE_MS = 15 * 60_000;
const MOST_STEPS = 20;

/** A first run cannot know how old its rows are, so it takes this many for recent. */
export const RECENT_ROWS = 10_000;
/** The floor stays below this many rows, so that a stray value far above all others hides no later row. */
export const STRAY_ROWS = 100;

/** Highest values that are to become the floor, each with the time at which it was first seen. */
export type Trail = { value: string; at: number }[];

/** Notes a run's highest number. `settled` is the highest that has stood for so long that no row can come below it. */
export function extendTrail(trail: Trail, highest: string, now: number): { settled: string | null; trail: Trail } {
  const due = trail.findLastIndex(({ at }) => now - at >= LATE_MS);
  const [settled, waiting] = [trail[due]?.value ?? null, trail.slice(due + 1)];
  if (waiting.at(-1)?.value === highest || settled === highest) return { settled, trail: waiting };
  // A run that comes soon after another takes its place in a full list, which only delays the floor.
  return { settled, trail: [...waiting.slice(0, MOST_STEPS - 1), { value: highest, at: now }] };
}
