import { z } from 'zod';
import { type ConnectionWith, localPath, memoryLimitSchema, sessionFields, textSchema, withSecretsIn } from '#model';

export const duckdbSettings = z.strictObject({
  path: localPath(withSecretsIn('url', textSchema)).describe('The database file, which is made if it is missing'),
  memoryLimit: memoryLimitSchema.optional().describe('Such as 2GB; by default 128 MiB, raised when that is too little'),
  ...sessionFields,
});

export type DuckDbConfig = ConnectionWith<typeof duckdbSettings>;
