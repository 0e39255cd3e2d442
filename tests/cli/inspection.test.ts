import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { millrace, THOROUGH } from '#testing';
import { DATABASES, SYSTEMS } from '../support/databases.js';
import { projectFolder, runsOf } from '../support/project-folder.js';

const SHOP = `CREATE TABLE orders (id int PRIMARY KEY, updated_at timestamp NOT NULL, note text);
  INSERT INTO orders VALUES (1, '2024-01-01', NULL), (2, '2024-01-02', e'a\\x1b[2J')`;
const ORDERS = { name: 'orders', source: { connection: 'shop', table: 'orders' }, target: { connection: 'warehouse' } };

const linesOf = ({ stdout }: { stdout: string }) =>
  stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

test('plan shows each mapping that it can, and changes nothing', async () => {
  const { cli, folder } = await projectFolder(SHOP, [
    { ...ORDERS, name: 'gone', source: { connection: 'shop', table: 'gone' } },
    {
      ...ORDERS,
      load: 'incremental_upsert',
      incremental: { column: 'updated_at' },
      extractors: 2,
      split: { column: 'id' },
    },
  ]);
  const shown = await cli('plan');
  expect(shown).toMatchObject({ code: 1, stderr: expect.stringMatching(/gone: .*does not exist/) });
  expect(shown.stdout).toMatch(
    /incremental_upsert into main.orders.*2024-01-02 00:00:00 after.*id mod 2 = 1.*CREATE TABLE/s,
  );
  const [ranged] = linesOf(await cli('plan', 'orders', '--json', '--from', '2023-05-06'));
  expect(ranged.partitions[0].statement).toContain('2023-05-06');
  expect(existsSync(join(folder, 'warehouse.duckdb'))).toBe(false);
});

test('browse lists tables and views, and shows first rows without acting on the terminal', async () => {
  const { cli, folder } = await projectFolder(`${SHOP}; CREATE SCHEMA b; CREATE MATERIALIZED VIEW b.seen AS SELECT 1`);
  expect((await cli('browse', 'shop')).stdout).toBe('kind   name\nview   b.seen\ntable  public.orders\n');
  expect((await cli('browse', 'shop', 'orders')).stdout).toMatch(
    /id +integer +primary key.*00 +NULL\n.*a\uFFFD\[2J\n$/s,
  );
  expect(await cli('browse', 'shop', 'order')).toMatchObject({ code: 2, stderr: expect.stringContaining('"orders"?') });
  await writeFile(join(folder, 'a.b.csv'), 'zip,n\n00420,1\n00421,2\n');
  expect(linesOf(await cli('browse', 'inbox', 'a.b', '--json', '--limit', '1'))[0].rows).toEqual([['00420', '1']]);
});

test('generate prints a project that validates and runs, with no secret and no resolved variable', async () => {
  const { cli, folder, env, define, warehouse } = await projectFolder(`${SHOP}; CREATE TABLE "Orders" AS SELECT 1 AS n;
    CREATE TABLE "a.\${b}: #" AS SELECT 1 AS n; CREATE SCHEMA other; CREATE VIEW other.orders AS SELECT 1 AS n`);
  const { stdout, stderr } = await cli('generate', '--source', 'shop', '--target', 'warehouse');
  expect(stderr).toBe('');
  expect(parse(stdout).connections.shop.url).toBe('${SHOP_URL}');
  expect(parse(stdout).mappings[3]).toEqual({
    name: 'orders_2',
    source: { connection: 'shop', table: 'orders' },
    target: { connection: 'warehouse', table: 'orders_2' },
    load: 'incremental_upsert',
    key: ['id'],
    incremental: { column: 'updated_at', operator: '>=' },
    split: { column: 'id' },
  });
  const generated = join(folder, 'generated.yaml');
  await writeFile(generated, stdout);
  expect(await millrace(['validate', generated], { env })).toMatchObject({ code: 0, stderr: '' });
  const runs = await millrace(['run', generated, '--json'], { env });
  expect(runs.code).toBe(0);
  expect(Object.keys(runsOf(runs))).toEqual(['other.orders', 'Orders', 'a.${b}: #', 'orders_2']);
  expect(await warehouse('SELECT n FROM other.orders UNION ALL SELECT n FROM "a.${b}: #"')).toEqual([['1'], ['1']]);

  const target = { type: 'postgres', url: 'postgres://me:hunter2@127.0.0.1/db', password: 987654 };
  await define([], { connections: { shop: { type: 'postgres', url: '${SHOP_URL}' }, target } });
  const chosen = await cli('generate', '--source', 'shop', '--target', 'target', '--table', 'other.*');
  expect(parse(chosen.stdout).mappings).toMatchObject([{ name: 'other.orders' }]);
  expect(chosen.stdout + chosen.stderr).not.toMatch(/hunter2|987654/);
  expect(chosen.stderr).toContain('${TARGET_SECRET_2}');
});

test.each(THOROUGH ? SYSTEMS : ['postgres'])(
  'rejects shows and writes the newest first, and wildcards see tables only, on %s',
  async (system) => {
    const database = await DATABASES[system]();
    const { shop, cli, folder, define } = await projectFolder('CREATE TABLE t AS SELECT 1 AS id, NULL::int AS "=n"');
    const mapping = {
      name: 'all',
      source: { connection: 'shop', table: '*' },
      target: { connection: 'db' },
      columns: [{ name: '=n', checkNull: true }],
      rejects: { max: 5000 },
    };
    const back = {
      name: 'back',
      source: { connection: 'db', table: '*' },
      target: { connection: 'shop', schema: 'back' },
    };
    await define([mapping, back], {
      connections: { shop: { type: 'postgres', url: '${SHOP_URL}' }, db: database.connection },
    });
    expect((await cli('run', 'all')).code).toBe(0);
    await shop.query('DELETE FROM t; INSERT INTO t SELECT generate_series(2, 2000)');
    await database.sql('CREATE VIEW seen AS SELECT 1 AS n');
    const runs = runsOf(await cli('run', '--json'));
    expect(Object.keys(runs).sort()).toEqual(['all.t', 'back.t', 'back.t_rejects']);

    expect(await cli('rejects', 'all.t', '--limit', '1')).toMatchObject({
      stdout: expect.stringMatching(/^.*null_value in =n: .*\n.*"id".*\n$/),
      stderr: expect.stringContaining('there are more'),
    });
    const out = join(folder, 'rejects.txt');
    expect((await cli('rejects', 'all.t', '--out', out)).stdout).toContain('2,000 rejected rows');
    const lines = (await readFile(out, 'utf8')).trimEnd().split('\n').slice(1);
    expect(lines.findIndex((line) => !line.includes(runs['all.t'].id))).toBe(1999);
    expect(lines[0]).toContain(`,"'=n",`);
  },
);
