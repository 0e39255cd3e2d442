import { z } from 'zod';

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3600_000, d: 24 * 3600_000 };

// No run may take longer than this, since a target treats an older work table as abandoned.
const LONGEST_TIMEOUT = '7d';

/** Parses a duration such as `15m`. Returns NaN unless the text is a whole number and a unit. */
export function millisecondsOf(duration: string): number {
  const [, amount, unit = ''] = /^(\d+) ?([smhd])$/.exec(duration) ?? [];
  return Number(amount) * (UNIT_MS[unit] ?? NaN);
}

/** Converts a time cursor's lookback to seconds. Unlike other durations, it may be in weeks or be a bare 0. */
export function lookbackSeconds(lookback: string | number): number {
  if (typeof lookback === 'number') return lookback;
  return (lookback.endsWith('w') ? 7 * millisecondsOf(lookback.replace('w', 'd')) : millisecondsOf(lookback)) / 1000;
}

const TIMEOUT_RULE = `must be a time from 1s to ${LONGEST_TIMEOUT}, such as 90s, 30m or 2h`;

export const timeoutSchema = z
  .string(TIMEOUT_RULE)
  .refine((text) => millisecondsOf(text) > 0 && millisecondsOf(text) <= millisecondsOf(LONGEST_TIMEOUT), TIMEOUT_RULE);
