import { describe, expect, test } from 'vitest';
import { SYSTEMS } from '../support/databases.js';
import { counts, Route } from '../support/route.js';

describe.each(SYSTEMS)('into %s', (to) => {
  async function history(columns, settings) {
    const route = await Route.between('postgres', to);
    await route.source.sql(`CREATE TABLE t (${columns})`);
    const load = async (values) => {
      await route.source.sql(`DELETE FROM t; INSERT INTO t VALUES ${values}`);
      return (await route.run({ load: 'scd2', key: ['id'], ...settings })).rows;
    };
    // Times are shown by their day, or as "run" if they are the instant of one.
    const show = (value) => value?.replace(/^2001-01-(\d\d).*/, '$1').replace(/^20[2-9]\d-.*/, 'run') ?? '-';
    const rows = async (select) => (await route.target.sql(select)).map((row) => row.map(show).join(' '));
    return { route, load, rows };
  }

  test('versions follow each other, and a key that returns gets a new one', async () => {
    const { route, load, rows } = await history('id int, v text, unused int DEFAULT 0', {
      scd: { surrogateKey: 'sk' },
      columns: [{ name: 'unused', insert: false }],
    });
    await load(`(1, 'a'), (2, 'b')`);
    expect(await load(`(2, 'B')`)).toEqual(counts({ read: 1, updated: 1, deleted: 1 }));
    expect(await load(`(1, 'a'), (2, 'B')`)).toEqual(counts({ read: 2, inserted: 1, unchanged: 1 }));
    expect(await rows('SELECT id, v, si_valid_to, si_current_flg FROM t ORDER BY id, sk')).toEqual([
      '1 a run N',
      '1 a - Y',
      '2 b run N',
      '2 B - Y',
    ]);
    const joined = 'SELECT a.id FROM t AS a JOIN t AS b ON a.id = b.id AND a.si_valid_to = b.si_valid_from';
    expect(await route.target.sql(joined)).toEqual([['2']]);
    expect(await rows('SELECT sk FROM t ORDER BY sk')).toEqual(['1', '2', '3', '4']);
  });

  test.each([
    ['all', ['a new x', 'b new y']],
    ['current', ['a old x', 'b new y']],
  ])('a type I column is overwritten in %s versions, and an ignored one in none', async (overwriteScope, expected) => {
    const scd = {
      overwrite: ['mail'],
      ignore: ['seen'],
      overwriteScope,
      columns: { validFrom: null, validTo: 'ended', current: null },
    };
    const { load, rows } = await history('id int, v text, mail text, seen text', { scd });
    await load(`(1, 'a', 'old', 'x')`);
    expect(await load(`(1, 'a', 'old', 'y')`)).toEqual(counts({ read: 1, unchanged: 1 }));
    await load(`(1, 'b', 'newer', 'y')`);
    expect(await load(`(1, 'b', 'new', 'z')`)).toEqual(counts({ read: 1, updated: 1 }));
    expect(await rows('SELECT v, mail, seen FROM t ORDER BY v')).toEqual(expected);
    expect(await rows('SELECT v FROM t WHERE ended IS NULL')).toEqual(['b']);
  });

  const day = (number) => `'2001-01-0${number}'`;
  const TIMELINE = 'SELECT id, v, si_valid_from, si_valid_to, si_current_flg FROM t ORDER BY id, si_valid_from';

  test('an effective column dates every version of a run, and places late ones', async () => {
    const { load, rows } = await history('id int, v text, since date', { scd: { effectiveColumn: 'since' } });
    const first = `(1, 'a', ${day(1)}), (1, 'a', ${day(2)}), (1, 'c', ${day(5)}), (NULL, 'n', ${day(1)})`;
    expect(await load(first)).toEqual(counts({ read: 4, inserted: 2, updated: 1, unchanged: 1 }));
    expect(await load(first)).toEqual(counts({ read: 4, unchanged: 4 }));
    const later = `(1, 'b', ${day(3)}), (1, 'C', ${day(5)}), (1, 'a', ${day(7)}), (NULL, 'm', ${day(2)})`;
    expect(await load(later)).toEqual(counts({ read: 4, updated: 4 }));
    expect((await rows(TIMELINE)).sort()).toEqual([
      '- m 02 - Y',
      '- n 01 02 N',
      '1 C 05 07 N',
      '1 a 01 03 N',
      '1 a 07 - Y',
      '1 b 03 05 N',
    ]);
  });

  test('a key that returns with its old date does not reopen the past', async () => {
    const { load, rows } = await history('id int, v text, since date, mail text', {
      scd: { effectiveColumn: 'since', overwrite: ['mail'] },
    });
    const both = (mail) => `(1, 'a', ${day(1)}, '${mail}'), (2, 'b', ${day(1)}, 'x')`;
    await load(both('old'));
    await load(`(2, 'b', ${day(1)}, 'x')`);
    expect(await load(both('old'))).toEqual(counts({ read: 2, inserted: 1, unchanged: 1 }));
    expect(await load(both('new'))).toEqual(counts({ read: 2, updated: 1, unchanged: 1 }));
    expect(await rows(TIMELINE)).toEqual(['1 a 01 run N', '1 a run - Y', '2 b 01 - Y']);
    expect(await rows('SELECT mail FROM t WHERE id = 1')).toEqual(['new', 'new']);
  });

  test('a key that has returned keeps its past, and one that is dated in the future can return', async () => {
    const { load, rows } = await history('id int, v text, since date, unused int', {
      scd: { effectiveColumn: 'since' },
      columns: [{ name: 'unused', insert: false }],
    });
    const both = (v, since) => `(1, '${v}', ${day(since)}, 0), (2, 'f', '2999-01-01', 0)`;
    await load(both('a', 1));
    await load(`(3, 'x', ${day(1)}, 0)`);
    expect(await rows('SELECT id FROM t WHERE si_valid_to < si_valid_from')).toEqual([]);
    expect(await load(both('b', 1))).toEqual(counts({ read: 2, inserted: 2, deleted: 1 }));
    expect(await load(both('b', 1))).toEqual(counts({ read: 2, unchanged: 2 }));
    await load(both('c', 2));
    expect(await rows(TIMELINE)).toEqual([
      '1 a 01 run N',
      '1 b run run N',
      '1 c run - Y',
      expect.stringMatching(/^2 f 2999.* - Y$/),
      '3 x 01 run N',
    ]);
  });

  test.each([
    ['all', ['a new', 'b new']],
    ['current', ['a old', 'b new']],
  ])('a late row overwrites no newer type I value in %s versions', async (overwriteScope, expected) => {
    const { load, rows } = await history('id int, v text, since date, mail text', {
      scd: { effectiveColumn: 'since', overwrite: ['mail'], overwriteScope },
    });
    await load(`(1, 'b', ${day(5)}, 'new')`);
    await load(`(1, 'a', ${day(1)}, 'old')`);
    expect(await rows('SELECT v, mail FROM t ORDER BY v')).toEqual(expected);
  });
});
