import { expect, test } from 'vitest';
import { counts, Route } from '../support/route.js';

test.each(['postgres', 'mysql'] as const)('the ledger of %s keeps only recent runs and the last ten', async (to) => {
  const route = await Route.between('postgres', to);
  await route.source.sql('CREATE TABLE t AS SELECT 1 AS id');
  await route.run();
  const old = (version: number, mapping = 'm'): string =>
    `INSERT INTO _millrace_ledger SELECT '01000000-0000-7000-8000-00000000000${version % 10}', target_table, '${mapping}', ${version}, '2020-01-01', result
     FROM _millrace_ledger WHERE version = 1`;
  await route.target.sql(
    `${old(10)}; ${old(11)}; ${old(2, 'other')}; UPDATE _millrace_state SET version = 20 WHERE mapping = 'm'`,
  );
  await route.run();
  expect((await route.target.sql('SELECT version FROM _millrace_ledger ORDER BY 1')).join(' ')).toBe('1 2 11 21');
});

test.each(['postgres', 'mysql', 'duckdb'] as const)(
  '%s keeps only the dates that a late row could precede',
  async (to) => {
    const route = await Route.between('postgres', to);
    const history = {
      load: 'scd2',
      incremental: { column: 'since', lookback: '10d' },
      scd: { effectiveColumn: 'since' },
    };
    await route.source.sql(
      `CREATE TABLE t (id int PRIMARY KEY, v text, since timestamp); INSERT INTO t VALUES (1, 'a', NULL)`,
    );
    for (const day of ['01-01', '02-01', '03-01', '03-05']) {
      await route.source.sql(`UPDATE t SET since = '2020-${day}'`);
      await route.run(history);
    }
    const kept = await route.target.sql('SELECT effective_at FROM _millrace_unchanged ORDER BY 1');
    expect(kept.map(([date]) => date?.slice(5, 10))).toEqual(['03-01', '03-05']);
  },
);

test('an upsert counts the rows that it reads again, and inserts a new one among them', async () => {
  const route = await Route.between('postgres', 'postgres');
  const upsert = { load: 'incremental_upsert', incremental: { column: 'at' } };
  await route.source.sql(
    'CREATE TABLE t (id int PRIMARY KEY, v int, at int); INSERT INTO t SELECT g, 0, 1 FROM generate_series(1, 11000) g',
  );
  await route.run(upsert);
  await route.source.sql('UPDATE t SET v = 1 WHERE id = 1; INSERT INTO t VALUES (0, 1, 1)');
  expect((await route.run(upsert)).rows).toEqual(counts({ read: 2, updated: 1, inserted: 1 }));
});
