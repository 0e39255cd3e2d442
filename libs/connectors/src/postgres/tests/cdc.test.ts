import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { connectors } from '#connectors';
import { dropFeeds, expandMapping, measureFeedLag, previewRun, resetWatermark, runLocally } from '#engine';
import { openStaging } from '#staging';
import { createPostgres, startPostgresWith, tempFolder, waitFor, THOROUGH } from '#testing';
import { after, CDC, expectAsPlainRead, REALLY_DELETING, validate } from '../../../../../tests/support/cdc.js';
import { testCdc } from '../../../../../tests/support/cdc-suite.js';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { counts, Route } from '../../../../../tests/support/route.js';
import { verify } from '../../../../../tests/support/verify.js';

const TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')";
const SLOTS = 'pg_replication_slots WHERE database = current_database() AND NOT temporary';

async function routeWith(tables = TABLE) {
  const route = await Route.between('postgres', 'postgres');
  await route.source.sql(tables);
  return route;
}

const slots = async (route) => (await route.source.sql(`SELECT confirmed_flush_lsn FROM ${SLOTS}`)).flat();
const made = async (route) =>
  (await route.source.sql(`SELECT slot_name FROM ${SLOTS} UNION ALL SELECT pubname FROM pg_publication`)).flat();

async function runWith(route, mapping, { registry = connectors, amendPlan = undefined } = {}) {
  return runLocally(
    { mapping, connections: route.configs },
    { connectors: registry, staging: await openStaging(await tempFolder()), concurrency: 2, lockPatienceMs: 30_000 },
    { cancel: new AbortController().signal, amendPlan, onProgress: () => undefined, onRetry: () => undefined },
  );
}

async function openSession(route) {
  const session = new pg.Client(route.source.url).on('error', () => undefined);
  await session.connect();
  onTestFinished(() => session.end());
  return session;
}

testCdc('postgres', THOROUGH ? ['mysql', 'duckdb'] : ['duckdb']);

test('large values that did not change are kept, also in a key, and every value is as a plain read has it', async () => {
  const columns = 'a, b, n, big, amount, at, doc, list, mood, twice';
  const route = await routeWith(`CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE t (a text, b timestamptz, n int, big text, amount numeric, at float8, doc jsonb, list text[], mood mood,
      twice int GENERATED ALWAYS AS (n * 2) STORED, PRIMARY KEY (a, b));
    ALTER TABLE t ALTER a SET STORAGE EXTERNAL, ALTER big SET STORAGE EXTERNAL;
    INSERT INTO t SELECT a, '2024-03-31 02:30:00.000001+02', 1, repeat('x', 9000), 1.10, 'NaN', 'null', '{NULL,"NULL"}', 'sad'
    FROM unnest(ARRAY[repeat('k', 2500), chr(65279) || 'mark', '', 'NULL', chr(92) || chr(39) || chr(10) || '"😀']) AS a`);
  const history = { name: 'history', load: 'scd2', scd: { changes: 'cdc' }, target: { table: 'history' } };
  await Promise.all([route.run(REALLY_DELETING), route.run(history)]);
  const update = 'UPDATE t SET n = 2, amount = 12345678901234567890.1234567890';
  expect(await after(route, update, REALLY_DELETING)).toEqual(counts({ read: 5, updated: 5 }));
  const rekey = "UPDATE t SET b = 'infinity'";
  expect(await after(route, rekey, REALLY_DELETING)).toEqual(counts({ read: 10, inserted: 5, deleted: 5 }));
  await expectAsPlainRead(route, columns);
  await route.run(history);
  expect(
    await route.target.sql('SELECT si_current_flg, count(*), min(length(big)) FROM history GROUP BY 1 ORDER BY 1'),
  ).toEqual([
    ['N', '5', '9000'],
    ['Y', '5', '9000'],
  ]);
});

test('only a run makes the slot, which moves after the commit and for a quiet table too, and a reset drops it', async () => {
  const route = await routeWith();
  const mapping = route.mapping(CDC);
  await validate(route);
  const { partitions } = await previewRun({ mapping }, route.connections);
  expect(partitions[0].statement).toMatch(/^CREATE PUBLICATION .* FOR TABLE .*pg_create_logical_replication_slot/s);
  expect([await made(route), await measureFeedLag(mapping, route.connections)]).toEqual([[], null]);

  const first = await route.run(CDC);
  expect(await slots(route)).toEqual([first.watermark]);
  await route.target.sql("ALTER TABLE t ADD CHECK (v <> 'bad'); UPDATE t SET v = 'wrong' WHERE id = 2");
  await route.source.sql("UPDATE t SET v = 'bad' WHERE id = 1");
  expect((await route.attempt(CDC)).error?.code).toBe('bad_value');
  await route.source.sql("UPDATE t SET v = 'good' WHERE id = 1");
  await previewRun({ mapping }, route.connections);
  expect((await verify(route, CDC, 'repair')).status).toBe('equal');
  expect(await slots(route)).toEqual([first.watermark]);

  // As if the process died just after the commit.
  const amendPlan = (plan) => ({ ...plan, reads: plan.reads.map((read) => ({ ...read, receipt: undefined })) });
  expect((await runWith(route, mapping, { amendPlan })).rows.read).toBe(1);
  expect(await slots(route)).toEqual([first.watermark]);
  await route.source.sql('CREATE TABLE busy AS SELECT generate_series(1, 10000)');
  expect(await measureFeedLag(mapping, route.connections)).toBeGreaterThan(100_000);
  const quiet = await route.run(CDC);
  expect([quiet.rows, await slots(route)]).toEqual([counts({}), [quiet.watermark]]);

  await resetWatermark(mapping, route.connections);
  expect(await made(route)).toEqual([]);
});

test('a repeated extract gives the table as it is by then, and a dropped slot is made anew', async () => {
  const route = await routeWith();
  await route.run(CDC);
  await route.source.sql("UPDATE t SET v = 'A' WHERE id = 1; DELETE FROM t WHERE id = 2");
  const { source } = connectors.postgres;
  const reads = [];
  const open = async (config, signal) => {
    const session = await source.open(config, signal);
    async function* read(...what) {
      for (const change of ["UPDATE t SET v = 'later'", "INSERT INTO t VALUES (2, 'later')"]) {
        await route.source.sql(change);
        const other = await source.open(config, signal);
        const pieces = [];
        for await (const piece of other.read(...what)) pieces.push(Buffer.from(piece));
        await other.close();
        reads.push(Buffer.concat(pieces));
      }
      yield reads[1];
    }
    return Object.assign(session, { read });
  };
  const registry = { ...connectors, postgres: { ...connectors.postgres, source: { ...source, open } } };
  expect((await runWith(route, route.mapping(CDC), { registry })).rows).toEqual(counts({ read: 2, updated: 2 }));
  expect(await route.target.sql('SELECT v FROM t ORDER BY id')).toEqual([['later'], ['later']]);
  expect((await route.run(CDC)).rows).toEqual(counts({ read: 2, unchanged: 2 }));

  await route.source.sql(`SELECT pg_drop_replication_slot(slot_name) FROM ${SLOTS}`);
  expect((await route.run(CDC)).warnings).toEqual([expect.stringMatching(/there is no slot .*loads what differs/)]);
});

test('the tables of a wildcard share a slot, which waits for the slowest and for none that is gone', async () => {
  const route = await routeWith(['a', 'b', 'c'].map((name) => TABLE.replace(/\bt\b/g, name)).join(';'));
  const wildcard = route.mapping({ ...CDC, source: { table: '*' }, target: { table: '{table}' } });
  const [a, b, c] = await expandMapping(wildcard, route.connections);
  const run = async (mapping) => {
    const outcome = await runWith(route, mapping);
    expect([outcome.error, outcome.warnings]).toEqual([null, []]);
    return outcome;
  };
  await Promise.all([run(a), run(b)]);
  // It joins a slot that is there, while a change from before it was published is still open.
  const writer = await openSession(route);
  await writer.query("BEGIN; UPDATE c SET v = 'open' WHERE id = 1");
  const joining = run(c);
  await waitFor('the publication', async () => (await made(route)).length === 4);
  await writer.query('COMMIT');
  const slowest = await joining;

  await route.source.sql("UPDATE a SET v = 'A'; UPDATE b SET v = 'B' WHERE id = 1; DELETE FROM c WHERE id = 2");
  expect((await Promise.all([run(a), run(b)])).map(({ rows }) => rows.updated)).toEqual([2, 1]);
  expect(await slots(route)).toEqual([slowest.watermark]);
  await run(c);
  expect(await route.target.sql('SELECT v, si_change_type_cd FROM c ORDER BY id')).toEqual([
    ['open', 'I'],
    ['b', 'D'],
  ]);

  await route.source.sql('ALTER TABLE c RENAME TO gone');
  await resetWatermark(b, route.connections);
  const { watermark } = await run(a);
  expect(await slots(route)).toEqual([watermark]);
  await dropFeeds(wildcard, route.connections);
  expect(await made(route)).toEqual([]);
});

test('a transaction that stays open over a run arrives with the next, and partitions come and go', async () => {
  const route = await routeWith(`CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF t DEFAULT;
    INSERT INTO t VALUES (1, 'a'), (2, 'b')`);
  await route.run(REALLY_DELETING);
  const writer = await openSession(route);
  await writer.query("BEGIN; UPDATE low SET v = 'late' WHERE id = 1");
  const moved = await after(route, 'UPDATE t SET id = 20 WHERE id = 2', REALLY_DELETING);
  expect(moved).toEqual(counts({ read: 2, inserted: 1, deleted: 1 }));
  await writer.query('COMMIT');
  expect((await route.run(REALLY_DELETING)).rows).toEqual(counts({ read: 1, updated: 1 }));
  await after(route, 'ALTER TABLE t DETACH PARTITION high', REALLY_DELETING);
  expect(await route.target.sql('SELECT id, v FROM t')).toEqual([['1', 'late']]);
});

test('a table with no replica identity is refused before anything is published', async () => {
  const route = await routeWith(`CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (NULL, 'c');
    CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
    CREATE TABLE none (id int PRIMARY KEY); ALTER TABLE none REPLICA IDENTITY NOTHING`);
  const settings = { ...REALLY_DELETING, key: ['id'] };
  for (const table of ['t', 'deferred', 'none']) {
    const { error } = await route.attempt({ ...settings, source: { table } });
    expect(error?.message).toMatch(/has no replica identity .* REPLICA IDENTITY FULL/);
  }
  expect(await made(route)).toEqual([]);
  await after(route, 'ALTER TABLE t REPLICA IDENTITY FULL', settings);
  expect(await after(route, 'DELETE FROM t WHERE id = 1', settings)).toEqual(counts({ read: 1, deleted: 1 }));
  await after(route, "DELETE FROM t WHERE v = 'c'", settings);
  expect(await route.target.sql('SELECT v FROM t')).toEqual([['b']]);
});

test("validate names each missing privilege, and an owner's publication needs only REPLICATION and SELECT", async () => {
  const user = `millrace_test_${randomBytes(6).toString('hex')}`;
  const elsewhere = await createPostgres();
  // After the source has gone, with its grants.
  onTestFinished(() => elsewhere.rows(`DROP ROLE ${user}`).finally(() => elsewhere.drop()));
  const admin = await routeWith(`${TABLE}; CREATE ROLE ${user} LOGIN PASSWORD 'secret'; GRANT SELECT ON t TO ${user};
    CREATE PUBLICATION "It's theirs" FOR ALL TABLES; CREATE PUBLICATION some_rows FOR TABLE t WHERE (id > 1)`);
  const url = Object.assign(new URL(admin.source.url), { username: user, password: 'secret' }).href;
  const route = new Route({ ...admin.source, connection: { type: 'postgres', url, maxConnections: 1 } }, admin.target);
  await expect(validate(route)).rejects.toThrow(`ALTER ROLE ${user} REPLICATION`);
  await admin.source.sql(`ALTER ROLE ${user} REPLICATION`);
  await expect(validate(route)).rejects.toThrow(/GRANT CREATE ON DATABASE .*only the owner may publish/);
  await expect(validate(route, { ...CDC, cdc: { publication: 'some_rows' } })).rejects.toThrow('leaves out some rows');

  const settings = { ...CDC, cdc: { slot: user, publication: "It's theirs" } };
  await route.run(settings);
  expect(await made(route)).toContain(user);
  expect(await after(route, "UPDATE t SET v = 'A' WHERE id = 1", settings)).toEqual(counts({ read: 1, updated: 1 }));
  await resetWatermark(route.mapping(settings), route.connections);
  expect(await made(route)).toEqual(["It's theirs", 'some_rows']);
});

test('changes that were made while a partition was detached, or while the publication left them out, arrive', async () => {
  const route = await routeWith(`CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');
    CREATE PUBLICATION theirs FOR TABLE t`);
  const settings = { ...REALLY_DELETING, cdc: { publication: 'theirs' } };
  await route.run(settings);
  for (const change of [
    `ALTER TABLE t DETACH PARTITION low; UPDATE low SET v = 'A' WHERE id = 1;
     ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10)`,
    `ALTER PUBLICATION theirs SET (publish = 'insert'); DELETE FROM t WHERE id = 2;
     ALTER PUBLICATION theirs SET (publish = 'insert, update, delete')`,
  ]) {
    await after(route, change, settings);
    const all = 'SELECT id, v FROM t ORDER BY id';
    expect(await route.target.sql(all), change).toEqual(await route.source.sql(all));
  }
  expect((await after(route, 'ANALYZE t; CREATE INDEX ON t (v)', settings)).read).toBe(0);
});

test('a renamed value of an enum arrives wherever the enum is used, and a new value costs nothing', async () => {
  const enums = ['plain', 'listed', 'based', 'nested'];
  const route = await routeWith(`${enums.map((name) => `CREATE TYPE ${name} AS ENUM ('old')`).join(';')};
    CREATE DOMAIN narrowed AS based; CREATE TYPE pair AS (n int, e nested[]);
    CREATE TABLE t (id int PRIMARY KEY, a plain, b listed[], c narrowed, d pair);
    INSERT INTO t VALUES (1, 'old', '{old}', 'old', '(1,{old})')`);
  await route.run(CDC);
  const additions = "ALTER TYPE plain ADD VALUE 'first' BEFORE 'old'; ALTER TABLE t ADD e listed";
  expect((await after(route, additions)).read).toBe(0);
  for (const name of enums) {
    expect((await after(route, `ALTER TYPE ${name} RENAME VALUE 'old' TO 'new'`)).read, name).toBe(1);
  }
  expect(await route.target.sql('SELECT a, b, c, d FROM t')).toEqual([['new', '{new}', 'new', '(1,{new})']]);
});

test.runIf(THOROUGH)(
  'a server that is restored from a copy of its disk is noticed, also once its log has passed the position',
  async () => {
    const password = randomBytes(16).toString('hex');
    const original = await createPostgres({ server: await startPostgresWith({ password }, onTestFinished) });
    const target = await DATABASES.postgres();
    const routeFrom = (url) => new Route({ connection: { type: 'postgres', url }, sql: original.rows }, target);
    const route = routeFrom(original.url);
    await after(route, TABLE, REALLY_DELETING);
    const [[folder]] = await original.rows('CHECKPOINT; SHOW data_directory');
    const initialize = ['sh', ['-c', 'cp -a "$0" data && rm data/postmaster.pid', folder]];
    const { port } = new URL(await startPostgresWith({ password, initialize }, onTestFinished));
    await after(route, "INSERT INTO t VALUES (3, 'lost')", REALLY_DELETING);

    const url = Object.assign(new URL(original.url), { port }).href;
    const writer = await openSession({ source: { url } });
    await writer.query("UPDATE t SET v = 'A' WHERE id = 1; CREATE TABLE busy AS SELECT generate_series(1, 50000)");
    const restored = routeFrom(url);
    expect((await restored.run(REALLY_DELETING)).warnings).toEqual([expect.stringContaining('reset or restored')]);
    expect((await target.sql('SELECT v FROM t ORDER BY id')).flat()).toEqual(['A', 'b']);
    expect((await restored.run(REALLY_DELETING)).rows).toEqual(counts({}));
  },
);
