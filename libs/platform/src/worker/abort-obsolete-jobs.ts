import type { Logger } from 'pino';
import type { Job, JobExecutor } from '#engine';
import { hasEnded, MillraceError, type Run, runCancelled } from '#model';
import { Ticker } from '../ticker.js';

export interface RunState {
  run: Pick<Run, 'status'>;
  planId: string | null;
  cancelRequested: boolean;
}

export interface RunStates {
  find(runId: string): Promise<RunState | null>;
}

const POLL_INTERVAL_MS = 1_000;

/**
 * Wraps `execute` so that a job is aborted when its run has ended, been cancelled or been planned again. It polls the
 * metadata, which works even when no orchestrator is left.
 */
export function abortObsoleteJobs(execute: JobExecutor, runs: RunStates, log: Logger): JobExecutor {
  return async (job, control) => {
    const obsolete = new AbortController();
    const watch = new Ticker(
      POLL_INTERVAL_MS,
      async () => {
        const state = await runs.find(job.runId);
        const reason = state && whyObsolete(job, state);
        if (reason) obsolete.abort(reason);
      },
      (error) => log.warn({ runId: job.runId, error }, 'cannot see whether the run goes on'),
    );
    watch.start();
    try {
      return await execute(job, { ...control, signal: AbortSignal.any([control.signal, obsolete.signal]) });
    } finally {
      void watch.stop();
    }
  };
}

function whyObsolete(job: Job, { run, planId, cancelRequested }: RunState): MillraceError | null {
  // A `finish` job must always run: it cleans up after a stopped run, and finds out whether that run committed.
  if (job.step === 'finish') return null;
  if (hasEnded(run.status)) return new MillraceError('cancelled', 'the run has ended');
  if (cancelRequested) return runCancelled();
  if ('planId' in job && job.planId !== planId)
    return new MillraceError('plan_outdated', 'the run has been planned again');
  return null;
}
