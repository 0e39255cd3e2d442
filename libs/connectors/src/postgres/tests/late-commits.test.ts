import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { previewRun } from '#engine';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { Route } from '../../../../../tests/support/route.js';

// With no lookback, only the open transactions hold the floor.
const mapping = (column) => ({ load: 'incremental_insert', incremental: { column, lookback: 0 } });
const TOTALS = 'SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM _millrace_seen) FROM t';

async function setUp() {
  const route = new Route(await DATABASES.postgres(), await DATABASES.postgres());
  await route.source.sql('CREATE TABLE t (id serial PRIMARY KEY, changed timestamptz DEFAULT now(), day date)');
  const other = new pg.Client(route.source.url);
  await other.connect();
  onTestFinished(() => other.end());
  return { route, other };
}

test('a transaction that has begun but not yet written holds the floor', async () => {
  const { route, other } = await setUp();
  await other.query('BEGIN');
  await route.source.sql('INSERT INTO t DEFAULT VALUES');
  await route.run(mapping('changed'));
  await other.query('INSERT INTO t DEFAULT VALUES; COMMIT');
  expect((await route.run(mapping('changed'))).rows.read).toBe(1);
  expect(await route.target.sql(TOTALS)).toEqual([['2', '2', '1']]);
});

test('a large first load records no row, and still finds the one of an open transaction', async () => {
  const { route, other } = await setUp();
  const insert = (rows) => route.source.sql(`INSERT INTO t (day) SELECT NULL FROM generate_series(1, ${rows})`);
  await insert(50_000);
  await other.query('BEGIN; INSERT INTO t DEFAULT VALUES');
  await insert(15_000);
  await route.run(mapping('id'));
  expect(await route.target.sql(TOTALS)).toEqual([['65000', '65000', '0']]);
  await other.query('COMMIT');
  expect((await route.run(mapping('id'))).rows.read).toBe(1);
  expect(await route.target.sql(TOTALS)).toEqual([['65001', '65001', '0']]);
});

test('a source that always has a transaction open still raises its floor', async () => {
  const { route, other } = await setUp();
  for (let round = 0; round < 3; round++) {
    await other.query('COMMIT; BEGIN');
    await route.source.sql('INSERT INTO t DEFAULT VALUES');
    await route.run(mapping('id'));
  }
  expect(await route.target.sql(TOTALS)).toEqual([['3', '3', '1']]);
});

test('a number that was drawn long before a first load, and is written after it, arrives', async () => {
  const { route, other } = await setUp();
  await other.query("BEGIN; SELECT nextval('t_id_seq')");
  await route.source.sql('INSERT INTO t (day) SELECT NULL FROM generate_series(1, 12000)');
  await route.run(mapping('id'));
  await other.query('INSERT INTO t (id) VALUES (1); COMMIT');
  expect((await route.run(mapping('id'))).rows.read).toBe(1);
});

test('a sequence that caches values holds the floor until the sessions that may have some have ended', async () => {
  const { route, other } = await setUp();
  const byDefault = { load: 'incremental_insert', incremental: { column: 'id' } };
  await route.source.sql('ALTER SEQUENCE t_id_seq CACHE 20');
  await other.query('INSERT INTO t DEFAULT VALUES');
  await route.source.sql('INSERT INTO t DEFAULT VALUES');
  expect((await route.run(byDefault)).watermark).toBe('21');
  await other.query('INSERT INTO t DEFAULT VALUES');
  expect((await route.run(byDefault)).rows.read).toBe(1);
  await other.end();
  await route.source.sql('INSERT INTO t (day) SELECT NULL FROM generate_series(1, 200)');
  await expect.poll(() => route.run(byDefault).then(() => route.target.sql(TOTALS))).toEqual([['203', '203', '100']]);
});

test('plan names the ways to miss a row that the settings have opened', async () => {
  const { route } = await setUp();
  const risks = async (incremental) =>
    (await previewRun({ mapping: route.mapping({ load: 'incremental_upsert', incremental }) }, route.connections))
      .risks;
  expect(await risks({ column: 'id', lookback: 0 })).toEqual([]);
  expect(await risks({ column: 'day' })).toEqual([]);
  expect(await risks({ column: 'day', operator: '>', nulls: 'ignore' })).toEqual([
    expect.stringContaining('below the watermark'),
    expect.stringContaining('equal to the watermark'),
    expect.stringContaining('is NULL'),
  ]);
  expect(await risks({ column: 'changed', lookback: 0 })).toEqual([expect.stringContaining('lookback is 0')]);
});
