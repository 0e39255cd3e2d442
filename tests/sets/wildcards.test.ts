import { expect, test } from 'vitest';
import { connectors } from '#connectors';
import { checkMapping } from '#engine';
import { showTableName, targetTableOf } from '#model';
import { Route, type Settings } from '../support/route.js';
import { loadTogether, tablesOf } from '../support/table-sets.js';

async function withSchemas(from: 'postgres' | 'duckdb'): Promise<Route> {
  const route = await Route.between(from, 'postgres');
  const schemas = ['a1', 'a2', 'audit'].map(
    (schema) => `CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.orders AS SELECT '${schema}' AS name;
      CREATE TABLE ${schema}.tmp_x (id int); CREATE VIEW ${schema}.v AS SELECT 1 AS id`,
  );
  await route.source.sql(`${schemas.join(';')}; CREATE TABLE a1._millrace_state (id int)`);
  return route;
}

const pairs = async (route: Route, settings: Settings): Promise<string[]> =>
  (await tablesOf(route, settings)).map((mapping) => `${mapping.name} ${showTableName(targetTableOf(mapping))}`);

test.each(['postgres', 'duckdb'] as const)('a wildcard spans the schemas of %s', async (from) => {
  const route = await withSchemas(from);
  const source = { table: '*.*', exclude: ['AUDIT.*', '*.tmp_*'] };
  const runs = await loadTogether(route, await tablesOf(route, { source, target: { schema: 'raw_{schema}' } }));
  expect(runs.map(({ mapping, warnings }) => [mapping, ...warnings])).toEqual([
    ['m.a1.orders', expect.stringContaining('"m" passed over 2 views')],
    ['m.a2.orders'],
  ]);
  expect(await route.target.sql('SELECT name FROM raw_a2.orders')).toEqual([['a2']]);

  const overrides = [{ tables: ['*2.v'], target: { table: 'other' } }];
  expect(
    await pairs(route, { source: { ...source, views: true }, target: { table: '{schema}_{table}' }, overrides }),
  ).toEqual(['m.a1.orders a1_orders', 'm.a1.v a1_v', 'm.a2.orders a2_orders', 'm.a2.v other']);
  expect(await pairs(route, { source: { schema: 'au*', table: 'orders' } })).toEqual(['m.audit.orders orders']);
  expect(await pairs(route, { source: { table: 'audit.o*' } })).toEqual(['m.orders orders']);
  await expect(pairs(route, { source })).rejects.toThrow(/"a1.orders" and "a2.orders".*\{schema\}.*originColumn/);
});

test('a wildcard over all schemas leaves out its own targets', async () => {
  const route = await withSchemas('postgres');
  const settings = { source: { table: '*1.orders' }, target: { connection: 'from', schema: 'raw_{schema}' } };
  await loadTogether(route, await tablesOf(route, settings));
  expect(await pairs(route, settings)).toEqual(['m.a1.orders raw_a1.orders']);
});

test("a wildcard spans the databases of MySQL, apart from the server's own", async () => {
  const [route, other] = [await Route.between('mysql', 'duckdb'), await Route.between('mysql', 'duckdb')];
  const table = `t${String((await route.source.sql('SELECT DATABASE()'))[0])}`;
  for (const { source } of [route, other]) await source.sql(`CREATE TABLE ${table} (id int)`);
  const target = { schema: '{schema}' };
  expect(await pairs(route, { source: { table: `*.${table}` }, target })).toHaveLength(2);
  await expect(pairs(route, { source: { table: '*.time_zone' }, target })).rejects.toThrow('no table matches');
});

test('a placeholder that would not be filled in is refused', async () => {
  const route = await Route.between('postgres', 'postgres');
  await route.source.sql('CREATE TABLE t (id int)');
  const [{ error }] = Object.values(await route.attemptAll({ target: { schema: 'r_{shema}' } }));
  expect(error?.message).toContain('{shema}');
  expect(checkMapping(route.mapping({ target: { schema: 'r_{schema}' } }), route.configs, connectors)).toEqual([
    { path: ['target', 'schema'], message: '{schema} needs a * in source.table' },
  ]);
});
