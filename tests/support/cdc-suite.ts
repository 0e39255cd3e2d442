import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { previewRun, resetWatermark, setWatermark, showWatermark } from '#engine';
import { startMillrace, tempFolder } from '#testing';
import { Dice } from './dice.js';
import { after, CDC, expectAsPlainRead, REALLY_DELETING, validate } from './cdc.js';
import type { System } from './databases.js';
import { counts, Route, type Settings } from './route.js';
import { EQUAL, keysOf, verify } from './verify.js';

const TABLE = `CREATE TABLE t (id int PRIMARY KEY, v varchar(10) NOT NULL); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')`;

async function loaded(from: System, to: System, settings: Settings = CDC, table = TABLE): Promise<Route> {
  const route = await Route.between(from, to);
  await after(route, table, settings);
  return route;
}

const shown = async (route: Route, columns: string): Promise<string> =>
  (await route.target.sql(`SELECT ${columns} FROM t`))
    .map((row) => row.join(''))
    .sort()
    .join(' ');

/** What holds for every source. It runs in the source's own file, whose other tests leave events in the log that concern all tables. */
export function testCdc(from: System, targets: System[]): void {
  test.each(targets)('marks rows I, U and D in %s, through a key change and a TRUNCATE', async (to) => {
    const settings = { ...CDC, extractors: 2 };
    const route = await loaded(from, to, settings);
    const rows = (): Promise<string> => shown(route, 'id, v, si_change_type_cd');
    const changes = `BEGIN; DELETE FROM t; ROLLBACK;
      UPDATE t SET v = 'x' WHERE id = 1; UPDATE t SET v = 'A' WHERE id = 1; DELETE FROM t WHERE id = 2;
      UPDATE t SET id = 30 WHERE id = 3; INSERT INTO t VALUES (4, 'd'), (5, 'e'); DELETE FROM t WHERE id = 5`;
    expect(await after(route, changes, settings)).toEqual(
      counts({ read: 6, inserted: 2, updated: 1, deleted: 2, skipped: 1 }),
    );
    expect(await rows()).toBe('1AU 2bD 30cI 3cD 4dI');
    expect((await route.run(settings)).rows).toEqual(counts({}));
    expect(await verify(route, settings)).toMatchObject(EQUAL);

    const refill = "INSERT INTO t VALUES (6, 'f'); TRUNCATE TABLE t; INSERT INTO t VALUES (2, 'B'), (4, 'd')";
    expect(await after(route, refill, settings)).toEqual(counts({ read: 1, updated: 1, deleted: 2 }));
    expect(await rows()).toBe('1AD 2BI 30cD 3cD 4dI');
    expect(await after(route, 'TRUNCATE TABLE t', REALLY_DELETING)).toEqual(counts({ deleted: 5 }));
  });

  test('makes and closes versions of scd2', async () => {
    const settings = { load: 'scd2', scd: { changes: 'cdc' } };
    const route = await loaded(from, 'postgres', settings);
    await after(route, "UPDATE t SET v = 'A' WHERE id = 1; UPDATE t SET id = 20 WHERE id = 2", settings);
    expect(await shown(route, 'id, v, si_current_flg')).toBe('1AY 1aN 20bY 2bN 3cY');
    await after(route, "TRUNCATE TABLE t; INSERT INTO t VALUES (3, 'c')", settings);
    expect(await shown(route, 'id, v, si_current_flg')).toBe('1AN 1aN 20bN 2bN 3cY');
  });

  test('gives a new column its value in every row, also where the log has none', async () => {
    const route = await loaded(from, 'postgres');
    await after(route, "UPDATE t SET v = 'A' WHERE id = 1; ALTER TABLE t ADD w int; UPDATE t SET w = 7 WHERE id = 2");
    expect(await shown(route, 'id, v, w')).toBe('1A 2b7 3c');
    await after(route, 'ALTER TABLE t ADD x int DEFAULT 9');
    await after(route, 'ALTER TABLE t RENAME COLUMN w TO y');
    expect(await shown(route, 'id, x, y')).toBe('19 297 39');
    expect(await after(route, 'UPDATE t SET x = 0 WHERE id = 3')).toEqual(counts({ read: 1, updated: 1 }));
  });

  test('empties a column that is added again after a run has seen it dropped', async () => {
    const route = await loaded(from, 'postgres');
    await after(route, 'ALTER TABLE t DROP COLUMN v');
    await after(route, 'ALTER TABLE t ADD v varchar(9)');
    expect(await shown(route, 'id, v')).toBe('1 2 3');
  });

  test('keeps to the filter, and renames, computes and masks columns, the key too', async () => {
    const shaped = {
      source: { filter: "t.v <> 'x'" },
      columns: [
        { name: 'k', sourceColumn: 'id', mask: { method: 'hmac', secret: 'a secret of some length' } },
        { name: 'shop', expression: '7' },
        { name: 'loud', expression: 'upper(v)' },
        { name: 'v', mask: { method: 'redact' } },
      ],
    };
    const settings = { ...REALLY_DELETING, ...shaped, key: ['shop', 'k'] };
    const route = await loaded(from, 'postgres', settings, `${TABLE}, (4, 'x')`);
    const changes = "UPDATE t SET v = 'x' WHERE id = 1; UPDATE t SET v = 'd' WHERE id > 2; DELETE FROM t WHERE id = 2";
    expect(await after(route, changes, settings)).toEqual(counts({ read: 4, inserted: 1, updated: 1, deleted: 2 }));
    await expectAsPlainRead(route, 'shop, k, loud, v', shaped);
  });

  test('begins with no rows on request, and goes on from a position that was set', async () => {
    const settings = { ...CDC, cdc: { snapshot: 'never' } };
    const route = await loaded(from, 'postgres', settings);
    const mapping = route.mapping(settings);
    await route.source.sql("UPDATE t SET v = 'A' WHERE id = 1");
    const { bounds, partitions } = await previewRun({ mapping }, route.connections);
    expect(bounds?.from).toBe(await showWatermark(mapping, route.connections));
    expect(partitions[0]?.statement).toMatch(/(START_REPLICATION|binary log).*SELECT .*'U'.*SELECT .*'D'/s);
    await expect(setWatermark(mapping, route.connections, 'soon')).rejects.toThrow('is no position');
    await setWatermark(mapping, route.connections, String(bounds?.to));
    await after(route, "UPDATE t SET v = 'B' WHERE id = 2", settings);
    expect(await shown(route, 'id, v')).toBe('2B');

    await route.target.sql("INSERT INTO t (id, v, si_change_type_cd) VALUES (9, 'z', 'I')");
    expect(keysOf(await verify(route, settings))).toEqual({ missing: ['1', '3'], extra: ['9'], different: [] });
    expect(await verify(route, settings, 'repair')).toMatchObject(EQUAL);
    expect(await shown(route, 'id, si_change_type_cd')).toBe('1I 2I 3I 9D');
    expect(await after(route, 'DELETE FROM t WHERE id = 1', settings)).toEqual(counts({ read: 1, deleted: 1 }));
  });

  test('with onLostPosition: stop, stops at a position that the source does not hold, and says how to reload', async () => {
    const route = await loaded(from, 'postgres');
    const mapping = route.mapping(CDC);
    await setWatermark(mapping, route.connections, from === 'postgres' ? '0/10' : 'binlog.000000:4');
    expect((await route.attempt({ ...CDC, cdc: { onLostPosition: 'stop' } })).error).toMatchObject({
      code: 'source_changed',
      message: expect.stringMatching(/are unknown, because .*state reset.*reads the whole table/),
    });
    await resetWatermark(mapping, route.connections);
    await after(route, 'DELETE FROM t WHERE id = 2', CDC);
    expect(await shown(route, 'id, v, si_change_type_cd')).toBe('1aI 2bD 3cI');
  });

  test('refuses a view, and a key that the log cannot give', async () => {
    const route = await Route.between(from, 'postgres');
    await route.source.sql(`${TABLE}; CREATE VIEW seen AS SELECT * FROM t`);
    await validate(route);
    await expect(validate(route, { ...CDC, key: ['id'], source: { table: 'seen' } })).rejects.toThrow('is a view');
    const computed = { ...CDC, key: ['k'], columns: [{ name: 'k', expression: 'id + 1' }] };
    await expect(validate(route, computed)).rejects.toThrow("the source's own columns");
    const mixed = (expression: string): Settings => ({
      ...CDC,
      key: ['id', 'k'],
      columns: [{ name: 'k', expression }],
    });
    await expect(validate(route, mixed('upper(t.v)'))).rejects.toThrow('"k" is computed from "v"');
    await validate(route, mixed("concat('v', id)"));
  });

  test.each(targets)('takes the last of a key that is in several batches, in %s', async (to) => {
    const table = 'CREATE TABLE t (id varchar(700) PRIMARY KEY, v int)';
    const route = await loaded(from, to, REALLY_DELETING, table);
    const rows = `SELECT concat(repeat('k', 690), a.n, '.', b.n), a.n
      FROM generate_series(1, 40) AS a (n), generate_series(1, 40) AS b (n)`;
    const changes = `INSERT INTO t ${rows}; UPDATE t SET v = v + 1; DELETE FROM t WHERE v < 10`;
    const { read, inserted, skipped } = await after(route, changes, REALLY_DELETING);
    expect([inserted, read - skipped]).toEqual([1280, 1280]);
    expect(read).toBeGreaterThan(1600);
    await expectAsPlainRead(route, 'id, v');
  });

  test('ends equal to the source, after random writes and runs killed at random', async () => {
    const route = await Route.between(from, 'postgres');
    await route.source.sql(`CREATE TABLE t (id int PRIMARY KEY, v int);
      INSERT INTO t SELECT n * 2, 0 FROM generate_series(1, 500) AS s (n)`);
    const settings = { ...REALLY_DELETING, extractors: 3 };
    const file = join(await tempFolder(), 'millrace.json');
    await writeFile(file, JSON.stringify({ connections: route.configs, mappings: [route.mapping(settings)] }));
    const stop = new AbortController();
    const [dice, killing] = [new Dice(1, 'writes'), new Dice(1, 'kills')];
    const writing = (async () => {
      for (let fresh = 1000; !stop.signal.aborted; await sleep(20)) {
        const id = (): number => dice.below(fresh);
        await route.source.sql(`BEGIN; INSERT INTO t VALUES (${++fresh}, 1); UPDATE t SET v = v + 1 WHERE id = ${id()};
          DELETE FROM t WHERE id = ${id()}; UPDATE t SET id = ${++fresh} WHERE id = ${id()};
          ${dice.oneIn(5) ? 'ROLLBACK' : 'COMMIT'}`);
      }
    })();
    try {
      // From the moment when a run begins to change anything, for about as long as the rest of it takes.
      for (let round = 0; round < 3; round++) {
        const run = startMillrace(['run', file], { env: { TMPDIR: await tempFolder() } });
        const begun =
          "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'millrace'";
        const ended = run.exited.then(() => true);
        while (!(await Promise.race([ended, sleep(20)])) && (await route.target.sql(begun)).length === 0);
        await Promise.race([ended, sleep(killing.below(900))]);
        run.signal('SIGKILL');
        await ended;
        // The killed run's commit may still be on its way, and win.
        expect([undefined, 'superseded']).toContain((await route.attempt(settings)).error?.code);
      }
    } finally {
      stop.abort();
      await writing;
    }
    await route.run(settings);
    const all = 'SELECT id, v FROM t ORDER BY id';
    expect(await route.target.sql(all)).toEqual(await route.source.sql(all));
  });
}
