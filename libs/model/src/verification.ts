import { z } from 'zod';
import { runSchema } from './run.js';

const count = z.int().min(0);
const differenceCounts = { missing: count, extra: count, different: count };

const differenceSchema = z.object({
  kind: z.enum(['missing', 'extra', 'different']),
  key: z.record(z.string(), z.string().nullable()).describe('With no key, the whole row. Long values are cut'),
  rows: count,
});

/** What `verify --json` prints and the API returns. */
export const verificationSchema = z.object({
  mapping: z.string(),
  status: z.enum(['equal', 'different', 'failed']),
  rows: z.object({
    source: count,
    target: count,
    ...differenceCounts,
    pending: count.describe('Past the watermark or the position in the log, and so no difference'),
    fetched: count.describe('From both sides, in the ranges whose checksums differ'),
  }),
  differences: z.array(differenceSchema).describe('At most 100 of each kind'),
  notCompared: z.array(z.object({ column: z.string(), reason: z.string() })),
  warnings: z.array(z.string()),
  repairable: z
    .object({
      refusal: z.string().nullable().describe('Why no repair can run, if none can'),
      leaves: z.array(z.string()).describe('The differences that a repair would leave, and why'),
    })
    .optional()
    .describe('Only if they differ'),
  repair: z
    .object({ found: z.object(differenceCounts), run: runSchema })
    .nullable()
    .describe('If it succeeded, the other fields tell of the comparison after it'),
  error: runSchema.shape.error,
});

export type Verification = z.infer<typeof verificationSchema>;
export type Difference = z.infer<typeof differenceSchema>;
export type DifferenceCounts = Record<Difference['kind'], number>;

export const DIFFERENCE_KINDS = differenceSchema.shape.kind.options;
