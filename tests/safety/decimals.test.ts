import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DATABASES } from '../support/databases.js';
import { parquetFolder } from '../support/parquet-folder.js';
import { Route } from '../support/route.js';
import { EQUAL, verify } from '../support/verify.js';

const TABLE = 'CREATE TABLE t (id numeric PRIMARY KEY, n numeric, at serial)';
const ROWS = 'INSERT INTO t VALUES (1, 9915.24), (2.0, 10507.67)';
const INCREMENTAL = { load: 'incremental_upsert', incremental: { column: 'at' }, options: { retries: 0 } };
const THIRD = '0.33333333333333333333';

async function numbers(route: Route, query: string): Promise<(string | undefined)[]> {
  const rows = await route.target.sql(query);
  return rows.flat().map((text) => text?.replace(/(\.\d*?)0+$/, '$1').replace(/\.$/, ''));
}

describe.each(['duckdb', 'mysql'])('a decimal with no declared digits, into %s', (to) => {
  test('is a number even after an empty first load, and widens for later values', async () => {
    const route = await Route.between('postgres', to);
    await route.source.sql(TABLE);
    await route.run(INCREMENTAL);
    await route.source.sql(ROWS);
    await route.run(INCREMENTAL);
    expect(await numbers(route, 'SELECT max(n), sum(n) FROM t')).toEqual(['10507.67', '20422.91']);

    await route.source.sql(`INSERT INTO t VALUES (0.0000000001, ${THIRD})`);
    expect((await route.run(INCREMENTAL)).warnings).toContainEqual(expect.stringMatching(/"n" .* is widened/));
    expect(await numbers(route, 'SELECT min(n), count(*) FROM t')).toEqual([THIRD, '3']);
    expect(await verify(route, INCREMENTAL)).toMatchObject(EQUAL);
  });

  test.each([`'NaN'`, '1e70'])('stops at a later %s, and is text once the table is made again', async (value) => {
    const route = await Route.between('postgres', to);
    await route.source.sql(`${TABLE}; ${ROWS}`);
    await route.run(INCREMENTAL);
    await route.source.sql(`INSERT INTO t VALUES (3, 1), (4, ${value})`);
    expect((await route.attempt(INCREMENTAL)).error?.message).toMatch(/"n".*does not fit.*--recreate-target/);
    expect(await numbers(route, 'SELECT count(*) FROM t')).toEqual(['2']);

    const { warnings } = await route.run({ ...INCREMENTAL, once: { recreateTarget: true } });
    expect(warnings).toContainEqual(expect.stringMatching(/"n" is stored as text/));
    expect(await verify(route, INCREMENTAL)).toMatchObject(EQUAL);
  });
});

test('only a value that no decimal holds is rejected', async () => {
  const route = await Route.between('postgres', 'duckdb');
  const settings = { ...INCREMENTAL, rejects: { max: 5 } };
  await route.source.sql(`${TABLE}; ${ROWS}`);
  await route.run(settings);
  await route.source.sql(`INSERT INTO t VALUES (3, 'NaN'), (4, ${THIRD})`);
  expect((await route.run(settings)).rows).toMatchObject({ inserted: 1, rejected: 1 });
});

test('columns that the target already has stay as they are', async () => {
  const route = await Route.between('postgres', 'duckdb');
  await route.source.sql(`${TABLE}; ${ROWS}`);
  await route.target.sql('CREATE TABLE t (id VARCHAR, n DECIMAL(10,2), "at" INTEGER)');
  await route.run(INCREMENTAL);
  expect(await route.target.sql('SELECT id, n FROM t ORDER BY id')).toEqual([
    ['1', '9915.24'],
    ['2.0', '10507.67'],
  ]);
  await route.source.sql('INSERT INTO t VALUES (3, 0.001)');
  expect((await route.attempt(INCREMENTAL)).error?.message).toMatch(/does not fit DECIMAL\(10,2\)/);
});

test('a column whose source loses its declared digits stays a number', async () => {
  const route = await Route.between('postgres', 'duckdb');
  await route.source.sql(`CREATE TABLE t (id int PRIMARY KEY, n numeric(7,2)); ${ROWS}`);
  await route.run();
  await route.source.sql('ALTER TABLE t ALTER n TYPE numeric; INSERT INTO t VALUES (3, 0.001)');
  await route.run();
  expect(await numbers(route, 'SELECT sum(n) FROM t')).toEqual(['20422.911']);
});

test('a change feed widens a column, and finds rows by such a key', async () => {
  const route = await Route.between('postgres', 'duckdb');
  const cdc = { load: 'cdc' };
  await route.source.sql(`${TABLE}; ${ROWS}`);
  await route.run(cdc);
  await route.source.sql(`UPDATE t SET n = ${THIRD} WHERE id = 2`);
  await route.run(cdc);
  expect(await numbers(route, 'SELECT n FROM t ORDER BY id')).toEqual(['9915.24', THIRD]);
});

test('Parquet gets decimals, and its later parts never get another type', async () => {
  const route = new Route(await DATABASES.postgres(), await parquetFolder());
  const settings = { ...INCREMENTAL, load: 'incremental_insert' };
  await route.source.sql(`${TABLE}; ${ROWS}; INSERT INTO t VALUES (3, 0.000000000001)`);
  await route.run(settings);
  const totals = `SELECT max(n), sum(n) FROM '${join(route.target.path, 't/*.parquet')}'`;
  expect(await numbers(route, totals)).toEqual(['10507.67', '20422.910000000001']);
  await route.source.sql(`INSERT INTO t VALUES (4, ${THIRD})`);
  expect((await route.attempt(settings)).error?.message).toMatch(/--recreate-target/);
  await route.run({ ...settings, once: { recreateTarget: true } });
  expect(await numbers(route, totals)).toEqual(['10507.67', '20423.24333333333433333333']);
});

test('the parts of a Parquet folder keep their type when the source declares more decimals', async () => {
  const route = new Route(await DATABASES.postgres(), await parquetFolder());
  const settings = { ...INCREMENTAL, load: 'incremental_insert' };
  const parts = `'${join(route.target.path, 't/*.parquet')}'`;
  await route.source.sql('CREATE TABLE t (n numeric(8,2), at serial); INSERT INTO t VALUES (1.25)');
  await route.run(settings);
  await route.source.sql('ALTER TABLE t ALTER n TYPE numeric(10,4); INSERT INTO t VALUES (2.5)');
  await route.run(settings);
  expect(await route.target.sql(`SELECT DISTINCT scale FROM parquet_schema(${parts}) WHERE name = 'n'`)).toEqual([
    ['2'],
  ]);
  await route.source.sql('INSERT INTO t VALUES (0.0001)');
  expect((await route.attempt(settings)).error?.message).toMatch(/--recreate-target/);
  await route.run({ ...settings, once: { recreateTarget: true } });
  expect(await numbers(route, `SELECT sum(n) FROM ${parts}`)).toEqual(['3.7501']);
});

test.each(['duckdb', 'parquet'])('a transformation into %s computes with such numbers', async (to) => {
  const folder = await parquetFolder();
  const route = new Route(await DATABASES.postgres(), to === 'duckdb' ? await DATABASES.duckdb() : folder);
  await route.source.sql(`${TABLE}; ${ROWS}; INSERT INTO t VALUES (3, 0.000000000001)`);
  const columns = ['max', 'sum'].map((name) => ({ name, expression: `${name}(n)`, aggregate: true, at: 'transform' }));
  await route.run({ columns, onlyListedColumns: true });
  const table = to === 'duckdb' ? 't' : `'${join(folder.path, 't.parquet')}'`;
  expect(await numbers(route, `SELECT "max", "sum" + 1 FROM ${table}`)).toEqual(['10507.67', '20423.910000000001']);
});
