import { describe, expect, test } from 'vitest';
import { resetWatermark } from '#engine';
import { REALLY_DELETING } from '../support/cdc.js';
import type { System } from '../support/databases.js';
import { counts, Route, type Settings } from '../support/route.js';

const USERS = 'CREATE TABLE t (id int PRIMARY KEY, email varchar(20) NOT NULL UNIQUE, name varchar(20))';
const ROWS = `INSERT INTO t VALUES (1, 'a', 'Ann'), (2, 'b', 'Bob'), (3, 'c', 'Cy')`;
const CASCADE = 'ON DELETE CASCADE ON UPDATE CASCADE';

const shown = async (route: Route, query: string): Promise<string> => (await route.target.sql(query)).join(' ');
const users = (route: Route): Promise<string> => shown(route, 'SELECT id, email, name FROM t ORDER BY id');
const orders = (route: Route): Promise<string> => shown(route, 'SELECT id, t_id FROM orders ORDER BY id');

/** Users 1 and 2 have an order each. */
async function withOrders(from: System, to: System, actions: string, settings: Settings = {}): Promise<Route> {
  const route = await Route.between(from, to);
  await route.source.sql(`${USERS}; ${ROWS}`);
  await route.target.sql(
    `${USERS}; CREATE TABLE orders (id int PRIMARY KEY, t_id int, FOREIGN KEY (t_id) REFERENCES t (id) ${actions})`,
  );
  await route.run(settings);
  await route.target.sql('INSERT INTO orders VALUES (10, 1), (20, 2)');
  return route;
}

describe.each(['postgres', 'mysql', 'duckdb'] as const)('a table of %s that others refer to', (to) => {
  const actions = to === 'duckdb' ? '' : CASCADE;

  test('keeps its children, however it is refreshed', async () => {
    const route = await withOrders('postgres', to, actions);
    await route.source.sql(`DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (4, 'd', 'Di')`);
    const refreshes: Settings[] = [
      {},
      { options: { refreshBy: 'delete' } },
      { load: 'append', options: { beforeLoad: 'truncate' } },
      { load: 'append_new', once: { truncateTarget: true } },
      { load: 'incremental_insert', incremental: { column: 'id' }, once: { range: { from: '1' } } },
    ];
    for (const [index, settings] of refreshes.entries()) {
      await route.source.sql(`UPDATE t SET name = 'v${index}' WHERE id = 1`);
      const { rows } = await route.run(settings);
      expect(rows).toMatchObject({ read: 3, updated: 1, deleted: Number(index === 0) });
      expect(await users(route)).toBe(`1,a,v${index} 2,b,Bob 4,d,Di`);
      expect(await orders(route)).toBe('10,1 20,2');
    }
  });

  test('is not emptied or dropped by a run that cannot tell which rows stay', async () => {
    const incremental = { load: 'incremental_upsert', incremental: { column: 'id' } };
    const route = await withOrders('postgres', to, actions, incremental);
    const keyless = { name: 'other', source: { query: 'SELECT name FROM t' } };
    expect((await route.attempt(keyless)).error?.message).toMatch(/orders refers to by foreign key.*set "key"/);
    for (const once of [{ truncateTarget: true }, { recreateTarget: true }]) {
      expect((await route.attempt({ ...incremental, once })).error?.message).toMatch(/orders refers.*state reset/);
    }
    await resetWatermark(route.mapping(incremental), route.connections);
    await route.run({ ...incremental, once: { truncateTarget: true } });
    expect([await users(route), await orders(route)]).toEqual(['1,a,Ann 2,b,Bob 3,c,Cy', '10,1 20,2']);
  });

  test('may be the table itself, whatever the order of its rows', async () => {
    const route = await Route.between('postgres', to);
    await route.source.sql(
      'CREATE TABLE t (id int PRIMARY KEY, boss int); INSERT INTO t VALUES (1, 2), (2, 3), (3, NULL)',
    );
    await route.target.sql(
      `CREATE TABLE t (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES t (id) ${actions})`,
    );
    await route.run();
    await route.run();
    const bosses = 'SELECT id, boss FROM t ORDER BY id';
    expect(await shown(route, bosses)).toBe('1,2 2,3 3,');
    // DuckDB cannot change an indexed column of a row that has children.
    if (to === 'duckdb') return;
    await route.target.sql(
      `CREATE TABLE orders (id int, t_id int, FOREIGN KEY (t_id) REFERENCES t (id) ${actions}); INSERT INTO orders VALUES (10, 1)`,
    );
    await route.source.sql(
      'INSERT INTO t VALUES (4, 5), (5, NULL); UPDATE t SET boss = 4 WHERE id = 2; DELETE FROM t WHERE id = 3',
    );
    await route.run({ load: 'mirror' });
    expect([await shown(route, bosses), await orders(route)]).toEqual(['1,2 2,4 4,5 5,', '10,1']);
  });
});

describe.each(['postgres', 'mysql'] as const)('a changed key in %s', (system) => {
  describe.each([CASCADE, 'ON DELETE CASCADE'])('under %s', (actions) => {
    test('keeps the children under cdc, while a delete still cascades', async () => {
      const route = await withOrders(system, system, actions, REALLY_DELETING);
      await route.source.sql(
        `UPDATE t SET id = 7 WHERE id = 1; UPDATE t SET id = 8, email = 'new', name = 'New' WHERE id = 7;
         DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (9, 'b', 'Bob')`,
      );
      await route.run(REALLY_DELETING);
      expect([await users(route), await orders(route)]).toEqual(['3,c,Cy 8,new,New 9,b,Bob', '10,8']);

      await route.source.sql('DELETE FROM t WHERE id = 3; UPDATE t SET id = 3 WHERE id = 8');
      await route.run(REALLY_DELETING);
      expect([await users(route), await orders(route)]).toEqual(['3,new,New 9,b,Bob', '10,3']);
    });

    test('is not seen by a mirror in a new row that takes the unique value of a deleted one', async () => {
      const route = await withOrders('postgres', system, actions);
      await route.source.sql(
        `UPDATE t SET id = 8 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (9, 'b', 'Zoe')`,
      );
      const { rows } = await route.run({ load: 'mirror' });
      expect([await users(route), await orders(route)]).toEqual(['3,c,Cy 8,a,Ann 9,b,Zoe', '10,8']);
      const moved = actions === CASCADE ? { inserted: 1, updated: 1, deleted: 1 } : { inserted: 2, deleted: 2 };
      expect(rows).toEqual(counts({ read: 3, unchanged: 1, ...moved }));
    });
  });

  test('is told by all other values, unless another row has them too', async () => {
    const route = await Route.between('postgres', system);
    const table = 'CREATE TABLE t (id int PRIMARY KEY, name varchar(9))';
    await route.source.sql(`${table}; INSERT INTO t VALUES (5, 'Ann'), (3, 'Bob'), (6, 'Bob')`);
    await route.target.sql(
      `${table}; CREATE TABLE orders (id int, t_id int, FOREIGN KEY (t_id) REFERENCES t (id) ${CASCADE});
       INSERT INTO t VALUES (1, 'Ann'), (2, 'Bob'), (3, 'Bob'); INSERT INTO orders VALUES (10, 1), (20, 2)`,
    );
    expect((await route.run()).rows).toMatchObject({ read: 3, inserted: 1, updated: 1, deleted: 1 });
    expect(await orders(route)).toBe('10,5');
  });
});
