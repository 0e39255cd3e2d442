import { describe, expect, test } from 'vitest';
import { connectors } from '#connectors';
import { checkMapping, Connections, resetWatermark, runLocally, verifyMapping } from '#engine';
import { openStaging } from '#staging';
import { tempFolder } from '#testing';
import { SqlSource } from '#kits/database/sql-source';
import { PostgresReader } from '../../libs/connectors/src/postgres/reader.js';
import { SYSTEMS } from '../support/databases.js';
import { counts, Route } from '../support/route.js';

const TRACKED = `
  CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL);
  CREATE TABLE log (version serial, id int);
  CREATE FUNCTION track() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log (id) VALUES (coalesce(new.id, old.id)); RETURN NULL; END';
  CREATE TRIGGER track AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION track();
  INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')`;

/** A feed of the same shape as SQL Server's, kept by a trigger, so that the loading side meets real targets. */
class TrackedReader extends PostgresReader {
  changeTable = {
    position: async () => ({ kind: 'log', watermark: (await this.query('SELECT max(version) FROM log'))[0][0] }),
    since: async (_source, { watermark }, filter = 'true') => ({
      from: `FROM (SELECT c.id, t.v, t.id IS NULL AS gone FROM (SELECT DISTINCT id FROM log WHERE version > ${watermark}) c
             LEFT JOIN (SELECT * FROM t WHERE ${filter}) t ON t.id = c.id) changes WHERE 1 = 1`,
      change: "CASE WHEN gone THEN 'D' ELSE 'U' END",
      lost: 'SELECT 1 WHERE false',
    }),
  };
}

const open = async (config, signal) => new SqlSource(await new TrackedReader(config, signal).open());
const registry = { ...connectors, postgres: { ...connectors.postgres, source: { open, feeds: ['change_tracking'] } } };
const cancel = new AbortController().signal;

async function tracked(to, settings) {
  const route = await Route.between('postgres', to);
  await route.source.sql(TRACKED);
  const attempt = async (changes = {}) =>
    runLocally(
      route.definition({ ...settings, ...changes }),
      { connectors: registry, staging: await openStaging(await tempFolder()), concurrency: 2, lockPatienceMs: 30_000 },
      { cancel, onProgress: () => undefined, onRetry: () => undefined },
    );
  const after = async (sql, changes) => {
    if (sql) await route.source.sql(sql);
    const { error, rows } = await attempt(changes);
    expect(error).toBeNull();
    return rows;
  };
  const rows = async (flag) =>
    (await route.target.sql(`SELECT id, v, ${flag} FROM t ORDER BY 1, 2, 3`)).map((row) => row.join('')).join(' ');
  return { route, attempt, after, rows };
}

const CHANGES = `UPDATE t SET v = 'A' WHERE id = 1; DELETE FROM t WHERE id = 2; UPDATE t SET v = v WHERE id = 3;
  INSERT INTO t VALUES (4, 'd'), (5, 'e'); DELETE FROM t WHERE id = 5`;
const CHANGED = counts({ read: 5, inserted: 1, updated: 1, unchanged: 1, deleted: 1, skipped: 1 });

describe.each(SYSTEMS)('a change feed into %s', (to) => {
  test('marks rows I, U and D, checks no value of a delete, and deletes on request', async () => {
    const settings = {
      load: 'change_tracking',
      columns: [{ name: 'v', checkNull: true }],
      options: { failOnEmptySource: true },
    };
    const { route, after, rows } = await tracked(to, settings);
    expect(await after()).toEqual(counts({ read: 3, inserted: 3 }));
    expect(await after(CHANGES)).toEqual(CHANGED);
    expect(await rows('si_change_type_cd')).toBe('1AU 2bD 3cI 4dI');
    const verified = await verifyMapping(route.definition(settings), { connectors: registry, cancel });
    expect(verified.rows).toMatchObject({ missing: 0, extra: 0, different: 0 });

    const deleting = {
      options: { onDelete: 'delete' },
      rejects: { max: 0, checks: [{ name: 'set', condition: 'v IS NOT NULL' }] },
    };
    expect(await after("INSERT INTO t VALUES (2, 'b'); DELETE FROM t WHERE id = 3", deleting)).toEqual(
      counts({ read: 2, updated: 1, deleted: 1 }),
    );
    expect(await after()).toEqual(counts({}));
    expect(await rows('si_change_type_cd')).toBe('1AU 2bI 4dI');
  });

  test('closes versions of scd2, and only a full read takes other keys for absent', async () => {
    const settings = { load: 'scd2', scd: { changes: 'change_tracking' } };
    const { route, after, rows } = await tracked(to, settings);
    await after();
    expect(await after(CHANGES)).toEqual(CHANGED);
    expect(await after("INSERT INTO t VALUES (2, 'b')")).toEqual(counts({ read: 1, inserted: 1 }));
    await resetWatermark(route.mapping(settings), new Connections(registry, route.configs));
    expect(await after('DELETE FROM t WHERE id = 4')).toEqual(counts({ read: 3, unchanged: 3, deleted: 1 }));
    expect((await rows('si_current_flg')).split(' ').sort()).toEqual(['1AY', '1aN', '2bN', '2bY', '3cY', '4dN']);
  });
});

test('a row that leaves the filter is deleted only within the scope, and the key must be the primary key', async () => {
  const settings = { load: 'change_tracking', source: { filter: "v <> 'x'" }, target: { scope: 'id < 2' } };
  const { attempt, after, rows } = await tracked('postgres', settings);
  expect((await attempt({ key: ['v'] })).error.message).toContain('"key" must be that: id');
  await after();
  expect(await after("UPDATE t SET v = 'x' WHERE id < 3")).toEqual(counts({ read: 2, deleted: 1, skipped: 1 }));
  expect(await rows('si_change_type_cd')).toBe('1aD 2bI 3cI');
});

test('a feed that the source lacks, and settings that cannot go with one, are refused', () => {
  const route = new Route(...Array(2).fill({ connection: { type: 'mysql', host: '127.0.0.1' } }));
  const load = 'change_tracking';
  expect(checkMapping(route.mapping({ load }), route.configs, connectors)).toEqual([
    { path: ['load'], message: expect.stringMatching(/needs a source of type .*incremental_upsert/) },
  ]);
  expect(() => route.mapping({ load, incremental: { column: 'id' } })).toThrow('its own position');
  expect(() => route.mapping({ load, source: { limit: 1 } })).toThrow('outside the slice');
  expect(() => route.mapping({ load: 'upsert', options: { onDelete: 'delete' } })).toThrow('applies only to load');
});
