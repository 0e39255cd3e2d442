import { z } from 'zod';
import { databaseFields, hasAddress, NO_ADDRESS, serverFields, urlSchema } from './connection-fields.js';
import { commonFields, textSchema, memoryLimitSchema } from './fields.js';
import { fileSettingsSchema } from './file-settings.js';
import { oracleSchema, sqlserverSchema } from './vendor-databases.js';
import { informixSchema, odbcSchema } from './odbc.js';
import { redshiftSchema, snowflakeSchema } from './warehouses.js';
import { ga4Schema, mailchimpSchema, salesforceSchema } from './web-services.js';

const postgresSchema = z
  .strictObject({ type: z.literal('postgres'), url: urlSchema('postgres://', 'postgresql://'), ...serverFields })
  .refine(hasAddress, NO_ADDRESS);

const mysqlSchema = z
  .strictObject({ type: z.literal('mysql'), url: urlSchema('mysql://', 'mariadb://'), ...serverFields })
  .refine(hasAddress, NO_ADDRESS);

const duckdbSchema = z.strictObject({
  type: z.literal('duckdb'),
  path: textSchema.describe('The database file, which is made if it is missing'),
  memoryLimit: memoryLimitSchema.optional().describe('Such as 2GB; by default 128 MiB, raised when that is too little'),
  ...databaseFields,
  ...commonFields,
});

/** Whether a `path` is somewhere other than on this machine. */
export function isUrl(path: string): boolean {
  return /^[a-z][a-z\d+.-]+:\/\//i.test(path);
}

/** Whether a `path` is on an SFTP or FTP server, which Millrace writes to and does not read. */
export function isFileServer(path: string): boolean {
  return /^s?ftp:\/\/([^/?#]*@)?[^/?#@]+(\/[^?#@]*)?$/.test(path) && URL.canParse(path);
}

const fileSchema = z.strictObject({
  type: z.literal('file'),
  path: textSchema
    .refine(
      (path) => !isUrl(path) || /^s3:\/\/[^/@:]+(\/|$)/.test(path) || isFileServer(path),
      'must be a folder, s3://bucket/prefix, or sftp:// or ftp://user@host/folder with any / ? # @ in a part %-encoded',
    )
    .describe('A folder, s3://bucket/prefix, or for a target sftp:// or ftp://user@host/folder'),
  endpoint: urlSchema('http://', 'https://').describe('Of an S3-compatible server'),
  region: textSchema.optional().describe("The bucket's"),
  accessKeyId: textSchema.optional().describe("By default the AWS SDK's usual chain"),
  secretAccessKey: textSchema.optional(),
  sessionToken: textSchema.optional(),
  user: textSchema.optional().describe('For SFTP and FTP; takes precedence over the one in the path'),
  password: z.string().optional().describe('For SFTP and FTP'),
  privateKey: textSchema.optional().describe('For SFTP: the text of the key'),
  passphrase: textSchema.optional().describe('Of the private key'),
  hostKey: textSchema.optional().describe("For SFTP: the server's public key, or its SHA256: fingerprint"),
  ...fileSettingsSchema.shape,
  ...commonFields,
});

export const connectionSchema = z.discriminatedUnion('type', [
  postgresSchema,
  mysqlSchema,
  sqlserverSchema,
  oracleSchema,
  redshiftSchema,
  snowflakeSchema,
  informixSchema,
  odbcSchema,
  duckdbSchema,
  fileSchema,
  salesforceSchema,
  ga4Schema,
  mailchimpSchema,
]);

export type Connection = z.infer<typeof connectionSchema>;
export type ConnectionType = Connection['type'];
export type ConnectionOf<Type extends ConnectionType> = Extract<Connection, { type: Type }>;
