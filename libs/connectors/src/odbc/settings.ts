import { z } from 'zod';
import { type ConnectionWith, secret, textSchema, urlSchema, withSecretsIn } from '#model';
import { serverFields } from '#kits/database/settings';

// There is no `tls` setting, since each driver configures TLS with its own attributes.
export const odbcFields = {
  ...z.object(serverFields).omit({ tls: true }).shape,
  // People paste whole connection strings into `driver` and `dsn`, so both may contain secrets.
  driver: withSecretsIn('attributes', textSchema)
    .optional()
    .describe('Its name in odbcinst.ini, or the path of its library'),
  dsn: withSecretsIn('attributes', textSchema).optional().describe('A data source of odbc.ini'),
  connectionString: secret(withSecretsIn('attributes', textSchema))
    .optional()
    .describe("Further attributes, in the driver's words. Kept as a secret"),
  schema: textSchema.optional().describe('The default schema'),
  md5: textSchema
    .regex(/\?/, 'must have ? in place of the text')
    .optional()
    .describe('SQL for the MD5 of the text ?, in lower-case hex. Only verify needs it'),
};

export const isAddressed = (config: Record<string, unknown>): boolean =>
  ['url', 'driver', 'dsn', 'connectionString'].some((field) => config[field] !== undefined);
export const NOT_ADDRESSED = 'needs "url", "driver", "dsn" or "connectionString"';

export const odbcSettings = z
  .strictObject({ url: urlSchema(['odbc://'], 'odbc-url'), ...odbcFields })
  .refine(isAddressed, NOT_ADDRESSED);

export type OdbcConfig = ConnectionWith<typeof odbcSettings>;
