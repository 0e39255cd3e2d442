import { z } from 'zod';
import { CHANGE_FEEDS } from '../load-types.js';
import { columnSettingsSchema } from './columns.js';
import { annotationFields, resourceNameSchema, textSchema } from './fields.js';
import { incrementalSchema, loadSettings, sourceSchema } from './mapping-settings.js';

const JOINS = ['inner', 'left', 'right', 'full', 'exists', 'not_exists'] as const;

const wordSchema = z.string().regex(/^[A-Za-z]\w{0,29}$/, 'must be a letter, then at most 29 letters, digits or _');

const { schema, query, filter, file } = sourceSchema.shape;

const entryFields = {
  alias: wordSchema.describe('Its name in SQL'),
  connection: resourceNameSchema.optional(),
  schema,
  table: textSchema.optional(),
  query,
  step: textSchema.optional().describe('In place of a connection and a table'),
  filter: filter.describe('A SQL condition, which the source applies before the join'),
  file,
  join: z.enum(JOINS).optional().describe('Default inner'),
  condition: textSchema.optional().describe('By which it joins the entries before it'),
  extractors: loadSettings.extractors,
  split: loadSettings.split,
  ...annotationFields,
};

const entrySchema = z.strictObject({
  ...entryFields,
  incremental: incrementalSchema.optional().describe('Reads only its new rows'),
  changes: z.enum(CHANGE_FEEDS).optional().describe('Reads this change feed'),
});

const MOST_ENTRIES = 60;

export const writtenSourceSchema = z.strictObject({
  ...sourceSchema.shape,
  connection: resourceNameSchema.optional(),
  from: z.array(entrySchema).min(1).max(MOST_ENTRIES).optional().describe('Sources to join, in this order'),
  transformOn: resourceNameSchema.optional().describe('The connection that joins them; by default the target'),
});

export const computedSchema = z
  .array(z.strictObject({ name: textSchema, expression: textSchema, ...annotationFields }))
  .max(1000)
  .describe('Fields that expressions can use, and that are not stored');

const stepSchema = z.strictObject({
  name: textSchema,
  from: z.array(z.strictObject(entryFields)).min(1).max(MOST_ENTRIES),
  filter: textSchema.optional().describe('A SQL condition on the joined rows'),
  computed: computedSchema.optional(),
  columns: z.array(columnSettingsSchema).min(1),
  ...annotationFields,
});

export const stepsSchema = z.array(stepSchema).max(100).describe('Intermediate results');

export type JoinKind = (typeof JOINS)[number];
export type SourceEntry = z.infer<typeof entrySchema>;
export type TransformStep = z.infer<typeof stepSchema>;
export type ComputedField = z.infer<typeof computedSchema>[number];

/** Whether every row of the join has a row of this entry. */
export function isAlwaysPresent(entries: { join?: JoinKind }[], index: number): boolean {
  const { join = 'inner' } = entries[index] ?? {};
  const later = entries.slice(index + 1).map((entry) => entry.join);
  return (join === 'inner' || join === 'right') && !later.includes('right') && !later.includes('full');
}

/** Whether the entry only tests for rows, and so gives no columns. */
export function onlyTests({ join }: { join?: JoinKind }): boolean {
  return join === 'exists' || join === 'not_exists';
}
