import type { Column } from '#model';

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
/** No time zone is further ahead of UTC. */
const LARGEST_OFFSET_MS = 14 * HOUR_MS;
/** An application's clock may be this far ahead of its database's. */
const CLOCK_SKEW_MS = MINUTE_MS;

/** Local time may go back by this much when summer time ends, so a clock reports its offset for that far ahead too. */
export const OFFSET_HORIZON_HOURS = 2;

export interface SourceClock {
  nowMs: number;
  /** The offsets from UTC of the server's own time zone, now and `OFFSET_HORIZON_HOURS` from now. */
  offsetsMs: number[];
}

/** Returns the worker's own clock, for a source that has none or does not report it. */
export function localClock(): SourceClock {
  const nowMs = Date.now();
  const offsetAt = (instant: number): number => -new Date(instant).getTimezoneOffset() * MINUTE_MS;
  return { nowMs, offsetsMs: [nowMs, nowMs + OFFSET_HORIZON_HOURS * HOUR_MS].map(offsetAt) };
}

/** Builds a clock from a row of seconds: the time since 1970, and then the offsets. */
export function clockFromSeconds([now, ...offsets]: (string | null)[]): SourceClock {
  return { nowMs: Number(now) * 1000, offsetsMs: offsets.map((seconds) => Number(seconds) * 1000) };
}

/**
 * Returns the range of values that a column stamped with the present time can have. A column without a time zone does
 * not say which zone it uses, so `earliest` allows for UTC and the server's zone, and `latest` for any zone.
 */
export function presentValues(
  { nowMs, offsetsMs }: SourceClock,
  { type }: Column,
  lookbackMs: number,
): { earliest: string; latest: string } {
  const iso = (instant: number): string => new Date(Math.max(instant, 0)).toISOString();
  const timestamp = (instant: number): string => iso(instant).replace('T', ' ').replace('Z', '');
  if (type.kind === 'timestamptz') {
    return { earliest: `${timestamp(nowMs)}+00`, latest: `${timestamp(nowMs + CLOCK_SKEW_MS)}+00` };
  }
  const [earliest, latest] = [nowMs + Math.min(0, ...offsetsMs), nowMs + LARGEST_OFFSET_MS + CLOCK_SKEW_MS];
  if (type.kind === 'timestamp') return { earliest: timestamp(earliest), latest: timestamp(latest) };
  // Just after midnight, a row with yesterday's date may still be on its way.
  return { earliest: iso(earliest - lookbackMs).slice(0, 10), latest: iso(latest).slice(0, 10) };
}
