import { secret, sessionFields, textSchema, withSecretsIn } from '#model';

export const endpointSchema = withSecretsIn(
  'url',
  textSchema.refine(
    (url) => /^https?:\/\/[^/@?#]+(\/[^@?#]*)?$/.test(url) && URL.canParse(url),
    'must be an https:// or http:// address, with no login or query in it',
  ),
);

/** The settings of every web service. */
export const webFields = {
  endpoint: endpointSchema.optional().describe("An address to use in place of the vendor's"),
  maxConnections: sessionFields.maxConnections,
};

export const oauthFields = {
  clientId: textSchema.optional(),
  clientSecret: secret(textSchema).optional(),
  refreshToken: secret(textSchema).optional(),
  accessToken: secret(textSchema).optional().describe('Used as it is, and never renewed'),
};
