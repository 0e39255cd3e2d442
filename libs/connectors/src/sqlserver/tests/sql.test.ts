import { describe, expect, test } from 'vitest';
import { connectors } from '#connectors';
import { Connections, previewRun } from '#engine';
import { fitValue, mappingSchema, withName } from '#model';
import { Cursor, Relation } from '#sql';
import { canParseSql, unparsed, THOROUGH } from '#testing';
import { SqlSource } from '#kits/database/sql-source';
import { SqlServerCatalog } from '../catalog.js';
import { ChangeTracking } from '../change-tracking.js';
import { sqlServerDialect as dialect } from '../dialect.js';
import { generatedStatements } from '../../../../../tests/support/generated-statements.js';
import { RecordingDatabase } from '../../../../../tests/support/recording-database.js';

const { capabilities } = connectors.sqlserver.target;
const typed = (type) => dialect.declaredAs('c', type);
const source = {
  table: { schema: 'dbo', name: "it's" },
  columns: [dialect.declaredAs('id', 'integer'), dialect.declaredAs('v', 'text')],
  primaryKey: ['id'],
};
const tracking = (oldest, current) => new ChangeTracking({ query: async () => [[oldest, current]] });

test.runIf(THOROUGH && (await canParseSql()))('an independent parser takes every statement as T-SQL', async () => {
  const statements = await generatedStatements(dialect, capabilities);
  const catalog = new SqlServerCatalog({ query: async (sql) => (statements.push(sql), [[null]]) });
  for (const ask of ['schemas', 'ownSchemas', 'searchPath']) await catalog[ask]();
  await Promise.all([
    catalog.tables('dbo'),
    catalog.tableColumns(source.table),
    catalog.keys(source.table),
    catalog.synonyms('dbo', 't'),
    catalog.queryColumns('SELECT 1'),
  ]);
  const { from, change, lost } = await tracking('1', '9').since(source, { watermark: '5' }, 'v > 0');
  // sqlglot does not know this one function's own syntax.
  statements.push(`SELECT ${change} ${from.replace('CHANGETABLE(CHANGES ', 'CHANGETABLE(')}`, lost);
  const whole = await tracking('1', '9').since({ ...source, primaryKey: ['v'] }, { watermark: '5' }, 'id > 0');
  statements.push(`SELECT * ${whole.from.replace('CHANGETABLE(CHANGES ', 'CHANGETABLE(')}`);
  expect(statements.length).toBeGreaterThan(500);
  // Nor the NULL that ends an ALTER COLUMN.
  const known = statements.map((sql) => sql.replace(/( ALTER COLUMN .*) NULL$/, '$1'));
  expect(await unparsed('tsql', known)).toEqual([]);
  // The parser lets these pass, and the server would not.
  expect(
    statements.filter((sql) =>
      /\bLIMIT\b|\b(TRUE|FALSE)\b|IS DISTINCT|\|\||OVER \((PARTITION BY [\w."]+)?\) AS nth/.test(sql),
    ),
  ).toEqual([]);
});

describe('a row version as the cursor', () => {
  const watermark = '0x00000000000017D4';
  const floor = { value: watermark, inclusive: false };

  test('is compared as binary, and bounded below every open transaction', () => {
    const cursor = new Cursor(dialect, 'rv', dialect.rowVersion.column);
    const rows = cursor.rowsAbove(new Relation(dialect.userSql, { table: 't' }), floor);
    expect(rows).toContain(`rv > ${watermark} AND rv < MIN_ACTIVE_ROWVERSION()`);
    expect(cursor.value('0x17D4')).toBe(watermark);
    expect(() => cursor.value('1 OR 1 = 1')).toThrow('is not hex');
  });

  test('is turned back from text inside $incremental_ss_binary$, but not in a string or brackets', () => {
    const query = "SELECT '$incremental(a)$' AS [$incremental(b)$], * FROM t WHERE $INCREMENTAL_ss_binary(t.rv)$";
    const relation = new Relation(dialect.userSql, { query });
    const cursor = new Cursor(dialect, 'hex', typed('varchar(18)'));
    expect(cursor.rowsAbove(relation, floor)).toContain(`(t.rv) > ${watermark} AND (t.rv) < MIN_ACTIVE_ROWVERSION()`);
    expect(relation.from(cursor.range(floor, '0x00000000000017ff'))).toBe(
      `FROM (SELECT '$incremental(a)$' AS [$incremental(b)$], * FROM t WHERE ((t.rv) > ${watermark} AND (t.rv) <= 0x00000000000017ff)) source WHERE 1 = 1`,
    );
  });

  test('is copied into a column that keeps its value', () => {
    expect(dialect.storedAs(dialect.rowVersion.column).native.name).toBe('varbinary(8)');
  });
});

describe('change tracking', () => {
  test.each([
    ['6', '9', /cleaned up.*state reset/],
    ['1', '4', /restored.*state reset/],
    [null, '9', /is off for dbo.it's/],
  ])('with versions %s to %s stops a run from version 5', async (oldest, current, message) => {
    await expect(tracking(oldest, current).since(source, { watermark: '5' })).rejects.toThrow(message);
  });

  test('goes on from the oldest version, and takes only a number for one', async () => {
    expect((await tracking('5', '5').since(source, { watermark: '5' })).from).toContain(`CHANGES "dbo"."it's", 5)`);
    await expect(tracking('5', '5').since(source, { watermark: '5) x' })).rejects.toThrow('is no version');
  });

  test.each([
    [[['1']], /'U' AS millrace_change FROM "dbo"."it's" UNION ALL SELECT NULL, NULL, 'T'/],
    [[], /LEFT JOIN/],
  ])('reads every row only if a text key is found respelled: %j', async (found, statement) => {
    const feed = new ChangeTracking({ query: async (sql) => (sql.startsWith('SELECT TOP') ? found : [['1', '9']]) });
    expect((await feed.since({ ...source, primaryKey: ['v'] }, { watermark: '5' })).from).toMatch(statement);
  });

  test('notices a restore whose versions have caught up, and a TRUNCATE that left the version as it was', async () => {
    const server = { fork: 'first', rows: [['1']] };
    const feed = new ChangeTracking({
      query: async (sql) => (/fork/.test(sql) ? [[server.fork]] : /TOP 1/.test(sql) ? server.rows : [['5', '5']]),
    });
    const position = await feed.position(source);
    expect((await feed.since(source, position)).from).not.toContain("'T'");
    server.rows = [];
    expect((await feed.since(source, position)).from).toContain("'T'");
    server.fork = 'second';
    await expect(feed.since(source, position)).rejects.toThrow('was restored');
  });

  test('plans again if changes were cleaned up during the read', async () => {
    const session = Object.assign(new RecordingDatabase(dialect, new Set()), { query: async () => [['1']] });
    const read = {
      selection: {},
      columns: [],
      format: 'csv',
      context: { expressions: [], from: '', snapshot: null, lost: 'lost?' },
    };
    await expect(new SqlSource(session).read(read, { slice: '' }).next()).rejects.toMatchObject({
      code: 'plan_outdated',
    });
  });
});

test.each([
  ['datetime2(3)', '2024-01-02 03:04:05.001', true],
  ['smalldatetime', '2024-01-02 03:04:00', true],
  ['smalldatetime', '2024-01-02 03:04:05', false],
  ['tinyint', '-1', false],
  ['money', '1.00005', false],
  ['real', 'NaN', false],
])('%s takes %s unchanged: %s', (type, text, fits) => {
  const column = typed(type);
  expect(fitValue(text, { kind: 'text', length: null }, column.type, dialect.limitsOf(column)) !== undefined).toBe(
    fits,
  );
});

test('a datetime takes only the milliseconds that it has', () => {
  const column = { type: dialect.columnType('datetime'), native: { name: 'datetime' } };
  const fits = (ms) => fitValue(`2024-01-02 03:04:05.${ms}`, column.type, column.type, dialect.limitsOf(column));
  expect(['000', '001', '003', '005', '007', '120'].filter(fits)).toEqual(['000', '003', '007', '120']);
});

test('a backslash before a line break stays in a literal', () => {
  expect(dialect.literal('a\\\nb')).toBe("N'a\\\\\n\nb'");
});

test('a varchar cursor is compared with a varchar of its own collation', () => {
  const collation = 'SQL_Latin1_General_CP1_CI_AS';
  const column = { type: dialect.columnType('varchar(20)'), native: { name: 'varchar(20)' }, collation };
  expect(new Cursor(dialect, 'no', column).value('INV-9')).toBe(`CAST(N'INV-9' COLLATE ${collation} AS varchar(8000))`);
});

test('a key of text with no length compares exactly, and is indexed by its beginning', () => {
  const [url, site] = [dialect.declaredAs('url', 'text'), dialect.declaredAs('site', 'integer')];
  expect(dialect.createTable('t', [site, url], { kind: 'primary key', columns: ['site', 'url'] })).toBe(
    'CREATE TABLE t ("site" int, "url" nvarchar(max) COLLATE Latin1_General_100_BIN2, ' +
      '"_millrace_key_2" AS CAST("url" AS nvarchar(200)), INDEX millrace_key ("site", "_millrace_key_2"))',
  );
  expect(dialect.sameKey('t.url', 'w.url', url)).toMatch(
    /^CAST\(t.url AS nvarchar\(200\)\) = CAST\(w.url AS nvarchar\(200\)\) AND t.url = w.url/,
  );
});

test('an upsert by another key checks the identity column, and does not set it', async () => {
  const database = new RecordingDatabase(dialect, new Set());
  const [id, ...others] = ['id', 'code', 'n'].map((name) => dialect.declaredAs(name, 'integer'));
  database.tables.set('t', [id, ...others]);
  database.tables.set('copy', [{ ...id, attributes: 'IDENTITY', isFixed: true }, ...others]);
  const connections = new Connections(
    { sqlserver: database.connector(connectors.sqlserver.target.capabilities) },
    { db: { type: 'sqlserver', host: '127.0.0.1' } },
  );
  const ends = { source: { connection: 'db', table: 't' }, target: { connection: 'db', table: 'copy' } };
  const mapping = withName(mappingSchema.parse({ ...ends, load: 'upsert', key: ['code'] }));
  const planned = (await previewRun({ mapping }, connections)).statements.join('\n');
  expect(planned).toMatch(/^SELECT 1 .* JOIN "main"."copy" t ON .*t."id" <> w."1_id".*\n+UPDATE t SET "n" = /m);
  expect(planned).not.toMatch(/"id" = w."1_id"|IDENTITY_INSERT "main"."_millrace/);
});
