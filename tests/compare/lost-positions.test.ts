import { describe, expect, onTestFinished, test } from 'vitest';
import { connectors } from '#connectors';
import { runLocally, setWatermark } from '#engine';
import { openStaging } from '#staging';
import { tempFolder, waitFor } from '#testing';
import { bankTables, openAccounts, violationsIn, writeTransfers } from '../support/bank.js';
import { after, REALLY_DELETING } from '../support/cdc.js';
import { counts, Route } from '../support/route.js';

const ITEMS = `CREATE TABLE t (id int PRIMARY KEY, v varchar(20));
  INSERT INTO t SELECT n, concat('v', n) FROM generate_series(1, 100) AS g (n)`;
const ALL = 'SELECT id, v FROM t ORDER BY id';
const COMPARED = [expect.stringMatching(/are unknown, because .* loads what differs/)];

/** Drops the slot. The shared MySQL server must keep its log, so there the position is moved to a file that it lacks. */
async function losePosition(route: Route, settings: object, tables = ['']): Promise<void> {
  if (route.source.connection.type === 'postgres') {
    const slots = 'pg_replication_slots WHERE database = current_database() AND NOT temporary';
    await route.source.sql(`SELECT pg_drop_replication_slot(slot_name) FROM ${slots}`);
    return;
  }
  for (const table of tables) {
    const own = table && { name: `m.${table}`, source: { table }, target: { table } };
    await setWatermark(route.mapping({ ...settings, ...own }), route.connections, 'binlog.000000:4');
  }
}

describe.each([
  { from: 'postgres', to: 'mysql' },
  { from: 'mysql', to: 'postgres' },
] as const)('from $from to $to', ({ from, to }) => {
  test('a run mends what it missed, goes on from a new position, and stops before it deletes most rows', async () => {
    const route = await Route.between(from, to);
    const settings = { ...REALLY_DELETING, extractors: 2 };
    await route.source.sql(ITEMS);
    await route.run(settings);
    await route.source.sql(
      "UPDATE t SET v = 'x' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (0, '')",
    );
    await losePosition(route, settings);
    const rows = counts({ read: 2, inserted: 1, updated: 1, deleted: 1 });
    expect(await route.run(settings)).toMatchObject({ rows, warnings: COMPARED });
    expect(await after(route, 'DELETE FROM t WHERE id = 3', settings)).toEqual(counts({ read: 1, deleted: 1 }));

    await route.source.sql('DELETE FROM t WHERE id > 40');
    await losePosition(route, settings);
    expect((await route.attempt(settings)).error?.message).toMatch(
      /lacks 60 of the target's 99 rows.*maxDeletePercent to 61/,
    );
    expect(await route.target.sql(ALL)).toHaveLength(99);
    await route.run({ ...settings, options: { ...settings.options, maxDeletePercent: 61 } });
    expect(await route.target.sql(ALL)).toEqual(await route.source.sql(ALL));
  });

  test('the tables of a wildcard show one instant afterwards, although the source is being written to', async () => {
    const route = await Route.between(from, to);
    await route.source.sql(`${bankTables()}; ${openAccounts()}`);
    await route.target.sql(bankTables());
    const runAll = async (): Promise<string[]> => {
      const runs = Object.values(
        await route.attemptAll({ load: 'cdc', options: { onDelete: 'delete', maxDeletePercent: 100 } }),
      );
      expect(runs.flatMap(({ error }) => error ?? [])).toEqual([]);
      expect(await violationsIn(route.target.sql)).toBe(0);
      return runs.flatMap(({ warnings }) => warnings);
    };
    const writer = writeTransfers(route.source.sql);
    onTestFinished(() => writer.stop());
    await waitFor('a transfer', async () => (await route.source.sql('SELECT 1 FROM transfers')).length > 0);
    await runAll();
    await losePosition(route, REALLY_DELETING, ['accounts', 'postings']);
    expect(await runAll()).toEqual(expect.arrayContaining(COMPARED));
    await writer.stop();
    expect(await runAll()).toEqual([]);
    const postings = 'SELECT id, amount FROM postings ORDER BY id';
    expect(await route.target.sql(postings)).toEqual(await route.source.sql(postings));
  });
});

test('a cascade into several tables of a wildcard is compared, however much it deletes, with no retry to spare', async () => {
  const route = await Route.between('mysql', 'duckdb');
  const child = (name: string): string =>
    `CREATE TABLE ${name} (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
     INSERT INTO ${name} VALUES (1, 1), (2, 1), (3, 2)`;
  await route.source.sql(
    `CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1), (2); ${child('a')}; ${child('b')}`,
  );
  const settings = { load: 'cdc', options: { onDelete: 'delete', retries: 0 } };
  await route.attemptAll(settings);
  await route.source.sql('DELETE FROM parent WHERE id = 1');
  const cascaded = { rows: counts({ deleted: 2 }), warnings: [], error: null };
  expect(await route.attemptAll(settings)).toMatchObject({
    a: cascaded,
    b: cascaded,
    parent: { rows: { deleted: 1 } },
  });
});

test('a table that fails in the session which it shares with its parent ends the run, and is not tried for ever', async () => {
  const route = await Route.between('mysql', 'duckdb');
  await route.source.sql(`CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
    CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id)); INSERT INTO child VALUES (1)`);
  const overrides = [{ tables: ['child'], load: 'mirror', options: { compareFirst: true } }];
  await route.attemptAll({ load: 'cdc', overrides });
  await route.source.sql('DELETE FROM child');
  const { parent, child } = await route.attemptAll({ load: 'cdc', overrides });
  expect([parent.error?.code, child.error?.code]).toEqual(['cancelled', 'source_changed']);
});

test('a position that the server refuses only once its log is read is mended too, unless the run is to stop', async () => {
  const route = await Route.between('mysql', 'duckdb');
  await route.source.sql(ITEMS);
  await route.run(REALLY_DELETING);
  await route.source.sql('DELETE FROM t WHERE id = 1');
  const attempt = async (cdc: object) =>
    runLocally(
      route.definition({ ...REALLY_DELETING, cdc }),
      { connectors, staging: await openStaging(await tempFolder()), concurrency: 4, lockPatienceMs: 30_000 },
      {
        cancel: new AbortController().signal,
        // This is how the plan looks if its file is purged just after it was made.
        amendPlan: (plan) => JSON.parse(JSON.stringify(plan).replace(/("span":\{"from":")[^"]+/, '$1binlog.000000:4')),
        onProgress: () => undefined,
        onRetry: () => undefined,
      },
    );
  expect((await attempt({ onLostPosition: 'stop' })).error?.code).toBe('source_changed');
  expect(await attempt({})).toMatchObject({ rows: counts({ deleted: 1 }), warnings: COMPARED });
});

test('a table that was dropped and made again empty stops every run, and not only the one that publishes it again', async () => {
  const route = await Route.between('postgres', 'postgres');
  await route.source.sql(ITEMS);
  await route.run(REALLY_DELETING);
  await route.source.sql('DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, v varchar(20))');
  for (const attempt of ['first', 'second']) {
    expect((await route.attempt(REALLY_DELETING)).error?.message, attempt).toMatch(/lacks 100 of/);
  }
});
