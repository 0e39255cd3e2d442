import { z } from 'zod';
import { type ConnectionWith, textSchema, urlSchema } from '#model';
import { hasAddress, NO_ADDRESS, serverFields } from '#kits/database/settings';

export const sqlserverSettings = z
  .strictObject({
    url: urlSchema(['sqlserver://', 'mssql://']),
    instance: textSchema.optional().describe('A named instance, whose port the SQL Server Browser gives'),
    domain: textSchema.optional().describe('Logs in with NTLM, as a user of this Windows domain'),
    ...serverFields,
  })
  .refine(hasAddress, NO_ADDRESS);

export type SqlServerConfig = ConnectionWith<typeof sqlserverSettings>;
