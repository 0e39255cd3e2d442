import { readdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { setFileRoots } from '#kits/files/file-roots';
import { tempFolder, waitFor } from '#testing';
import { expectSqlConformance } from '../../../../../tests/support/built-in-conformance.js';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { counts, Route } from '../../../../../tests/support/route.js';
import { createSqlite } from '../../../../../tests/support/sqlite.js';
import { EQUAL, verify } from '../../../../../tests/support/verify.js';

async function routeWith(sql: string) {
  const route = new Route(await createSqlite(), await DATABASES.postgres());
  await route.source.sql(sql);
  return route;
}

test('it conforms, as a source and as a target', async () => {
  await expectSqlConformance(await createSqlite(), 'decimal(12,2)');
});

/** A declaration, its values as SQL, and the type and the values that PostgreSQL must get. */
const COLUMNS: [string, string[], string, string[]][] = [
  ['INT', ['-9223372036854775808', '9007199254740993'], 'bigint', ['-9223372036854775808', '9007199254740993']],
  ['INTEGER', ['9007199254740993', '2.5', '1e30'], 'numeric', ['9007199254740993', '2.5', `1${'0'.repeat(30)}`]],
  ['INTEGER', ['1', "''", "'n/a'", '0.1', "x'00ff'"], 'text', ['1', '', 'n/a', '0.1', '\\x00ff']],
  ['REAL', ['0.1 + 0.7', '5e-324', '-9e999'], 'double precision', ['0.7999999999999999', '5e-324', '-Infinity']],
  ['DECIMAL(10,2)', ['19.9', '7', '-0.05'], 'numeric(10,2)', ['19.90', '7.00', '-0.05']],
  ['DECIMAL(10,2)', ['19.9', '0.1 + 0.2', '123456789012'], 'numeric', ['19.9', '0.30000000000000004', '123456789012']],
  ['DECIMAL(19,0)', ['9223372036854775807'], 'numeric(19,0)', ['9223372036854775807']],
  ['VARCHAR(3)', ["'😀😀😀'", "'a\"'"], 'character varying(3)', ['😀😀😀', 'a"']],
  ['VARCHAR(3)', ["'four'"], 'text', ['four']],
  ['BOOLEAN', ['1', '0'], 'boolean', ['true', 'false']],
  ['BOOLEAN', ['1', '2'], 'bigint', ['1', '2']],
  ['BLOB', ["x''", "x'00ff'", "'é'"], 'bytea', ['\\x', '\\x00ff', '\\xc3a9']],
  ['DATE', ["'2024-02-29'"], 'date', ['2024-02-29']],
  ['DATE', ["'2023-02-29'", "'0000-00-00'"], 'text', ['2023-02-29', '0000-00-00']],
  [
    'DATE',
    ["'2024-01-02'", "'2024-01-02 03:04'"],
    'timestamp without time zone',
    ['2024-01-02 00:00:00', '2024-01-02 03:04:00'],
  ],
  [
    'DATETIME',
    ["'2024-03-31 02:30:00'", "'2024-01-02T03:04:50.120'"],
    'timestamp without time zone',
    ['2024-03-31 02:30:00', '2024-01-02 03:04:50.12'],
  ],
  [
    'DATETIME',
    ["'2024-01-02T03:04:00.000Z'", "'2024-01-02 03:04:05+02:00'"],
    'timestamp with time zone',
    ['2024-01-02 03:04:00+00', '2024-01-02 01:04:05+00'],
  ],
  ['DATETIME', ["'2024-01-02 03:04:05.1234567'"], 'text', ['2024-01-02 03:04:05.1234567']],
  ['DATETIME', ['1700000000'], 'bigint', ['1700000000']],
  ['JSON', [`'{"a": 9007199254740993}'`, '7'], 'json', ['{"a": 9007199254740993}', '7']],
  ['JSON', ["'{a: 1}'"], 'text', ['{a: 1}']],
  ['', ['1', '2'], 'bigint', ['1', '2']],
  ['', ['1', '1.0', "'01'", "'NULL'"], 'text', ['1', '1.0', '01', 'NULL']],
];

test('a column gets the type that holds all its values, whatever it declares', async () => {
  const rows = [0, 1, 2, 3, 4, 5];
  const route =
    await routeWith(`CREATE TABLE t (id INTEGER PRIMARY KEY, ${COLUMNS.map(([type], at) => `c${at} ${type}`)});
    INSERT INTO t VALUES ${rows.map((id) => `(${id}, ${COLUMNS.map(([, values]) => values[id] ?? 'NULL')})`)}`);
  const { warnings } = await route.run();
  const types = await route.target.sql(
    `SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attname ~ '^c\\d' ORDER BY attnum`,
  );
  const found = await route.target.sql(`SELECT ${COLUMNS.map((_, at) => `c${at}::text`)} FROM t ORDER BY id`);
  expect(COLUMNS.map((_, at) => [types[at][0], found.flatMap((row) => row[at] ?? [])])).toEqual(
    COLUMNS.map(([, , type, values]) => [type, values]),
  );
  expect(warnings).toContain(
    'column "c2" is declared INTEGER but holds other values, such as "", so it is read as text',
  );
  expect(warnings).toContain('column "c22" holds values of several types, such as "1.0", so it is read as text');
  const masked = await route.run({
    name: 'masked',
    target: { table: 'masked' },
    columns: [{ name: 'c2', mask: { method: 'redact' } }],
  });
  expect(masked.warnings.join()).toMatch(/"c2" is declared INTEGER but holds other values, so/);
  expect(warnings.join()).not.toMatch(/"c(0|3|4|15|16|21)"/);
  expect(await verify(route)).toMatchObject(EQUAL);
});

test('any decimal, time and float is read and written exactly', async () => {
  const cents = fc.bigInt({ min: -(10n ** 15n) + 1n, max: 10n ** 15n - 1n });
  const moment = fc.date({ min: new Date('0001-01-01'), max: new Date('9999-12-31'), noInvalidDate: true });
  const rows = fc.sample(
    fc.tuple(
      cents,
      moment,
      fc.double({ noNaN: true }).filter((n) => n !== 0),
    ),
    { seed: 3, numRuns: 2000 },
  );
  const route = await routeWith('CREATE TABLE t (id INTEGER PRIMARY KEY, n DECIMAL(15,4), at DATETIME, f REAL)');
  await route.source.sql(
    `INSERT INTO t VALUES ${rows.map(([units, at, float]) => `(NULL, ${units}e-4, '${at.toISOString()}', ${float})`.replace('Infinity', '9e999'))}`,
  );
  expect((await route.run()).warnings).toEqual([]);
  const found = await route.target.sql(
    'SELECT (n * 10000)::bigint, (extract(epoch FROM at) * 1000)::bigint, f FROM t ORDER BY id',
  );
  expect(found.map(([units, at, float]) => [BigInt(units), new Date(Number(at)), Number(float)])).toEqual(rows);
  await new Route(route.target, route.source).run({ target: { table: 'back' } });
  expect(await route.source.sql('SELECT id, n, f FROM t EXCEPT SELECT id, n, f FROM back')).toEqual([]);
});

test('a value of another type that comes later widens the column, and is found in a table without rowid', async () => {
  const route = await routeWith(`CREATE TABLE t (a TEXT, b INT, n INT, PRIMARY KEY (b, a)) WITHOUT ROWID;
    INSERT INTO t VALUES ('x', 1, 1), ('y', 1, 2)`);
  const mapping = { load: 'mirror', extractors: 4, options: { compareFirst: true } };
  await route.run(mapping);
  await route.source.sql(`DELETE FROM t WHERE a = 'x'; INSERT INTO t VALUES ('z', 1, 'many')`);
  expect((await route.run(mapping)).rows).toMatchObject({ inserted: 1, deleted: 1, updated: 0 });
  expect(await route.target.sql('SELECT a, n FROM t ORDER BY a')).toEqual([
    ['y', '2'],
    ['z', 'many'],
  ]);
});

test.each(['postgres', 'sqlite'])('a column of doubles in %s is widened for an integer beyond 2^53', async (type) => {
  const route = await routeWith(
    'CREATE TABLE t (id INTEGER PRIMARY KEY, n); INSERT INTO t VALUES (1, 0.1 + 0.2), (2, 1e21)',
  );
  const own = new Route(route.source, type === 'sqlite' ? await createSqlite() : route.target);
  const mapping = { load: 'incremental_insert', incremental: { column: 'id' } };
  await own.run(mapping);
  await own.source.sql('INSERT INTO t VALUES (3, 9007199254740993)');
  await own.run(mapping);
  expect((await own.target.sql('SELECT n FROM t ORDER BY id')).flat()).toEqual([
    '0.30000000000000004',
    `1${'0'.repeat(21)}`,
    '9007199254740993',
  ]);
});

test('a primary key that holds NULLs is no key', async () => {
  const route = await routeWith(`CREATE TABLE t (id TEXT PRIMARY KEY, v); INSERT INTO t VALUES (NULL, 1), (NULL, 2)`);
  expect((await route.run()).rows).toEqual(counts({ read: 2, inserted: 2 }));
  expect((await route.attempt({ load: 'upsert' })).error.message).toContain('key');
});

test('a cursor goes by the time, however it is spelled, and a column of mixed values is refused as one', async () => {
  const route = await routeWith(`CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME, n INT);
    INSERT INTO t VALUES (1, '2024-01-02T03:00:00Z', 'x')`);
  const mapping = { load: 'incremental_insert', incremental: { column: 'at' } };
  await route.run(mapping);
  await route.source.sql(`INSERT INTO t VALUES (2, '2024-01-02 04:00:00', 1), (3, '2024-01-01 23:00:00-06:00', 2)`);
  expect(await route.run(mapping)).toMatchObject({ rows: { inserted: 2 }, watermark: '2024-01-02 05:00:00+00' });
  const { error } = await route.attempt({
    ...mapping,
    name: 'n',
    target: { table: 'n' },
    incremental: { column: 'n' },
  });
  expect(error.message).toContain('n is INT with other values, which cannot be a cursor');
});

test.each(['UTF-8', 'UTF-16le', 'UTF-16be'])(
  'odd text in %s comes through a second file unchanged',
  async (encoding) => {
    const route = new Route(await createSqlite(), await createSqlite());
    const texts = "(1, 'a' || char(0) || '\\0000\"b'), (2, char(65279) || '😀'), (3, ''), (4, '007')";
    await route.source.sql(
      `PRAGMA encoding = '${encoding}'; CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES ${texts}`,
    );
    await route.run();
    expect(await route.target.sql(`SELECT id FROM t WHERE (id, v) IN (VALUES ${texts})`)).toHaveLength(4);
    expect(await verify(route)).toMatchObject(EQUAL);
  },
);

test('text that is not UTF-8 stops the run, and can be read as bytes', async () => {
  const route = await routeWith(
    `CREATE TABLE t (id INT, v TEXT); INSERT INTO t VALUES (1, 'é'), (2, CAST(x'e941' AS TEXT))`,
  );
  expect((await route.attempt()).error).toMatchObject({
    code: 'bad_value',
    message: expect.stringContaining('column "v"'),
  });
  await route.run({ columns: [{ name: 'v', expression: 'CAST(v AS BLOB)' }] });
  expect(await route.target.sql('SELECT v::text FROM t ORDER BY id')).toEqual([['\\xc3a9'], ['\\xe941']]);
});

test.each(['WAL', 'DELETE'])(
  'tables that an application is writing in %s mode are read at one instant',
  async (mode) => {
    const route = await routeWith(`PRAGMA journal_mode = ${mode};
    CREATE TABLE a (id INTEGER PRIMARY KEY, n INT); CREATE TABLE b (id INTEGER PRIMARY KEY, n INT)`);
    // It does not wait for a lock, since that would stop the reader, which runs in this process.
    const application = new DatabaseSync(route.source.path);
    application.exec('PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 0');
    let commits = 0;
    const writing = setInterval(() => {
      try {
        application.exec('BEGIN IMMEDIATE; INSERT INTO a (n) VALUES (1); INSERT INTO b (n) VALUES (-1); COMMIT');
        commits++;
      } catch {
        if (application.isTransaction) application.exec('ROLLBACK');
      }
    }, 1);
    onTestFinished(() => (clearInterval(writing), application.close()));
    await waitFor('a commit', () => commits > 0);
    for (let round = 0; round < 2; round++) {
      const before = commits;
      const { a, b } = await route.attemptAll();
      expect([a.error, b.error, a.rows.read]).toEqual([null, null, b.rows.read]);
      expect(a.rows.read).toBeGreaterThanOrEqual(before);
      expect(commits).toBeGreaterThan(before);
    }
  },
);

test('a statement that never ends can be cancelled, and frees the file', async () => {
  const route = await routeWith('CREATE TABLE t (id INT); INSERT INTO t VALUES (1)');
  const query = 'WITH RECURSIVE s (n) AS (SELECT id FROM t UNION ALL SELECT n FROM s) SELECT max(n) AS n FROM s';
  expect((await route.attempt({ source: { query } }, AbortSignal.timeout(400))).status).toBe('cancelled');
  await route.source.sql('DROP TABLE t');
});

test('a missing file, and one of another kind, are named as such and left alone', async () => {
  const route = new Route(await createSqlite(), await createSqlite());
  expect((await route.attempt()).error).toMatchObject({ code: 'not_found' });
  expect(await readdir(dirname(route.source.path))).toEqual([]);
  await writeFile(route.source.path, 'id,name\n'.repeat(100));
  expect((await route.attempt()).error).toMatchObject({
    code: 'bad_file',
    message: expect.stringContaining('not a SQLite file'),
  });
});

test("neither a path nor a statement leads out of a server's roots", async () => {
  const [route, outside] = [new Route(await createSqlite(), await createSqlite()), await createSqlite()];
  for (const database of [route.source, outside]) await database.sql('CREATE TABLE t (id INT)');
  setFileRoots({ roots: [route.source.path, route.target.path].map(dirname), closed: [], scratch: await tempFolder() });
  onTestFinished(() => setFileRoots(undefined));
  const REFUSED = { code: 'permission_denied', message: expect.stringContaining('MILLRACE_FILE_ROOTS') };
  expect((await new Route(outside, route.target).attempt()).error).toMatchObject(REFUSED);
  expect((await new Route(route.source, outside).attempt()).error).toMatchObject(REFUSED);
  const copy = join(dirname(outside.path), 'copy.db');
  for (const preSql of [`ATTACH '${copy}' AS o`, `ATTACH '' || '${copy}' AS o`, `VACUUM INTO '${copy}'`])
    expect((await route.attempt({ preSql })).error, preSql).toMatchObject(REFUSED);
  expect(await readdir(dirname(outside.path))).toEqual(['test.db']);
  await route.run({ preSql: 'VACUUM' });
});
