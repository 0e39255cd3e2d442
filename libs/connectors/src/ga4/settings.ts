import { z } from 'zod';
import { type ConnectionWith, secret, textSchema } from '#model';
import { endpointSchema, oauthFields, webFields } from '#kits/http/settings';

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

export const ga4Settings = z
  .strictObject({
    propertyId: z.union([z.string().regex(/^\d+$/, PROPERTY_RULE), z.int().min(1)], PROPERTY_RULE),
    reports: z
      .record(z.string().regex(/^[^.*\p{Cc}]+$/u, 'must not hold a dot or a *'), reportSchema)
      .describe('The reports by name. Each is read as a table'),
    serviceAccountKey: secret(textSchema).optional().describe("The text of a service account's JSON key"),
    ...oauthFields,
    tokenEndpoint: endpointSchema.optional().describe("By default Google's, or with an endpoint, its /token"),
    ...webFields,
  })
  .refine(
    ({ serviceAccountKey, accessToken, clientId, clientSecret, refreshToken }) =>
      serviceAccountKey ?? accessToken ?? (clientId && clientSecret && refreshToken),
    'needs "serviceAccountKey"; or "clientId", "clientSecret" and "refreshToken"; or "accessToken"',
  );

export type Ga4Config = ConnectionWith<typeof ga4Settings>;
