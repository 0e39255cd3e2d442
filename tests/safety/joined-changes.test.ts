import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Estate } from '../support/estate.js';
import { LocalSalesforce } from '../support/web/local-salesforce.js';

const target = { connection: 'dw', table: 'result' };
const incremental = { column: 'version', lookback: 0, operator: '>' };
const sale = { alias: 's', connection: 'src', table: 'sale', incremental };
const shop = { alias: 'p', connection: 'src', table: 'shop', condition: 'p.id = s.shop' };
const joined = (entry = {}) => ({
  source: { from: [sale, { ...shop, ...entry }] },
  columns: [{ name: 'id', expression: 's.id' }, { name: 'town' }],
  load: 'incremental_upsert',
  target,
});
const total = { name: 'total', expression: 'sum(amount)', aggregate: true, type: 'bigint' };
const totals = { source: { from: [sale] }, columns: [{ name: 'shop' }, total], load: 'incremental_upsert', target };

async function setUp(from = 'postgres', to = 'postgres') {
  const estate = await Estate.of({ src: from, dw: to });
  const { src } = estate.databases;
  await src.sql(`CREATE TABLE sale (id int PRIMARY KEY, shop int, amount int, version int);
    CREATE TABLE shop (id int, town varchar(9), visits int); INSERT INTO shop VALUES (1, 'Oslo', 0), (2, 'Bern', 0);
    INSERT INTO sale VALUES (1, 3, 1, 1), (2, 1, 20, 2), (3, 1, 300, 3), (4, 2, 4000, 4)`);
  const rows = async (columns) => (await estate.rows('dw', `SELECT ${columns}`)).join(', ');
  return { estate, src, rows };
}

describe.each([
  ['postgres', 'duckdb'],
  ['mysql', 'postgres'],
  ['duckdb', 'mysql'],
])('from %s into %s', (from, to) => {
  test('a changed entry and a late partner reach a join that merges, and an unused column costs nothing', async () => {
    const { estate, src, rows } = await setUp(from, to);
    await estate.run(joined());
    await src.sql('UPDATE shop SET visits = 1');
    expect((await estate.run(joined())).rows.read).toBe(0);
    await src.sql("UPDATE shop SET town = 'Bodo' WHERE id = 1; INSERT INTO shop VALUES (3, 'Rome', 0)");
    await estate.run(joined());
    expect(await rows('id, town FROM result')).toBe('1 Rome, 2 Bodo, 3 Bodo, 4 Bern');
    expect(await estate.run(joined())).toMatchObject({ rows: { read: 0 }, warnings: [] });
  });

  test('a row that leaves a group leaves its total, and an empty group goes', async () => {
    const { estate, src, rows } = await setUp(from, to);
    await estate.run(totals);
    await src.sql('UPDATE sale SET shop = 2, version = 5 WHERE id IN (1, 2)');
    expect((await estate.run(totals)).rows).toMatchObject({ updated: 2, deleted: 1 });
    expect(await rows('shop, total FROM result')).toBe('1 300, 2 4021');
    expect((await estate.run(totals)).rows.read).toBe(0);
  });
});

test('a changed file reaches a join by cursor and one by log, but no load that inserts or opts out', async () => {
  const { estate, rows } = await setUp();
  const byFile = joined({ connection: 'inbox' });
  const [, file] = byFile.source.from;
  const mappings = {
    merged: byFile,
    logged: { ...byFile, load: 'cdc', source: { from: [{ ...sale, incremental: undefined, changes: 'cdc' }, file] } },
    inserted: { ...byFile, load: 'incremental_insert' },
    frozen: { ...byFile, options: { detectJoinedChanges: false } },
  };
  for (const town of ['Oslo', 'Bodo']) {
    await estate.file('shop.csv', `id,town\n2,${town}\n`);
    for (const [name, mapping] of Object.entries(mappings))
      await estate.run({ ...mapping, name, target: { ...target, table: name } });
  }
  const towns = await Promise.all(Object.keys(mappings).map((name) => rows(`town FROM ${name}`)));
  expect(towns).toEqual(['Bodo', 'Bodo', 'Oslo', 'Oslo']);
});

test('a changed record of a web service reaches a join', async () => {
  const { estate, rows } = await setUp();
  const service = await new LocalSalesforce().start();
  estate.configs.crm = service.asDatabase().connection;
  service.add({ Name: 'Oslo' });
  const mapping = {
    ...joined({ connection: 'crm', table: 'Account', condition: 's.shop = 2' }),
    columns: [{ name: 'id', expression: 's.id' }, { name: 'Name' }],
  };
  await estate.run(mapping);
  expect((await estate.run(mapping)).rows.read).toBe(0);
  service.records.Account[0].Name = 'Bodo';
  await estate.run(mapping);
  expect(await rows('"Name" FROM result')).toBe('Bodo');
});

test('a change that an earlier mapping of the same transaction loads reaches the join in that run', async () => {
  const { estate, src, rows } = await setUp();
  const dimension = { name: 'shops', source: { connection: 'src', table: 'shop' }, target: { connection: 'dw' } };
  const both = [dimension, joined({ connection: 'dw' })];
  await estate.attempt(both);
  await src.sql("UPDATE shop SET town = 'Bodo'");
  await estate.attempt(both);
  expect(await rows('DISTINCT town FROM result')).toBe('Bodo');
});

test('history closes a group that a changed entry has emptied', async () => {
  const { estate, src, rows } = await setUp();
  const mapping = { ...joined(), columns: [{ name: 'town' }, total], load: 'scd2' };
  await estate.run(mapping);
  await src.sql("UPDATE shop SET town = 'Oslo'");
  await estate.run(mapping);
  expect(await rows('town, total, si_current_flg FROM result')).toBe('Bern 4000 N, Oslo 320 N, Oslo 4320 Y');
});

test.each([
  ['keep', '1 320, 2 4000, 3 1'],
  ['delete', '1 320, 2 4000'],
])('totals of purged rows stop the run until emptyGroups is %s', async (emptyGroups, expected) => {
  const { estate, src, rows } = await setUp();
  await estate.run(totals);
  await src.sql('DELETE FROM sale WHERE id = 1');
  await expect(estate.run(totals)).rejects.toThrow('set options.emptyGroups');
  await estate.run({ ...totals, options: { emptyGroups } });
  expect(await rows('shop, total FROM result')).toBe(expected);
});

test('totals of files follow a corrected file, and stop for one that was archived', async () => {
  const { estate, rows } = await setUp();
  const source = { connection: 'inbox', table: 'sale', file: { group: { pattern: '_(.*)', columns: ['day'] } } };
  const mapping = { ...totals, source, incremental: { column: 'version' } };
  await estate.file('sale_2024-01-01.csv', 'shop,amount,version\n1,1,1\n');
  await estate.file('sale_2024-01-02.csv', 'shop,amount,version\n2,20,2\n');
  await estate.run(mapping);
  await estate.file('sale_2024-01-02.csv', 'shop,amount,version\n3,20,3\n');
  await estate.run(mapping);
  expect(await rows('shop, total FROM result')).toBe('1 1, 3 20');
  await rm(join(estate.folders.inbox, 'sale_2024-01-01.csv'));
  await expect(estate.run(mapping)).rejects.toThrow('set options.emptyGroups');
});

test('a large entry is passed over only while nothing is written to its table', async () => {
  const { estate, src, rows } = await setUp();
  await src.sql("INSERT INTO shop SELECT i, 'Rome', 0 FROM generate_series(10, 50010) i");
  await estate.run(joined());
  expect((await estate.run(joined())).rows.read).toBe(0);
  expect(await rows("content FROM _millrace_state WHERE mapping = 'm'")).toMatch(/"value":"\w+","version":"\w+"/);
  await src.sql("UPDATE shop SET town = 'Bodo' WHERE id = 2");
  // The server's statistics follow a moment after the commit.
  await expect.poll(async () => (await estate.run(joined())).rows.updated, { timeout: 60_000 }).toBe(1);
});
