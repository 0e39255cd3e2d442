import { z } from 'zod';
import {
  fileSettingsSchema,
  resourceNameSchema,
  runSchema,
  runVerificationSchema,
  structureReportSchema,
  textSchema,
} from '#model';

const patterns = z.array(textSchema).min(1).optional();
const errorSchema = runSchema.shape.error.unwrap().omit({ retryable: true });

export const copyRequestSchema = z.strictObject({
  name: resourceNameSchema.describe('Of the mapping that is made. It must be new'),
  source: resourceNameSchema,
  target: resourceNameSchema,
  tables: patterns.describe('Names or patterns; by default all'),
  exclude: patterns,
  schemas: patterns,
  file: z
    .strictObject({ table: textSchema, settings: fileSettingsSchema.optional() })
    .optional()
    .describe('Copies one table of a file connection, and says how it is read'),
  targetSchema: textSchema.optional(),
  targetTable: textSchema.optional().describe('Renames one table, or all of them if it holds {table}'),
  append: z.boolean().optional().describe("Adds the rows to the target's, and removes none"),
  follow: z.boolean().optional(),
  replace: z
    .array(z.string())
    .optional()
    .describe('The tables of the target whose rows may be replaced, as "foreign" of the check names them'),
});

export const copyCheckSchema = z.object({
  obstacles: z.array(errorSchema).describe('What keeps the copy from starting, such as missing grants'),
  foreign: z
    .array(z.object({ table: z.string(), reason: z.enum(['not made by it', 'other source', 'cut over']) }))
    .describe('The tables of the target that are loaded only if "replace" names them'),
  tables: z.array(
    z.object({ name: z.string(), target: z.string(), load: z.string(), estimatedRows: z.number().nullable() }),
  ),
  keyless: z.array(z.string()).describe('The tables that are read whole every time, since they have no primary key'),
  makesSlot: z.boolean().describe('Whether the source will keep its log for the copy'),
  notCarried: structureReportSchema.shape.notCarried,
  isPlanned: z.boolean().describe('If false, notCarried and warnings may lack entries'),
  warnings: z.array(z.string()),
});

export const startedCopySchema = z.object({ mapping: z.string(), runId: z.string() });

export const cutoverRequestSchema = z.strictObject({ repair: z.boolean().optional() });

export const cutoverSchema = z.object({
  status: z
    .enum(['running', 'equal', 'different', 'writing', 'failed', 'interrupted'])
    .describe('With "writing", the source changed meanwhile. With "interrupted", its orchestrator stopped'),
  startedAt: z.string(),
  finishedAt: z.string().nullable(),
  runId: z.string().nullable().describe('The run that loads what the target still lacks'),
  compared: z.int().describe('The tables that have been compared so far'),
  rows: z.number().describe('In the source tables among those'),
  unequal: z
    .array(runVerificationSchema.shape.unequal.element.extend({ error: errorSchema.nullable() }))
    .describe('Up to 100 tables that were not equal'),
  changing: z.array(z.string()).describe('Up to 100 tables that changed in the source'),
  droppedSlots: z.array(z.string()),
  error: errorSchema.nullable(),
});

export const listedCopySchema = z.object({
  name: z.string(),
  source: z.string().nullable(),
  target: z.string().nullable(),
  cutOverAt: z.string().nullable(),
  cutover: cutoverSchema.nullable().describe('The latest'),
});

export const copySchema = listedCopySchema.extend({
  notCarried: structureReportSchema.shape.notCarried,
  canCutOver: z.boolean().describe('Whether both ends are databases'),
  hasSlot: z.boolean().describe('Whether the source keeps its log for the copy'),
});

export type CopyBody = z.infer<typeof copyRequestSchema>;
export type CopyCheck = z.infer<typeof copyCheckSchema>;
export type StartedCopy = z.infer<typeof startedCopySchema>;
export type ServedCutover = z.infer<typeof cutoverSchema>;
export type ListedCopy = z.infer<typeof listedCopySchema>;
export type ServedCopy = z.infer<typeof copySchema>;
