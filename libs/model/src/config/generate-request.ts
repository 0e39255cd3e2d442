import { z } from 'zod';
import { resourceNameSchema, textSchema } from './fields.js';
import { mappingSchema } from './mapping-schema.js';
import type { Mapping } from './mapping.js';

/** The flags of `generate`, or the body of its request. */
export const generateRequestSchema = z.strictObject({
  source: resourceNameSchema,
  target: resourceNameSchema,
  schemas: z.array(textSchema).min(1).optional().describe('By default all'),
  tables: z.array(textSchema).min(1).optional().describe('Names or patterns; by default all'),
  views: z.boolean().optional().describe('Default true'),
  targetSchema: textSchema.optional().describe("By default each table's own, unless that is the source's default"),
});

export const proposalSchema = z.object({ mappings: z.array(mappingSchema), warnings: z.array(z.string()) });

export type GenerateRequest = z.infer<typeof generateRequestSchema>;
export type Proposal = { mappings: Mapping[]; warnings: string[] };
