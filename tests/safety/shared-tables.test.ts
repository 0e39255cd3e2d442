import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connectors } from '#connectors';
import { Connections, proposeMappings, conflictsOf, TargetTables } from '#engine';
import { tempFolder } from '#testing';
import { projectFolder } from '../support/project-folder.js';
import { Route, type Settings } from '../support/route.js';

const TABLES =
  'CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY); INSERT INTO t VALUES (1); INSERT INTO u VALUES (2)';
const FROM_U = { source: { table: 'u' } };
const BY_ID = { incremental: { column: 'id' } };

test('mappings are rivals if one would remove rows that the other does not bring back', async () => {
  const route = await Route.between('postgres', 'postgres');
  await route.source.sql(TABLES);
  const connections = new Connections(connectors, { ...route.configs, alias: route.target.connection });
  const cases: [rivals: boolean, first: Settings, second: Settings][] = [
    [true, {}, FROM_U],
    [true, { load: 'mirror', target: { scope: 'id = 1' } }, { ...FROM_U, load: 'cdc' }],
    [true, { load: 'scd2' }, { ...FROM_U, load: 'append', options: { beforeLoad: 'delete' } }],
    [true, { target: { scope: 'id = 1' } }, { ...FROM_U, target: { scope: 'id = 1' } }],
    [true, {}, { ...FROM_U, target: { table: 'public.T' } }],
    [true, {}, { ...FROM_U, target: { connection: 'alias' } }],
    [true, { source: { table: '*' }, target: { table: '{table}' } }, FROM_U],
    [true, {}, { ...FROM_U, ...BY_ID, load: 'incremental_upsert' }],
    [true, {}, { ...BY_ID, load: 'incremental_insert' }],
    [false, { target: { scope: 'id = 1' } }, { ...FROM_U, target: { scope: 'id = 2' } }],
    [false, {}, { ...FROM_U, load: 'append' }],
    [false, {}, { ...BY_ID, load: 'incremental_upsert' }],
    [false, {}, { ...FROM_U, target: { schema: 'other' } }],
    [false, { source: { table: 'u' } }, { ...FROM_U, target: { connection: 'from' } }],
  ];
  for (const [rivals, first, second] of cases) {
    const pair = [route.mapping(first), route.mapping({ ...second, name: 'second' })];
    for (const mapping of pair) {
      const found = await conflictsOf(mapping, new TargetTables(pair, connections));
      expect(found.length > 0, JSON.stringify([mapping.name, first, second])).toBe(rivals);
    }
  }
});

test('a run of either rival is refused, though the other is not asked for', async () => {
  const into = (table: string, scope?: string): object => ({
    name: table,
    source: { connection: 'shop', table },
    target: { connection: 'warehouse', table: 'both', scope },
  });
  const { cli, define, warehouse } = await projectFolder(TABLES, [into('t'), into('u')]);
  expect(await cli('run', 'u')).toMatchObject({ code: 2, stderr: expect.stringContaining('target.scope') });
  await define([into('t', 'id = 1'), into('u', 'id = 2')]);
  await cli('run');
  expect(await warehouse('SELECT count(*) FROM "both"')).toEqual([['2']]);
  expect((await cli('run', 't', '--truncate-target')).stdout).toContain(
    '2 earlier rows cleared; with --truncate-target',
  );
});

test.each(['postgres', 'mysql', 'duckdb'] as const)('a run into %s tells how many rows it cleared', async (to) => {
  const route = await Route.between('postgres', to);
  await route.source.sql(`${TABLES}; INSERT INTO t VALUES (3)`);
  expect(await route.run()).toMatchObject({ cleared: undefined, options: undefined });
  expect((await route.run({ target: { scope: 'id = 1' }, source: { filter: 'id = 1' } })).cleared).toBe(1);
  for (const once of [{ truncateTarget: true }, { recreateTarget: true }]) {
    expect(await route.run({ load: 'upsert', once })).toMatchObject({
      cleared: 2,
      options: once,
      rows: { deleted: 0 },
    });
  }
});

test('generate loads daily files once each, and keeps clear of the tables of other mappings', async () => {
  const path = await tempFolder();
  await mkdir(join(path, 'in'));
  for (const name of ['sales_2024-01-01', 'sales_2024-01-02', 'stock_2024-01-01'])
    await writeFile(join(path, `${name}.csv`), 'id\n1\n');
  await writeFile(join(path, 'in', 'sales.csv'), 'id\n1\n');
  const route = await Route.between('postgres', 'duckdb');
  const connections = new Connections(connectors, {
    ...route.configs,
    drops: { type: 'file', path, group: { pattern: '_(\\d{4}-\\d\\d-\\d\\d)$', columns: ['day'] } },
    single: { type: 'file', path: join(path, 'in') },
  });
  const daily = await proposeMappings({ source: 'drops', target: 'to', tables: ['s*'] }, connections);
  expect(daily.mappings).toMatchObject(Array(2).fill({ load: 'incremental_insert', incremental: { by: 'file' } }));
  const stored = [route.mapping({ target: { table: 'main.sales' } })];
  expect((await proposeMappings({ source: 'single', target: 'to' }, connections, stored)).mappings).toMatchObject([
    { load: 'full_refresh', target: { table: 'sales_2' } },
  ]);
});

test('a parent whose children are at both ends must say which rows it means', async () => {
  const route = await Route.between('postgres', 'postgres');
  const family = 'CREATE TABLE t (id int); CREATE TABLE kid () INHERITS (t)';
  await route.target.sql(family);
  await route.source.sql(`${family}; INSERT INTO t VALUES (1); INSERT INTO kid VALUES (2)`);
  await route.run({ name: 'kid', source: { table: 'kid' }, target: { table: 'kid' } });
  const own = { ownRowsOnly: true };
  for (const unclear of [{}, { source: own }])
    expect((await route.attempt(unclear)).error?.message).toContain('ownRowsOnly');
  await route.run({ source: own, target: own });
  expect(await route.target.sql('SELECT tableoid::regclass, id FROM t ORDER BY id')).toEqual([
    ['t', '1'],
    ['kid', '2'],
  ]);
  await route.run({ source: { ownRowsOnly: false } });
  expect(await route.target.sql('SELECT count(*) FROM ONLY t')).toEqual([['2']]);
});
