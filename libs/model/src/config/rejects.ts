import { z } from 'zod';
import { annotationFields, textSchema } from './fields.js';

export const REJECT_KINDS = ['unreadable', 'bad_value', 'null_value', 'duplicate_key', 'check', 'rule'] as const;

export const rejectsSchema = z.strictObject({
  max: z.int().min(0).optional().describe('More rejected rows than this fail the run'),
  maxPercent: z.number().min(0).max(100).optional().describe('Of the rows read'),
  table: textSchema.optional().describe('By default <target>_rejects'),
  checks: z
    .array(z.strictObject({ name: textSchema, condition: textSchema, ...annotationFields }))
    .optional()
    .describe('A row for which a condition is false is rejected'),
  log: z.array(z.enum(REJECT_KINDS)).optional().describe('The kinds to store; by default all'),
});

export type RejectKind = (typeof REJECT_KINDS)[number];
export type RejectSettings = z.infer<typeof rejectsSchema>;
