import { describe, expect, test } from 'vitest';
import { THOROUGH } from '#testing';
import { MAIN_PAIRS } from '../support/databases.js';
import { Dice } from '../support/dice.js';
import { counts, Route, type Settings } from '../support/route.js';

const COMPARING = { options: { compareFirst: true } };
const series = (count: number): string => `generate_series(1, ${count}) AS g (n)`;
const hmac = { method: 'hmac', secret: 'a secret that is long enough' };

/** Each has the columns that tell a row's state in the target. */
const LOADS = [
  { load: 'mirror', state: "'-'" },
  { load: 'upsert_soft_delete', state: 'si_del_flg' },
  { load: 'scd2', state: 'si_current_flg' },
  { load: 'upsert', state: "'-'" },
];
const SHAPES: Settings[] = [
  { key: ['tag', 'id'] },
  { key: ['uid'], source: { filter: 'id % 7 > 0' }, columns: [{ name: 'note', mask: { method: 'redact' } }] },
  { key: ['code'], columns: ['code', 'note'].map((name) => ({ name, mask: hmac })) },
  {
    key: ['code'],
    columns: [
      { name: 'twice', expression: 'id * 2' },
      { name: 'note', mask: { method: 'nullify' } },
    ],
  },
];

function rowOf(id: number): string {
  const tag = ["'é '", "'B'", 'NULL'][id % 3];
  return `(${id}, ${tag}, 'c"|${id}', '00000000-0000-4000-8000-${String(id).padStart(12, '0')}', 'a\nb', ${id}.5)`;
}

function randomChange(dice: Dice, newId: number): string {
  const where = `WHERE id = ${1 + dice.below(60)}`;
  return dice.pick([
    `INSERT INTO t VALUES ${rowOf(newId)}`,
    `DELETE FROM t ${where}`,
    `UPDATE t SET note = ${dice.pick(['NULL', "''", "'N'"])} ${where}`,
    `UPDATE t SET amount = amount + 0.01 ${where}`,
    `UPDATE t SET code = upper(code), tag = lower(tag) ${where}`,
  ]);
}

describe.each(MAIN_PAIRS.map((pair, seed) => ({ ...pair, seed })))('from $from to $to', ({ from, to, seed }) => {
  const rounds = THOROUGH ? [0, 1, 2, 3] : [0];
  test.each(rounds)('after random changes, the target is what a read of all rows makes it (%i)', async (round) => {
    const dice = new Dice(seed, `changes ${round}`);
    const [{ load, state }, shape] = [LOADS[seed % 4], SHAPES[(seed + round + 1) % 4]];
    const route = await Route.between(from, to);
    const uuid = from === 'mysql' ? 'char(36)' : 'uuid';
    await route.source.sql(
      `CREATE TABLE t (id int, tag varchar(9), code varchar(20), uid ${uuid}, note varchar(9), amount decimal(9,2));
       INSERT INTO t VALUES ${Array.from({ length: 60 }, (_, index) => rowOf(index + 1)).join()}`,
    );
    const [compared, whole] = [
      { load, ...shape, ...COMPARING },
      { load, ...shape, name: 'whole', target: { table: 'whole' } },
    ];
    const rowsOf = async (table: string): Promise<string[]> =>
      (await route.target.sql(`SELECT id, tag, code, note, amount, ${state} FROM ${table}`))
        .map((row) => JSON.stringify(row))
        .sort();
    for (const settings of [compared, whole]) await route.run(settings);
    await route.source.sql(Array.from({ length: 25 }, (_, index) => randomChange(dice, 100 + index)).join(';'));

    const [few, all] = [await route.run(compared), await route.run(whole)];
    expect(await rowsOf('t')).toEqual(await rowsOf('whole'));
    expect(all.rows.unchanged).toBeGreaterThan(20);
    expect(few).toMatchObject({
      rows: { ...all.rows, read: all.rows.inserted + all.rows.updated, unchanged: 0 },
      warnings: [],
    });
    expect((await route.run(compared)).rows).toEqual(counts({}));
  });
});

describe('in PostgreSQL', () => {
  async function loaded(settings: Settings, rows = 10): Promise<Route> {
    const route = await Route.between('postgres', 'postgres');
    await route.source.sql(
      `CREATE TABLE t (id int PRIMARY KEY, v numeric); INSERT INTO t SELECT n, 1.5 FROM ${series(rows)}`,
    );
    await route.run(settings);
    return route;
  }

  test('a new column and a trailing zero are differences, and no difference is no empty source', async () => {
    const settings = { load: 'mirror', options: { compareFirst: true, failOnEmptySource: true } };
    const route = await loaded(settings);
    expect((await route.run(settings)).rows).toEqual(counts({}));
    await route.source.sql(
      "ALTER TABLE t ADD w text; UPDATE t SET w = 'x' WHERE id = 1; UPDATE t SET v = 1.50 WHERE id = 2",
    );
    expect((await route.run(settings)).rows).toEqual(counts({ read: 2, updated: 2 }));
  });

  test('all rows are read if most differ, or if preSql may change the target', async () => {
    const settings = { load: 'upsert_soft_delete', ...COMPARING };
    const route = await loaded(settings, 21_000);
    await route.source.sql('UPDATE t SET v = 2 WHERE id % 10 > 0; DELETE FROM t WHERE id = 10');
    expect((await route.run(settings)).rows).toEqual(
      counts({ read: 20_999, updated: 18_900, unchanged: 2099, deleted: 1 }),
    );
    expect(await route.run({ ...settings, extractors: 2, preSql: 'DELETE FROM t WHERE id = 1' })).toMatchObject({
      rows: { read: 20_999, inserted: 1 },
      warnings: [expect.stringMatching(/compareFirst has no effect, since preSql/)],
    });
    expect(route.progress?.partitions).toHaveLength(2);
  });
});

describe.each([
  { from: 'postgres', to: 'mysql', onDelete: 'delete', shown: 'id', expected: ['1', '3', '4', '5'] },
  {
    from: 'mysql',
    to: 'duckdb',
    onDelete: 'flag',
    shown: 'concat(id, si_change_type_cd)',
    expected: ['1U', '2D', '3I', '4I', '5I'],
  },
] as const)('from $from to $to', ({ from, to, onDelete, shown, expected }) => {
  test(`under a cursor, onDelete: ${onDelete} finds the keys that have left the source`, async () => {
    const route = await Route.between(from, to);
    const settings = {
      load: 'incremental_upsert',
      incremental: { column: 'at' },
      extractors: 2,
      options: { onDelete },
    };
    await route.source.sql(
      `CREATE TABLE t (id int PRIMARY KEY, at timestamp); INSERT INTO t SELECT n, TIMESTAMP '2024-01-01 00:00:00' FROM ${series(4)}`,
    );
    await route.run(settings);
    await route.source.sql(
      "DELETE FROM t WHERE id = 2; UPDATE t SET at = '2024-02-01' WHERE id = 1; INSERT INTO t VALUES (5, '2024-02-01')",
    );
    expect((await route.run(settings)).rows).toEqual(counts({ read: 2, inserted: 1, updated: 1, deleted: 1 }));
    expect((await route.target.sql(`SELECT ${shown} FROM t ORDER BY 1`)).flat()).toEqual(expected);
    await route.source.sql('DELETE FROM t');
    expect((await route.attempt(settings)).error?.message).toMatch(/lacks 4 of the target's 4 rows/);
  });
});
