import { type Job as QueuedJob, WaitingError, Worker } from 'bullmq';
import type { Job, JobExecutor, Step, StepResults, WorkerRole } from '#engine';
import { type ErrorInfo, MillraceError } from '#model';
import type { Volume } from '#staging';
import { waitAtMost } from '../time-limit.js';
import type { QueueConnection } from './queue-connection.js';

export type JobOutcome = { result: StepResults[Step] } | { error: ErrorInfo; unreachable?: boolean; mapping?: string };

const WIND_DOWN_MS = 3_000;

/** Takes one role's jobs from the queue, until it is stopped. */
export class QueueConsumer {
  private readonly worker: Worker<Job, JobOutcome>;
  private readonly working: Promise<void>;
  private readonly attempts = new Map<Promise<unknown>, { id?: string; abort: AbortController }>();
  private stopping = false;

  constructor(
    role: WorkerRole,
    private readonly connection: QueueConnection,
    concurrency: number,
    private readonly execute: JobExecutor,
  ) {
    this.worker = new Worker(role, (queued) => this.process(queued), {
      connection: connection.blockingOptions,
      prefix: connection.prefix,
      concurrency,
      lockDuration: connection.leaseMs,
      stalledInterval: connection.leaseMs,
      // This is in seconds. It is short because an idle worker notices a stop only between two waits for a job.
      drainDelay: 1,
      runRetryDelay: 1_000,
      autorun: false,
    });
    this.worker.on('error', connection.reportError);
    this.worker.on('lockRenewalFailed', (ids) => this.abort('the job has gone to another worker', ids));
    this.working = this.work().catch(connection.reportError);
  }

  /** Lets running jobs end for the grace period, then gives them back to the queue. */
  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    await this.worker.pause(true);
    await waitAtMost(graceMs, Promise.allSettled(this.attempts.keys()));
    this.abort('the worker is stopping');
    // Give the jobs' outcomes time to reach Redis, but not for ever, since Redis may be down.
    await waitAtMost(WIND_DOWN_MS, this.working);
    await this.worker.close(true);
  }

  private async work(): Promise<void> {
    // The Redis client needs its own error listener, because it can outlive BullMQ's listeners.
    (await this.worker.getBackend().blockingClient)?.on('error', this.connection.reportError);
    await this.worker.run();
  }

  private async process(queued: QueuedJob<Job, JobOutcome>): Promise<JobOutcome> {
    // A wait for a job that began before the stop can still bring one.
    if (this.stopping) return giveBack(queued);
    const abort = new AbortController();
    const onProgress = (volume: Volume): void => void queued.updateProgress(volume).catch(this.connection.reportError);
    const attempt = this.execute(queued.data, { signal: abort.signal, onProgress });
    this.attempts.set(attempt, { id: queued.id, abort });
    try {
      return { result: await attempt };
    } catch (error) {
      if (this.stopping && abort.signal.aborted) return await giveBack(queued);
      const failure = MillraceError.from(error);
      return { error: failure.toJSON(), unreachable: failure.unreachable, mapping: failure.mapping };
    } finally {
      this.attempts.delete(attempt);
    }
  }

  private abort(reason: string, ids?: string[]): void {
    for (const { id = '', abort } of this.attempts.values()) {
      if (!ids || ids.includes(id)) abort.abort(new MillraceError('worker_lost', reason));
    }
  }
}

/** Returns the job to the queue. Unlike a failure, this uses up none of the run's retries. */
async function giveBack(queued: QueuedJob<Job, JobOutcome>): Promise<never> {
  await queued.moveToWait(queued.token);
  throw new WaitingError();
}
