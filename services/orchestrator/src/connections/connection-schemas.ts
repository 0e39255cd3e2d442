import { z } from 'zod';
import { type Connection, connectionSchemaOf, type ConnectorRegistry, resourceNameSchema, runSchema } from '#model';
import { pageQuerySchema } from '../api/paging.js';

/** A connection as the project file has it, with its name beside the other keys. */
export type ConnectionBody = Connection & { name?: string };

/**
 * A placeholder for route decorators, which are evaluated before any plugin is loaded. `SchemaPipe` replaces it with
 * the result of `connectionBodySchemaOf`.
 */
export const connectionBodySchema = z.looseObject({}).meta({ id: 'Connection' });

export function connectionBodySchemaOf(connectors: ConnectorRegistry): z.ZodType<ConnectionBody> {
  return connectionSchemaOf(connectors, { name: resourceNameSchema.optional() });
}

export const connectionListQuerySchema = pageQuerySchema.extend({
  usage: z.enum(['source', 'target']).optional().describe('Only those that a mapping may use as this'),
});

export const connectionTestSchema = z.object({
  ok: z.boolean(),
  error: runSchema.shape.error,
  warnings: z.array(z.string()).optional().describe('Such as that a file or a folder does not exist yet'),
});

export type ConnectionListQuery = z.infer<typeof connectionListQuerySchema>;
export type ConnectionTest = z.infer<typeof connectionTestSchema>;
