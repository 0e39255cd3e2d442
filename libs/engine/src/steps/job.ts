import type { LoadResult, TargetInspection } from '#model';
import type { Volume } from '#staging';

interface PlannedJob {
  runId: string;
  planId: string;
}

/** Ids only: a worker looks the rest up, so no secret and no row is ever on a queue. */
export type Job =
  | { step: 'inspect'; runId: string; destination?: number }
  | (PlannedJob & { step: 'prepare' | 'apply' | 'finish'; commit: number })
  | (PlannedJob & { step: 'extract' | 'transform'; read: number; partition: number })
  | (PlannedJob & { step: 'ingest' | 'follow'; read: number; partition: number; commit: number });

export type Step = Job['step'];
export type JobOf<S extends Step> = Job & { step: S };

export const STEPS: Step[] = ['inspect', 'prepare', 'extract', 'ingest', 'follow', 'transform', 'apply', 'finish'];

/** All JSON. */
export interface StepResults {
  inspect: TargetInspection;
  prepare: null;
  extract: Volume;
  ingest: Volume;
  /** An ingest that begins while its partition is being extracted. Null if it is still to be done. */
  follow: Volume | null;
  /** Stages the result of a query over what has been ingested. */
  transform: Volume;
  apply: LoadResult[];
  finish: LoadResult[] | null;
}

export type WorkerRole = 'extractor' | 'loader';

/** Only extractors read rows from a source, and only loaders open a target. */
export function roleOf(job: Pick<Job, 'step'>): WorkerRole {
  return job.step === 'extract' ? 'extractor' : 'loader';
}

export interface JobControl {
  signal: AbortSignal;
  /** What this attempt has moved so far. */
  onProgress?: (volume: Volume) => void;
}

export interface Dispatcher {
  /** Has the job done at least once. Rejects with its MillraceError, or with the signal's reason. */
  dispatch<J extends Job>(job: J, control: JobControl): Promise<StepResults[J['step']]>;
}
