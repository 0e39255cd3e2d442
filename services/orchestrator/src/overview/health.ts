import type { FollowRecord, MappingSummary } from '#metadata';
import { nextTimeOf, type Schedule } from '#model';
import { servedFollowOf } from '../follows/follows.service.js';
import { type Health, STALE_HOURS } from './overview-schemas.js';

export type Summary = MappingSummary & {
  follow?: FollowRecord;
  /** Its own schedule, and those of its workflows. */
  schedules: Schedule[];
};

/** The lag that a followed mapping may have beyond its interval. It matches the alert MillraceFollowLagging. */
const ALLOWED_LAG_SECONDS = 300;

/** How long after its time a scheduled run may take to succeed. */
const ALLOWED_DELAY_MS = 2 * 3600_000;

export function healthOf(summary: Summary, staleHours: number): Health {
  const { isUnfinished, isCutOver, failed, follow } = summary;
  if (isUnfinished) return 'running';
  if (isCutOver) return 'cut_over';
  if (follow) return healthOfFollowed(follow);
  if (failed) return 'failed';
  const staleTime = staleTimeOf(summary, staleHours);
  if (staleTime === null) return 'new';
  return Date.now() > staleTime ? 'stale' : 'healthy';
}

/**
 * Returns the time, in milliseconds, after which a mapping is stale unless it succeeds again. It is null for one that has
 * never succeeded, is followed or has been cut over.
 */
export function staleTimeOf(summary: Summary, staleHours = STALE_HOURS): number | null {
  const { succeededAt, follow, isCutOver, schedules } = summary;
  if (!succeededAt || follow || isCutOver) return null;
  const aged = succeededAt.getTime() + staleHours * 3600_000;
  const overdue = schedules.map((schedule) => nextTimeOf(schedule, succeededAt).getTime() + ALLOWED_DELAY_MS);
  return overdue.length > 0 ? Math.max(aged, Math.min(...overdue)) : aged;
}

/** Unlike the health `failed`, this also holds while the next run is queued or under way. */
export function isFailing({ isCutOver, failed, follow }: Summary): boolean {
  return !isCutOver && (follow?.isFailing ?? failed);
}

function healthOfFollowed(follow: FollowRecord): Health {
  if (follow.isFailing) return 'failed';
  if (servedFollowOf(follow).state === 'loading') return 'running';
  if (follow.lagSeconds > follow.intervalSeconds + ALLOWED_LAG_SECONDS) return 'stale';
  return follow.currentAt ? 'healthy' : 'new';
}
