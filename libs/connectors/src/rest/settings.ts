import {
  type ConnectionWith,
  encodingSchema,
  secret,
  timeoutSchema,
  withSecretEntries,
  withSecretsIn,
  z,
} from '#connector-api';
import { problemsOfResources } from './parents.js';

const text = z.string().min(1);
const scalar = z.union([z.string(), z.number(), z.boolean()]);

const addressSchema = withSecretsIn(
  'url',
  text.refine(
    (url) => /^https?:\/\/[^/@?#]+(\/[^?#]*)?$/.test(url) && URL.canParse(url),
    'must be an https:// or http:// address, with no login or query in it; those go into "auth" and "params"',
  ),
);

/** Describes a setting that a form shows only if the `type` beside it is one of these. */
function only(types: string[], description: string): z.core.GlobalMeta {
  return { description, 'x-for-types': types };
}

const AUTH_NEEDS = {
  bearer: ['token'],
  basic: ['user'],
  apiKey: ['key'],
  oauth2: ['tokenUrl', 'clientId'],
} as const;

const authSchema = z
  .strictObject({
    type: z.enum(['bearer', 'basic', 'apiKey', 'oauth2']),
    token: secret(text)
      .optional()
      .meta(only(['bearer'], 'For bearer')),
    // Many services take an API key as the user, with no password.
    user: secret(text)
      .optional()
      .meta(only(['basic'], 'For basic')),
    password: secret(z.string())
      .optional()
      .meta(only(['basic'], 'For basic')),
    key: secret(text)
      .optional()
      .meta(only(['apiKey'], 'For apiKey')),
    header: text.optional().meta(only(['apiKey'], 'For apiKey, the header that holds it; default X-API-Key')),
    param: text.optional().meta(only(['apiKey'], 'For apiKey, a query parameter in place of the header')),
    tokenUrl: addressSchema.optional().meta(only(['oauth2'], 'For oauth2')),
    clientId: text.optional().meta(only(['oauth2'], 'For oauth2')),
    clientSecret: secret(text)
      .optional()
      .meta(only(['oauth2'], 'For oauth2')),
    refreshToken: secret(text)
      .optional()
      .meta(only(['oauth2'], "For oauth2. Without it, the client's own credentials are used")),
    scope: text.optional().meta(only(['oauth2'], 'For oauth2, with spaces between several')),
    audience: text.optional().meta(only(['oauth2'], 'For oauth2')),
    clientAuth: z
      .enum(['body', 'basic'])
      .optional()
      .meta(
        only(
          ['oauth2'],
          "For oauth2, how the client's id and secret are sent; by default the body, and basic if that is refused",
        ),
      ),
  })
  .superRefine((auth, context) => {
    const own = auth.type === 'oauth2' && !auth.refreshToken ? (['clientSecret'] as const) : [];
    for (const setting of [...AUTH_NEEDS[auth.type], ...own]) {
      if (!auth[setting]) context.addIssue({ code: 'custom', path: [setting], message: `is needed for ${auth.type}` });
    }
  });

const placeSchema = z
  .enum(['query', 'body'])
  .optional()
  .describe('Where the parameters go; by default the body, if there is one');

const pagingSchema = z.strictObject({
  type: z.enum(['link', 'next', 'cursor', 'offset', 'page', 'none']),
  path: text
    .optional()
    .meta(only(['next', 'cursor'], 'Where a reply has the next address or cursor; by default next, or next_cursor')),
  field: text.optional().meta(only(['cursor'], 'For cursor, a field of the last record that serves as the cursor')),
  header: text.optional().meta(only(['next', 'cursor'], 'For next and cursor, a header of the reply in place of path')),
  param: text
    .optional()
    .meta(
      only(['cursor', 'offset', 'page'], 'Takes the cursor, offset or page number; by default it is named as the type'),
    ),
  size: z
    .int()
    .min(1)
    .optional()
    .describe("The records to ask for in a page; by default the service's, or 100 for offset"),
  sizeParam: text.optional().describe('Takes the size; by default per_page for link and page, and otherwise limit'),
  start: z
    .int()
    .min(0)
    .optional()
    .meta(only(['offset', 'page'], 'The first page number or offset; by default page 1, or offset 0')),
  hasMore: text.optional().describe('Where a reply says whether more pages follow'),
  total: text
    .optional()
    .meta(only(['offset', 'page'], 'For offset and page, where a reply has the number of all records')),
  in: placeSchema,
  recheck: z.boolean().optional().describe('Looks for records that shifted between numbered pages; default true'),
  maxPages: z.int().min(1).optional().describe('A list with more pages is an error; default 100000'),
});

const sinceSchema = z.strictObject({
  field: text.describe('The field that rises when a record changes'),
  param: text.optional().describe('Asks for the later records. Without it, all are fetched and Millrace filters them'),
  format: z
    .enum(['iso', 'date', 'unix', 'unixMs'])
    .optional()
    .describe('How the parameter takes a time; by default as the field has it'),
  template: text
    .includes('{value}', 'must hold {value}')
    .optional()
    .describe('Text around the value, such as gte.{value}'),
  in: placeSchema,
});

/** A resource has these settings, and takes the connection's where it lacks them. */
const sharedFields = {
  records: text.optional().describe('Where a reply has its list, such as data.items; by default the reply is the list'),
  key: z.array(text).min(1).optional().describe('The fields that tell one record from every other'),
  paging: pagingSchema.optional().describe('By default the Link header is followed'),
  since: sinceSchema.optional().describe('For incremental loads'),
  flatten: z.boolean().optional().describe('Turns nested objects into columns named a_b; default false'),
  headers: withSecretEntries('headers', z.record(text, scalar)).optional().describe('Sent with each request'),
  params: withSecretEntries('parameters', z.record(text, z.union([scalar, z.array(scalar)])))
    .optional()
    .describe('The query parameters'),
};

const resourceSchema = z.strictObject({
  name: text.regex(/^[^.*{}\p{Cc}]+$/u, 'must not hold a dot, a * or a brace').describe("The table's name"),
  path: withSecretsIn(
    'url',
    z.string().refine((path) => !/^\w+:\/\//.test(path), 'must be a path below "url", and not a whole address'),
  )
    .optional()
    .describe(
      'Below the url, or "." for the url itself; by default the name. {tickets.id} makes it a child of tickets',
    ),
  ...sharedFields,
  method: z.enum(['GET', 'POST']).optional().describe('By default POST if there is a body, and otherwise GET'),
  body: withSecretEntries('parameters', z.record(z.string(), z.unknown())).optional().describe('Sent as JSON'),
  single: z.boolean().optional().describe('A reply has one record in place of a list; default false'),
  ignoreStatuses: z
    .array(z.int().min(400).max(499))
    .optional()
    .describe('For a child, the statuses which mean that its parent has no records'),
});

export const restSettings = z
  .strictObject({
    url: addressSchema.describe('The address below which the resources are'),
    auth: authSchema.optional(),
    resources: z.array(resourceSchema).min(1).describe('Each is read as a table'),
    ...sharedFields,
    requestsPerSecond: z.number().positive().optional().describe('The most that one process sends'),
    concurrency: z
      .int()
      .min(1)
      .max(100)
      .optional()
      .describe('The parents whose children are fetched at once; default 8'),
    timeout: timeoutSchema.optional().describe('How long the service may stay silent; default 60s'),
    encoding: encodingSchema.optional().describe('That of the replies, whatever they declare; default utf-8'),
    maxReplyMegabytes: z.number().positive().optional().describe('A longer reply is an error; default 256'),
  })
  .superRefine(({ resources }, context) => {
    for (const [index, message] of problemsOfResources(resources)) {
      context.addIssue({ code: 'custom', path: ['resources', index], message });
    }
    for (const [index, { method, body }] of resources.entries()) {
      const path = ['resources', index, 'body'];
      if (method === 'GET' && body) context.addIssue({ code: 'custom', path, message: 'needs the method POST' });
    }
  });

export type RestConfig = ConnectionWith<typeof restSettings>;
export type Resource = z.infer<typeof resourceSchema>;
export type Paging = z.infer<typeof pagingSchema>;
export type Since = z.infer<typeof sinceSchema>;

/** Returns the resources, each completed with the connection's settings. */
export function resourcesOf(config: RestConfig): Resource[] {
  const { records, key, paging, since, flatten } = config;
  return config.resources.map((own) => ({
    ...(own.single ? {} : { records, paging }),
    ...{ key, since, flatten },
    ...own,
    headers: { ...config.headers, ...own.headers },
    params: { ...config.params, ...own.params },
  }));
}
