import { Binary, Decimal128, Double, Long, ObjectId, UUID } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { connectors } from '#connectors';
import { verifyMapping } from '#engine';
import { millrace, THOROUGH } from '#testing';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { useMongodb } from '../../../../../tests/support/mongodb.js';
import { Route, type Settings } from '../../../../../tests/support/route.js';
import { createSqlite } from '../../../../../tests/support/sqlite.js';
import { CDC, fromDocuments, numbered, shown } from './routes.js';

function verify(route: Route, settings: Settings = {}, repair = false) {
  return verifyMapping(route.definition(settings), { connectors, repair, cancel: new AbortController().signal });
}

async function differences(route: Route, settings?: Settings): Promise<string> {
  const { differences, error } = await verify(route, settings);
  return error?.message ?? differences.map(({ kind, key }) => `${kind} ${Object.values(key)}`).join(', ');
}

describe.runIf(THOROUGH)('verifying a copy of a collection', () => {
  const database = useMongodb();

  test.each(['postgres', 'mysql', 'duckdb', 'sqlite'])('in %s, equal rows have equal checksums', async (system) => {
    const documentOf = (n: number) => ({
      _id: new ObjectId(),
      n,
      long: Long.fromBigInt(2n ** 62n + BigInt(n)),
      double: new Double(n / 4),
      text: ['é|"😀\n', '', 'N', null][n % 4],
      flag: n % 2 === 0,
      at: new Date(1_700_000_000_000 + n * 250),
      bytes: new Binary(Buffer.from([n, 0])),
      uuid: new UUID(),
    });
    const { route: made } = await fromDocuments(database(), numbered(50, documentOf));
    const route = new Route(made.source, await { ...DATABASES, sqlite: createSqlite }[system]());
    const mirror = { load: 'mirror' };
    await route.run(mirror);
    expect(await verify(route, mirror)).toMatchObject({ status: 'equal', rows: { source: 50, fetched: 0 } });
    await route.target.sql('UPDATE t SET flag = NULL WHERE n = 7');
    expect(await verify(route, mirror, true)).toMatchObject({
      status: 'equal',
      repair: { run: { rows: { read: 1, updated: 1 } } },
    });
  });

  test('changes on their way are pending, and damage is found and repaired', async () => {
    const documentOf = (_id: unknown) => ({
      _id,
      v: 'a',
      json: { b: 1.5, a: [_id] },
      price: Decimal128.fromString('1.50'),
    });
    const { route, t } = await fromDocuments(database(), [...'abcde'].map(documentOf));
    await t.updateOne({ _id: 'e' }, { $set: { gone: 1 } });
    await route.run(CDC);
    await t.bulkWrite([
      { insertOne: documentOf(1) },
      { updateOne: { filter: { _id: 'e' }, update: { $unset: { gone: 1 } } } },
    ]);
    await route.run(CDC);
    await t.bulkWrite([
      { deleteOne: { filter: { _id: 'a' } } },
      { updateOne: { filter: { _id: 'b' }, update: { $set: { v: 'b' } } } },
    ]);
    expect(await verify(route, CDC)).toMatchObject({ status: 'equal', rows: { pending: 2 } });
    await route.target.sql(`UPDATE t SET _id = 'x' WHERE _id = '{"_id":1}'; UPDATE t SET json = '{}' WHERE _id = 'c'`);
    expect(await differences(route, CDC)).toBe('missing {"_id":1}, extra x, different c');
    expect(await verify(route, CDC, true)).toMatchObject({
      status: 'equal',
      repair: { found: { missing: 1, extra: 1, different: 1 } },
    });
  });

  test('under a cursor, the latest document of a key counts, and those past the watermark are pending', async () => {
    const { route, t } = await fromDocuments(
      database(),
      numbered(6, (_id) => ({ _id, k: _id % 3, v: `v${_id}` })),
    );
    const mapping = { load: 'incremental_upsert', key: ['k'], incremental: { column: '_id' } };
    await route.run(mapping);
    await t.insertOne({ _id: 6, k: 3, v: 'new' });
    expect(await verify(route, mapping)).toMatchObject({ status: 'equal', rows: { pending: 1 } });
    await route.target.sql(`UPDATE t SET _id = 0, v = 'v0' WHERE k = 0`);
    expect(await differences(route, mapping)).toBe('different 0');
    await verify(route, mapping, true);
    expect(await shown(route)).toBe('3v3 4v4 5v5');
    expect(await differences(new Route(route.target, route.source))).toBe(
      'a target that is no SQL database cannot be verified',
    );
  });

  test('a followed copy is cut over, and then left alone', async () => {
    const { route, t } = await fromDocuments(
      database(),
      numbered(1500, (_id) => ({ _id, v: 'a' })),
    );
    const copy = (...flags: string[]) => millrace(['copy', route.source.url, route.target.url, ...flags]);
    await copy('--load', 'cdc');
    await t.insertOne({ _id: 1500, v: 'b', late: true });
    await route.target.sql('DELETE FROM t WHERE _id = 3');
    expect(JSON.parse((await copy('--cutover', '--json')).stdout)).toMatchObject({
      status: 'different',
      cutOverAt: null,
    });
    expect(JSON.parse((await copy('--cutover', '--repair', '--json')).stdout)).toMatchObject({ status: 'equal' });
    expect(await route.target.sql('SELECT count(*), count(late) FROM t')).toEqual([['1501', '1']]);
    expect((await copy()).stderr).toContain('cut over');
  });
});
