import { z } from 'zod';
import { runSchema } from './run.js';

const count = z.int().min(0);

/** How a followed mapping is doing. `millrace run --follow --json` prints it, and the API returns it. */
export const followStatusSchema = z.object({
  mapping: z.string(),
  state: z
    .enum(['loading', 'following', 'retrying'])
    .describe('It is loading until every table has caught up once, and retrying while any table has an error'),
  lagSeconds: z.number().min(0).describe('How long ago the table that is furthest behind was known to be current'),
  lagBytes: count.nullable().describe("How much of the source's log lies after that table's position"),
  watermark: z.string().nullable().describe('Of the latest commit'),
  batches: count.describe('The batches that have committed since this follower started'),
  rows: runSchema.shape.rows.describe('Since this follower started, in batches and in runs'),
  lastCommitAt: z.string().nullable(),
  tables: count,
  loading: z.array(z.string()).describe('The tables that are in an ordinary run now, such as a first load'),
  errors: z.array(runSchema.shape.error.unwrap().extend({ mapping: z.string() })).describe('Those being retried'),
});

export type FollowStatus = z.infer<typeof followStatusSchema>;
