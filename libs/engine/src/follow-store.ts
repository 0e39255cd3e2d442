import type { FollowStatus, Run } from '#model';
import type { RunSpec } from './run-spec.js';

/** A process that follows mappings. Its leases lapse unless it reports within `leaseSeconds`. */
export interface FollowWorker {
  id: string;
  /** The host name and the process id, for people to read. */
  name: string;
  leaseSeconds: number;
}

/** The right of one worker to follow one stored mapping. */
export interface FollowLease {
  mapping: string;
  token: string;
  /** Rises whenever the mapping or one of its connections is saved. */
  revision: number;
  /** Whether an earlier follower recorded a failure that has not ended since. */
  isFailing: boolean;
}

export interface FollowReport extends Pick<FollowLease, 'token' | 'isFailing'> {
  status?: FollowStatus;
  /** How long ago the target was last current, if this follower knows. */
  secondsSinceCurrent?: number;
  /** The rows that were read since the last report. */
  newRows: number;
}

export interface FollowRenewal {
  /** The leases that the worker still has. One is no longer wanted once its mapping is paused, for example. */
  leases: (Pick<FollowLease, 'token' | 'revision'> & { isWanted: boolean })[];
  /** The most mappings that one worker follows if all are spread evenly. */
  share: number;
}

export type RecordedRun = Pick<RunSpec, 'mapping'> & { run: Run };

/** Where the workers of a server agree on who follows each mapping, and tell how it is going. */
export interface FollowStore {
  /** Announces the worker, stores its reports and extends its leases. */
  renew(worker: FollowWorker, reports: FollowReport[]): Promise<FollowRenewal>;
  /** Takes a mapping that nobody follows, other than those in `except`. */
  claim(worker: FollowWorker, except: string[]): Promise<FollowLease | null>;
  release(lease: FollowLease): Promise<void>;
  /** Leaves the worker out of the spreading of mappings at once. */
  leave(worker: FollowWorker): Promise<void>;
  /** Adds ended runs to the history, unless the lease is lost. The runs of a wildcard's tables get one parent. */
  record(lease: FollowLease, followed: RunSpec['mapping'], runs: RecordedRun[]): Promise<void>;
}
