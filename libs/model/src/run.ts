import { z } from 'zod';
import { reportedOptionsSchema } from './config/run-options.js';
import { structureReportSchema } from './structure-report.js';

const count = z.int().min(0);

const rowCountsSchema = z.object({
  read: count,
  inserted: count,
  updated: count,
  unchanged: count,
  deleted: count,
  skipped: count,
  rejected: count,
});

export const runStatusSchema = z.enum(['queued', 'running', 'succeeded', 'failed', 'cancelled']);

const comparisonSchema = z.object({
  result: z.enum(['equal', 'repaired', 'different', 'failed']),
  found: z.object({ missing: count, extra: count, different: count }).describe('The rows, before any repair'),
});

/** The result of a scheduled comparison. */
export const runVerificationSchema = comparisonSchema.extend({
  tables: count,
  unequal: z.array(comparisonSchema.extend({ mapping: z.string() })).describe('Up to 100 tables that were not equal'),
});

/** What `--json` prints and the API returns. */
export const runSchema = z.object({
  id: z.string(),
  mapping: z.string().describe('Or the name of the workflow'),
  workflow: z.string().optional().describe('Only on the run of a workflow'),
  kind: z
    .enum(['follow', 'verify'])
    .optional()
    .describe('On a server, for a run that a follower made and for a scheduled comparison'),
  status: runStatusSchema,
  skipped: z.literal(true).optional().describe('On a server, if it was cancelled since another run did not succeed'),
  parentId: z.string().optional().describe('On a server, the run of its wildcard or workflow'),
  hasChildren: z.literal(true).optional().describe('On a server, for the run of a wildcard or a workflow'),
  ranAs: z.string().optional().describe('On a server, the name that its mapping or workflow had before a rename'),
  ofDeleted: z.literal(true).optional().describe('On a server, if it belongs to a deleted namesake of the mapping'),
  rows: rowCountsSchema,
  cleared: count.optional().describe('The rows that the target had before the run emptied or recreated it'),
  options: reportedOptionsSchema
    .optional()
    .describe('Those that it ran with, asked for or held. Set once it has ended'),
  verification: runVerificationSchema.optional(),
  structure: structureReportSchema.optional().describe('With target.structure: full'),
  watermark: z.string().nullable(),
  startedAt: z.string().nullable(),
  finishedAt: z.string().nullable(),
  warnings: z.array(z.string()),
  error: z.object({ code: z.string(), message: z.string(), retryable: z.boolean() }).nullable(),
});

export const partitionProgressSchema = z.object({
  index: count,
  label: z.string(),
  status: z.enum(['queued', 'extracting', 'extracted', 'loading', 'loaded', 'failed']),
  rows: count.describe('Extracted so far'),
  bytes: count.describe('Extracted so far'),
  loadedRows: count.describe('In the work table so far'),
});

export const runPhaseSchema = z.enum(['planning', 'transferring', 'applying', 'building']);

export const stepTimeSchema = z.object({
  step: z.enum(['plan', 'extract', 'ingest', 'apply']),
  startedAt: z.string(),
  finishedAt: z.string().nullable(),
});

export type StepTime = z.infer<typeof stepTimeSchema>;
export type RowCounts = z.infer<typeof rowCountsSchema>;
export type RunStatus = z.infer<typeof runStatusSchema>;
export type RunVerification = z.infer<typeof runVerificationSchema>;
export type Run = z.infer<typeof runSchema>;
export type PartitionProgress = z.infer<typeof partitionProgressSchema>;

export interface RunProgress {
  phase: z.infer<typeof runPhaseSchema>;
  partitions: PartitionProgress[];
  /** The times of the run's steps, which only a server records. */
  steps?: StepTime[];
  waitingFor?: string;
}

export const NO_ROWS: RowCounts = {
  read: 0,
  inserted: 0,
  updated: 0,
  unchanged: 0,
  deleted: 0,
  skipped: 0,
  rejected: 0,
};

export function totalRows(parts: { rows: RowCounts }[]): RowCounts {
  const total = { ...NO_ROWS };
  for (const { rows } of parts) {
    for (const kind of Object.keys(total) as (keyof RowCounts)[]) total[kind] += rows[kind];
  }
  return total;
}

/** Whether a run was cancelled because another did not succeed, and not by a person. */
export function wasSkipped({ error }: Pick<Run, 'error'>): boolean {
  return error?.code === 'cancelled' && /^not (run|committed)\b/.test(error.message);
}

export function hasEnded(status: RunStatus): boolean {
  return status !== 'queued' && status !== 'running';
}

/** Adds up the rows that were cleared. Returns undefined if no part has emptied its target. */
export function totalCleared(parts: { cleared?: number }[]): number | undefined {
  const counts = parts.flatMap(({ cleared }) => cleared ?? []);
  return counts.length === 0 ? undefined : counts.reduce((sum, rows) => sum + rows);
}
