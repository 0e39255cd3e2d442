import type {
  LoadResult,
  Plan,
  Reload,
  RunOptions,
  StructureReport,
  StructureRequest,
  TableName,
  TargetInspection,
} from '#model';
import type { Volume } from '#staging';
import type { MeasuredTarget } from '../planning/column-sizing.js';

interface PlannedJob {
  runId: string;
  /** The plans of one set have the same id. */
  planId: string;
}

export interface PlanRequest {
  planId: string;
  /** The inspection of each destination of the run. */
  targets: MeasuredTarget[];
  options?: RunOptions;
  /** Whether other runs are read at the same instant. */
  sharesInstant: boolean;
  /** The destinations, by index, whose changes an earlier plan could not read from the log. */
  reloads?: [number, Reload][];
}

/** Names a question in staging that the extractor of a compared read has for the target. */
export interface TargetQuestion extends PlannedJob {
  read: number;
  connection: string;
  question: string;
}

export type StructureJobRequest = Pick<StructureRequest, 'phase' | 'loads' | 'refreshesViews'>;

interface StructureJob {
  runId: string;
  connection: string;
  /** Names the description of the source's structure in staging. */
  description: string;
}

/** Jobs of one step, of different runs, that are done together on one session of the connection. */
export interface BundleJob {
  step: 'bundle';
  runId: string;
  connection: string;
  jobs: Job[];
}

/**
 * A worker looks up the mapping, the connections and the plan by their ids, so no secret and no row is ever on a queue.
 * `others` are reads or commits, also of other runs, that the job does together with its own.
 */
export type Job =
  | BundleJob
  | { step: 'inspect'; runId: string; destination?: number }
  | { step: 'plan'; runId: string; request: PlanRequest }
  | { step: 'find_joins'; runId: string }
  | (StructureJob & { step: 'describe_structure'; tables: { runId: string; member: number }[] })
  | (StructureJob & { step: 'build_structure'; request: StructureJobRequest })
  | ({ step: 'compare' } & TargetQuestion)
  | (PlannedJob & { step: 'prepare'; commit: number; loads: number[] })
  | (PlannedJob & {
      step: 'extract' | 'transform';
      read: number;
      partition: number;
      others?: { runId: string; read: number }[];
    })
  | (PlannedJob & { step: 'ingest' | 'early_ingest'; read: number; partition: number; commit: number })
  | (PlannedJob & { step: 'apply'; commit: number; others?: { runId: string; commit: number }[] })
  | (PlannedJob & { step: 'early_apply'; commit: number })
  // `ownOnly` says that the commit has been applied, and that another run of its set sweeps the schema.
  | (PlannedJob & { step: 'finish'; commit: number; ownOnly?: boolean });

/**
 * The progress or result of an extract. In a job with several reads, `finished` has the volumes of finished reads from
 * the index `from` on, and the rows and bytes so far are those of the next read.
 */
export interface Extracted extends Volume {
  finished?: { from?: number; volumes?: Volume[] };
  /** Set while the extract waits for a `compare` job. */
  asks?: TargetQuestion;
}

export type Step = Job['step'];

export const STEPS: Step[] = [
  'inspect',
  'plan',
  'find_joins',
  'prepare',
  'extract',
  'compare',
  'ingest',
  'early_ingest',
  'transform',
  'apply',
  'early_apply',
  'finish',
  'describe_structure',
  'build_structure',
  'bundle',
];

/** The result of each step. All of them are JSON, since they travel on a queue. */
export interface StepResults {
  inspect: TargetInspection;
  plan: Plan;
  /** The tables that foreign keys join to the source table of a run that could not be planned. */
  find_joins: TableName[];
  prepare: null;
  extract: Extracted;
  /** Stages the target's checksums or keys, for an extract that compares. */
  compare: null;
  ingest: Volume;
  /**
   * An ingest that begins while its partition is being extracted. It returns null if an ordinary ingest is still
   * needed.
   */
  early_ingest: Volume | null;
  /** Stages the result of a query over what has been ingested. */
  transform: Volume;
  apply: LoadResult[];
  /** A direct load that begins while its rows are being extracted. It returns null if an ordinary apply is still needed. */
  early_apply: LoadResult[] | null;
  finish: LoadResult[] | null;
  describe_structure: null;
  build_structure: StructureReport;
  /** The result of each job, or null if they must be done one by one. */
  bundle: unknown[] | null;
}

export type WorkerRole = 'extractor' | 'loader';

/** Only extractors read rows from a source, and only loaders write to a target. */
export function roleOf(job: { step: Step; jobs?: Job[] }): WorkerRole {
  if (job.jobs?.[0]) return roleOf(job.jobs[0]);
  return ['plan', 'find_joins', 'extract', 'describe_structure'].includes(job.step) ? 'extractor' : 'loader';
}

export interface JobControl {
  signal: AbortSignal;
  /** Called with what this attempt has moved so far. */
  onProgress?: (volume: Extracted) => void;
}

export interface Dispatcher {
  /** Gets the job done at least once. Rejects with the job's MillraceError, or with the signal's reason. */
  dispatch<J extends Job>(job: J, control: JobControl): Promise<StepResults[J['step']]>;
}
