import { ObjectId } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { setWatermark } from '#engine';
import { THOROUGH } from '#testing';
import { copy } from '../../../../../tests/copy/copying.js';
import { thereAndBackThroughTheRoles } from '../../../../../tests/console/through-the-roles.js';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { useMongodb } from '../../../../../tests/support/mongodb.js';
import { counts, Route } from '../../../../../tests/support/route.js';
import { CDC, fromDocuments, numbered, shown, typesOf } from './routes.js';

const minutesAgo = (minutes) => new Date(Date.now() - minutes * 60_000);

describe.runIf(THOROUGH)('from a replica set', () => {
  const database = useMongodb();

  test('flatten makes columns of embedded documents, and refuses two paths with one name', async () => {
    const { route, t } = await fromDocuments(database({ flatten: true }), [
      { _id: { k: 1 }, address: { city: 'Oslo', geo: { lat: 59.9 } }, tags: [{ a: 1 }] },
      { _id: { k: 2 }, address: null },
    ]);
    await route.run();
    expect(await typesOf(route)).toEqual({
      _id: 'text',
      address_city: 'text',
      address_geo_lat: 'double precision',
      tags: 'json',
    });
    await t.insertOne({ address_city: 'Bergen' });
    expect((await route.attempt()).error.message).toContain('has both address.city and address_city');
  });

  test('a filter is a query in Extended JSON, and a view is a table', async () => {
    const { route } = await fromDocuments(
      database(),
      numbered(4, (_id) => ({ _id, v: 'a', at: new Date(_id * 1000) })),
    );
    await route.run({ source: { filter: '{"at": {"$gte": {"$date": "1970-01-01T00:00:02Z"}}}' }, extractors: 2 });
    expect(await shown(route)).toBe('2a 3a');
    expect((await route.attempt({ source: { filter: 'v = 1' } })).error.message).toContain('must be a query in JSON');
    await route.source.db.createCollection('totals.all', {
      viewOn: 't',
      pipeline: [{ $group: { _id: '$v', v: { $sum: 1 } } }],
    });
    await route.run({ name: 'view', source: { table: 'totals.all' }, target: { table: 'totals' } });
    expect(await shown(route, 'concat(_id, v)', 'totals')).toBe('a4');
    expect((await route.attempt({ source: { table: 'missing' } })).error.code).toBe('not_found');
  });

  test.each([
    { load: 'upsert' },
    CDC,
    { load: 'incremental_upsert', incremental: { column: 'v' } },
    { load: 'incremental_insert', incremental: { column: 'at' } },
  ])('under $load, an empty collection makes a table that gets its columns later', async (mapping) => {
    const { route, t } = await fromDocuments(database(), []);
    await route.run(mapping);
    await t.insertOne({ _id: 7, v: 1, at: new Date() });
    await route.run(mapping);
    await route.run(mapping);
    expect(await shown(route)).toBe('71');
  });

  test('fields whose names differ only in case, or have dots, stay apart', async () => {
    const { route } = await fromDocuments(database(), [{ _id: 1, v: 'low', V: 'high', 'a.b': 2 }]);
    await route.run();
    expect(await shown(route, 'concat(v, "V", "a.b")')).toBe('lowhigh2');
    await route.source.db.collection('t').insertOne({ _id: 2, '': 1 });
    expect((await route.attempt()).error.message).toContain('the name "", which is empty');
  });

  test.each([
    ['numbers', 1, '1'],
    ['strings', '1', 1],
  ])('keys that were %s stay the same when another type joins them', async (_, first, second) => {
    const { route, t } = await fromDocuments(database(), [{ _id: first, v: 'a' }]);
    await route.run({ load: 'upsert' });
    await t.insertOne({ _id: second, v: 'b' });
    expect((await route.run({ load: 'upsert' })).rows).toEqual(counts({ read: 2, inserted: 1, unchanged: 1 }));
    expect((await route.run({ load: 'upsert' })).rows).toEqual(counts({ read: 2, unchanged: 2 }));
  });

  test.each([
    ['dates', (minutes) => minutesAgo(minutes)],
    ['ObjectIds', (minutes) => new ObjectId(ObjectId.generate(Math.floor(minutesAgo(minutes).getTime() / 1000)))],
    ['integers', (minutes) => 9007199254740993n - BigInt(minutes)],
  ])('a cursor of %s loads late, tied and missing values once', async (_, at) => {
    const tied = at(2);
    const { route, t } = await fromDocuments(database(), [{ _id: 1, at: at(600) }, { _id: 2, at: tied }, { _id: 3 }]);
    const mapping = { load: 'incremental_insert', incremental: { column: 'at' } };
    await route.run(mapping);
    await t.insertMany([
      { _id: 4, at: at(5), v: 'late' },
      { _id: 5, at: tied },
      { _id: 6, at: null },
      { _id: 7, at: at(1) },
    ]);
    expect((await route.run(mapping)).rows.inserted).toBe(4);
    expect((await route.run(mapping)).rows.inserted).toBe(0);
    expect(await shown(route)).toBe('1 2 3 4late 5 6 7');
    await t.insertOne({ _id: 8, at: 'yesterday' });
    expect((await route.attempt(mapping)).error).not.toBeNull();
  });

  test('a flattened cursor is not misled by documents and arrays in its place, and one with a dot is refused', async () => {
    const documents = [
      { _id: 1, a: { n: 5 }, 'x.y': 1 },
      { _id: 2, a: { n: { deep: 1 } } },
      { _id: 3, a: [{ n: 9 }] },
    ];
    const { route, t } = await fromDocuments(database({ flatten: true }), documents);
    const by = (column) => ({ load: 'incremental_upsert', incremental: { column, lookback: 0 } });
    expect((await route.attempt(by('x.y'))).error.message).toContain('cannot be a cursor');
    expect(await route.run(by('a_n'))).toMatchObject({ watermark: '5', rows: { inserted: 3 } });
    await t.insertOne({ _id: 4, a: [{ n: 1 }] });
    expect((await route.run(by('a_n'))).rows.inserted).toBe(1);
  });

  test('_id is a cursor, and a watermark can be set', async () => {
    const { route, t } = await fromDocuments(
      database(),
      numbered(5, (_id) => ({ _id })),
    );
    const mapping = { load: 'incremental_upsert', incremental: { column: '_id' } };
    await setWatermark(route.mapping(mapping), route.connections, '2');
    await route.run(mapping);
    await t.insertOne({ _id: 5 });
    expect((await route.run(mapping)).watermark).toBe('5');
    expect(await shown(route, '_id')).toBe('3 4 5');
  });

  test('the collections of a wildcard are read at one instant while transactions commit', async () => {
    const { route } = await fromDocuments(
      database(),
      numbered(3000, (_id) => ({ _id })),
    );
    const { db } = route.source;
    await db.collection('u').insertMany(numbered(3000, (_id) => ({ _id })));
    let [isWriting, _id] = [true, 3000];
    const writing = db.client.withSession(async (session) => {
      for (; isWriting; _id++)
        await session.withTransaction(async () => {
          for (const name of ['t', 'u']) await db.collection(name).insertOne({ _id }, { session });
        });
    });
    const { t, u } = await route.attemptAll({ extractors: 2 }).finally(() => (isWriting = false));
    await writing;
    expect([t.error, u.error, t.rows.read]).toEqual([null, null, u.rows.read]);
    expect(_id).toBeGreaterThan(t.rows.read);
  });

  test('copy moves a database into PostgreSQL and DuckDB, and mirrors it the second time', async () => {
    const { route, t } = await fromDocuments(
      database(),
      numbered(3, (_id) => ({ _id, v: 'a' })),
    );
    await copy(route.source.url, route.target.url);
    await t.deleteOne({ _id: 0 });
    expect((await copy(route.source.url, route.target.url)).t.rows).toMatchObject({ deleted: 1, unchanged: 2 });
    const file = await DATABASES.duckdb();
    await copy(route.source.url, file.path);
    expect(await shown(new Route(route.source, file))).toBe('1a 2a');
    await copy(route.source.url, route.target.url, { load: 'cdc' });
    await t.deleteOne({ _id: 1 });
    await copy(route.source.url, route.target.url);
    expect(await shown(route)).toBe('2a');
  });

  test('a wrong password and a missing right are named, and the role read is enough', async () => {
    const { route, t } = await fromDocuments(database(), [{ _id: 1, v: 'a' }]);
    const { db, url, connection } = route.source;
    const as = (user, password) =>
      new Route(
        { ...route.source, connection: { ...connection, url: url.split('?')[0], user, password } },
        route.target,
      );
    await db.command({ createUser: 'reader', pwd: 'p@ss/word', roles: ['read'] });
    await db.command({ createUser: 'nobody', pwd: 'p@ss/word', roles: [] });
    expect((await as('reader', 'wrong').attempt()).error.code).toBe('login_refused');
    expect((await as('nobody', 'p@ss/word').attempt()).error.code).toBe('permission_denied');
    const rightsOf = (user) => as(user, 'p@ss/word').connections.withTarget('from', (target) => target.checkRights([]));
    await db.command({ createUser: 'writer', pwd: 'p@ss/word', roles: ['readWrite'] });
    await rightsOf('writer');
    await expect(rightsOf('reader')).rejects.toThrow(/lacks insert, .* readWrite/);
    await as('reader', 'p@ss/word').run({ ...CDC, extractors: 2 });
    await t.insertOne({ _id: 2, v: 'b' });
    await as('reader', 'p@ss/word').run(CDC);
    expect(await shown(route)).toBe('1a 2b');
  });

  test('a database that is named in the console is read and written by the three roles', async () => {
    const { db, url } = database();
    await db.collection('t').insertOne({ n: 9007199254740993n, v: 'first row' });
    await thereAndBackThroughTheRoles({ label: 'MongoDB', fields: { URL: url } });
    expect(await db.collection('back').find({}, { useBigInt64: true }).toArray()).toMatchObject([
      { n: 9007199254740993n, v: 'first row' },
    ]);
  });
});

describe.runIf(THOROUGH)('from a server that is not replicated', () => {
  const database = useMongodb({ members: 0 });

  test('collections are read in partitions, and cdc says what it needs', async () => {
    const { route } = await fromDocuments(
      database(),
      numbered(1000, (_id) => ({ _id })),
    );
    expect((await route.run({ extractors: 3 })).rows.inserted).toBe(1000);
    expect((await route.attempt(CDC)).error.message).toContain('needs a replica set');
    expect((await new Route(route.target, route.source).run({ target: { table: 'back' } })).rows.inserted).toBe(1000);
  });
});
