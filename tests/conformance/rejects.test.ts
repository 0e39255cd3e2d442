import { describe, expect, test } from 'vitest';
import { SYSTEMS } from '../support/databases.js';
import { counts, Route } from '../support/route.js';

const REJECTS = 'SELECT kind, column_name, reason, row_values, run_id FROM t_rejects ORDER BY kind';

describe.each(SYSTEMS)('into %s', (to) => {
  async function withBadRows() {
    const route = await Route.between('postgres', to);
    await route.source.sql(`CREATE TABLE t (id int, amount text, note text); INSERT INTO t VALUES
      (1, '1.50', 'good'), (2, '1.505', 'it''s "odd"'), (3, '3', NULL), (4, '-4', 'x'), (5, '5', 'a'), (5, '5', 'b'), (6, NULL, 'unknown')`);
    await route.target.sql(`CREATE TABLE t (id int, amount numeric(6,2), note varchar(20) NOT NULL);
      INSERT INTO t VALUES (2, 0, 'old'), (3, 0, 'old'), (4, 0, 'old'), (5, 0, 'old'), (9, 0, 'old')`);
    return route;
  }
  const mirror = (rejects) => ({
    load: 'mirror',
    key: ['id'],
    rejects: { checks: [{ name: 'positive', condition: 'amount > 0' }], ...rejects },
  });

  test('rows that cannot be loaded are set aside with their values, and are not absent', async () => {
    const route = await withBadRows();
    const run = await route.run(mirror({ max: 5 }));
    expect(run.rows).toEqual(counts({ read: 7, inserted: 2, rejected: 5, deleted: 1 }));
    expect((await route.target.sql('SELECT id, note FROM t ORDER BY id')).join(' ')).toBe(
      '1,good 2,old 3,old 4,old 5,old 6,unknown',
    );
    const stored = await route.target.sql(REJECTS);
    expect(stored.map(([kind, column, reason, values, id]) => [kind, column, reason, JSON.parse(values), id])).toEqual([
      [
        'bad_value',
        'amount',
        expect.stringContaining('"1.505" does not fit'),
        { id: '2', amount: '1.505', note: 'it\'s "odd"' },
        run.id,
      ],
      ['check', null, 'check "positive" failed', { id: '4', amount: '-4.00', note: 'x' }, run.id],
      ['duplicate_key', 'id', expect.any(String), expect.objectContaining({ id: '5' }), run.id],
      ['duplicate_key', 'id', expect.any(String), expect.objectContaining({ id: '5' }), run.id],
      ['null_value', 'note', expect.any(String), { id: '3', amount: '3.00', note: null }, run.id],
    ]);
  });

  test('too many fail the run and change nothing, and log picks the kinds to store', async () => {
    const route = await withBadRows();
    for (const limit of [{ max: 4 }, { maxPercent: 71 }]) {
      expect((await route.attempt(mirror(limit))).error).toMatchObject({
        code: 'too_many_rejects',
        message: expect.stringContaining('rows: 5'),
      });
    }
    expect(
      await route.target.sql(`SELECT count(*), (SELECT count(*) FROM t_rejects) FROM t WHERE note = 'old'`),
    ).toEqual([['5', '0']]);
    expect((await route.run(mirror({ maxPercent: 72, log: ['check'], table: 'bad' }))).rows.rejected).toBe(5);
    expect(await route.target.sql('SELECT kind FROM bad')).toEqual([['check']]);
  });

  test('a rejected row is stored once, though later runs read it again', async () => {
    const route = await Route.between('postgres', to);
    await route.source.sql(
      `CREATE TABLE t (id int, v text, changed int); INSERT INTO t VALUES (1, 'x', 1), (2, NULL, 1), (3, '3', 1)`,
    );
    const columns = [{ name: 'v', type: 'integer', checkNull: true }];
    const mapping = {
      load: 'incremental_insert',
      incremental: { column: 'changed', operator: '>=' },
      columns,
      rejects: { max: 2 },
    };
    expect((await route.run(mapping)).rows).toEqual(counts({ read: 3, inserted: 1, rejected: 2 }));
    expect((await route.run(mapping)).rows).toEqual(counts({}));
    expect(await route.target.sql('SELECT count(*) FROM t_rejects')).toEqual([['2']]);
  });

  test('match with no key compares whole rows, and stores what its rule rejects', async () => {
    const route = await Route.between('postgres', to);
    await route.source.sql(`CREATE TABLE t (a int, b text); INSERT INTO t VALUES (1, NULL), (1, 'x'), (1, 'x')`);
    const mapping = { load: 'match', ifExists: 'reject', rejects: {} };
    expect((await route.run(mapping)).rows).toEqual(counts({ read: 3, inserted: 2, skipped: 1 }));
    await route.source.sql(`UPDATE t SET b = 'X' WHERE b = 'x'`);
    expect((await route.run(mapping)).rows).toEqual(counts({ read: 3, inserted: 1, skipped: 1, rejected: 1 }));
    expect(await route.target.sql('SELECT kind FROM t_rejects')).toEqual([['rule']]);
  });
});

test.each([
  ['postgres', 'duckdb', 'numeric(5,2)', "'NaN'", 'NaN'],
  ['duckdb', 'postgres', 'text', "'a' || chr(0)", 'a\0'],
])('from %s, a value that %s has no room for is rejected whole', async (from, to, type, literal, value) => {
  const route = await Route.between(from, to);
  await route.source.sql(`CREATE TABLE t (odd ${type}); INSERT INTO t VALUES (${literal}), ('1')`);
  expect((await route.run({ rejects: { max: 1 } })).rows).toEqual(counts({ read: 2, inserted: 1, rejected: 1 }));
  expect(JSON.parse((await route.target.sql(REJECTS))[0][3])).toEqual({ odd: value });
});
