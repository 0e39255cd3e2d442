import { describe, expect, test } from 'vitest';
import { previewRun, resetWatermark } from '#engine';
import { RING } from '../support/databases.js';
import { counts, Route } from '../support/route.js';
import { verify } from '../support/verify.js';

const rowsOf = async (database, where = '1 = 1') =>
  (await database.sql(`SELECT id, v FROM t WHERE ${where} ORDER BY id, v`)).map((row) => row.join(':')).join(' ');
const SOURCE = 'CREATE TABLE t (id int PRIMARY KEY, v int, seq int); INSERT INTO t VALUES (1, 0, 1), (2, 0, 2)';
const DUMP = 'CREATE TABLE dump AS SELECT * FROM t';
const RESTORE = 'DELETE FROM t; INSERT INTO t SELECT * FROM dump';
const incremental = { column: 'seq', operator: '>' };
const UPSERT = { load: 'incremental_upsert', incremental };
const INSERT = { load: 'incremental_insert', incremental };
const MENDED = [expect.stringMatching(/as after a restore, so this run compares the whole source/)];

describe.each(RING)('$from to $to', ({ from, to }) => {
  async function restoredAfter(change, mapping, restore = RESTORE) {
    const route = await Route.between(from, to);
    await route.source.sql(SOURCE);
    await route.run(mapping);
    await route.target.sql(DUMP);
    await route.source.sql(change);
    await route.run(mapping);
    await route.target.sql(restore);
    return route;
  }
  const UPDATE = 'UPDATE t SET v = 1, seq = 3 WHERE id = 1';

  test.each([
    ['in place', UPSERT, RESTORE],
    [
      'as a new table, with no audit columns',
      { ...UPSERT, options: { auditColumns: false } },
      'DROP TABLE t; ALTER TABLE dump RENAME TO t',
    ],
  ])('an upsert mends a table that is restored %s', async (_, mapping, restore) => {
    const route = await restoredAfter(UPDATE, mapping, restore);
    expect(await route.run(mapping)).toMatchObject({ rows: { updated: 1 }, warnings: MENDED });
    expect(await rowsOf(route.target)).toBe('1:1 2:0');
    expect(await route.run(mapping)).toMatchObject({ rows: counts({}), warnings: [] });
  });

  test('history gets its current versions back', async () => {
    const mapping = { load: 'scd2', incremental };
    const route = await restoredAfter(UPDATE, mapping);
    await route.run(mapping);
    expect(await rowsOf(route.target)).toBe('1:0 1:1 2:0');
    expect(await rowsOf(route.target, "si_current_flg = 'Y'")).toBe('1:1 2:0');
  });

  test('a load that only inserts stops, and its advice mends the table', async () => {
    const mapping = { ...INSERT, source: { query: 'SELECT * FROM t' } };
    const route = await restoredAfter('INSERT INTO t VALUES (3, 0, 3)', mapping);
    await route.source.sql('INSERT INTO t VALUES (4, 0, 4)');
    const { error } = await route.attempt(mapping);
    expect(error).toMatchObject({ code: 'source_changed', message: expect.stringContaining('millrace state reset') });
    expect(await rowsOf(route.target)).toBe('1:0 2:0');
    await resetWatermark(route.mapping(mapping), route.connections);
    await route.run(mapping);
    expect(await rowsOf(route.target)).toBe('1:0 2:0 3:0 4:0');
    expect((await route.run(mapping)).rows).toEqual(counts({}));
  });
});

describe.each(['postgres', 'mysql'] as const)('cdc from %s', (from) => {
  async function loaded(mapping) {
    const route = await Route.between(from, from);
    await route.source.sql(SOURCE);
    const named = { ...mapping, name: `restored_${route.source.url.slice(-12)}` };
    await route.run(named);
    return { route, mapping: named };
  }

  test('mends a table that is restored to before a delete', async () => {
    const { route, mapping } = await loaded({ load: 'cdc', options: { onDelete: 'delete' } });
    await route.target.sql(DUMP);
    await route.source.sql('DELETE FROM t WHERE id = 1');
    await route.run(mapping);
    await route.target.sql(RESTORE);
    expect(await route.run(mapping)).toMatchObject({ rows: { deleted: 1 }, warnings: MENDED });
    expect(await rowsOf(route.target)).toBe('2:0');
  });

  test('flags, after a reset, the rows in its scope that the source has lost', async () => {
    const { route, mapping } = await loaded({ load: 'cdc', target: { scope: 'id < 10' } });
    await route.target.sql(`INSERT INTO t (id, v, si_change_type_cd) VALUES (10, 0, 'I')`);
    await resetWatermark(route.mapping(mapping), route.connections);
    await route.source.sql('DELETE FROM t WHERE id = 1');
    expect((await route.run(mapping)).rows.deleted).toBe(1);
    expect(await rowsOf(route.target, "si_change_type_cd <> 'D'")).toBe('2:0 10:0');
    await route.source.sql('CREATE TABLE other (id int PRIMARY KEY, v int, seq int)');
    const second = await route.attempt({ name: `${mapping.name}_other`, load: 'cdc', source: { table: 'other' } });
    expect(second.error.message).toContain('target.scope');
  });
});

describe('in PostgreSQL', () => {
  async function loaded(mapping) {
    const route = await Route.between('postgres', 'postgres');
    await route.source.sql(SOURCE);
    await route.run(mapping);
    return route;
  }

  test('neither --truncate-target nor purging old rows counts as a restore', async () => {
    const route = await loaded(INSERT);
    await route.source.sql('INSERT INTO t VALUES (3, 0, 3)');
    await route.run(INSERT);
    await route.target.sql('DELETE FROM t WHERE id < 3');
    await route.run(INSERT);
    await route.run({ ...INSERT, once: { truncateTarget: true } });
    expect(await route.run(INSERT)).toMatchObject({ rows: counts({}), warnings: [], watermark: '3' });
  });

  test('a table with no sample, as state format 1 left it, gets one from a run with nothing new', async () => {
    const route = await loaded(UPSERT);
    await route.target.sql(`UPDATE _millrace_state SET content = NULL WHERE mapping = ''`);
    await route.run(UPSERT);
    await route.target.sql('DELETE FROM t WHERE id = 2');
    expect(await route.run(UPSERT)).toMatchObject({ rows: { inserted: 1 }, warnings: MENDED });
  });

  test('a repair mends a restored table, after which runs go on', async () => {
    const route = await loaded(INSERT);
    await route.target.sql('DELETE FROM t');
    expect((await verify(route, INSERT, 'repair')).status).toBe('equal');
    expect(await route.run(INSERT)).toMatchObject({ rows: counts({}), warnings: [] });
  });

  test('a table that others empty on purpose needs detectLostRows: false', async () => {
    const route = await loaded(INSERT);
    await route.target.sql('TRUNCATE t');
    await route.source.sql('INSERT INTO t VALUES (3, 0, 3)');
    expect((await route.attempt(INSERT)).error.message).toContain('options.detectLostRows');
    await route.run({ ...INSERT, options: { detectLostRows: false } });
    expect(await rowsOf(route.target)).toBe('3:0');
  });

  test("one mapping's changes are no loss to another, and a restore reaches both", async () => {
    const route = await loaded(UPSERT);
    await route.source.sql('CREATE TABLE other (LIKE t INCLUDING ALL); CREATE TABLE gone AS SELECT 2 AS id');
    const other = { ...UPSERT, name: 'other', source: { table: 'other' } };
    await route.run({ name: 'remover', load: 'delete', key: ['id'], source: { table: 'gone' } });
    expect((await route.run(UPSERT)).warnings).toEqual([]);
    await route.target.sql(DUMP);
    await route.source.sql(
      'DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 0, 3); INSERT INTO other VALUES (9, 0, 1)',
    );
    for (const mapping of [other, UPSERT]) await route.run(mapping);
    await route.target.sql(RESTORE);
    const preview = await previewRun({ mapping: route.mapping(UPSERT) }, route.connections);
    expect(preview.warnings).toEqual(MENDED);
    // A run over a range leaves the mending to the next one.
    await route.run({ ...UPSERT, once: { range: { to: '2' } } });
    for (const mapping of [UPSERT, other]) await route.run(mapping);
    expect(await rowsOf(route.target)).toBe('1:0 3:0 9:0');
  });

  test('a large table with no index is searched once it has lost rows', async () => {
    const route = await Route.between('postgres', 'postgres');
    await route.source.sql(
      `CREATE TABLE t AS SELECT i AS id, 0 AS v, i AS seq, repeat('x', 1000) AS note FROM generate_series(1, 20000) i`,
    );
    await route.run(INSERT);
    await route.target.sql(DUMP);
    await route.source.sql('INSERT INTO t VALUES (20001, 0, 20001)');
    await route.run(INSERT);
    await route.run(INSERT);
    await route.target.sql('TRUNCATE t; INSERT INTO t SELECT * FROM dump');
    expect((await route.attempt(INSERT)).error.message).toContain('as after a restore');
  });
});
