import { describe, expect, test } from 'vitest';
import { connectors } from '#connectors';
import { conflictsOf, TargetTables, verifyMapping } from '#engine';
import { itemAt, type RunOptions } from '#model';
import { REALLY_DELETING } from '../support/cdc.js';
import type { System } from '../support/databases.js';
import { Route, type Settings } from '../support/route.js';
import { attemptTogether, loadTogether, tablesOf } from '../support/table-sets.js';

const SHARED = { source: { table: 't*.orders' }, target: { table: 'orders', originColumn: 'tenant' } };

const tenant = (schema: string, columns = 'id int PRIMARY KEY, v varchar(5)'): string =>
  `CREATE SCHEMA IF NOT EXISTS ${schema}; CREATE TABLE ${schema}.orders (${columns});
   INSERT INTO ${schema}.orders (id, v) VALUES (1, 'a'), (2, 'b')`;

async function withTenants(to: System, second?: string): Promise<Route> {
  const route = await Route.between('postgres', to);
  await route.source.sql(`${tenant('t1')}; ${tenant('t2', second)}`);
  return route;
}

const load = async (route: Route, settings: Settings = {}, options?: RunOptions): Promise<unknown> =>
  loadTogether(route, await tablesOf(route, { ...SHARED, ...settings }), options);

const rows = async ({ target }: Route, where = '1 = 1'): Promise<string> =>
  (await target.sql(`SELECT tenant, id, v FROM orders WHERE ${where} ORDER BY 1, 2, 3`)).join(' ');

test.for([
  ['postgres', {}, undefined],
  ['postgres', REALLY_DELETING, undefined],
  ['mysql', { load: 'mirror' }, undefined],
  ['mysql', { load: 'cdc' }, "si_change_type_cd <> 'D'"],
  ['duckdb', { load: 'scd2' }, "si_current_flg = 'Y'"],
] as const)(
  'tenants share a table of %s under %j, and each changes only its own rows',
  async ([to, settings, live]) => {
    const route = await withTenants(to, 'id bigint PRIMARY KEY, v varchar(9), extra int');
    await load(route, settings);
    await route.source.sql(
      `DELETE FROM t1.orders WHERE id = 1; UPDATE t2.orders SET v = 'very long' WHERE id = 2;
     ${tenant('t3', 'id int PRIMARY KEY, v varchar(20)')}; UPDATE t3.orders SET v = 'longer than all' WHERE id = 1`,
    );
    await route.source.sql('ALTER TABLE t1.orders ADD extra bigint; UPDATE t1.orders SET extra = 5000000000');
    await load(route, settings);
    expect(await rows(route, live)).toBe('t1,2,b t2,1,a t2,2,very long t3,1,longer than all t3,2,b');
  },
);

describe.each(['postgres', 'mysql'] as const)('a shared table of %s', (to) => {
  test('is emptied by origin, recreated only whole, and mended after a restore', async () => {
    const route = await withTenants(to);
    const settings = { load: 'incremental_upsert', incremental: { column: 'id' } };
    const mappings = await tablesOf(route, { ...SHARED, ...settings });
    await load(route, settings);
    await route.source.sql(`INSERT INTO t1.orders VALUES (3, 'c')`);
    const [refused] = await attemptTogether(route, mappings.slice(0, 1), { recreateTarget: true });
    expect(refused?.error?.message).toContain('also holds the rows of mapping "m.t2.orders"');
    await loadTogether(route, mappings.slice(0, 1), { truncateTarget: true });
    expect(await rows(route)).toMatch(/t1,3,c t2,1,a t2,2,b$/);
    await load(route, settings, { recreateTarget: true });
    const all = 't1,1,a t1,2,b t1,3,c t2,1,a t2,2,b';
    expect(await rows(route)).toBe(all);

    await route.target.sql('DELETE FROM orders WHERE id > 1');
    await load(route, settings);
    expect(await rows(route)).toBe(all);

    await route.source.sql('ALTER SCHEMA t2 RENAME TO t3');
    const runs = await attemptTogether(route, await tablesOf(route, { ...SHARED, ...settings }), {
      recreateTarget: true,
    });
    expect(runs.map(({ error }) => error?.message).join()).toContain('drop the target table yourself');
    await route.target.sql('DROP TABLE orders');
    await load(route, settings);
    await load(route, settings, { recreateTarget: true });
    expect(await rows(route)).toBe(all.replaceAll('t2', 't3'));
  });
});

test('verify compares and repairs the rows of one origin', async () => {
  const route = await withTenants('postgres');
  await load(route);
  await route.target.sql(`UPDATE orders SET v = 'x' WHERE id = 1; INSERT INTO orders (tenant, id) VALUES ('t1', 3)`);
  const mapping = itemAt(await tablesOf(route, SHARED), 0);
  const options = { connectors, repair: true, cancel: new AbortController().signal };
  expect(await verifyMapping({ mapping, connections: route.configs }, options)).toMatchObject({
    error: null,
    status: 'equal',
    repair: { found: { different: 1, extra: 1, missing: 0 } },
  });
  expect(await rows(route)).toBe('t1,1,a t1,2,b t2,1,x t2,2,b');
  await expect(route.target.sql(`INSERT INTO orders (tenant, id) VALUES ('t1', 1)`)).rejects.toThrow('duplicate key');
});

test('the pattern decides whether the origin names the table, and rows without a key are inserted once', async () => {
  const route = await withTenants('postgres', 'id int, v varchar(5)');
  const settings = { source: { table: 't*.orders*' }, load: 'incremental_insert', incremental: { column: 'id' } };
  await load(route, settings);
  await route.source.sql(
    `INSERT INTO t2.orders VALUES (2, 'b'); CREATE TABLE t1.orders_old AS SELECT * FROM t1.orders LIMIT 1`,
  );
  await load(route, settings);
  expect(await rows(route)).toBe(
    't1.orders,1,a t1.orders,2,b t1.orders_old,1,a t2.orders,1,a t2.orders,2,b t2.orders,2,b',
  );
});

test('plain mappings share a table, and are refused where their rows could not be told apart', async () => {
  const route = await withTenants('postgres');
  await route.source.sql('CREATE TABLE t1.old AS SELECT * FROM t1.orders LIMIT 1');
  const plain = (table: string, name = table): Settings => ({ name, source: { table }, target: SHARED.target });
  const all = ['t1.orders', 't2.orders', 't1.old'].map((table) => plain(table));
  for (const settings of [...all, ...all]) await route.run(settings);
  expect(await rows(route)).toBe('t1,1,a t1,2,b t1.old,1,a t2,1,a t2,2,b');
  const tables = new TargetTables(
    all.map((settings) => route.mapping(settings)),
    route.connections,
  );
  expect(await conflictsOf(route.mapping(plain('t1.orders', 'twin')), tables)).toMatchObject([{ rival: 't1.orders' }]);

  const elsewhere = new Route((await withTenants('duckdb')).source, route.target);
  expect((await elsewhere.attempt(plain('t2.orders', 'far'))).error?.message).toContain('cannot tell t2.orders from');
  const named = (originColumn: string): Settings => ({
    ...plain('t1.orders'),
    target: { table: 'orders', originColumn },
  });
  expect((await route.attempt(named('v'))).error?.message).toContain('which the source has too');
  expect((await route.attempt(named('region'))).error?.message).toContain('nothing tells whose rows it holds');
});

test('shared tables that refer to each other are ordered for all origins at once', async () => {
  const route = await withTenants('postgres');
  for (const schema of ['t1', 't2']) {
    await route.source.sql(
      `CREATE TABLE ${schema}.lines (id int PRIMARY KEY, order_id int); INSERT INTO ${schema}.lines VALUES (1, 1)`,
    );
  }
  await route.target.sql(
    `CREATE TABLE orders (tenant text, id int, v text, PRIMARY KEY (tenant, id));
     CREATE TABLE lines (tenant text, id int, order_id int, PRIMARY KEY (tenant, id), FOREIGN KEY (tenant, order_id) REFERENCES orders)`,
  );
  const settings = { source: { table: 't*.*' }, target: { originColumn: 'tenant' } };
  await load(route, settings);
  await route.source.sql('UPDATE t2.lines SET order_id = 2; DELETE FROM t2.orders WHERE id = 1');
  await load(route, settings);
  expect(await rows(route)).toBe('t1,1,a t1,2,b t2,2,b');
});
