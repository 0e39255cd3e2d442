import { z } from 'zod';
import { LOAD_TYPES, type LoadType } from '../load-types.js';
import { cdcSchema } from './cdc.js';
import { columnSettingsSchema } from './columns.js';
import { timeoutSchema } from './duration.js';
import { annotationFields, exactlyOneOf, memoryLimitSchema, resourceNameSchema, textSchema } from './fields.js';
import { fileSettingsSchema } from './file-settings.js';
import { rejectsSchema } from './rejects.js';
import { scdSchema } from './scd.js';
import { templatesSchema } from './templates.js';

export const sourceSchema = z
  .strictObject({
    connection: resourceNameSchema,
    schema: textSchema.optional(),
    table: textSchema.optional().describe('With * in it, every table that matches'),
    exclude: z.array(textSchema).optional().describe('Names or patterns that a wildcard leaves out'),
    query: textSchema.optional(),
    filter: textSchema.optional().describe('A SQL condition'),
    limit: z.int().min(0).optional(),
    offset: z.int().min(0).optional(),
    file: fileSettingsSchema.optional(),
    ...annotationFields,
  })
  .refine(...exactlyOneOf('table', 'query'));

export const targetSchema = z.strictObject({
  connection: resourceNameSchema,
  schema: textSchema.optional(),
  table: textSchema.optional().describe("By default the source table's name, which is {table} under a wildcard"),
  nameCase: z.enum(['keep', 'lower', 'upper']).optional(),
  scope: textSchema.optional().describe('A SQL condition: only rows in it are replaced, or count as absent'),
  file: fileSettingsSchema.omit({ group: true }).optional(),
  ...annotationFields,
});

const columnOrExpression = { column: textSchema.optional(), expression: textSchema.optional() };

export const incrementalSchema = z
  .strictObject({
    ...columnOrExpression,
    by: z.literal('file').optional().describe('Reads the files that are not yet loaded'),
    onFileChange: z.enum(['reload', 'fail', 'ignore']).optional().describe('Default reload with a key, else fail'),
    operator: z.enum(['>', '>=']).optional(),
    lookback: z
      .union([z.number().positive(), z.string().regex(/^\d+ ?[smhdw]$/)], 'must be a number, or a time such as 15m')
      .optional(),
  })
  .refine(
    ({ column, expression, by }) => [column, expression, by].filter((given) => given !== undefined).length === 1,
    'needs one of "column", "expression" and "by"',
  );

export const splitSchema = z
  .strictObject({ ...columnOrExpression, strategy: z.enum(['modulo', 'range']).optional() })
  .refine(...exactlyOneOf('column', 'expression'));

const optionsSchema = z.strictObject({
  retries: z.int().min(0).max(100).optional().describe('Of a step that meets a passing fault; default 3'),
  timeout: timeoutSchema.optional().describe('A run that takes longer is stopped and fails'),
  auditColumns: z.boolean().optional(),
  auditPrefix: z.string().max(40).optional().describe('Of the audit columns; default si_'),
  refreshBy: z
    .enum(['truncate', 'delete'])
    .optional()
    .describe('How a target is emptied. With delete, older snapshots keep the old rows'),
  beforeLoad: z
    .enum(['keep', 'delete', 'truncate'])
    .optional()
    .describe("What every run first does with the target's rows; default keep"),
  onDelete: z.enum(['flag', 'delete']).optional().describe('For a row that a change feed deletes; default flag'),
  batchSize: z.int().min(0).optional().describe('Rows between commits into the work table; 0 is one commit'),
  memoryLimit: memoryLimitSchema.optional().describe('Of the DuckDB that transforms inside the loader'),
  loadSessions: z.int().min(1).optional().describe('The most connections that load one run at once'),
  disableTargetDdl: z.boolean().optional().describe('The target table is never created or altered; default false'),
  detectSourceChanges: z.boolean().optional().describe('Adds new columns and widens types; default true'),
  detectTargetChanges: z.boolean().optional().describe('Loads only the columns that the target has; default false'),
  failOnEmptySource: z.boolean().optional().describe('A source with no rows fails the run; default false'),
  fileAudit: z.boolean().optional().describe("Adds the name of each row's file, and its number in it"),
  skipBadFiles: z.boolean().optional().describe('In a group, skips and names a file of another shape'),
  normalizeDateTime: z.boolean().optional().describe('Parquet timestamps without a zone become UTC'),
});

const statementsSchema = z.union([textSchema, z.array(textSchema)], 'must be SQL, or a list of statements');

export const loadSettings = {
  load: z.enum(Object.keys(LOAD_TYPES) as LoadType[]).optional(),
  ifExists: z.enum(['insert', 'reject', 'update', 'delete']).optional().describe('For match; default update'),
  ifNotExists: z.enum(['insert', 'reject']).optional().describe('For match; default insert'),
  scd: scdSchema.optional(),
  cdc: cdcSchema.optional(),
  key: z
    .union(
      [z.array(textSchema), z.strictObject({ constraint: textSchema })],
      'must be a list of columns, or { constraint }',
    )
    .optional()
    .describe("By default the source's primary key"),
  columns: z.array(columnSettingsSchema).optional(),
  onlyListedColumns: z.boolean().optional(),
  rejects: rejectsSchema.optional(),
  preSql: statementsSchema.optional(),
  postSql: statementsSchema.optional(),
  templates: templatesSchema.optional(),
  incremental: incrementalSchema.optional(),
  extractors: z.int().min(1).max(256).optional(),
  split: splitSchema.optional(),
  options: optionsSchema.optional(),
  ...annotationFields,
};

/** Its parts may be incomplete: what is checked as a whole is the mapping that it is merged into. */
export const overrideSchema = z.strictObject({
  tables: z.array(textSchema).min(1).describe('Names or patterns'),
  source: z
    .strictObject(sourceSchema.shape)
    .omit({ connection: true, schema: true, table: true, query: true, exclude: true })
    .optional(),
  target: targetSchema.partial().optional(),
  ...loadSettings,
  scd: z.strictObject(scdSchema.shape).optional(),
  incremental: z.strictObject(incrementalSchema.shape).optional(),
  split: z.strictObject(splitSchema.shape).optional(),
});
