import { z } from 'zod';
import { type Connection, connectionSchema } from './connection.js';
import { annotationFields, resourceNameSchema } from './fields.js';
import { mappingSchema, type WrittenMapping } from './mapping-schema.js';
import { type Workflow, workflowSchema } from './workflow.js';

export const projectSchema = z.strictObject({
  $schema: z.string().optional(),
  version: z.literal([1, '1']).optional(),
  connections: z.record(resourceNameSchema, connectionSchema),
  mappings: z.array(mappingSchema).default([]),
  workflows: z.array(workflowSchema).default([]),
  ...annotationFields,
});

export interface Project {
  connections: Record<string, Connection>;
  mappings: WrittenMapping[];
  workflows: Workflow[];
}

export function projectJsonSchema(): object {
  return z.toJSONSchema(projectSchema, { io: 'input' });
}
