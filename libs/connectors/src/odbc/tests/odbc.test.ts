import { expect, test } from 'vitest';
import { connectors } from '#connectors';
import { Connections } from '#engine';
import { hideSecrets } from '#model';
import { canParseSql, unparsed, THOROUGH } from '#testing';
import { connectionSchema } from '../../../../../tests/support/connection-schema.js';
import { InformixDialect } from '../../informix/dialect.js';
import { informixFlavor } from '../../informix/flavor.js';
import { StandardDialect } from '../dialect.js';
import { explainLoadError } from '../driver.js';
import { readValue } from '../read-values.js';
import { generatedStatements } from '../../../../../tests/support/generated-statements.js';

const faultOf = (config) =>
  new Connections(connectors, { db: config }).test('db').then(undefined, ({ code, message }) => `${code} ${message}`);

test.runIf(THOROUGH && (await canParseSql()))('every statement is plain SQL to an independent parser', async () => {
  const statements = await generatedStatements(new StandardDialect('md5(?)'), connectors.odbc.target.capabilities);
  expect(await unparsed('', statements)).toEqual([]);
});

test("Informix's statements, which no parser knows, have none of the forms that it lacks", async () => {
  const statements = await generatedStatements(new InformixDialect('md5(?)'), connectors.informix.target.capabilities);
  expect(statements.some((sql) => sql.startsWith('MERGE'))).toBe(true);
  const lacking = /\bTIMESTAMP\b|\bFETCH\b|\bOFFSET\b|ADD COLUMN|\b(TRUE|FALSE)\b|INTERVAL| % |\(VALUES|DISTINCT FROM/;
  // A grouped expression, a NULL with no type, a cast that fills a row, and a date spelled by DBDATE.
  const refused = /GROUP BY (\S+, )*\(|SELECT NULL|, NULL AS|LVARCHAR\(32739\)|CAST\(w\."\d+_day" AS L?VARCHAR/;
  expect(statements.filter((sql) => lacking.test(sql) || refused.test(sql))).toEqual([]);

  const readsItsTable = (sql) => /^INSERT INTO ("\S+") .*(FROM|JOIN) \1/s.test(sql);
  const sent = statements.flatMap((sql) => {
    const { before = [], counted = sql } = informixFlavor.rewrite(sql) ?? {};
    return [...before, counted];
  });
  expect([statements.some(readsItsTable), sent.filter(readsItsTable)]).toEqual([true, []]);
});

test("Informix's login is repeated with the database's locale", async () => {
  const connect = async (config) => {
    const attributes = informixFlavor.connectionString(config);
    const locales = [['shop', 'de_DE.57372']];
    if (attributes.includes('=sysmaster;')) return { query: async () => locales, close: async () => undefined };
    if (attributes.includes('DB_LOCALE=de_DE.57372')) return 'logged in';
    throw { odbcErrors: [{ state: 'HY000', code: -23197, message: 'Database locale information mismatch.' }] };
  };
  expect(await informixFlavor.logIn({ url: 'informix://etl@db/Shop' }, connect)).toBe('logged in');
});

test('a missing package, unixODBC or driver is named', async () => {
  expect(await faultOf({ type: 'informix', driver: '/no/such/driver.so', password: 'hunter2' })).toMatch(
    /^invalid_config connection "db": (the optional package "odbc" is not installed|the ODBC driver or data source was not)/,
  );
  const noLibrary = new Error('libodbc.so.2: cannot open shared object file: No such file or directory');
  expect(explainLoadError(noLibrary).message).toMatch(/^unixODBC is not installed/);
});

test('a password cannot add an attribute, and is never shown', () => {
  const config = { type: 'informix', url: 'informix://etl@db/shop?Server=ol&DELIMIDENT=n', password: 'a};UID=root' };
  expect(informixFlavor.connectionString(config)).toBe(
    'Database=shop;UID=etl;PWD={a}};UID=root};Host=db;Service=9088;Protocol=onsoctcp;DELIMIDENT=y;CLIENT_LOCALE=en_US.utf8;NeedODBCTypesOnly=1;Server=ol;',
  );
  const hidden = hideSecrets(connectionSchema, {
    type: 'odbc',
    url: 'odbc://db/x?PWD=hunter2',
    connectionString: 'Token=hunter2',
  });
  expect(JSON.stringify(hidden)).not.toContain('hunter2');
});

test('a value gets its one spelling, or is refused', () => {
  const read = (text, type) => readValue(text, new StandardDialect().declaredAs('v', type));
  expect(read('2024-01-02-03.04.05.120000', 'timestamp')).toBe('2024-01-02 03:04:05.12');
  expect(read('-.50', 'decimal(3,2)')).toBe('-0.50');
  expect(read('0.10000000149011612', 'real')).toBe('0.1');
  expect(() => read('01/02/2024', 'date')).toThrow('column "v"');
  expect(() => read('2024-01-02 03:04:05+02', 'timestamp')).toThrow('column "v"');
  expect(() => read('0.1234567', 'decimal(28,6)')).toThrow('column "v"');
});
