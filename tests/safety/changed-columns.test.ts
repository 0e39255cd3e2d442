import { describe, expect, test } from 'vitest';
import { resetWatermark } from '#engine';
import { tempFolder } from '#testing';
import { DATABASES, RING } from '../support/databases.js';
import { counts, Route } from '../support/route.js';

const valuesOf = async (database, column, where = '1 = 1') =>
  (await database.sql(`SELECT ${column} FROM t WHERE ${where} ORDER BY id`)).flat();
const SOURCE = `CREATE TABLE t (id int PRIMARY KEY, mail varchar(20), seq int);
  INSERT INTO t VALUES (1, 'ann@example.com', 1), (2, 'bob@example.com', 2)`;
const incremental = { column: 'seq', operator: '>' };
const UPSERT = { load: 'incremental_upsert', incremental };
const hashed = (secret) => ({ columns: [{ name: 'mail', mask: { method: 'hmac', secret } }] });
const HASH = expect.stringMatching(/^[\da-f]{64}$/);

async function loaded(from, to, mapping) {
  const route = await Route.between(from, to);
  await route.source.sql(SOURCE);
  await route.run(mapping);
  return route;
}

describe.each(RING)('$from to $to', ({ from, to }) => {
  test('a new column and a renamed one are filled in the rows that were loaded', async () => {
    const route = await loaded(from, to, UPSERT);
    await route.source.sql(`ALTER TABLE t ADD COLUMN tier varchar(9) DEFAULT 'free'`);
    await route.run(UPSERT);
    expect(await valuesOf(route.target, 'tier')).toEqual(['free', 'free']);
    await route.source.sql('ALTER TABLE t RENAME COLUMN mail TO address');
    await route.run(UPSERT);
    expect(await valuesOf(route.target, 'address')).toEqual(['ann@example.com', 'bob@example.com']);
    expect(await route.run(UPSERT)).toMatchObject({ rows: counts({}), warnings: [] });
  });

  test('a new mask or secret reaches the loaded rows, and one that it cannot reach stops the run', async () => {
    const route = await loaded(from, to, UPSERT);
    await route.run({ ...UPSERT, ...hashed('one') });
    const first = await valuesOf(route.target, 'mail');
    expect(first).toEqual([HASH, HASH]);
    await route.source.sql('DELETE FROM t WHERE id = 2');
    const { error } = await route.attempt({ ...UPSERT, ...hashed('two') });
    expect(await valuesOf(route.target, 'mail')).toEqual(first);
    await route.target.sql(/UPDATE .* = NULL/.exec(error.message)[0]);
    await route.run({ ...UPSERT, ...hashed('two') });
    const second = await valuesOf(route.target, 'mail');
    expect(second).toEqual([HASH, null]);
    expect(second[0]).not.toBe(first[0]);
  });
});

describe('between PostgreSQL databases', () => {
  test.each([
    ['append', {}, 'mail'],
    ['incremental_insert', { incremental }, 'mail'],
    ['scd2', {}, 'mail'],
    ['upsert', {}, 'contact'],
  ])('%s stops while raw values would stay beside a new mask', async (load, settings, name) => {
    const mapping = { load, ...settings };
    const route = await loaded('postgres', 'postgres', mapping);
    const masked = { ...mapping, columns: [{ name, sourceColumn: 'mail', mask: { method: 'redact' } }] };
    expect((await route.attempt(masked)).error.message).toContain('"mail" has a new mask');
    await route.run({ ...masked, once: { recreateTarget: true } });
    expect(await valuesOf(route.target, name)).toEqual(['***', '***']);
  });

  test.each(['full_refresh', 'mirror'])('%s takes a new mask at once, also with rows that are gone', async (load) => {
    const route = await loaded('postgres', 'postgres', { load });
    await route.source.sql('DELETE FROM t WHERE id = 2');
    await route.run({ load, ...hashed('one') });
    expect(await valuesOf(route.target, 'mail')).toEqual([HASH]);
  });

  test.each([
    ['a key', { ...UPSERT, key: ['mail'] }, /DELETE FROM \S+/],
    [
      'a column of rows with no key',
      { load: 'incremental_insert', source: { query: 'SELECT mail, seq FROM t' }, incremental: { column: 'seq' } },
      /UPDATE .* = NULL/,
    ],
  ])('the advice for a new mask on %s doubles no row', async (_, mapping, statement) => {
    const route = await loaded('postgres', 'postgres', mapping);
    const masked = { ...mapping, ...hashed('one') };
    const { message } = (await route.attempt(masked)).error;
    await route.target.sql(statement.exec(message)[0]);
    if (message.includes('state reset')) await resetWatermark(route.mapping(masked), route.connections);
    await route.run(masked);
    expect(await route.target.sql("SELECT count(*), count(*) FILTER (WHERE mail LIKE '%@%') FROM t")).toEqual([
      ['2', '0'],
    ]);
  });

  test('an edited expression reaches the loaded rows, and an edited constant only new ones', async () => {
    const computing = (expression, batch) => ({
      ...UPSERT,
      columns: [
        { name: 'x', expression },
        { name: 'batch', expression: batch },
      ],
    });
    const route = await loaded('postgres', 'postgres', computing('id * 2', '1'));
    expect((await route.run(computing('id  *  2', '2'))).rows.read).toBe(0);
    await route.run(computing('id * 3', '2'));
    expect(await valuesOf(route.target, 'x')).toEqual(['3', '6']);
  });

  test('a new mask stops while rejected rows hold raw values', async () => {
    const mapping = { load: 'upsert', rejects: { checks: [{ name: 'first', condition: 'id = 1' }] } };
    const route = await loaded('postgres', 'postgres', mapping);
    const { error } = await route.attempt({ ...mapping, ...hashed('one') });
    await route.target.sql(/DELETE FROM .*'/.exec(error.message)[0]);
    await route.run({ ...mapping, ...hashed('one') });
    expect(JSON.stringify(await route.target.sql('SELECT * FROM t, t_rejects'))).not.toContain('example.com');
  });

  test('a new mask stops while files hold raw values', async () => {
    const route = new Route(await DATABASES.postgres(), { connection: { type: 'file', path: await tempFolder() } });
    await route.source.sql(SOURCE);
    await route.run({ load: 'append' });
    expect((await route.attempt({ load: 'append', ...hashed('one') })).error.message).toContain('--recreate-target');
    await route.run({ load: 'append', ...hashed('one'), once: { recreateTarget: true } });
  });

  test.each([
    ['history', { load: 'scd2', incremental }, "si_current_flg = 'Y'"],
    ['cdc', { load: 'cdc', name: 'column_turned_on' }, undefined],
  ])('%s fills a column that the mapping turns on', async (_, mapping, current) => {
    const route = await loaded('postgres', 'postgres', { ...mapping, columns: [{ name: 'mail', enabled: false }] });
    await route.run(mapping);
    expect(await valuesOf(route.target, 'mail', current)).toEqual(['ann@example.com', 'bob@example.com']);
  });
});
