import { mappingProblems } from './mapping-rules.js';
import { fieldsSchema } from './written-mapping.js';

export const mappingSchema = fieldsSchema.superRefine((mapping, context) => {
  for (const problem of mappingProblems(mapping)) context.addIssue({ code: 'custom', ...problem });
});
