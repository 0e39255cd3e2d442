import { describe, expect, test } from 'vitest';
import { REALLY_DELETING } from '../support/cdc.js';
import { counts, Route } from '../support/route.js';

const SYSTEMS = ['postgres', 'mysql', 'duckdb'] as const;
const UPSERT = { load: 'upsert' };

const shown = async (route: Route, query: string): Promise<string> => (await route.target.sql(query)).join(' ');

describe.each(SYSTEMS)('in %s', (to) => {
  test.each([
    ['text', 'varchar(1) NOT NULL', ["'a'", "'b'", "'c'"]],
    ['nullable', 'date', ["'2024-01-01'", "'2024-01-02'", "'2024-01-03'"]],
    ['numeric', 'int NOT NULL CHECK (v > 0)', ['1', '2', '3']],
    ['tightly checked', 'int NOT NULL CHECK (v BETWEEN 1 AND 3)', ['1', '2', '3']],
  ])('rows pass a %s unique value round in a cycle', async (_, type, [a, b, c]) => {
    const route = await Route.between('postgres', to);
    await route.source.sql(
      `CREATE TABLE t (id int PRIMARY KEY, v ${type}); INSERT INTO t VALUES (1, ${b}), (2, ${c}), (3, ${a})`,
    );
    await route.target.sql(
      `CREATE TABLE t (id int PRIMARY KEY, v ${type}, own int, UNIQUE (v)); INSERT INTO t VALUES (1, ${a}, 7), (2, ${b}, 8), (3, ${c}, 9)`,
    );
    // DuckDB cannot change an indexed column of a row that has children.
    const reference = to === 'duckdb' ? '' : ', FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE';
    await route.target.sql(`CREATE TABLE child (id int${reference}); INSERT INTO child VALUES (1), (2), (3)`);
    expect((await route.run(UPSERT)).rows).toEqual(counts({ read: 3, updated: 3 }));
    const loaded = 'SELECT id, CAST(v AS text), own FROM t JOIN child USING (id) ORDER BY id';
    const expected = `1,${b},7 2,${c},8 3,${a},9`.replaceAll("'", '');
    expect(await shown(route, loaded)).toBe(expected);

    await route.source.sql(`UPDATE t SET v = ${a} WHERE id = 1`);
    expect((await route.attempt(UPSERT)).error?.code).toBe('duplicate_key');
    expect(await shown(route, loaded)).toBe(expected);
  });

  test('thousands of rows swap their values at once', async () => {
    const route = await Route.between('postgres', to);
    const table = 'CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL UNIQUE)';
    await route.source.sql(`${table}; INSERT INTO t SELECT n, n FROM generate_series(1, 5000) AS n`);
    await route.target.sql(table);
    await route.run(UPSERT);
    await route.source.sql('UPDATE t SET v = -v; UPDATE t SET v = v + 5001');
    expect((await route.run(UPSERT)).rows).toEqual(counts({ read: 5000, updated: 5000 }));
    expect(await shown(route, 'SELECT count(*) FROM t WHERE id + v = 5001')).toBe('5000');
  });

  test("with rejects, rows that break the target's constraints are set aside", async () => {
    const route = await Route.between('postgres', to);
    await route.source.sql(`CREATE TABLE t (id int PRIMARY KEY, email varchar(9), n int, p int); INSERT INTO t VALUES
      (1, 'b', 1, 1), (2, 'a', 1, NULL), (3, 'é', 1, 1), (4, 'd', 1, 99), (5, 'old', 1, 1), (6, 'f', 1, 1), (7, 'f', 1, 1),
      (10, 'x', -1, 1), (11, 'kept', 1, 1)`);
    await route.target.sql(`CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
      CREATE TABLE t (id int PRIMARY KEY, email varchar(9) UNIQUE, n int, p int, CHECK (n > 0 AND email <> 'é'), FOREIGN KEY (p) REFERENCES parent (id));
      INSERT INTO t VALUES (1, 'a', 1, 1), (2, 'b', 1, 1), (9, 'old', 1, 1), (10, 'kept', 1, 1)`);
    expect((await route.attempt({ ...UPSERT, rejects: { max: 5 } })).error?.code).toBe('too_many_rejects');
    const { rows } = await route.run({ ...UPSERT, rejects: {} });
    expect(rows).toEqual(counts({ read: 9, inserted: 1, updated: 2, rejected: 6 }));
    expect(await shown(route, 'SELECT id, email FROM t ORDER BY id')).toBe('1,b 2,a 6,f 9,old 10,kept');
    const stored = await route.target.sql('SELECT row_values, kind FROM t_rejects');
    expect(Object.fromEntries(stored.map(([values, kind]) => [JSON.parse(String(values)).id, kind]))).toEqual({
      3: 'check',
      4: 'check',
      5: 'duplicate_key',
      7: 'duplicate_key',
      10: 'check',
      11: 'duplicate_key',
    });
    expect((await route.run({ load: 'append', rejects: {} })).rows).toEqual(counts({ read: 9, rejected: 9 }));
  });

  test('the next generated id is past the loaded ones, and never moves back', async () => {
    const route = await Route.between('postgres', to);
    await route.source.sql('CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0)');
    const id = { postgres: 'serial', mysql: 'int AUTO_INCREMENT', duckdb: "int DEFAULT nextval('s')" }[to];
    await route.target.sql(
      `${to === 'duckdb' ? 'CREATE SEQUENCE s;' : ''} CREATE TABLE t (id ${id} PRIMARY KEY, v int)`,
    );
    for (const next of ['3', '4']) {
      await route.run();
      expect(await shown(route, 'INSERT INTO t (v) VALUES (1); SELECT id FROM t WHERE v = 1')).toBe(next);
    }
  });

  test('a key that changes only in case or accents gets its new spelling', async () => {
    const route = await Route.between('postgres', to);
    await route.source.sql(
      `CREATE TABLE t (k varchar(9) PRIMARY KEY, v varchar(9)); INSERT INTO t VALUES ('bob', 'x'), ('e', 'y')`,
    );
    const collation = { postgres: 'loose', mysql: 'utf8mb4_general_ci', duckdb: 'NOCASE.NOACCENT' }[to];
    if (to === 'postgres') {
      await route.target.sql(
        `CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)`,
      );
    }
    const columns = `k varchar(9) COLLATE ${collation}, v varchar(9) COLLATE ${collation}`;
    const loads = { upsert: UPSERT, mirror: { load: 'mirror' }, cdc: REALLY_DELETING, scd2: { load: 'scd2' } };
    const runAll = async (): Promise<void> => {
      for (const [name, load] of Object.entries(loads))
        await route.run({ ...load, name, target: { table: `t_${name}` } });
    };
    for (const name of Object.keys(loads)) {
      await route.target.sql(`CREATE TABLE t_${name} (${columns}${name === 'scd2' ? '' : ', PRIMARY KEY (k)'})`);
    }
    await runAll();
    if (to !== 'duckdb') {
      await route.target.sql(
        `CREATE TABLE child (${columns}, FOREIGN KEY (k) REFERENCES t_mirror (k) ON DELETE CASCADE); INSERT INTO child VALUES ('bob', '')`,
      );
    }
    await route.source.sql(`UPDATE t SET k = 'BOB' WHERE k = 'bob'; UPDATE t SET k = 'é', v = 'Y' WHERE k = 'e'`);
    await runAll();
    for (const name of Object.keys(loads)) {
      const current = name === 'scd2' ? "WHERE si_current_flg = 'Y'" : '';
      expect(await shown(route, `SELECT k, v FROM t_${name} ${current} ORDER BY k`), name).toBe('BOB,x é,Y');
    }
    if (to !== 'duckdb') expect(await shown(route, 'SELECT count(*) FROM child')).toBe('1');
  });
});

test.each(['postgres', 'duckdb'] as const)(
  'with rejects, %s sets aside what its enums and arrays refuse',
  async (to) => {
    const route = await Route.between('postgres', to);
    const list = to === 'postgres' ? '{1,2}' : '[1,2]';
    await route.source.sql(`CREATE TABLE t (id int, mood text, list text);
    INSERT INTO t VALUES (1, 'good', '${list}'), (2, 'odd', NULL), (3, NULL, '${list.replace('2', 'x')}'), (-4, NULL, NULL)`);
    const id = to === 'postgres' ? 'positive' : 'int CHECK (id > 0)';
    if (to === 'postgres') await route.target.sql('CREATE DOMAIN positive AS int CHECK (VALUE > 0)');
    await route.target.sql(`CREATE TYPE mood AS ENUM ('good'); CREATE TABLE t (id ${id}, mood mood, list int[])`);
    expect((await route.run({ rejects: {} })).rows).toEqual(counts({ read: 4, inserted: 1, rejected: 3 }));
    expect(await shown(route, 'SELECT column_name, kind FROM t_rejects ORDER BY 1')).toBe(
      'id,check list,bad_value mood,bad_value',
    );
  },
);
