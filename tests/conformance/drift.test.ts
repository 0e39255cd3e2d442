import { describe, expect, test } from 'vitest';
import { SYSTEMS } from '../support/databases.js';
import { Route } from '../support/route.js';

const UPSERT = { load: 'upsert', options: { auditColumns: false } };

const IGNORING_CASE = {
  postgres: `CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE TABLE t (id varchar(5) COLLATE loose PRIMARY KEY, v int)`,
  mysql: 'CREATE TABLE t (id varchar(5) COLLATE utf8mb4_general_ci PRIMARY KEY, v int)',
  duckdb: 'CREATE TABLE t (id varchar COLLATE nocase, v int)',
};

describe.each(SYSTEMS)('into %s', (to) => {
  test.runIf(IGNORING_CASE[to])(
    'two keys that the target takes for one fail the run, and do not take turns',
    async () => {
      const route = await Route.between('postgres', to);
      await route.source.sql(
        `CREATE TABLE t (id varchar(5) PRIMARY KEY, v int); INSERT INTO t VALUES ('ab', 1), ('AB', 2)`,
      );
      await route.target.sql(`${IGNORING_CASE[to]}; INSERT INTO t VALUES ('ab', 0)`);
      expect((await route.attempt(UPSERT)).error?.message).toContain('different rows with the key');
      expect(await route.target.sql('SELECT v FROM t')).toEqual([['0']]);
    },
  );

  test('a column that returns wider is widened, and a key that the target refuses is explained', async () => {
    const route = await Route.between('postgres', to);
    await route.source.sql(`CREATE TABLE t (id int PRIMARY KEY, v smallint); INSERT INTO t VALUES (1, 1)`);
    await route.run(UPSERT);
    await route.source.sql('ALTER TABLE t DROP v');
    await route.run(UPSERT);
    await route.source.sql('ALTER TABLE t ADD v int DEFAULT 100000');
    await route.run(UPSERT);
    if (to !== 'duckdb') {
      await route.source.sql('ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 2)');
      expect((await route.attempt()).error?.message).toContain('--recreate-target');
      await route.source.sql('ALTER TABLE t ALTER id DROP NOT NULL; UPDATE t SET id = NULL WHERE v = 2');
      expect((await route.attempt()).error?.message).toContain('in its primary key');
    }
    expect(await route.target.sql('SELECT id, v FROM t')).toEqual([['1', '100000']]);
  });
});

test('a table in MySQL grows as far as its row and its key have room', async () => {
  const route = await Route.between('postgres', 'mysql');
  await route.source.sql(
    `CREATE TABLE t (n int, id varchar(50), a varchar(4000), b varchar(4000), c varchar(9), PRIMARY KEY (n, id))`,
  );
  await route.run(UPSERT);
  await route.source
    .sql(`ALTER TABLE t ALTER id TYPE varchar(1000), ALTER c TYPE varchar(4000), ADD d varchar(4000), ADD e varchar(4000);
    INSERT INTO t (n, id, c, e) VALUES (1, repeat('k', 700), repeat('c', 4000), repeat('e', 4000))`);
  await route.run(UPSERT);
  await route.source.sql(`ALTER TABLE t ALTER id TYPE text; INSERT INTO t VALUES (2, repeat('k', 800))`);
  expect((await route.attempt(UPSERT)).error?.message).toMatch(/column "id".*does not fit varchar/);
  expect(await route.target.sql('SELECT length(id), length(c), length(e) FROM t')).toEqual([['700', '4000', '4000']]);
});

test('a name that MySQL cannot have is refused, and can be changed', async () => {
  const route = await Route.between('postgres', 'mysql');
  await route.source.sql('CREATE TABLE t (id int, "😀" int); INSERT INTO t VALUES (1, 2)');
  expect((await route.attempt()).error).toMatchObject({
    code: 'invalid_config',
    message: expect.stringContaining('"😀"'),
  });
  await route.run({ columns: [{ name: 'smile', sourceColumn: '😀' }] });
  await route.run({ options: { detectTargetChanges: true }, name: 'without' });
  expect(await route.target.sql('SELECT id FROM t')).toEqual([['1']]);
});
