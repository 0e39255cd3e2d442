import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { resetWatermark, setWatermark } from '#engine';
import { tempFolder } from '#testing';
import { DATABASES, RING } from '../support/databases.js';
import { Route } from '../support/route.js';

const INSERT = { load: 'incremental_insert', incremental: { column: 'ts' } };
const at = (second) => `'2024-06-01 10:00:0${second}'`;
const DAY = "'2024-06-01'";

/** `loaded` gives the values of column `v` in the target. */
async function setUp(from, to, type, rows) {
  const path = await tempFolder();
  const target = to === 'files' ? { connection: { type: 'file', path } } : await DATABASES[to]();
  const route = new Route(await DATABASES[from](), target);
  await route.source.sql(`CREATE TABLE t (v int, w int, ts ${type}); INSERT INTO t (v, ts) VALUES ${rows}`);
  const inFiles = async () => {
    const names = await readdir(join(path, 't'));
    const texts = await Promise.all(names.map((name) => readFile(join(path, 't', name), 'utf8')));
    return texts.join('').match(/^\d+/gm);
  };
  const loaded = async () => (to === 'files' ? await inFiles() : await target.sql('SELECT v FROM t')).sort().join(' ');
  const after = async (sql, mapping = INSERT) => {
    await route.source.sql(sql);
    await route.run(mapping);
    return loaded();
  };
  return { route, path, loaded, after };
}

describe.each([...RING, { from: 'postgres', to: 'files' }])('with no key, from $from to $to', ({ from, to }) => {
  test('an edited row is not inserted again, and a late one with its time is', async () => {
    const { route, after } = await setUp(from, to, 'timestamp', `(1, ${at(1)}), (2, ${at(1)}), (3, ${at(2)})`);
    await route.run(INSERT);
    expect(await after(`UPDATE t SET w = 1 WHERE v = 1; INSERT INTO t VALUES (4, 0, ${at(2)})`)).toBe('1 2 3 4');
    await after('DELETE FROM t WHERE v = 2');
    expect(await after(`INSERT INTO t VALUES (5, 0, ${at(1)})`)).toBe('1 2 3 4 5');
  });

  test('an edit and a new row of one day stop the run, and its advice loads the new row', async () => {
    const { route, loaded, after } = await setUp(from, to, 'date', `(1, ${DAY}), (2, ${DAY})`);
    await route.run(INSERT);
    await expect(after(`UPDATE t SET w = 1; INSERT INTO t VALUES (3, 0, ${DAY})`)).rejects.toThrow('edited or new');
    expect(await loaded()).toBe('1 2');
    await resetWatermark(route.mapping(INSERT), route.connections);
    await route.run({ ...INSERT, key: ['v'], once: { recreateTarget: to === 'files' } });
    expect(await loaded()).toBe('1 2 3');
  });
});

test('an edited row is neither joined nor added to a total again', async () => {
  const { route, after } = await setUp('postgres', 'postgres', 'timestamp', `(1, ${at(1)})`);
  const from = [
    { alias: 's', connection: 'from', table: 't', incremental: { column: 'ts' } },
    { alias: 'p', connection: 'from', query: 'SELECT generate_series(1, 2) AS n', condition: '1 = 1' },
  ];
  const source = { connection: undefined, table: undefined, from };
  const joined = { load: 'incremental_insert', source, columns: [{ name: 'v' }] };
  const columns = [
    { name: 'w' },
    { name: 'total', expression: 'target.total + sum(v)', aggregate: true, at: 'target' },
  ];
  const adding = { ...INSERT, name: 'adding', load: 'incremental_upsert', target: { table: 'u' }, columns };
  for (const sql of ['SELECT 1', `UPDATE t SET v = 5; INSERT INTO t VALUES (2, NULL, ${at(2)})`]) {
    await after(sql, joined);
    await route.run(adding);
  }
  expect(await after('SELECT 1', joined)).toBe('1 1 2 2');
  expect(await route.target.sql('SELECT total FROM u')).toEqual([['3']]);
});

test('an edited row is not inserted again from a window that is too large to be recorded', async () => {
  const { route } = await setUp('postgres', 'postgres', 'timestamp', `(0, ${at(2)})`);
  await route.source.sql(`INSERT INTO t SELECT i, 0, ${at(1)} FROM generate_series(1, 11000) i`);
  await route.run(INSERT);
  await route.source.sql(`UPDATE t SET w = 1 WHERE v = 7; INSERT INTO t VALUES (-1, 0, ${at(2)})`);
  expect((await route.run(INSERT)).rows.inserted).toBe(1);
});

test('files get a late row that comes with the loss of a column, or the run stops', async () => {
  const { route, after } = await setUp('postgres', 'files', 'timestamp', `(1, ${at(1)}), (2, ${at(3)})`);
  await route.source.sql('ALTER TABLE t ADD x int, ADD y int');
  await route.run(INSERT);
  expect(await after(`ALTER TABLE t DROP w; INSERT INTO t (v, ts) VALUES (3, ${at(2)})`)).toBe('1 2 3');
  expect(await after('ALTER TABLE t DROP x')).toBe('1 2 3');
  await expect(after('ALTER TABLE t DROP y; INSERT INTO t VALUES (4, NULL)')).rejects.toThrow('--recreate-target');
});

test('a watermark that is set back stops a load into files, and both ways out work', async () => {
  const { route, loaded, after } = await setUp('postgres', 'files', 'int', '(1, 9), (2, 10)');
  const set = (text) => setWatermark(route.mapping(INSERT), route.connections, text);
  await route.run(INSERT);
  await set('9');
  await expect(after('INSERT INTO t VALUES (3, 0, 8)')).rejects.toThrow('was set back from 10');
  await set('10');
  expect(await after('SELECT 1')).toBe('1 2 3');
  await resetWatermark(route.mapping(INSERT), route.connections);
  await set('9');
  await route.run(INSERT);
  expect(await loaded()).toBe('1 2 2 3');
});

test('files that have lost their manifest are not written twice', async () => {
  const { route, path, after } = await setUp('postgres', 'files', 'int', '(1, 1)');
  await route.run(INSERT);
  await rm(join(path, '_millrace'), { recursive: true });
  await expect(after('INSERT INTO t VALUES (2, 0, 2)')).rejects.toThrow('no manifest');
  await setWatermark(route.mapping(INSERT), route.connections, '1');
  expect(await after('SELECT 1')).toBe('1 2');
});
