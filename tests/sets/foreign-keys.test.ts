import { describe, expect, test } from 'vitest';
import { resetNamed } from '#engine';
import { REALLY_DELETING } from '../support/cdc.js';
import type { System } from '../support/databases.js';
import { attemptAtomically, attemptTogether, loadTogether, tablesOf } from '../support/table-sets.js';
import { Route, type Settings } from '../support/route.js';

const MIRROR = { load: 'mirror' };

/** The source has the same tables without their foreign keys, which are written as `-> parent (column)`. */
async function withTables(to: System, tables: string, rows: string): Promise<Route> {
  const route = await Route.between('postgres', to);
  await route.source.sql(`${tables.replace(/, (\w+) -> \w+ \(\w+\)[A-Z ]*/g, '')}; ${rows}`);
  await route.target.sql(tables.replace(/(\w+) ->/g, 'FOREIGN KEY ($1) REFERENCES'));
  return route;
}

async function load(route: Route, settings: Settings, changes?: string): Promise<Record<string, object>> {
  if (changes) await route.source.sql(changes);
  const runs = await loadTogether(route, await tablesOf(route, settings));
  return Object.fromEntries(runs.map(({ mapping, rows }) => [mapping.slice(2), rows]));
}

async function shown(route: Route, ...tables: string[]): Promise<string[]> {
  const found: string[] = [];
  for (const table of tables) found.push((await route.target.sql(`SELECT * FROM ${table} ORDER BY 1`)).join(' '));
  return found;
}

const family = (actions = ''): string => `CREATE TABLE parent (id int PRIMARY KEY, name varchar(9));
  CREATE TABLE child (id int PRIMARY KEY, parent_id int, parent_id -> parent (id) ${actions})`;
const ROWS = `INSERT INTO parent VALUES (1, 'a'), (2, 'b'); INSERT INTO child VALUES (10, 1), (20, 2)`;

test('DuckDB gets parents before their children', async () => {
  const route = await withTables('duckdb', family(), ROWS);
  await load(route, {});
  await load(route, MIRROR, `INSERT INTO parent VALUES (3, 'c'); INSERT INTO child VALUES (30, 3)`);
  expect(await shown(route, 'parent', 'child')).toEqual(['1,a 2,b 3,c', '10,1 20,2 30,3']);
  // It refuses to delete a parent in the transaction that deletes its children.
  await route.source.sql('DELETE FROM parent WHERE id = 1; DELETE FROM child WHERE id = 10');
  for (const mapping of await tablesOf(route, MIRROR)) await loadTogether(route, [mapping]);
  expect(await shown(route, 'parent', 'child')).toEqual(['2,b 3,c', '20,2 30,3']);
});

describe.each(['postgres', 'mysql'] as const)('joined tables of %s', (to) => {
  test('keep a child that the source has without its parent from a cascade, or reject a new one', async () => {
    const route = await withTables(to, family('ON DELETE CASCADE'), ROWS);
    await load(route, MIRROR);
    await route.source.sql('DELETE FROM parent WHERE id = 2');
    const runs = await attemptTogether(route, await tablesOf(route, MIRROR));
    expect(runs.map(({ error }) => error?.message).join()).toMatch(/child refers to by foreign key "child_\w+"/);
    expect(await shown(route, 'parent', 'child')).toEqual(['1,a 2,b', '10,1 20,2']);

    const changes = `UPDATE child SET parent_id = 3 WHERE id = 20; INSERT INTO parent VALUES (3, 'c');
      INSERT INTO child VALUES (30, 2), (40, 4), (50, 3)`;
    expect(await load(route, { ...MIRROR, rejects: {} }, changes)).toMatchObject({ child: { rejected: 2 } });
    expect(await shown(route, 'parent', 'child')).toEqual(['1,a 3,c', '10,1 20,3 50,3']);
  });

  test('are not recreated, which would drop their foreign keys, but can be loaded again', async () => {
    const route = await withTables(to, family(), ROWS);
    const mappings = await tablesOf(route, MIRROR);
    await loadTogether(route, mappings);
    const runs = await attemptTogether(route, mappings, { recreateTarget: true });
    expect(runs.map(({ error }) => error?.message).join()).toMatch(/parent cannot be recreated.*--truncate-target/);
    for (const { name } of mappings) await resetNamed(mappings, route.connections, name);
    await loadTogether(route, mappings, { truncateTarget: true });
    expect(await shown(route, 'parent', 'child')).toEqual(['1,a 2,b', '10,1 20,2']);
    await expect(route.target.sql('INSERT INTO child VALUES (30, 3)')).rejects.toThrow('foreign key');
  });

  test('let a child that keeps its rows follow a changed key, though the foreign key takes no action', async () => {
    const route = await withTables(to, family(), ROWS);
    const mappings = (await tablesOf(route, REALLY_DELETING)).map((mapping) =>
      mapping.name === 'm.child' ? { ...mapping, load: 'append_new' as const, options: {} } : mapping,
    );
    await loadTogether(route, mappings);
    await route.source.sql(
      `UPDATE parent SET id = 7, name = 'z' WHERE id = 1; UPDATE child SET parent_id = 7 WHERE id = 10`,
    );
    await loadTogether(route, mappings);
    expect(await route.target.sql('SELECT id, parent_id FROM child ORDER BY id')).toEqual([
      ['10', '7'],
      ['20', '2'],
    ]);
  });

  test('may refer to a unique value that changes, or passes to a new row', async () => {
    const route = await withTables(
      to,
      `CREATE TABLE parent (id int PRIMARY KEY, code int NOT NULL UNIQUE);
       CREATE TABLE child (id int PRIMARY KEY, code int, code -> parent (code))`,
      'INSERT INTO parent VALUES (1, 5), (2, 6); INSERT INTO child VALUES (10, 5), (20, 6), (30, 5)',
    );
    await load(route, MIRROR);
    const changes = `UPDATE parent SET code = 7 WHERE id = 1; UPDATE parent SET id = 3 WHERE id = 2;
      UPDATE child SET code = 7 WHERE id = 10; UPDATE child SET code = NULL WHERE id = 30`;
    expect(await load(route, MIRROR, changes)).toMatchObject({ child: { updated: 2, unchanged: 1 } });
    expect(await shown(route, 'parent', 'child')).toEqual(['1,7 3,6', '10,7 20,6 30,']);
  });

  test('in a cycle take inserts and rejects, and name the keys that leave no order', async () => {
    const route = await withTables(
      to,
      'CREATE TABLE a (id int PRIMARY KEY, b_id int); CREATE TABLE b (id int PRIMARY KEY, a_id int NOT NULL)',
      'INSERT INTO a VALUES (1, 2), (3, 9); INSERT INTO b VALUES (2, 1)',
    );
    await route.target.sql(
      `ALTER TABLE a ADD CONSTRAINT to_b FOREIGN KEY (b_id) REFERENCES b (id);
       ALTER TABLE b ADD CONSTRAINT to_a FOREIGN KEY (a_id) REFERENCES a (id)`,
    );
    const inserts = { load: 'incremental_insert', incremental: { column: 'id' }, rejects: {} };
    expect(await load(route, inserts)).toMatchObject({ a: { inserted: 1, updated: 0, rejected: 1 } });
    expect(await shown(route, 'a', 'b')).toEqual(['1,2', '2,1']);

    await route.target.sql(`ALTER TABLE a ${to === 'mysql' ? 'MODIFY b_id int' : 'ALTER b_id SET'} NOT NULL`);
    await load(route, MIRROR, 'DELETE FROM a WHERE id = 3; INSERT INTO b VALUES (4, 1); INSERT INTO a VALUES (5, 4)');
    await route.source.sql('INSERT INTO a VALUES (6, 7); INSERT INTO b VALUES (7, 6)');
    const runs = await attemptTogether(route, await tablesOf(route, MIRROR));
    expect(runs.map(({ error }) => error?.message).join()).toMatch(/"to_\w" of \S+ and "to_\w" of \S+, so no order/);
    expect(await shown(route, 'a', 'b')).toEqual(['1,2 5,4', '2,1 4,1']);
  });

  test('in a workflow keep its order around their own SQL, but lose no row to a cascade for that', async () => {
    const route = await withTables(
      to,
      `${family('ON DELETE CASCADE')}; CREATE TABLE toy (id int PRIMARY KEY, child_id int, child_id -> child (id) ON DELETE CASCADE)`,
      `${ROWS}; INSERT INTO toy VALUES (100, 20)`,
    );
    await route.target.sql('CREATE TABLE log (parents int, children int)');
    const run = async (postSql?: string): Promise<string> => {
      const mappings = ['parent', 'child', 'toy'].map((table, index) =>
        route.mapping({
          ...MIRROR,
          name: table,
          source: { table },
          target: { table },
          ...(index === 0 && { postSql }),
        }),
      );
      return (await attemptAtomically(route, mappings)).map(({ error }) => error?.message ?? '').join('');
    };
    const log = 'INSERT INTO log SELECT (SELECT count(*) FROM parent), (SELECT count(*) FROM child)';
    expect(await run(log)).toBe('');
    await route.source.sql('UPDATE child SET parent_id = 1; DELETE FROM parent WHERE id = 2');
    expect(await run(log)).toContain('mapping "child" can move them only later');
    expect(await run()).toBe('');
    expect(await shown(route, 'log', 'parent', 'child', 'toy')).toEqual(['2,0', '1,a', '10,1 20,1', '100,20']);
  });

  test('are ordered under a wildcard with its own SQL, and lose children first under a load that deletes', async () => {
    const route = await withTables(to, family(), ROWS);
    await load(route, { postSql: 'SELECT 1' });
    await loadTogether(route, (await tablesOf(route, { load: 'delete' })).reverse());
    expect(await shown(route, 'parent', 'child')).toEqual(['', '']);
  });
});
