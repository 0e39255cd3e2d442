import { describe, expect, test } from 'vitest';
import { REALLY_DELETING } from '../support/cdc.js';
import { Dice } from '../support/dice.js';
import { loadTogether, tablesOf } from '../support/table-sets.js';
import { Route, type Settings } from '../support/route.js';
import { keyIs, RandomSchema, type Table } from './random-schema.js';

const LOADS: Record<string, Settings> = {
  mirror: { load: 'mirror' },
  refresh: {},
  cdc: REALLY_DELETING,
  'soft deletes': { load: 'upsert_soft_delete' },
  incremental: { load: 'incremental_upsert', incremental: { column: 'round' } },
};
const SEEDS = (process.env.MILLRACE_TEST_SEEDS ?? '8').split(',').map(Number);
const ROUNDS = 3;

const rowsByKey = (table: Table): Map<string, string> =>
  new Map(table.rows.map((row) => [keyIs(table, row), JSON.stringify(row)]));

describe.each(['postgres', 'mysql'] as const)('random foreign keys of %s', (to) => {
  const cases = SEEDS.flatMap((seed) => Object.keys(LOADS).map((load) => [load, seed] as const));

  test.for(cases)('hold under %s, with seed %i', async ([load, seed]) => {
    const dice = new Dice(seed, `${to} ${load}`);
    const flags = load === 'soft deletes';
    const schema = new RandomSchema(dice, {
      defers: to === 'postgres',
      removes: load !== 'incremental',
      reuses: !flags,
    });
    const route = await Route.between('postgres', to);
    await route.source.sql(schema.definition(false));
    await route.target.sql(schema.definition(true));
    const mappings = await tablesOf(route, LOADS[load]);

    for (let round = 0; round < ROUNDS; round++) {
      const before = schema.tables.map(rowsByKey);
      await route.source.sql(schema.change());
      const runs = await loadTogether(route, dice.shuffle(mappings));
      for (const [index, table] of schema.tables.entries()) {
        const columns = schema.columnsOf(table);
        const live = flags ? "WHERE si_del_flg = 'N'" : '';
        const found = await route.target.sql(`SELECT ${columns.join()} FROM ${table.name} ${live}`);
        const expected = table.rows.map((row) => columns.map((name) => row[name]).join());
        expect(found.map((row) => row.join()).sort(), schema.definition(true)).toEqual(expected.sort());

        // A refresh of a table without children counts every row as new, and a changed key may count as an update.
        if (load === 'refresh' || table.references.some(({ parent }) => parent === table)) continue;
        const [old = new Map<string, string>(), now] = [before[index], rowsByKey(table)];
        expect(runs.find(({ mapping }) => mapping === `m.${table.name}`)?.rows, table.name).toMatchObject({
          inserted: [...now.keys()].filter((key) => !old.has(key)).length,
          updated: [...now].filter(([key, row]) => old.has(key) && old.get(key) !== row).length,
          deleted: [...old.keys()].filter((key) => !now.has(key)).length,
        });
      }
    }
  });
});
