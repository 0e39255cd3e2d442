import type { FollowRecord, MappingSummary } from '#metadata';
import { servedFollowOf } from '../follows/follows.service.js';
import type { Health } from './overview-schemas.js';

export type Summary = MappingSummary & { follow?: FollowRecord };

/** The lag that a followed mapping may have beyond its interval. It matches the alert MillraceFollowLagging. */
const ALLOWED_LAG_SECONDS = 300;

export function healthOf({ isUnfinished, failed, succeededAt, follow }: Summary, staleHours: number): Health {
  if (isUnfinished) return 'running';
  if (follow) return healthOfFollowed(follow);
  if (failed) return 'failed';
  if (!succeededAt) return 'new';
  return Date.now() - succeededAt.getTime() > staleHours * 3600_000 ? 'stale' : 'healthy';
}

function healthOfFollowed(follow: FollowRecord): Health {
  if (follow.isFailing) return 'failed';
  if (servedFollowOf(follow).state === 'loading') return 'running';
  if (follow.lagSeconds > follow.intervalSeconds + ALLOWED_LAG_SECONDS) return 'stale';
  return follow.currentAt ? 'healthy' : 'new';
}
