import { describe, expect, test } from 'vitest';
import { setWatermark } from '#engine';
import { SYSTEMS } from '../support/databases.js';
import { Route } from '../support/route.js';

const ids = async (route) => (await route.target.sql('SELECT id FROM t ORDER BY id')).flat().join(' ');

describe.each(SYSTEMS)('from %s', (from) => {
  test.each([
    ['int', 10, ['100', '90', '89', '105', '96']],
    ['timestamp', '15m', ['12:00', '11:45', '11:44', '12:05', '11:51'].map((time) => `2024-01-01 ${time}:00`)],
    ['date', '2d', ['10', '08', '07', '11', '09'].map((day) => `2024-01-${day}`)],
  ])(
    'lookback on a %s finds a row set into its window, once',
    async (type, lookback, [first, within, beyond, next, withinNext]) => {
      const route = await Route.between(from, 'postgres');
      const run = () => route.run({ load: 'incremental_insert', incremental: { column: 'changed', lookback } });
      await route.source.sql(`CREATE TABLE t (id int, changed ${type}); INSERT INTO t VALUES (1, '${first}')`);
      await run();
      await route.source.sql(`INSERT INTO t VALUES (2, '${within}'), (1, '${first}'), (4, '${next}')`);
      expect((await run()).rows.read).toBe(3);
      await route.source.sql(`INSERT INTO t VALUES (5, '${withinNext}')`);
      expect((await run()).rows.read).toBe(1);
      expect(await ids(route)).toBe('1 1 2 4 5');
      // A source whose own floor lags may find it too, and then once.
      await route.source.sql(`INSERT INTO t VALUES (3, '${beyond}')`);
      expect((await run()).rows.read + (await run()).rows.read).toBeLessThanOrEqual(1);
    },
  );

  test('a load that merges looks back as soon as it is told to', async () => {
    const route = await Route.between(from, 'postgres');
    const mapping = (lookback) => ({
      load: 'incremental_upsert',
      key: ['id'],
      incremental: { column: 'changed', lookback },
    });
    await route.source.sql('CREATE TABLE t (id int, changed int); INSERT INTO t VALUES (1, 100)');
    await route.run(mapping());
    await route.source.sql('INSERT INTO t VALUES (2, 95)');
    await route.run(mapping(10));
    expect(await ids(route)).toBe('1 2');
    expect((await route.attempt(mapping('5m'))).error.message).toContain('lookback does not suit');
  });

  test('a row at the watermark is not doubled by an edit, a dropped column or setting the same watermark', async () => {
    const route = await Route.between(from, 'postgres');
    const mapping = { load: 'incremental_insert', incremental: { column: 'changed', operator: '>=' } };
    await route.source.sql('CREATE TABLE t (id int PRIMARY KEY, changed int, v int); INSERT INTO t VALUES (1, 5, 0)');
    await route.run(mapping);
    await route.source.sql('UPDATE t SET v = 1');
    await route.run(mapping);
    await route.source.sql('ALTER TABLE t DROP COLUMN v');
    await setWatermark(route.mapping(mapping), route.connections, '5');
    await route.run(mapping);
    expect(await ids(route)).toBe('1');
  });
});

test('with no key, a wider type or a dropped column doubles no row, and hides no late one', async () => {
  const route = await Route.between('postgres', 'duckdb');
  const run = () => route.run({ load: 'incremental_insert', incremental: { column: 'changed', operator: '>=' } });
  await route.source.sql('CREATE TABLE t (id int, changed int, v numeric(5,1)); INSERT INTO t VALUES (1, 5, 2.5)');
  await run();
  await route.source.sql(
    'ALTER TABLE t ALTER v TYPE numeric(9,3), ALTER id TYPE bigint; INSERT INTO t VALUES (2, 5, 0)',
  );
  await run();
  await route.source.sql('ALTER TABLE t DROP v; INSERT INTO t VALUES (3, 5)');
  await run();
  await run();
  expect(await ids(route)).toBe('1 2 3');
});

test('with no key, no row is doubled by an expression that varies, a new mask or a new secret', async () => {
  const route = await Route.between('mysql', 'postgres');
  const mapping = { load: 'incremental_insert', incremental: { column: 'changed' } };
  const run = (secret?: string, once?: object) => {
    const columns = [
      { name: 'at', expression: 'now(6)' },
      { name: 'id', expression: 'id + 10' },
      { name: 'mail', mask: secret && { method: 'hmac', secret } },
    ];
    return route.run({ ...mapping, columns, once });
  };
  await route.source.sql(`CREATE TABLE t (id int, changed int, mail text); INSERT INTO t VALUES (2, 5, 'a')`);
  await run();
  await route.source.sql(`DELETE FROM t; INSERT INTO t VALUES (1, 5, 'a'), (2, 5, 'a')`);
  await run();
  expect(await ids(route)).toBe('11 12');
  for (const [id, secret, once] of [
    [3, 'one'],
    [4, 'two'],
    [5, 'three', { range: { from: '50' } }],
  ]) {
    await route.source.sql(`INSERT INTO t VALUES (${id}, ${id}0, 'a')`);
    await route.target.sql('UPDATE t SET mail = NULL');
    await run(secret, once);
    await run(secret);
  }
  expect(await ids(route)).toBe('11 12 13 14 15');
});

test.each([
  ['mysql', 'now(6), concat(1, rand()) `My Luck`'],
  ['postgres', 'now(), concat(1, random()) AS "My Luck" -- varies\n'],
] as const)('with no key, no row is doubled by a query on %s with columns that vary', async (from, varying) => {
  const route = await Route.between(from, 'postgres');
  const query = `SELECT changed, coalesce(id, length('now()')) AS id, ${varying} FROM t WHERE now() IS NOT NULL`;
  const mapping = { load: 'incremental_insert', incremental: { column: 'changed', operator: '>=' }, source: { query } };
  await route.source.sql('CREATE TABLE t (id int, changed int); INSERT INTO t VALUES (2, 5)');
  await route.run(mapping);
  await route.source.sql('DELETE FROM t; INSERT INTO t VALUES (1, 5), (2, 5)');
  await route.run(mapping);
  expect(await ids(route)).toBe('1 2');
});
