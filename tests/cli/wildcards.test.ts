import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { projectFolder, runsOf } from '../support/project-folder.js';

const SHOP = `CREATE TABLE orders (id int PRIMARY KEY, at int, note text); INSERT INTO orders VALUES (1, 1, 'a'), (2, 2, 'b');
  CREATE TABLE "sales.2024" AS SELECT 7 AS id; CREATE TABLE tmp_x (id int); CREATE TABLE _millrace_own (id int);
  CREATE VIEW seen AS SELECT 1 AS id; CREATE SCHEMA other; CREATE TABLE other.apart (id int);
  CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted DEFAULT`;
const TABLES = "SELECT table_name FROM information_schema.tables WHERE table_name NOT LIKE '_millrace%' ORDER BY 1";
const INCREMENTAL = { load: 'incremental_upsert', incremental: { column: 'at' } };

const ALL = {
  name: 'all',
  source: { connection: 'shop', table: '*', exclude: ['tmp_*'] },
  target: { connection: 'warehouse', table: 'raw_{table}' },
  overrides: [
    { tables: ['ord*'], load: 'incremental_upsert', incremental: { expression: 'nonsense' } },
    { tables: ['orders'], incremental: { column: 'at' } },
  ],
};
const ORDERS = { name: 'orders', source: { connection: 'shop', table: 'orders' }, target: { connection: 'warehouse' } };

test('a wildcard runs each table that it finds now, feeds the next one, and its tables can be named', async () => {
  const back = {
    name: 'back',
    source: { connection: 'warehouse', table: 'raw_s*' },
    target: { connection: 'shop', schema: 'copy' },
  };
  const { shop, cli, warehouse, define } = await projectFolder(SHOP, [ALL, back]);
  const first = await cli('run', '--json');
  expect(first).toMatchObject({ code: 0, stderr: expect.stringMatching(/^[^\n]*"all" passed over 1 view;.*\n?$/) });
  expect(Object.keys(runsOf(first)).sort()).toEqual([
    'all.orders',
    'all.parted',
    'all.sales.2024',
    'back.raw_sales.2024',
  ]);
  expect(await warehouse(TABLES)).toEqual([['raw_orders'], ['raw_parted'], ['raw_sales.2024']]);
  expect(await shop.rows('SELECT id FROM copy."raw_sales.2024"')).toEqual([['7']]);
  expect((await cli('state show', 'all.orders')).stdout).toBe('2\n');
  expect(await cli('state show', 'all')).toMatchObject({ code: 2, stderr: expect.stringContaining('is a wildcard') });
  expect(Object.keys(runsOf(await cli('run', 'all.sales.2024', '--json')))).toEqual(['all.sales.2024']);

  await shop.query('CREATE TABLE added AS SELECT 1 AS id');
  await define([{ ...ALL, overrides: [...ALL.overrides, { tables: ['parted'], load: 'upsert' }] }]);
  const second = await cli('run', '--json', '--concurrency', '2');
  expect(second.code).toBe(1);
  expect(runsOf(second)).toMatchObject({
    'all.added': { rows: { inserted: 1 } },
    'all.orders': { status: 'succeeded', rows: { read: 0 } },
    'all.parted': { status: 'failed' },
    'all.sales.2024': { status: 'succeeded' },
  });
});

test('files keep the dots in their names', async () => {
  const { folder, cli, warehouse, define } = await projectFolder('');
  await writeFile(join(folder, 'sales.2024.csv'), 'id,name\n1,a\n');
  const source = { connection: 'inbox', table: 'sales.2024' };
  const files = {
    source: { ...source, table: 'sales.*' },
    target: { connection: 'warehouse', table: 'raw.{table}_all' },
  };
  await define([{ source, target: { connection: 'warehouse' } }, files], { version: '1' });
  expect(await cli('run')).toMatchObject({ code: 0, stderr: '' });
  expect(await warehouse(TABLES)).toEqual([['sales.2024'], ['sales.2024_all']]);
});

test('validate refuses what could not run, and warns of mappings that undo each other', async () => {
  const into = (table: string) => ({ connection: 'warehouse', table });
  const { cli } = await projectFolder(SHOP, [
    { ...ALL, name: 'typo', overrides: [{ tables: ['parted', 'order'], extractors: 2 }] },
    { ...ALL, name: 'merged', overrides: [{ tables: ['orders'], load: 'incremental_insert' }] },
    { ...ALL, name: 'shared', target: into('one') },
    { ...ORDERS, name: 'cursor', ...INCREMENTAL, incremental: { expression: 'at + missing' } },
    { ...ORDERS, name: 'split', target: into('twice'), split: { column: 'note' } },
    { ...ORDERS, name: 'computed', target: into('c'), columns: [{ name: 'total', expression: 'id + absent' }] },
    { ...ORDERS, name: 'parts', target: into('p'), split: { column: 'idd' } },
    { ...ORDERS, name: 'again', target: into('twice') },
  ]);
  const { code, stderr } = await cli('validate');
  expect(code).toBe(2);
  expect(stderr).toContain('typo: overrides[0]: no table matches "order"; did you mean "orders"?');
  expect(stderr).toContain('merged: for table "orders": load: incremental_insert needs "incremental"');
  expect(stderr).toContain('shared: tables "orders" and "parted" would both go to one');
  expect(stderr).toMatch(/cursor: .*incremental expression.*missing/);
  expect(stderr).toMatch(/computed: .*"total": expression.*absent/);
  expect(stderr).toMatch(/parts: .*split column "idd" does not exist/);
  expect(stderr).toMatch(/split: .*split needs an integer/);
  expect(stderr).toContain('error: again: "split" and "again" both replace the rows of twice');
  expect(await cli('run', 'shared', 'split', 'again')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('both replace'),
  });
});

test('flags change one run only', async () => {
  const { shop, cli, warehouse } = await projectFolder(SHOP, [
    { ...ORDERS, ...INCREMENTAL, incremental: { column: 'at', operator: '>', lookback: 0 } },
  ]);
  const notes = async (...flags: string[]) => {
    expect((await cli('run', ...flags)).code).toBe(0);
    return (await warehouse('SELECT note FROM orders ORDER BY id')).join();
  };
  await notes();
  await shop.query('UPDATE orders SET note = upper(note)');
  expect(await notes('--from', '1', '--to', '2')).toBe('A,b');
  expect(await notes('--truncate-target')).toBe('');
  expect(await notes('--recreate-target')).toBe('A,B');
  expect(await cli('run', '--to', '2', '--truncate-target')).toMatchObject({ code: 2, stdout: '' });
});
