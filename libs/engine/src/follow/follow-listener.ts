import type { FollowStatus, Mapping, MillraceError, Run } from '#model';
import type { RunSpec } from '../run-spec.js';
import type { LocalControl } from '../workflow/local-host.js';

/** How the caller steers a follower, and hears of it. */
export interface FollowListener {
  /** Ends following once the batch that is under way has committed. Ordinary runs are cancelled. */
  stop: AbortSignal;
  /** Ends following at once, as when a worker has lost its lease. */
  abort?: AbortSignal;
  /** Called about once a second. */
  onStatus(status: FollowStatus): void;
  /** Called when an ordinary run of a table ends, such as a first load or a repeat. A batch is no run. */
  onRun(run: Run, mapping: Mapping): Promise<void> | void;
  /** Called for a fault outside a run, which is retried. */
  onError(error: MillraceError): void;
  onWarning(mapping: string, text: string): void;
  /** Throws if a table must not be loaded, as when another mapping would undo its work. */
  checkTable?(mapping: Mapping): Promise<void>;
  /** Returns the callbacks for the progress of an ordinary run. */
  progressOf?(spec: RunSpec): Partial<Pick<LocalControl, 'onProgress' | 'onRetry' | 'onWait'>>;
}
