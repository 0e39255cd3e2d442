import { z } from 'zod';

export const listedTableSchema = z.object({
  schema: z.string().optional().describe('A folder has none'),
  name: z.string(),
  kind: z.enum(['table', 'view']),
  inDefaultSchema: z.boolean().describe('Whether it is found by its name alone'),
  ofExtension: z.boolean().optional().describe('Whether an extension makes it'),
  descendants: z
    .array(z.object({ schema: z.string(), name: z.string() }))
    .optional()
    .describe('The tables that inherit from it, and whose rows it shows too'),
});

export const fileReadingSchema = z.object({
  encoding: z.string().optional(),
  delimiter: z.string().optional(),
  headerLine: z.int().nullable().optional().describe('The line or the row with the names, or null if there is none'),
  dates: z
    .array(z.object({ column: z.string(), format: z.string() }))
    .describe('The columns whose text is read as dates'),
  decimals: z.array(z.object({ column: z.string(), mark: z.string() })).describe('Those whose text has a decimal mark'),
});

export const tableSampleSchema = z.object({
  columns: z.array(z.object({ name: z.string(), type: z.string(), nullable: z.boolean() })),
  primaryKey: z.array(z.string()),
  rows: z.array(z.array(z.string().nullable())).describe('Every value as text'),
  warnings: z.array(z.string()).optional().describe('What was unclear about files'),
  reading: fileReadingSchema.optional().describe('How the files were read, by settings or by what was found in them'),
});

export const fileGroupingSchema = z.object({
  columns: z.array(z.string()).describe('One for each capture group'),
  files: z.array(
    z.object({
      path: z.string(),
      table: z.string().nullable().describe('Null if the pattern does not match'),
      captures: z.array(z.string().nullable()),
    }),
  ),
});

export type FileReading = z.infer<typeof fileReadingSchema>;
export type FileGrouping = z.infer<typeof fileGroupingSchema>;
export type ListedTable = z.infer<typeof listedTableSchema>;
export type TableSample = z.infer<typeof tableSampleSchema>;
