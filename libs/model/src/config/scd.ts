import { z } from 'zod';
import { CHANGE_FEEDS } from '../load-types.js';
import { textSchema } from './fields.js';

const ownColumn = textSchema.nullable().optional();

export const scdSchema = z
  .strictObject({
    columns: z
      .strictObject({ validFrom: ownColumn, validTo: ownColumn, current: ownColumn })
      .optional()
      .describe('Other names for the columns of the history; null leaves one out'),
    changes: z.enum(CHANGE_FEEDS).optional().describe('Reads this change feed; a delete closes the version'),
    surrogateKey: textSchema.optional().describe('Names a generated id for each version'),
    effectiveColumn: textSchema.optional().describe('Dates the versions, in place of the time of the run'),
    ignore: z.array(textSchema).optional().describe('Columns whose changes make no version'),
    overwrite: z.array(textSchema).optional().describe('Columns that are changed in place (type I)'),
    overwriteScope: z.enum(['all', 'current']).optional().describe('The versions that overwrite changes; default all'),
  })
  .refine(
    ({ columns }) => columns?.validTo !== null || columns.current !== null,
    'needs the validTo or the current column, to tell which version is current',
  )
  .refine(
    ({ columns, effectiveColumn }) => effectiveColumn === undefined || columns?.validFrom !== null,
    'effectiveColumn needs the validFrom column',
  )
  .refine(
    ({ changes, effectiveColumn }) => !changes || effectiveColumn === undefined,
    'effectiveColumn cannot go with changes, since a delete has no date',
  );
