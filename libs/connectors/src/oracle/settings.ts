import { z } from 'zod';
import { type ConnectionWith, textSchema, urlSchema } from '#model';
import { hasAddress, NO_ADDRESS, serverFields } from '#kits/database/settings';

export const oracleSettings = z
  .strictObject({
    url: urlSchema(['oracle://']),
    sid: textSchema.optional().describe('In place of "database", which is the service name'),
    ...serverFields,
  })
  .refine(hasAddress, NO_ADDRESS);

export type OracleConfig = ConnectionWith<typeof oracleSettings>;
