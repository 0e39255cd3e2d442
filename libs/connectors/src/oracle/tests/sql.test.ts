import { expect, test } from 'vitest';
import { connectors } from '#connectors';
import { Connections, previewRun } from '#engine';
import { fitValue, mappingSchema, withName } from '#model';
import { compileQuery } from '#sql';
import { canParseSql, THOROUGH, unparsed } from '#testing';
import { OracleCatalog } from '../catalog.js';
import { oracleDialect as dialect } from '../dialect.js';
import { shortNamesDialect } from '../short-names.js';
import { loginOf } from '../login.js';
import { generatedStatements } from '../../../../../tests/support/generated-statements.js';
import { RecordingDatabase } from '../../../../../tests/support/recording-database.js';

const { capabilities } = connectors.oracle.target;

/** sqlglot has no PL/SQL, so it gets the statements that a block runs. */
const unwrapped = (sql) =>
  sql.startsWith('BEGIN ')
    ? [...sql.matchAll(/EXECUTE IMMEDIATE '((?:[^']|'')*)'/g)].map(([, inner]) => inner.replaceAll("''", "'"))
    : [sql];

test.runIf(await canParseSql())("an independent parser takes every statement as Oracle's SQL", async () => {
  const statements = (await generatedStatements(dialect, capabilities)).flatMap(unwrapped);
  const catalog = new OracleCatalog({ query: async (sql) => (statements.push(sql), [['x']]) });
  const table = { schema: 'S', name: "it's" };
  for (const ask of ['identity', 'location', 'schemas', 'ownSchemas', 'searchPath']) await catalog[ask]();
  await Promise.all([catalog.tables('S'), catalog.tableColumns(table), catalog.keys(table)]);
  expect(statements.length).toBeGreaterThan(500);
  // Nor does it know a schema before an index's name, or MODIFY.
  const known = statements.map((sql) =>
    sql.replace('CREATE INDEX "main".', 'CREATE INDEX ').replace(' MODIFY (', ' ADD ('),
  );
  expect(await unparsed('oracle', known)).toEqual([]);
  // The parser lets these pass, and the server would not.
  const refused =
    /\bLIMIT\b|\b(TRUE|FALSE)\b|IS DISTINCT| % |[")] AS [wt]\b|[ .]_\w|= ''(?!')|IF EXISTS|^TRUNCATE|CAST\(NULL AS N?[BC]LOB/;
  expect(statements.filter((sql) => refused.test(sql) || /^SELECT (?!.*\bFROM\b)/s.test(sql))).toEqual([]);
});

test('new tables and columns are in upper case, unless the mapping says otherwise', async () => {
  const database = new RecordingDatabase(dialect, new Set());
  database.tables.set('orders', [dialect.declaredAs('id', 'int')]);
  const connections = new Connections(
    { oracle: database.connector(capabilities) },
    { db: { type: 'oracle', host: '127.0.0.1' } },
  );
  const planned = async (target) => {
    const mapping = withName(
      mappingSchema.parse({
        source: { connection: 'db', table: 'orders' },
        target: { connection: 'db', table: 'copy', ...target },
      }),
    );
    return (await previewRun({ mapping }, connections)).statements.join('\n');
  };
  expect(await planned({})).toContain('CREATE TABLE "main"."COPY" ("ID" NUMBER(10,0), "SI_INSERT_DATE"');
  expect(await planned({ nameCase: 'keep' })).toContain(
    'CREATE TABLE "main"."copy" ("id" NUMBER(10,0), "si_insert_date"',
  );
});

test('text with no length is indexed as a key, and compared as a scope, a check, a join and a group need it', async () => {
  const database = new RecordingDatabase(dialect, new Set());
  const columns = ['code', 'region'].map((name) => dialect.declaredAs(name, 'text'));
  database.tables.set('orders', columns);
  const connections = new Connections(
    { oracle: database.connector(capabilities) },
    { db: { type: 'oracle', host: '127.0.0.1' } },
  );
  const mapping = mappingSchema.parse({
    source: { connection: 'db', table: 'orders' },
    target: { connection: 'db', table: 'copy', scope: "region IN ('region = 1') AND code <> 'x'" },
    key: ['code'],
    rejects: { checks: [{ name: 'c', condition: "'?' != region AND length(region) < 9000" }] },
  });
  const plan = async (load) =>
    (await previewRun({ mapping: withName({ ...mapping, load }) }, connections)).statements.join('\n');
  const planned = await plan('mirror');
  expect(planned).toMatch(/CREATE TABLE "main"."COPY" \("CODE" VARCHAR2\(4000 CHAR\), "REGION" CLOB.*CREATE INDEX/);
  database.tables.set('COPY', [dialect.declaredAs('CODE', 'varchar(9)'), dialect.declaredAs('REGION', 'text')]);
  expect(await plan('full_refresh')).toContain("TO_CHAR(region) IN ('region = 1') AND code <> 'x'");
  expect(planned).toContain("'?' != TO_CHAR(region) AND length(region) < 9000");

  const rows = { kind: 'landed', schema: 'main', input: { workTable: 'w', columns }, names: ['code', 'region'] };
  const named = (alias, column) => ({ alias, column });
  const query = compileQuery(dialect, {
    entries: [
      { alias: 'a', join: 'inner', rows },
      { alias: 'b', join: 'inner', rows, on: { expression: [named('a', 'code'), ' = ', named('b', 'code')] } },
    ],
    where: [],
    columns: [
      { name: 'region', expression: [named('a', 'region')] },
      { name: 'n', expression: ['sum(length(', named('b', 'region'), '))'], aggregate: true },
    ],
  });
  expect(query).toMatch(/^SELECT TO_CHAR\("a"."region"\) AS "region", sum\(length\("b"."region"\)\)/);
  expect(query).toMatch(/ON TO_CHAR\("a"."code"\) = TO_CHAR\("b"."code"\) .* GROUP BY TO_CHAR\("a"."region"\)$/);
});

test.runIf(THOROUGH)('below COMPATIBLE 12.2, only the renaming of a replaced table needs a long name', async () => {
  const statements = (await generatedStatements(shortNamesDialect, capabilities)).flatMap(unwrapped);
  const names = statements.flatMap(
    (sql) => sql.replace(/"[^"]*"|'[^']*'/g, (text) => (text[0] === '"' ? text : '')).match(/\w{31,}/g) ?? [],
  );
  expect(statements.join()).toMatch(/"_millrace_w_[\da-f]{18}"/);
  expect(names.filter((name) => !/^_millrace_[ox]_/.test(name))).toEqual([]);
});

test.each([
  ['NUMBER', `0.000${'7'.repeat(38)}`, true],
  ['NUMBER', `-${'7'.repeat(38)}000`, true],
  ['NUMBER', '0', true],
  ['NUMBER', `7.${'7'.repeat(38)}`, false],
  ['NUMBER', 'NaN', false],
  ['NUMBER(5,-2)', '1200', true],
  ['NUMBER(5,-2)', '1230', false],
  ['VARCHAR2(3 BYTE)', 'éé', false],
  ['VARCHAR2(3 CHAR)', 'éé', true],
])('%s takes %s unchanged: %s', (type, text, fits) => {
  const column = dialect.declaredAs('c', type);
  expect(fitValue(text, { kind: 'text', length: null }, column.type, dialect.limitsOf(column)) !== undefined).toBe(
    fits,
  );
});

test('a long literal is made of pieces that each fit, and no list has more than 1,000 items', () => {
  const text = "🌊'".repeat(1500);
  const pieces = [...dialect.literal(text).matchAll(/TO_CLOB\('((?:[^']|'')*)'\)/g)].map(([, piece]) =>
    piece.replaceAll("''", "'"),
  );
  expect(pieces.join('')).toBe(text);
  expect(Math.max(...pieces.map((piece) => Buffer.byteLength(piece)))).toBeLessThanOrEqual(4000);
  expect(dialect.isAmong('x', Array(2001).fill('1')).split(' OR ')).toHaveLength(3);
});

test("a semicolon in a q'…' string ends no statement", () => {
  expect(dialect.userSql.splitStatements("SELECT q'[it's; so]' FROM dual; COMMIT")).toHaveLength(2);
});

test('a login names a service or a SID, and nothing can be slipped into its descriptor', () => {
  const descriptor = (config) => loginOf({ type: 'oracle', ...config }).connectString;
  expect(descriptor({ url: 'oracle://u:p@127.0.0.1/shop' })).toMatch(/PROTOCOL=TCP\).*PORT=1521.*SERVICE_NAME=shop\)/);
  expect(descriptor({ url: 'oracle://u:p@db.example?sid=ORCL' })).toMatch(
    /PROTOCOL=TCPS.*PORT=2484.*\(SID=ORCL\).*DN_MATCH=TRUE/,
  );
  expect(() => descriptor({ host: '127.0.0.1' })).toThrow('either a service name');
  expect(() => descriptor({ host: '127.0.0.1', database: 'a)(SERVER=x' })).toThrow('a character that none can have');
});
