import type { Logger } from 'pino';
import type { Job, JobExecutor } from '#engine';
import { hasEnded, MillraceError, type Run, runCancelled } from '#model';
import { Ticker } from '../ticker.js';

export interface RunStanding {
  run: Pick<Run, 'status'>;
  planId: string | null;
  cancelRequested: boolean;
}

export interface RunStandings {
  find(runId: string): Promise<RunStanding | null>;
}

const LOOK_EVERY_MS = 1_000;

/**
 * Wraps `execute` so that a job is aborted when its run has ended, been cancelled or been planned again. It polls the
 * metadata, which works even when no orchestrator is left.
 */
export function whileWanted(execute: JobExecutor, runs: RunStandings, log: Logger): JobExecutor {
  return async (job, control) => {
    const unwanted = new AbortController();
    const watch = new Ticker(
      LOOK_EVERY_MS,
      async () => {
        const standing = await runs.find(job.runId);
        const reason = standing && whyUnwanted(job, standing);
        if (reason) unwanted.abort(reason);
      },
      (error) => log.warn({ runId: job.runId, error }, 'cannot see whether the run goes on'),
    );
    watch.start();
    try {
      return await execute(job, { ...control, signal: AbortSignal.any([control.signal, unwanted.signal]) });
    } finally {
      void watch.stop();
    }
  };
}

function whyUnwanted(job: Job, { run, planId, cancelRequested }: RunStanding): MillraceError | null {
  // A `finish` job must always run: it cleans up after a stopped run, and finds out whether that run committed.
  if (job.step === 'finish') return null;
  if (hasEnded(run.status)) return new MillraceError('cancelled', 'the run has ended');
  if (cancelRequested) return runCancelled();
  if ('planId' in job && job.planId !== planId)
    return new MillraceError('plan_outdated', 'the run has been planned again');
  return null;
}
