import { describe, expect, test } from 'vitest';
import { setWatermark } from '#engine';
import { waitFor } from '#testing';
import { REALLY_DELETING } from '../support/cdc.js';
import { Follower } from '../support/follower.js';
import { createMysql, mysqlRows } from '../support/harness/create-mysql.js';
import { counts } from '../support/route.js';
import { ReplicatedServer } from '../support/servers/replicated-server.js';
import { type ReplicatedRoute, routeFrom } from './replicated-route.js';

const TABLE = 'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)';
const ROWS = 'SELECT id, v FROM t ORDER BY id';
const ONE_UPDATE = { rows: counts({ read: 1, updated: 1 }), warnings: [] };

describe.each([
  { kind: 'mysql', status: 'SHOW BINARY LOG STATUS', gtids: 'gtid_executed', reset: 'RESET BINARY LOGS AND GTIDS' },
  { kind: 'mariadb', status: 'SHOW MASTER STATUS', gtids: 'gtid_binlog_pos', reset: 'RESET MASTER' },
] as const)('$kind', ({ kind, status, gtids, reset }) => {
  const change = (id: number): string => `UPDATE t SET v = v + 1 WHERE id = ${id}`;

  async function runAfter(route: ReplicatedRoute, sql: string) {
    await mysqlRows(route.source.url, sql);
    const run = await route.run(REALLY_DELETING);
    expect(await route.target.sql(ROWS)).toEqual(await route.source.sql(ROWS));
    return run;
  }

  async function purge(url: string): Promise<void> {
    await mysqlRows(url, 'FLUSH BINARY LOGS');
    // A file stays while a reader that has gone still seems to have it open.
    await waitFor('the purge', async () => {
      const files = await mysqlRows(url, 'SHOW BINARY LOGS');
      await mysqlRows(url, `PURGE BINARY LOGS TO '${files.at(-1)[0]}'`);
      return files.length === 1;
    });
  }

  test("both forms of a position go on, and a replica's own write arrives once it is promoted", async () => {
    const server = await ReplicatedServer.start(kind);
    const route = await routeFrom(server, TABLE);
    const { url } = route.source;
    const setTo = (position: string) => setWatermark(route.mapping(REALLY_DELETING), route.connections, position);
    await route.run(REALLY_DELETING);

    const [[file, offset]] = await mysqlRows(url, status);
    await setTo(`${file}:${offset}`);
    const fromOffset = await runAfter(route, change(1));
    expect(fromOffset).toMatchObject({ ...ONE_UPDATE, watermark: (await mysqlRows(url, `SELECT @@${gtids}`)).join() });

    await server.catchUp();
    await mysqlRows(Object.assign(new URL(server.replicaUrl), { pathname: new URL(url).pathname }).href, change(3));
    await runAfter(route, `${change(1)}; ${change(1)}; FLUSH BINARY LOGS`);
    await server.promote();
    expect(await runAfter(route, 'SELECT 1')).toMatchObject(ONE_UPDATE);

    await runAfter(route, change(1));
    await setTo((await mysqlRows(url, `SELECT @@${gtids}`)).join());
    expect(await runAfter(route, change(2))).toMatchObject(ONE_UPDATE);
  });

  test('a log that was purged, or reset and filled with the same GTIDs, is noticed', async () => {
    const route = await routeFrom(await ReplicatedServer.start(kind, { withReplica: false }), TABLE);
    await runAfter(route, `${reset}; ${change(1)}`);
    expect((await runAfter(route, `${reset}; ${change(2)}`)).warnings).toHaveLength(1);
    expect(await runAfter(route, change(1))).toMatchObject(ONE_UPDATE);
    await route.source.sql(change(2));
    await purge(route.source.url);
    expect((await runAfter(route, change(1))).warnings).toEqual([expect.stringContaining('purged')]);
    expect(await runAfter(route, change(1))).toMatchObject(ONE_UPDATE);
  });

  test('a promoted replica whose log begins after the position is not trusted', async () => {
    const server = await ReplicatedServer.start(kind);
    const route = await routeFrom(server, TABLE);
    await route.run(REALLY_DELETING);
    await route.source.sql(change(1));
    await server.catchUp();
    // Either way, the replica's log is then like that of one which has just been made from a backup.
    await (kind === 'mysql' ? purge(server.replicaUrl) : mysqlRows(server.replicaUrl, reset));
    await route.source.sql(change(2));
    await server.promote();
    expect((await runAfter(route, change(3))).warnings).toHaveLength(1);
  });

  test('a follower gets a late XA commit, DDL, a dropped table and a reset of the log', async () => {
    const server = await ReplicatedServer.start(kind, { withReplica: false });
    const route = await routeFrom(server, `${TABLE}; CREATE TABLE other (id int PRIMARY KEY)`);
    const sql = (statements: string) => mysqlRows(route.source.url, statements);
    const follower = await Follower.start(route);
    await waitFor('the first load', () => follower.runs.length === 2);

    await sql("XA START 'late'; DELETE FROM t WHERE id = 3; XA END 'late'; XA PREPARE 'late'");
    await sql(change(1));
    await follower.waitForEqual(ROWS);
    await waitFor('the prepared transaction to be free', () => sql("XA COMMIT 'late'"));
    await follower.waitForEqual(ROWS);
    expect(follower.runs).toHaveLength(2);
    // A lag of a few bytes is measured again only after a minute.
    await waitFor('no lag', () => follower.status.lagBytes === 0, 100_000);

    await sql(
      `INSERT INTO other VALUES (1); ALTER TABLE other ADD n int DEFAULT 7 FIRST; INSERT INTO other VALUES (8, 2); ${change(2)}`,
    );
    await follower.waitForEqual(ROWS, 'SELECT id, n FROM other ORDER BY id');
    expect(follower.runs.slice(2).map(({ mapping }) => mapping)).not.toContain('m.t');

    await sql(`INSERT INTO other VALUES (9, 3); DROP TABLE other; ${change(1)}`);
    await follower.waitForEqual(ROWS);

    // MariaDB may refuse a reset while it has a reader.
    await sql(reset).catch(() => undefined);
    await sql(change(2));
    await follower.waitForEqual(ROWS);
  });

  test('a table is not taken for its namesake in another database that has its number after a restart', async () => {
    const server = await ReplicatedServer.start(kind, { withReplica: false });
    const route = await routeFrom(server, 'SELECT 1');
    const [first, second] = [await createMysql(server.address.url), await createMysql(server.address.url)];
    for (const database of [first, second]) await database.rows(TABLE);
    const all = { ...REALLY_DELETING, source: { table: 'millrace_test_*.t' }, target: { table: '{schema}' } };
    await route.attemptAll(all);
    for (const [id, database] of [first, second].entries()) {
      await server.restart('shutdown');
      await database.rows(change(id + 1));
    }
    await route.attemptAll(all);
    for (const { name, rows } of [first, second])
      expect(await route.target.sql(`SELECT id, v FROM ${name} ORDER BY id`)).toEqual(await rows(ROWS));
  });
});
