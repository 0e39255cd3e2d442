import { z } from 'zod';
import { type ConnectionWith, textSchema, urlSchema } from '#model';
import { isAddressed, NOT_ADDRESSED, odbcFields } from '../odbc/settings.js';

export const informixSettings = z
  .strictObject({
    url: urlSchema(['informix://'], 'odbc-url'),
    server: textSchema.optional().describe("The instance's name, as in INFORMIXSERVER"),
    ...odbcFields,
  })
  .refine(isAddressed, NOT_ADDRESSED);

export type InformixConfig = ConnectionWith<typeof informixSettings>;
