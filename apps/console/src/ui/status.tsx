import {
  AlertIcon,
  CheckCircleIcon,
  CircleIcon,
  ClockIcon,
  type Icon,
  PauseIcon,
  SkipIcon,
  SyncIcon,
  XCircleIcon,
} from '@primer/octicons-react';
import type { ReactNode } from 'react';
import type { Follow, Health, Run, RunDetail, Verification } from '../api/types';
import { sentence } from './format';

export type Tone = 'good' | 'bad' | 'warn' | 'busy' | 'quiet';
export type Status =
  | Health
  | 'skipped'
  | 'staged'
  | 'incomplete'
  | RunDetail['status']
  | RunDetail['partitions'][number]['status']
  | Verification['status']
  | Follow['state']
  | NonNullable<RunDetail['verification']>['result'];

interface Look {
  tone: Tone;
  icon: Icon;
  label?: string;
}

const GOOD: Look = { tone: 'good', icon: CheckCircleIcon };
const BUSY: Look = { tone: 'busy', icon: SyncIcon };

export const LOOKS: Record<Status, Look> = {
  succeeded: GOOD,
  healthy: GOOD,
  loaded: GOOD,
  equal: GOOD,
  following: GOOD,
  cut_over: { ...GOOD, label: 'Cut over' },
  running: BUSY,
  extracting: BUSY,
  loading: BUSY,
  extracted: { tone: 'busy', icon: ClockIcon },
  queued: { tone: 'quiet', icon: ClockIcon },
  failed: { tone: 'bad', icon: XCircleIcon },
  cancelled: { tone: 'quiet', icon: SkipIcon },
  staged: { tone: 'quiet', icon: CircleIcon },
  skipped: { tone: 'warn', icon: SkipIcon },
  incomplete: { tone: 'warn', icon: ClockIcon },
  stale: { tone: 'warn', icon: ClockIcon },
  different: { tone: 'warn', icon: AlertIcon },
  repaired: { tone: 'warn', icon: CheckCircleIcon },
  retrying: { tone: 'bad', icon: SyncIcon },
  paused: { tone: 'warn', icon: PauseIcon },
  waiting: { tone: 'warn', icon: ClockIcon },
  new: { tone: 'quiet', icon: CircleIcon, label: 'Not run' },
};

/** The API calls a run cancelled also if it was only kept back by another, or has children that were. */
export function statusOfRun({ status, skipped, hasChildren }: Run): Status {
  if (!skipped) return status;
  return hasChildren ? 'incomplete' : 'skipped';
}

export function statusLabel(status: Status): string {
  return LOOKS[status].label ?? sentence(status);
}

export function StatusBadge({ status }: { status: Status }): ReactNode {
  const look = LOOKS[status];
  return (
    <span className="status" data-tone={look.tone}>
      <look.icon size={12} className={look === BUSY ? 'spins' : undefined} />
      {statusLabel(status)}
    </span>
  );
}
