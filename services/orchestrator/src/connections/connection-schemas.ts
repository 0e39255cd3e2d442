import { z } from 'zod';
import { type Connection, connectionSchema, itemAt, resourceNameSchema, runSchema } from '#model';
import { pageQuerySchema } from '../api/paging.js';

/** A connection as the project file has it, with its name beside the other keys. */
export type ConnectionBody = Connection & { name?: string };

const name = resourceNameSchema.optional();
const variants = connectionSchema.options.map((variant: z.ZodObject) => variant.safeExtend({ name }));

export const connectionBodySchema = z.discriminatedUnion('type', [itemAt(variants, 0), ...variants.slice(1)]);

export const connectionListQuerySchema = pageQuerySchema.extend({
  usage: z.enum(['source', 'target']).optional().describe('Only those that a mapping may use as this'),
});

export const connectionTestSchema = z.object({ ok: z.boolean(), error: runSchema.shape.error });

export type ConnectionListQuery = z.infer<typeof connectionListQuerySchema>;
export type ConnectionTest = z.infer<typeof connectionTestSchema>;
