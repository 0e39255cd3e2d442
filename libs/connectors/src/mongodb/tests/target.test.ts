import { Decimal128, Double, Long, ObjectId, UUID } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { connectors } from '#connectors';
import { checkMapping, previewRun } from '#engine';
import { THOROUGH } from '#testing';
import { copy } from '../../../../../tests/copy/copying.js';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { useMongodb } from '../../../../../tests/support/mongodb.js';
import { counts, Route } from '../../../../../tests/support/route.js';

const ROWS = `CREATE TABLE t (id int PRIMARY KEY, v text, at int); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)`;

describe.runIf(THOROUGH)('into MongoDB', () => {
  const database = useMongodb();

  async function routeWith(sql = ROWS) {
    const route = new Route(await DATABASES.postgres(), database());
    await route.source.sql(sql);
    const t = route.target.db.collection('t');
    const shown = async () => (await t.find().sort({ id: 1, v: 1 }).toArray()).map(({ id, v }) => id + v).join(' ');
    return { route, t, shown };
  }

  test("keys that the collection's collation takes for equal stay apart", async () => {
    const { route, t } = await routeWith(
      `CREATE TABLE t (k text PRIMARY KEY); INSERT INTO t VALUES ('e.('), ('E.('), ('é.(')`,
    );
    await route.target.db.createCollection('t', { collation: { locale: 'en', strength: 1 } });
    await route.run({ load: 'upsert' });
    expect((await route.run({ load: 'upsert' })).rows).toEqual(counts({ read: 3, unchanged: 3 }));
    expect((await t.find().toArray()).map(({ k }) => k).sort()).toEqual(['E.(', 'e.(', 'é.(']);
  });

  test.each([
    ['full_refresh', { inserted: 2 }, '2B 3c'],
    ['append', { inserted: 2 }, '1a 2B 2b 3c'],
    ['append_new', { inserted: 1, skipped: 1 }, '1a 2b 3c'],
    ['upsert', { inserted: 1, updated: 1 }, '1a 2B 3c'],
    ['incremental_insert', { inserted: 1 }, '1a 2b 3c'],
    ['incremental_upsert', { inserted: 1, updated: 1 }, '1a 2B 3c'],
  ])('%s', async (load, second, rows) => {
    const { route, shown } = await routeWith();
    const mapping = { load, ...(load.startsWith('incremental') && { incremental: { column: 'at' } }) };
    await route.run(mapping);
    const at = load === 'incremental_insert' ? 2 : 3;
    await route.source.sql(
      `DELETE FROM t WHERE id = 1; UPDATE t SET v = 'B', at = ${at}; INSERT INTO t VALUES (3, 'c', 4)`,
    );
    expect((await route.run(mapping)).rows).toMatchObject(second);
    if (mapping.incremental) await route.run(mapping);
    expect(await shown()).toBe(rows);
    expect(await route.target.db.listCollections({ name: /_w_/ }).toArray()).toEqual([]);
  });

  test('values get a type that keeps them', async () => {
    const { route, t } =
      await routeWith(`CREATE TABLE t AS SELECT 9007199254740993 AS _id, 19.90::numeric(10,2) AS price, 2::float8 AS f,
      '2024-01-02 03:04:05.123+00'::timestamptz(3) AS coarse, '2024-01-02 03:04:05.123456+00'::timestamptz AS fine,
      repeat('9', 40)::numeric AS huge, '{"a": 9007199254740993, "$oid": "x", "b": 0.1000000000000000000001}'::json AS doc, NULL::text AS nothing`);
    await route.run();
    expect(await t.findOne({}, { promoteValues: false })).toEqual({
      _id: Long.fromString('9007199254740993'),
      price: Decimal128.fromString('19.90'),
      f: new Double(2),
      coarse: new Date('2024-01-02T03:04:05.123Z'),
      fine: '2024-01-02 03:04:05.123456+00',
      huge: '9'.repeat(40),
      doc: { a: Long.fromString('9007199254740993'), $oid: 'x', b: Decimal128.fromString('0.1000000000000000000001') },
      nothing: null,
    });
    const rounded = (round) => ({
      types: [{ from: 'timestamptz', to: 'timestamptz(3)', round }],
      once: { recreateTarget: true },
    });
    expect((await route.attempt(rounded(false))).error.code).toBe('bad_value');
    await route.run(rounded(true));
    expect((await t.findOne()).fine).toEqual(new Date('2024-01-02T03:04:05.123Z'));
  });

  test('copy between two databases keeps the types, also inside documents', async () => {
    const [from, to] = [database(), database()];
    const inner = { id: new ObjectId(), at: new Date(5), list: [new Double(1), Decimal128.fromString('1.50')] };
    await from.db
      .collection('t')
      .insertOne({ n: Long.MAX_VALUE, price: Decimal128.fromString('1.0'), at: new Date(1), uid: new UUID(), inner });
    await from.db.collection('u').insertOne({ _id: inner });
    await copy(from.url, to.url);
    await copy(from.url, to.url);
    const [before, after] = await Promise.all(
      [from, to].map(({ db }) => db.collection('t').find({}, { promoteValues: false }).toArray()),
    );
    expect(after).toEqual(before);
    expect(await to.db.collection('u').countDocuments({ _id: inner })).toBe(1);
    await to.db.dropCollection('t');
    await to.db.collection('t').insertOne({ own: true });
    await expect(copy(from.url, to.url)).rejects.toThrow('did not make');
  });

  test('a refresh keeps indexes and validation, and one that is refused leaves the old documents', async () => {
    const { route, t, shown } = await routeWith();
    await route.target.db.createCollection('t', { validator: { v: { $type: 'string' } } });
    await t.createIndex({ v: 1 }, { unique: true });
    await route.run();
    await route.source.sql(`INSERT INTO t VALUES (3, 'a', 3)`);
    expect((await route.attempt()).error.code).toBe('duplicate_key');
    await route.source.sql(`UPDATE t SET v = NULL WHERE id = 3`);
    expect((await route.attempt()).error.code).toBe('bad_value');
    expect(await shown()).toBe('1a 2b');
  });

  test('an upsert leaves other fields alone, and refuses different rows with one key', async () => {
    const { route, t } = await routeWith();
    await t.insertOne({ id: 1, own: true });
    expect((await route.run({ load: 'upsert' })).rows).toEqual(counts({ read: 2, inserted: 1, updated: 1 }));
    expect(await t.findOne({ id: 1 })).toMatchObject({ v: 'a', own: true });
    const source = { query: 'SELECT 1 AS id, v FROM t' };
    expect((await route.attempt({ load: 'upsert', key: ['id'], source })).error.code).toBe('duplicate_key');
  });

  test('an append that fails half way is undone, and the next run adds each row once', async () => {
    const { route, t } = await routeWith();
    const mapping = { load: 'incremental_insert', incremental: { column: 'at' }, options: { retries: 0 } };
    await route.run(mapping);
    await route.source.sql(`INSERT INTO t SELECT id, 'x', id FROM generate_series(3, 12000) id`);
    await route.target.db.command({ collMod: 't', validator: { id: { $ne: 11000 } } });
    expect((await route.attempt(mapping)).error.code).toBe('bad_value');
    expect(await t.countDocuments()).toBe(2);
    await route.target.db.command({ collMod: 't', validator: {} });
    await route.run(mapping);
    expect([await t.countDocuments(), (await t.distinct('id')).length]).toEqual([12000, 12000]);
  });

  test('two runs at once add each row once', async () => {
    const { route, t } = await routeWith();
    const mapping = { load: 'incremental_insert', incremental: { column: 'at' } };
    await route.run(mapping);
    await route.source.sql(`INSERT INTO t SELECT id, 'x', id FROM generate_series(3, 20000) id`);
    await Promise.all([route.attempt(mapping), route.attempt(mapping)]);
    await route.run(mapping);
    expect(await t.countDocuments()).toBe(20000);
  });

  test.each(['dropped', 'made anew', 'emptied'])('a collection that was %s is loaded whole again', async (how) => {
    const { route, t, shown } = await routeWith();
    const mapping = { load: 'incremental_upsert', incremental: { column: 'at', lookback: 0 } };
    await route.run(mapping);
    await (how === 'emptied' ? t.deleteMany() : t.drop());
    if (how === 'made anew') await route.target.db.createCollection('t');
    await route.run(mapping);
    expect(await shown()).toBe('1a 2b');
    expect((await route.run(mapping)).warnings).toEqual([]);
  });

  test('plan states the guarantee of each load, and other loads are refused', async () => {
    const { route } = await routeWith();
    const planOf = (load) => previewRun(route.definition({ load }), route.connections);
    expect(await planOf('full_refresh')).toMatchObject({ guarantee: 'atomic publish', warnings: [] });
    expect(await planOf('upsert')).toMatchObject({
      guarantee: 'at-least-once',
      risks: [expect.stringContaining('the next run writes it again')],
    });
    expect(checkMapping(route.mapping({ load: 'scd2' }), route.configs, connectors)[0].message).toContain(
      'cannot take scd2',
    );
    expect(await route.target.db.listCollections().toArray()).toEqual([]);
  });
});
