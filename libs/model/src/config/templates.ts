import { z } from 'zod';
import { textSchema } from './fields.js';

const exactNumberSchema = z
  .number()
  .refine((value) => Math.abs(value) <= Number.MAX_SAFE_INTEGER, 'is too large to be exact; put it in quotes');
const valueSchema = z.union([
  z.string(),
  exactNumberSchema,
  z.boolean(),
  z.null(),
  z.strictObject({ name: textSchema }),
]);

const templateSchema = z
  .strictObject({
    file: textSchema.optional().describe('Relative to the project file. The command line reads it into "sql"'),
    sql: textSchema.max(1_000_000).optional(),
    params: z
      .record(z.string().regex(/^\w+$/), z.union([valueSchema, z.array(valueSchema).min(1)]))
      .optional()
      .describe('Values or lists of them; { name: x } is the name of a column or a table'),
  })
  .refine(({ file, sql }) => (file ?? sql) !== undefined, 'needs "file" or "sql"');

export const templatesSchema = z.strictObject({
  load: templateSchema.optional().describe('In place of the statements that insert and update rows'),
  step: templateSchema.optional().describe('A query that gives the rows of each step'),
  apply: templateSchema.optional().describe('In place of all statements that change the target'),
  reject: templateSchema.optional().describe('In place of the statement that stores rejected rows'),
});

export type Template = z.infer<typeof templateSchema>;
export type Templates = z.infer<typeof templatesSchema>;
