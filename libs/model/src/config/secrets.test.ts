import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HIDDEN, hideSecrets, scrubSecrets } from './secrets.js';

test('no part of a password in a url is shown, escaped or not', () => {
  const password = fc.string({ unit: fc.constantFrom(...'QZ@:/?#%&$. '), minLength: 1 });
  const property = fc.property(password, (text) => {
    const connection = { type: 'postgres', url: `postgres://me:${text}@db:5432/shop` };
    expect(hideSecrets(connection).url).toBe(`postgres://me:${HIDDEN}@db:5432/shop`);
    expect(scrubSecrets(`cannot use (${text})`, connection)).not.toMatch(/[QZ]/);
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
  expect(hideSecrets(connection)).toEqual({
    type: 'postgres',
    url: `postgres://db/shop?password=${HIDDEN}&user=me`,
    password: HIDDEN,
    tls: { key: HIDDEN, ca: 'CA' },
  });
  expect(scrubSecrets('refused "a!b" and "e"', connection)).toBe(`refused "${HIDDEN}" and "${HIDDEN}"`);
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
])('the secret of %s is neither shown nor repeated in an error', (url) => {
  expect(hideSecrets({ type: 'odbc', url }).url).not.toContain('SESAME');
  expect(scrubSecrets('the driver refuses SESAME', { type: 'odbc', url })).toBe(`the driver refuses ${HIDDEN}`);
});

test('the ODBC attributes that hold no secret stay readable', () => {
  const connection = { type: 'odbc', url: 'odbc://db/x?Driver=PostgreSQL Unicode&BoolsAsChar=0', dsn: 'main' };
  expect(hideSecrets(connection)).toEqual(connection);
  expect(hideSecrets({ type: 'odbc', dsn: 'main;Jwt=SESAME' }).dsn).toBe(`main;Jwt=${HIDDEN}`);
});

test('one attribute of a connection string is removed from an error, however the driver quotes it', () => {
  const connection = { type: 'odbc', password: 'Q}Z', connectionString: 'Server=db;Jwt={Z;}}Q};Pem=QQ\nZZ' };
  expect(scrubSecrets('db refuses {Q}}Z}, Z;}Q and QQ ZZ', connection)).toBe(
    `db refuses {${HIDDEN}}, ${HIDDEN} and ${HIDDEN}`,
  );
});
