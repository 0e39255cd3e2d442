import type { Logger } from 'pino';
import type { RunLease } from '#metadata';
import { MillraceError } from '#model';
import { Ticker } from '#platform';
import type { ActiveRun } from './active-run.js';

const SLOWEST_HEARTBEAT_MS = 500;

/**
 * A lease that this process holds. One heartbeat renews it, stores progress and learns of cancel requests for all its
 * runs.
 */
export class ActiveLease {
  readonly handOver = new AbortController();
  /** The runs under this lease that have begun and not yet ended. */
  readonly runs = new Map<string, ActiveRun>();
  private readonly heartbeat: Ticker;
  private renewedAt = Date.now();

  constructor(
    readonly lease: RunLease,
    private readonly log: Logger,
  ) {
    const leaseMs = lease.seconds * 1000;
    this.heartbeat = new Ticker(
      Math.min(SLOWEST_HEARTBEAT_MS, leaseMs / 4),
      () => this.renew(),
      (error) => {
        log.warn({ runId: lease.runId, error }, 'cannot renew the lease');
        if (Date.now() - this.renewedAt > leaseMs) this.giveUp('the lease has expired');
      },
    );
    this.heartbeat.start();
  }

  giveUp(reason: string): void {
    this.handOver.abort(new MillraceError('worker_lost', reason));
  }

  /**
   * Awaits a fenced write to the metadata. If it fails, the run is handed over to the next coordinator instead of
   * failing.
   */
  async write<T>(writing: Promise<T | null>): Promise<T> {
    const result = await writing.catch((error: unknown) => {
      this.handOver.abort(error);
      throw error;
    });
    if (result !== null) return result;
    this.giveUp('another orchestrator has taken the run over');
    throw this.handOver.signal.reason;
  }

  beatNow(): void {
    this.heartbeat.wake();
  }

  /** Lets another coordinator claim what is unfinished at once. If this fails, one does when the lease expires. */
  async release(): Promise<void> {
    await this.heartbeat.stop();
    await this.lease.release().catch((error: unknown) => this.log.warn({ error }, 'cannot release the lease'));
  }

  private async renew(): Promise<void> {
    const runs = [...this.runs.values()];
    const updates = runs.map(({ id, progress, storedProgress, jobsMustStop }) => ({
      id,
      progress: progress === storedProgress ? undefined : progress,
      stopJobs: jobsMustStop,
    }));
    const renewal = await this.lease.renew(updates);
    if (!renewal) return this.giveUp('another orchestrator has taken the run over');
    this.renewedAt = Date.now();
    for (const { id, progress } of updates) {
      const run = this.runs.get(id);
      if (run && progress && renewal.written.has(id)) run.storedProgress = progress;
      if (renewal.cancelled.has(id)) run?.cancel.abort();
    }
  }
}
