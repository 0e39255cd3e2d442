import { describe, expect, test } from 'vitest';
import { SYSTEMS } from '../support/databases.js';
import { counts, Route } from '../support/route.js';
import { runThrough } from '../support/unreliable-queue.js';

const INSERT = { load: 'incremental_insert', incremental: { column: 'changed' } };

describe.each(SYSTEMS)('into %s', (to) => {
  async function routeWith(values) {
    const route = await Route.between('postgres', to);
    await route.source.sql(
      `CREATE TABLE t (id int PRIMARY KEY, v text, changed timestamptz); INSERT INTO t VALUES ${values}`,
    );
    const rows = async () =>
      (await route.target.sql('SELECT id, v FROM t ORDER BY id, v')).map((row) => row.join('')).join(' ');
    return { route, rows };
  }
  const row = (id, v) => `(${id}, '${v}', '2024-01-0${id} 00:00:00+00')`;
  const THREE = [row(1, 'a'), row(2, 'b'), row(3, 'c')];

  test.each([
    ['full_refresh', 'id = 2'],
    ['mirror', 'id = 2'],
    ['upsert_soft_delete', "si_del_flg = 'Y'"],
    ['scd2', "si_current_flg = 'N'"],
  ])('%s removes only rows in the scope', async (load, removed) => {
    const { route } = await routeWith(THREE);
    await route.run({ load });
    await route.run({ load, source: { filter: 'id = 1' }, target: { scope: 'id < 3 -- this region' } });
    const flagged = !removed.startsWith('id');
    expect(await route.target.sql(`SELECT id FROM t WHERE ${removed}`)).toEqual(flagged ? [['2']] : []);
    expect(await route.target.sql('SELECT count(*) FROM t')).toEqual([[flagged ? '3' : '2']]);
  });

  test('beforeLoad and truncateTarget keep the watermark, and recreateTarget starts from none', async () => {
    const { route, rows } = await routeWith(THREE);
    await route.run(INSERT);
    for (const [id, settings] of [
      [4, { options: { beforeLoad: 'delete' } }],
      [5, { options: { beforeLoad: 'truncate' } }],
      [6, { once: { truncateTarget: true } }],
    ]) {
      await route.source.sql(`INSERT INTO t VALUES ${row(id, 'x')}`);
      await route.run({ ...INSERT, ...settings });
      expect(await rows()).toBe(`${id}x`);
    }
    await route.target.sql('ALTER TABLE t ADD COLUMN stray int');
    await runThrough(
      route,
      { ...INSERT, once: { recreateTarget: true } },
      async ({ deliver }) => (await deliver(), deliver()),
    );
    expect(await rows()).toBe('1a 2b 3c 4x 5x 6x');
    await expect(route.target.sql('SELECT stray FROM t')).rejects.toThrow(/stray/);
  });

  test.each(['incremental_insert', 'incremental_upsert'])(
    'a range is loaded again by %s, and no row doubles',
    async (load) => {
      const { route, rows } = await routeWith(THREE);
      const mapping = { ...INSERT, load };
      const { watermark } = await route.run(mapping);
      await route.source.sql(`UPDATE t SET v = upper(v); INSERT INTO t VALUES ${row(4, 'D')}, ${row(5, 'E')}`);
      expect(await route.run({ ...mapping, once: { range: { from: '2024-01-02', to: '2024-01-03' } } })).toMatchObject({
        watermark,
        rows: { read: 1 },
      });
      expect(await rows()).toBe('1a 2B 3c');
      await route.run({ ...mapping, once: { range: { from: '2024-01-03', to: '2024-01-05' } } });
      expect(await rows()).toBe('1a 2B 3C 4D');
      await route.run(mapping);
      await route.run(mapping);
      expect(await rows()).toBe('1a 2B 3C 4D 5E');
      expect(
        (await route.attempt({ ...mapping, load: 'scd2', once: { range: { to: '2025-01-01' } } })).error.code,
      ).toBe('invalid_config');
    },
  );

  test('preSql and postSql run once, and fail with the load', async () => {
    const { route, rows } = await routeWith(THREE);
    await route.target.sql('CREATE TABLE log (note varchar(9), seen int NOT NULL)');
    const log = (note) => `INSERT INTO log SELECT '${note}', count(*) FROM t`;
    const mapping = { load: 'append', preSql: `-- first\n${log('a;')}; ${log('b')};`, postSql: [log('c')] };
    await runThrough(route, mapping, async ({ deliver }) => (await deliver(), deliver()));
    const { error } = await route.attempt({ ...mapping, postSql: `INSERT INTO log VALUES ('d', NULL)` });
    expect(error.message).toContain('postSql');
    expect(await route.target.sql('SELECT * FROM log ORDER BY note')).toEqual([
      ['a;', '0'],
      ['b', '0'],
      ['c', '3'],
    ]);
    expect(await rows()).toBe('1a 2b 3c');
  });

  test.each([
    [2, 3],
    [0, 1],
  ])('batchSize %i fills the work table in %i commits, with loadSessions at once', async (batchSize, commits) => {
    const { route } = await routeWith([...THREE, row(4, 'd'), row(5, 'e')]);
    let [ingesting, most, recorded] = [0, 0];
    const settings = { extractors: 3, options: { batchSize, loadSessions: 1 } };
    const run = await runThrough(route, settings, async ({ job, deliver }) => {
      if (job.step === 'apply') [[recorded]] = await route.target.sql('SELECT count(*) FROM _millrace_chunks');
      if (job.step !== 'ingest') return deliver();
      most = Math.max(most, ++ingesting);
      await deliver();
      return deliver().finally(() => ingesting--);
    });
    expect({ rows: run.rows, most, commits: Number(recorded) }).toEqual({
      rows: counts({ read: 5, inserted: 5 }),
      most: 1,
      commits,
    });
  });
});
