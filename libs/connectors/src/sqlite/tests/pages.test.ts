import { open, symlink } from 'node:fs/promises';
import { DatabaseSync } from '@photostructure/sqlite';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '#testing';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { Route } from '../../../../../tests/support/route.js';
import { createSqlite } from '../../../../../tests/support/sqlite.js';
import { SqliteReader } from '../reader.js';
import { HOLD_SNAPSHOT, storedTable } from '../stored-table.js';

const orNull = (values) => fc.option(values, { freq: 10 });
const moment = fc.date({ min: new Date('0001-01-01'), max: new Date('9999-12-31'), noInvalidDate: true });
const integer = fc.integer({ min: 1, max: 63 }).chain((bits) => {
  const limit = 2n ** BigInt(bits);
  return fc.bigInt({ min: -limit, max: limit - 1n });
});
const text = (maxLength) => fc.string({ unit: 'binary', maxLength, size: 'max' }).map((s) => s.replaceAll('\0', ''));
const decimal = (scale) => integer.map((units) => Number(`${units % 10n ** 14n}e-${scale}`));

const COLUMNS = {
  n: ['INT', integer],
  f: ['REAL', fc.oneof(fc.double({ noNaN: true }), fc.integer())],
  d0: ['DECIMAL(14,0)', decimal(0)],
  d2: ['DECIMAL(14,2)', decimal(2)],
  d8: ['DECIMAL(20,8)', decimal(8)],
  d15: ['DECIMAL(15,15)', decimal(15)],
  flag: ['BOOLEAN', fc.constantFrom(0n, 1n)],
  short: ['VARCHAR(5)', text(5)],
  long: ['TEXT', fc.oneof(fc.string(), text(400))],
  bytes: ['BLOB', fc.uint8Array({ minLength: 1, maxLength: 1500, size: 'max' })],
  uid: ['UUID', fc.mixedCase(fc.uuid())],
  day: ['DATE', moment.map((at) => at.toISOString().slice(0, 10))],
  local: ['DATETIME', fc.tuple(moment, fc.constantFrom(19, 21, 23)).map(([at, n]) => at.toISOString().slice(0, n))],
  zoned: [
    'DATETIME',
    fc.tuple(moment, fc.constantFrom('Z', '987+00')).map(([at, z]) => at.toISOString().replace('Z', z)),
  ],
};

async function readerOf(path: string) {
  const reader = await new SqliteReader(path).open('read');
  onTestFinished(() => reader.close());
  const columns = await reader.catalog.tableColumns({ schema: 'main', name: 't' });
  const query = { columns: columns.map((column) => ({ expression: column.name, column })), from: 'FROM t' };
  const rows = async (changes = {}) => {
    const pieces = [];
    const table = { ...(await storedTable(reader, 't', columns)), ...changes };
    for await (const piece of reader.copyOut(query, table)) pieces.push(piece);
    return Buffer.concat(pieces);
  };
  return { reader, rows, unusual: columns.filter((column) => !reader.survey.isUsual(column)).map(({ name }) => name) };
}

test.each([512, 65536])('pages of %i bytes give the very values that SQL does', async (pageBytes) => {
  const route = new Route(await createSqlite(), await DATABASES.postgres());
  const file = new DatabaseSync(route.source.path);
  file.exec(`PRAGMA page_size = ${pageBytes}; PRAGMA auto_vacuum = FULL; BEGIN;
    CREATE TABLE t (gone TEXT, id INTEGER PRIMARY KEY, ${Object.entries(COLUMNS).map(([name, [type]]) => `${name} ${type}`)})`);
  const row = fc.tuple(integer, ...Object.values(COLUMNS).map(([, values]) => orNull(values)));
  const insert = file.prepare(`INSERT OR IGNORE INTO t VALUES ('x', ?, ${Object.keys(COLUMNS).fill('?')})`);
  for (const values of fc.sample(row, { seed: pageBytes, numRuns: 400 })) insert.run(...values);
  file.exec('DELETE FROM t WHERE id % 7 = 0; ALTER TABLE t DROP gone; ALTER TABLE t ADD later TEXT; COMMIT');
  file.close();

  const { reader, rows, unusual } = await readerOf(route.source.path);
  expect(unusual).toEqual([]);
  await reader.execute(HOLD_SNAPSHOT);
  expect((await rows()).equals(await rows({ rootPage: undefined }))).toBe(true);

  await route.run();
  await route.run({ name: 'sql', source: { query: 'SELECT * FROM t' }, target: { table: 'by_sql' } });
  const rowsOf = (table) => route.target.sql(`SELECT id, later, ${Object.keys(COLUMNS)} FROM ${table} ORDER BY id`);
  const loaded = await rowsOf('t');
  expect(loaded.length).toBeGreaterThan(200);
  expect(loaded).toEqual(await rowsOf('by_sql'));
});

test('one unusual value after the first rows leaves its column to SQL', async () => {
  const pairs = [
    ['INT', '1', '1.5'],
    ['REAL', '1', "'NaN'"],
    ['BOOLEAN', '1', '2'],
    ['DECIMAL(4,2)', '1.5', '1.555'],
    ['DECIMAL(4,2)', '1.5', '100'],
    ['TEXT', "'a'", "'abc' || char(0)"],
    ['TEXT', "'a'", "CAST(x'e941' AS TEXT)"],
    ['TEXT', "'a'", "x'41'"],
    ['VARCHAR(2)', "'éé'", "'ééé'"],
    ['UUID', `'${crypto.randomUUID()}'`, `'${'g'.repeat(8)}${crypto.randomUUID().slice(8)}'`],
    ...['1900-02-29', '0000-01-01', '2024-04-31', '2024-13-01', '2024/01/01'].map((day) => [
      'DATE',
      "'2000-02-29'",
      `'${day}'`,
    ]),
    ...['24:00:00', '00:00:60', '00:00:00.', '00:00:00.1234567', '00:00:00Z', '00:00:0x'].map((time) => [
      'DATETIME',
      "'2024-01-01 00:00:00'",
      `'2024-01-01 ${time}'`,
    ]),
    ['DATETIME', "'2024-01-01 00:00:00Z'", "'2024-01-01 00:00:00+02'"],
  ];
  const { path, sql } = await createSqlite();
  await sql(`CREATE TABLE t (id INTEGER PRIMARY KEY, ${pairs.map(([type], at) => `c${at} ${type}`)});
    INSERT INTO t SELECT n, ${pairs.map(([, usual]) => usual)} FROM generate_series(1, 150) AS g (n);
    ALTER TABLE t ADD filled INT DEFAULT 5`);
  expect((await readerOf(path)).unusual).toEqual(['filled']);
  await sql(`INSERT INTO t VALUES (151, ${pairs.map(([, , unusual]) => unusual)}, 1)`);
  expect((await readerOf(path)).unusual).toEqual([...pairs.map((_, at) => `c${at}`), 'filled']);
});

test('a read keeps to its snapshot beside a log, and fails for a value that came after the survey', async () => {
  const { path, sql } = await createSqlite();
  await sql('PRAGMA journal_mode = WAL; CREATE TABLE t (n INT); INSERT INTO t VALUES (1)');
  const application = new DatabaseSync(path);
  onTestFinished(() => application.close());
  application.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  const { reader, rows, unusual } = await readerOf(path);
  const [ROW_BYTES, RENEW] = [14, `RELEASE snapshot; ${HOLD_SNAPSHOT}`];
  await reader.execute(HOLD_SNAPSHOT);
  application.exec('INSERT INTO t VALUES (2); PRAGMA wal_checkpoint(PASSIVE)');
  expect([unusual, (await rows()).length]).toEqual([[], ROW_BYTES]);
  await reader.execute(RENEW);
  expect(await rows()).toHaveLength(2 * ROW_BYTES);
  await reader.execute('RELEASE snapshot');
  application.exec("INSERT INTO t VALUES ('x'); PRAGMA wal_checkpoint(TRUNCATE)");
  await reader.execute(HOLD_SNAPSHOT);
  await expect(rows()).rejects.toMatchObject({ code: 'plan_outdated' });
});

test('rows that are still in the log are read, also through a link to the file', async () => {
  const { path, sql } = await createSqlite();
  await sql('PRAGMA journal_mode = WAL; CREATE TABLE t (n INT); INSERT INTO t VALUES (1)');
  const application = new DatabaseSync(path);
  onTestFinished(() => application.close());
  application.exec('PRAGMA wal_checkpoint(TRUNCATE); INSERT INTO t VALUES (2)');
  const link = `${await tempFolder()}/current.db`;
  await symlink(path, link);
  const { reader, rows } = await readerOf(link);
  await reader.execute(HOLD_SNAPSHOT);
  expect(await rows()).toHaveLength(2 * 14);
});

test('a damaged page is reported as SQLite reports it', async () => {
  const route = new Route(await createSqlite(), await DATABASES.postgres());
  await route.source.sql('CREATE TABLE t (n INT); INSERT INTO t SELECT n FROM generate_series(1, 5000) AS g (n)');
  const file = await open(route.source.path, 'r+');
  await file.write(Buffer.alloc(4096, 0xff), 0, 4096, 6 * 4096);
  await file.close();
  expect((await route.attempt()).error).toMatchObject({
    code: 'bad_file',
    message: expect.stringContaining('malformed'),
  });
});
