import { expect, test } from 'vitest';
import { CHANGE_FEEDS, LOAD_TYPES } from '#model';
import { SYSTEMS } from '../tests/support/databases.js';
import { Route, type Settings } from '../tests/support/route.js';
import { addRow, times } from './report.js';
import { FLAGS } from './settings.js';

const SMALL = Math.ceil(FLAGS.rows / 200);
const incremental = { column: 'changed' };

const LOADS: Record<string, Settings> = {
  ...Object.fromEntries(
    Object.entries(LOAD_TYPES)
      .filter(([load]) => !CHANGE_FEEDS.some((feed) => feed === load))
      .map(([load, { reads }]) => [load, { load, ...(reads === 'new range' && { incremental }) }]),
  ),
  'scd2, dated': { load: 'scd2', scd: { effectiveColumn: 'day' } },
};

/** Times the second run, in which a third of the keys are new, and half of the rest change. Half the keys hold a NULL. */
async function secondsFor(route: Route, settings: Settings, size: number): Promise<number> {
  const fill = (from: number, changed: number): string => `DROP TABLE IF EXISTS t; CREATE TABLE t AS
    SELECT g AS a, nullif(g % 2, 0) AS b, md5((g + (g % 2) * ${changed})::text) AS v, ${changed} AS changed,
      date '2024-01-01' + ${changed} AS day
    FROM generate_series(${from}, ${from + size - 1}) AS g`;
  const mapping = { ...settings, key: ['a', 'b'], target: { table: `t${size}` } };
  await route.source.sql(fill(0, 1));
  const removes = settings.load === 'delete' || settings.load === 'incremental_delete';
  await route.run(removes ? { ...mapping, name: 'fill', load: 'upsert' } : mapping);
  await route.source.sql(fill(Math.round(size / 3), 2));
  const { rows, startedAt, finishedAt } = await route.run(mapping);
  expect(rows.read).toBe(size);
  return (Date.parse(finishedAt ?? '') - Date.parse(startedAt ?? '')) / 1000;
}

test.each(Object.entries(LOADS))('load-types %s', async (name, settings) => {
  const row: Record<string, string> = { 'Load type': name };
  for (const to of SYSTEMS) {
    const route = await Route.between('postgres', to);
    const [small, large] = [await secondsFor(route, settings, SMALL), await secondsFor(route, settings, SMALL * 10)];
    row[to] = `${large.toFixed(2)} s, ${times(large / small)}`;
  }
  addRow('Load types', row);
});
