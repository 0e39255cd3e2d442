import { expect, test } from 'vitest';
import { SYSTEMS } from '../support/databases.js';
import { counts, Route } from '../support/route.js';

const HISTORY = { load: 'scd2', key: ['id'], incremental: { column: 'n' }, scd: { effectiveColumn: 'since' } };

test.each(SYSTEMS)('in %s, a late version ends where an earlier run saw the old values again', async (to) => {
  const route = await Route.between('postgres', to);
  await route.source.sql('CREATE TABLE t (n serial PRIMARY KEY, id int, v text, since date)');
  const load = async (...rows: [value: string, month: number][]) => {
    const values = rows.map(([value, month]) => `(1, '${value}', '2024-0${month}-01')`);
    await route.source.sql(`INSERT INTO t (id, v, since) VALUES ${values.join()}`);
    return (await route.run({ ...HISTORY, scd: { ...HISTORY.scd, ignore: ['n'] } })).rows;
  };
  const timeline = async (): Promise<string[]> => {
    const versions = await route.target.sql(
      'SELECT v, since, si_valid_from, si_valid_to, si_current_flg FROM t ORDER BY 3',
    );
    return versions.map((row) => row.map((value) => value?.replace(/^2024-0(\d).*/, '$1') ?? '-').join(' '));
  };
  await load(['A', 1], ['A', 3]);
  await load(['A', 5]);
  expect(await timeline()).toEqual(['A 1 1 - Y']);
  expect(await load(['B', 2], ['A', 6])).toEqual(counts({ read: 2, updated: 1, unchanged: 1 }));
  expect(await timeline()).toEqual(['A 1 1 2 N', 'B 2 2 3 N', 'A 3 3 - Y']);
  await load(['C', 4]);
  expect(await timeline()).toEqual(['A 1 1 2 N', 'B 2 2 3 N', 'A 3 3 4 N', 'C 4 4 5 N', 'A 5 5 - Y']);
});
