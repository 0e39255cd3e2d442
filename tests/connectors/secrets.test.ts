import fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { connectors } from '#connectors';
import { HIDDEN, hideSecrets, scrubSecrets, secret, SECRET_NAME, secretsOf, settingsOf } from '#model';

const hidden = (connection) => hideSecrets(settingsOf(connectors, connection), connection);
const scrubbed = (message, connection) =>
  scrubSecrets(message, secretsOf(settingsOf(connectors, connection), connection));

test('no part of a password in a url is shown, escaped or not', () => {
  const password = fc.string({ unit: fc.constantFrom(...'QZ@:/?#%&$. '), minLength: 1 });
  const property = fc.property(password, (text) => {
    const connection = { type: 'postgres', url: `postgres://me:${text}@db:5432/shop` };
    expect(hidden(connection).url).toBe(`postgres://me:${HIDDEN}@db:5432/shop`);
    expect(scrubbed(`cannot use (${text})`, connection)).not.toMatch(/[QZ]/);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('passwords and keys are hidden wherever they stand', () => {
  const connection = {
    type: 'postgres',
    url: 'postgres://db/shop?password=a%21b&user=me',
    password: 'e',
    tls: { key: 'PEM', ca: 'CA' },
  };
  expect(hidden(connection)).toEqual({
    type: 'postgres',
    url: `postgres://db/shop?password=${HIDDEN}&user=me`,
    password: HIDDEN,
    tls: { key: HIDDEN, ca: 'CA' },
  });
  expect(scrubbed('refused "a!b" and "e"', connection)).toBe(`refused "${HIDDEN}" and "${HIDDEN}"`);
});

test.each([
  'odbc://db/x?Auth_AccessToken=SESAME',
  'odbc://db/x?Driver=D&OAuthClientSecret=SESAME&Port=1',
  'informix://db/x?NameThatNobodyKnows=SESAME',
  'odbc://db/x?%50WD=SESAME',
  'odbc://db/x?Auth+Key=SESAME',
  'odbc://db/x?Jwt={SESAME&Server=SESAME}',
  'odbc://db/x?Jwt="SESAME&Server=SESAME"',
  'odbc://db/x?Jwt=SESAME&SESAME#SESAME',
  'odbc://db:1/x?Jwt=SESAME@SESAME',
  'odbc://db/x?Driver=D;Jwt=SESAME',
  'odbc://db/x?Driver=D%3BJwt%3DSESAME',
  'odbc://db/x;Jwt=SESAME',
  'snowflake://me@account/db?token=SESAME',
  'mongodb://me:SESAME@a:1,b:2/db?replicaSet=main',
  'mongodb://db/x?tlsCertificateKeyFilePassword=SESAME',
])('the secret of %s is neither shown nor repeated in an error', (url) => {
  const type = url.replace(/:.*/, '');
  expect(hidden({ type, url }).url).not.toContain('SESAME');
  expect(scrubbed('the driver refuses SESAME', { type, url })).toBe(`the driver refuses ${HIDDEN}`);
});

test('the ODBC attributes that hold no secret stay readable', () => {
  const connection = { type: 'odbc', url: 'odbc://db/x?Driver=PostgreSQL Unicode&BoolsAsChar=0', dsn: 'main' };
  expect(hidden(connection)).toEqual(connection);
  expect(hidden({ type: 'odbc', dsn: 'main;Jwt=SESAME' }).dsn).toBe(`main;Jwt=${HIDDEN}`);
});

test('one attribute of a connection string is removed from an error, however the driver quotes it', () => {
  const connection = { type: 'odbc', password: 'Q}Z', connectionString: 'Server=db;Jwt={Z;}}Q};Pem=QQ\nZZ' };
  expect(scrubbed('db refuses {Q}}Z}, Z;}Q and QQ ZZ', connection)).toBe(
    `db refuses {${HIDDEN}}, ${HIDDEN} and ${HIDDEN}`,
  );
});

test('every setting of a built-in connector whose name tells of a secret or of a URL is marked', () => {
  const unmarked = ({ properties = {} }, place) =>
    Object.entries(properties).flatMap(([name, setting]) => {
      const isWhole =
        (SECRET_NAME.test(name) && !/^token(Endpoint|Url)$/.test(name)) || ['key', 'connectionString'].includes(name);
      const hasParts = ['url', 'path', 'endpoint', 'dsn', 'driver'].includes(name);
      const lacks = (isWhole && !setting.writeOnly) || (hasParts && !setting['x-secrets-in']);
      return [...(lacks ? [`${place}.${name}`] : []), ...unmarked(setting, `${place}.${name}`)];
    });
  const schemas = Object.values(connectors).map(({ type, settings }) => [z.toJSONSchema(settings), type]);
  // These name fields of a reply.
  expect(schemas.flatMap(([schema, type]) => unmarked(schema, type))).toEqual(['rest.key', 'rest.paging.path']);
});

test('a mark holds through lists, records, unions and later checks, and a setting that no schema knows is hidden', () => {
  const token = secret(z.string()).min(1).describe('A token');
  const schema = z.strictObject({
    logins: z.array(z.union([z.object({ user: z.string() }), z.object({ token: token.nullable().default('') })])),
    headers: z.record(z.string(), token),
    pin: secret(z.int()),
    key: z.string(),
  });
  const settings = { logins: [{ user: 'me' }, { token: 'a' }], headers: { x: 'b' }, pin: 1234, key: 'id', old: ['c'] };
  expect(hideSecrets(schema, settings)).toEqual({
    logins: [{ user: 'me' }, { token: HIDDEN }],
    headers: { x: HIDDEN },
    pin: HIDDEN,
    key: 'id',
    old: [HIDDEN],
  });
});

test.each(['k%2Fey%2B+%C3%A9%21', 'k%2Fey%2B%20%C3%A9!'])(
  'a key is hidden in an address that a service quotes: %s',
  (escaped) => {
    const connection = { type: 'rest', url: 'https://api', auth: { type: 'apiKey', param: 'k', key: 'k/ey+ é!' } };
    expect(scrubbed(`bad request /t?k=${escaped}&page=2`, connection)).toBe(`bad request /t?k=${HIDDEN}&page=2`);
  },
);
