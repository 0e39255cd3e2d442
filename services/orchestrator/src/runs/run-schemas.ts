import { z } from 'zod';
import {
  partitionProgressSchema,
  reportedOptionsSchema,
  resourceNameSchema,
  runPhaseSchema,
  runSchema,
  runStatusSchema,
  stepTimeSchema,
} from '#model';
import { pageQuerySchema } from '../api/paging.js';

export const runDetailSchema = runSchema.extend({
  phase: runPhaseSchema.nullable().describe('Null unless the run is running and has no children'),
  partitions: z.array(partitionProgressSchema),
  steps: z.array(stepTimeSchema).describe('Those that have begun. Extract and ingest overlap'),
  waitingFor: z.string().optional().describe('While a step has shown no progress for 30 seconds'),
  children: z
    .array(runSchema)
    .optional()
    .describe('The run of each table of a wildcard, or each mapping of a workflow'),
  graph: z
    .array(z.object({ name: z.string(), needs: z.array(z.string()).optional() }))
    .optional()
    .describe("A workflow's mappings and their needs, as they were when the run was started"),
  targetIsUnchanged: z
    .boolean()
    .optional()
    .describe('For a run that failed or was cancelled, and has no children. False if rows have or may have changed'),
});

export const runsWithOptionsSchema = z.object({
  items: z.array(z.object({ mapping: z.string(), options: reportedOptionsSchema })),
});

export const idempotencyKeySchema = z.string().min(1).max(255).optional();

export const runListQuerySchema = pageQuerySchema.extend({
  after: z.uuid().optional().describe('The "next" of the page before'),
  mapping: resourceNameSchema.optional(),
  status: runStatusSchema.optional(),
  topLevel: z.stringbool().optional().describe('With true, the children of wildcards and workflows are left out'),
});

export const runQuerySchema = z.strictObject({
  wait: z.coerce.number().min(0).max(3600).default(0).describe('Most seconds to wait for the run to end'),
  tables: z.stringbool().optional().describe("With false, a wildcard's run comes without its children"),
});

export type RunDetail = z.infer<typeof runDetailSchema>;
export type RunsWithOptions = z.infer<typeof runsWithOptionsSchema>;
export type RunListQuery = z.infer<typeof runListQuerySchema>;
export type RunQuery = z.infer<typeof runQuerySchema>;
