import { z } from 'zod';
import { mappingSchema, resourceNameSchema, runSchema, servedFollowSchema } from '#model';
import { pageQuerySchema, pageSchema } from '../api/paging.js';
import { runsWithOptionsSchema } from '../runs/run-schemas.js';

const healthSchema = z
  .enum(['running', 'cut_over', 'failed', 'stale', 'healthy', 'new'])
  .describe(
    'The first that holds: a run is unfinished; it has been cut over; a run failed since the last success; ' +
      'that is over staleHours ago, and no schedule explains it. ' +
      'A followed mapping is running while its state is loading, and stale while it lags',
  );

/** A daily load may be two hours late. */
export const STALE_HOURS = 26;

const staleHours = z.coerce.number().positive().max(100_000).default(STALE_HOURS);

export const statusQuerySchema = pageQuerySchema.extend({
  search: z.string().max(200).optional().describe('Words that must all be in the mapping, in any letter case'),
  connection: resourceNameSchema.optional(),
  health: healthSchema.optional(),
  failing: z.stringbool().optional().describe('With true, only those that have failed since their last success'),
  staleHours,
});

export const statusSchema = z.object({
  name: z.string(),
  health: healthSchema,
  succeededAt: z.string().nullable(),
  lastRun: runSchema.nullable(),
  failedRun: runSchema.nullable().describe('The latest run that has failed since the last success'),
  held: runsWithOptionsSchema.shape.items.describe("What is held for its next run, or for its tables'"),
  keepsPosition: z.boolean().describe('Whether a run goes on from where the last one ended'),
  follow: servedFollowSchema.nullable().describe('Null unless the mapping is followed'),
  mapping: mappingSchema,
});

export const statusPageSchema = pageSchema(statusSchema).extend({ total: z.int().describe('Over all pages') });

export const oneStatusQuerySchema = z.strictObject({ staleHours });

export const overviewQuerySchema = z.strictObject({
  period: z.enum(['day', 'week', 'month']).default('day').describe('By the hour, by six hours or by the day, in UTC'),
  staleHours,
});

export const overviewSchema = z.object({
  connections: z.int(),
  mappings: z.object({
    running: z.int(),
    cut_over: z.int(),
    failed: z.int(),
    stale: z.int(),
    healthy: z.int(),
    new: z.int(),
  }),
  runs: z.object({ queued: z.int(), running: z.int() }).describe('A run with children counts as one'),
  intervals: z
    .array(z.object({ from: z.string(), rows: z.number().describe('Read'), succeeded: z.int(), failed: z.int() }))
    .describe('The runs that ended in each, oldest first. A run with children counts as one'),
  queues: z
    .array(z.object({ role: z.string(), waiting: z.int(), active: z.int(), workers: z.int().nullable() }))
    .nullable()
    .describe('Null while Redis cannot be reached'),
});

export type Health = z.infer<typeof healthSchema>;
export type MappingStatus = z.infer<typeof statusSchema>;
export type StatusQuery = z.infer<typeof statusQuerySchema>;
export type OverviewQuery = z.infer<typeof overviewQuerySchema>;
export type Overview = z.infer<typeof overviewSchema>;
