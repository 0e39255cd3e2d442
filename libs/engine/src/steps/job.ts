import type { LoadResult, Plan, RunOptions, TableName, TargetInspection } from '#model';
import type { Volume } from '#staging';
import type { MeasuredTarget } from '../planning/column-sizing.js';

interface PlannedJob {
  runId: string;
  /** The plans of one set have the same id. */
  planId: string;
}

export interface PlanRequest {
  planId: string;
  /** One for each destination of the run. */
  targets: MeasuredTarget[];
  options?: RunOptions;
  /** Whether other runs are read at the same instant. */
  sharesInstant: boolean;
}

/**
 * A worker looks up the mapping, the connections and the plan by their ids, so no secret and no row is ever on a queue.
 * `others` are reads or commits, also of other runs, that the job does together with its own.
 */
export type Job =
  | { step: 'inspect'; runId: string; destination?: number }
  | { step: 'plan'; runId: string; request: PlanRequest }
  | { step: 'find_joins'; runId: string }
  | (PlannedJob & { step: 'prepare'; commit: number; loads: number[] })
  | (PlannedJob & {
      step: 'extract' | 'transform';
      read: number;
      partition: number;
      others?: { runId: string; read: number }[];
    })
  | (PlannedJob & { step: 'ingest' | 'early_ingest'; read: number; partition: number; commit: number })
  | (PlannedJob & { step: 'apply' | 'finish'; commit: number; others?: { runId: string; commit: number }[] });

/** Of a job with several reads: some of those that are done, by their place in it. The rows so far are of the next one. */
export interface Extracted extends Volume {
  finished?: { from?: number; volumes?: Volume[] };
}

export type Step = Job['step'];

export const STEPS: Step[] = [
  'inspect',
  'plan',
  'find_joins',
  'prepare',
  'extract',
  'ingest',
  'early_ingest',
  'transform',
  'apply',
  'finish',
];

/** All JSON. */
export interface StepResults {
  inspect: TargetInspection;
  plan: Plan;
  /** For a run that could not be planned: the tables that foreign keys join its source table to. */
  find_joins: TableName[];
  prepare: null;
  extract: Extracted;
  ingest: Volume;
  /** An ingest that begins while its partition is being extracted. Null if it is still to be done. */
  early_ingest: Volume | null;
  /** Stages the result of a query over what has been ingested. */
  transform: Volume;
  apply: LoadResult[];
  finish: LoadResult[] | null;
}

export type WorkerRole = 'extractor' | 'loader';

/** Only extractors read rows from a source, and only loaders write to a target. */
export function roleOf(job: Pick<Job, 'step'>): WorkerRole {
  return ['plan', 'find_joins', 'extract'].includes(job.step) ? 'extractor' : 'loader';
}

export interface JobControl {
  signal: AbortSignal;
  /** What this attempt has moved so far. */
  onProgress?: (volume: Extracted) => void;
}

export interface Dispatcher {
  /** Has the job done at least once. Rejects with its MillraceError, or with the signal's reason. */
  dispatch<J extends Job>(job: J, control: JobControl): Promise<StepResults[J['step']]>;
}
