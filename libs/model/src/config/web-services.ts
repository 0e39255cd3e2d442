import { z } from 'zod';
import { commonFields, textSchema } from './fields.js';

const endpointSchema = textSchema.refine(
  (url) => /^https?:\/\/[^/@?#]+(\/[^@?#]*)?$/.test(url) && URL.canParse(url),
  'must be an https:// or http:// address, with no login or query in it',
);

const webFields = {
  endpoint: endpointSchema.optional().describe("In place of the vendor's"),
  maxConnections: z.int().min(1).optional().describe('The most sessions that are open on it at once'),
  ...commonFields,
};

const oauthFields = {
  clientId: textSchema.optional(),
  clientSecret: textSchema.optional(),
  refreshToken: textSchema.optional(),
  accessToken: textSchema.optional().describe('Used as it is, and never renewed'),
};

const stateStoreSchema = z.strictObject({
  path: textSchema.refine(
    (path) => !path.includes('://') || /^s3:\/\/[^/@:]+(\/|$)/.test(path),
    'must be a folder or s3://bucket/prefix',
  ),
  endpoint: endpointSchema.optional().describe('Of an S3-compatible server'),
  region: textSchema.optional(),
  accessKeyId: textSchema.optional(),
  secretAccessKey: textSchema.optional(),
  sessionToken: textSchema.optional(),
});

export const salesforceSchema = z
  .strictObject({
    type: z.literal('salesforce'),
    ...oauthFields,
    user: textSchema.optional().describe('With privateKey'),
    privateKey: textSchema.optional().describe("PEM text, of the app's certificate"),
    apiVersion: z
      .string()
      .regex(/^([5-9]\d|1\d\d)\.0$/, 'must be "50.0" or later, in quotes')
      .optional()
      .describe('Such as "62.0", in quotes'),
    state: stateStoreSchema.optional().describe('Where loads into it keep their watermarks, jobs and rejects'),
    checkedJobs: z
      .array(textSchema)
      .optional()
      .describe('Ids of insert jobs that stopped a run, and whose records you have checked'),
    ...webFields,
    endpoint: endpointSchema.optional().describe("The org's My Domain; by default https://login.salesforce.com"),
  })
  .refine(
    ({ accessToken, clientId, clientSecret, refreshToken, user, privateKey, endpoint }) =>
      accessToken ? endpoint : clientId && (privateKey ? user : (refreshToken ?? (clientSecret && endpoint))),
    'needs "endpoint", "clientId" and "clientSecret"; or "clientId" and "refreshToken"; ' +
      'or "clientId", "user" and "privateKey"; or "endpoint" and "accessToken"',
  );

const PROPERTY_RULE = "must be the property's number";
const FIRST_GA4_DAY = '2015-08-14';

const daySchema = z.iso
  .date('must be a day such as 2024-01-31')
  .refine((day) => day >= FIRST_GA4_DAY, `must be ${FIRST_GA4_DAY} or later`);

const filterSchema = z.record(z.string(), z.unknown()).optional().describe("The Data API's FilterExpression");

const reportSchema = z
  .strictObject({
    dimensions: z.array(textSchema).max(9).optional(),
    metrics: z.array(textSchema).min(1).max(10),
    startDate: daySchema,
    endDate: daySchema.optional().describe("By default today, in the property's time zone"),
    dimensionFilter: filterSchema,
    metricFilter: filterSchema,
    currencyCode: textSchema.optional(),
    keepEmptyRows: z.boolean().optional().describe('Default true: rows whose metrics are all 0 are read'),
  })
  .refine(({ startDate, endDate = startDate }) => startDate <= endDate, '"endDate" is before "startDate"')
  .refine(
    ({ dimensions = [], metrics }) => new Set([...dimensions, ...metrics]).size === dimensions.length + metrics.length,
    'names a dimension or a metric twice',
  );

export type Ga4Report = z.infer<typeof reportSchema>;

export const ga4Schema = z
  .strictObject({
    type: z.literal('ga4'),
    propertyId: z.union([z.string().regex(/^\d+$/, PROPERTY_RULE), z.int().min(1)], PROPERTY_RULE),
    reports: z
      .record(z.string().regex(/^[^.*\p{Cc}]+$/u, 'must not hold a dot or a *'), reportSchema)
      .describe('Each is a table'),
    serviceAccountKey: textSchema.optional().describe("The text of a service account's JSON key"),
    ...oauthFields,
    tokenEndpoint: endpointSchema.optional().describe("By default Google's, or with an endpoint, its /token"),
    ...webFields,
  })
  .refine(
    ({ serviceAccountKey, accessToken, clientId, clientSecret, refreshToken }) =>
      serviceAccountKey ?? accessToken ?? (clientId && clientSecret && refreshToken),
    'needs "serviceAccountKey"; or "clientId", "clientSecret" and "refreshToken"; or "accessToken"',
  );

/** It becomes part of a host's name, so nothing else may pass for one. */
export function mailchimpDataCenter(apiKey: string): string | undefined {
  return /^\w+-([a-z]{2,4}\d{1,3})$/.exec(apiKey)?.[1];
}

export const mailchimpSchema = z
  .strictObject({ type: z.literal('mailchimp'), apiKey: textSchema, ...webFields })
  .refine(
    ({ apiKey, endpoint }) => endpoint ?? mailchimpDataCenter(apiKey),
    '"apiKey" must end in its data center, such as -us6',
  );
