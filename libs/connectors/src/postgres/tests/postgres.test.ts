import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { waitFor } from '#testing';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { Route } from '../../../../../tests/support/route.js';
import { TcpProxy } from '../../../../../tests/support/tcp-proxy.js';
import { runThrough } from '../../../../../tests/support/unreliable-queue.js';

const TOTALS = 'SELECT count(*), count(DISTINCT id), max(v) FROM t';
const SNAPSHOT_HOLDER = `FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT pg_export_snapshot%'`;

async function thousandRows() {
  const route = new Route(await DATABASES.postgres(), await DATABASES.postgres());
  await route.source.sql('CREATE TABLE t AS SELECT generate_series(1, 1000) AS id, 0 AS v');
  return route;
}

/** Does `action` once, after the first partition is extracted and before the second is. */
function betweenPartitions(action) {
  let firstDone;
  const first = new Promise((resolve) => (firstDone = resolve));
  let acted;
  return async ({ job, deliver }) => {
    if (job.step !== 'extract') return deliver();
    if (job.partition === 0) return deliver().finally(firstDone);
    await (acted ??= first.then(action));
    return deliver();
  };
}

test('all partitions see one snapshot, though rows move between them', async () => {
  const route = await thousandRows();
  const run = await runThrough(
    route,
    { extractors: 2 },
    betweenPartitions(() => route.source.sql('UPDATE t SET v = 1')),
  );
  expect(run.plans).toHaveLength(1);
  expect(await route.target.sql(TOTALS)).toEqual([['1000', '1000', '0']]);
});

test('when the snapshot is lost, every chunk is discarded', async () => {
  const route = await thousandRows();
  const loseSnapshot = () =>
    route.source.sql(`UPDATE t SET v = 1; SELECT pg_terminate_backend(pid, 10000) ${SNAPSHOT_HOLDER}`);
  const run = await runThrough(route, { extractors: 2 }, betweenPartitions(loseSnapshot));
  expect(run.plans).toHaveLength(2);
  expect(await route.target.sql(`${TOTALS} WHERE v = 1`)).toEqual([['1000', '1000', '1']]);
  expect(run.rows.read).toBe(1000);
});

test('a rewrite of the table behind a query waits for the snapshot, and the run then starts again', async () => {
  const route = await thousandRows();
  let rewrite;
  const startRewrite = () => {
    rewrite = route.source.sql('ALTER TABLE t ALTER v TYPE bigint USING 5000000000');
    return waitFor(
      'the rewrite to wait',
      async () =>
        (await route.source.sql(`SELECT 1 FROM pg_locks WHERE relation = 't'::regclass AND NOT granted`)).length,
    );
  };
  const mapping = { source: { query: 'SELECT * FROM t' }, extractors: 2, split: { column: 'id' } };
  const run = await runThrough(route, mapping, betweenPartitions(startRewrite));
  await rewrite;
  expect(run.status).toBe('succeeded');
  expect(await route.target.sql(TOTALS)).toEqual([['1000', '1000', '5000000000']]);
});

test("a server's own settings change no value and cut no run short", async () => {
  const route = new Route(await DATABASES.postgres(), await DATABASES.duckdb());
  await route.source.sql(
    `CREATE TABLE t AS SELECT 1 AS id, timestamptz '2024-01-02 03:04:05+00' AS z, 0.1::float8 + 0.2 AS f, '\\x00'::bytea AS b`,
  );
  const settings = [
    "DateStyle = 'German, DMY'",
    "TimeZone = 'Asia/Tokyo'",
    'extra_float_digits = -5',
    'bytea_output = escape',
    'idle_in_transaction_session_timeout = 100',
  ];
  const name = new URL(route.source.url).pathname.slice(1);
  await route.source.sql(settings.map((setting) => `ALTER DATABASE ${name} SET ${setting}`).join('; '));
  const idleForLong = () =>
    waitFor(
      'an idle snapshot',
      async () =>
        (await route.source.sql(`SELECT 1 ${SNAPSHOT_HOLDER} AND state_change < now() - interval '0.3 s'`)).length,
    );
  const run = await runThrough(route, { extractors: 2 }, betweenPartitions(idleForLong));
  expect(run.plans).toHaveLength(1);
  expect(await route.target.sql('SELECT z::text, f, hex(b) FROM t')).toEqual([
    ['2024-01-02 03:04:05+00', '0.30000000000000004', '00'],
  ]);
});

test('a source connection that is cut in the middle of its rows makes none of them absent', async () => {
  const route = await thousandRows();
  const mapping = { load: 'upsert_soft_delete', key: ['id'], options: { retries: 1 } };
  await route.run(mapping);
  const query = `SELECT id, 1 AS v, repeat('x', 100) AS padding FROM generate_series(100000, 1, -1) AS id
    WHERE CASE WHEN id = 5000 THEN pg_terminate_backend(pg_backend_pid()) ELSE true END`;
  const { error } = await route.attempt({ ...mapping, source: { query } });
  expect(error).toMatchObject({ code: 'connection_failed', retryable: true });
  expect(await route.target.sql(`${TOTALS} WHERE si_del_flg = 'N'`)).toEqual([['1000', '1000', '0']]);
});

test('a target connection that is cut in the middle of a chunk is tried again', async () => {
  const route = await thousandRows();
  const proxy = await TcpProxy.to(route.target.url);
  const proxied = new Route(route.source, { ...route.target, connection: { type: 'postgres', url: proxy.url } });
  proxy.withholdRepliesAfter(/PGCOPY/);
  const running = proxied.run({ load: 'append' });
  await waitFor('the chunk to be sent', () => proxy.withheld > 0);
  proxy.goDown();
  proxy.restore();
  await running;
  expect(await route.target.sql(TOTALS)).toEqual([['1000', '1000', '0']]);
});

test('a source is only read, by a user who may only SELECT', async () => {
  const route = await thousandRows();
  const url = new URL(route.source.url);
  url.username = url.password = `reader_${url.pathname.slice(-12)}`;
  await route.source.sql(
    `CREATE ROLE ${url.username} LOGIN PASSWORD '${url.password}'; GRANT SELECT ON t TO ${url.username}; CREATE SEQUENCE s`,
  );
  onTestFinished(async () => void (await route.source.sql(`DROP OWNED BY ${url.username}; DROP ROLE ${url.username}`)));
  const reader = new Route({ ...route.source, connection: { type: 'postgres', url: url.href } }, route.target);
  await reader.run({ load: 'incremental_insert', incremental: { column: 'id' }, extractors: 3 });
  expect(await route.target.sql(TOTALS)).toEqual([['1000', '1000', '0']]);

  for (const query of [`SELECT nextval('s')`, 'SELECT 1) AS x; COMMIT; DELETE FROM t; SELECT * FROM (SELECT 1']) {
    expect((await route.attempt({ source: { query } })).error.message).toMatch(/read-only|single statement/);
  }
});

test('a refresh keeps grants and triggers, and never cascades', async () => {
  const route = await thousandRows();
  await route.target
    .sql(`CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int GENERATED ALWAYS AS (id * 2) STORED);
    GRANT SELECT ON t TO PUBLIC; CREATE TABLE child (id int REFERENCES t DEFERRABLE INITIALLY DEFERRED);
    INSERT INTO t DEFAULT VALUES; INSERT INTO child VALUES (1)`);
  await route.run();
  expect(await route.target.sql(TOTALS)).toEqual([['1000', '1000', '2000']]);
  expect(await route.target.sql(`SELECT count(*), has_table_privilege('public', 't', 'SELECT') FROM child`)).toEqual([
    ['1', 't'],
  ]);
});

test('a new table gets a primary key only where its load type keeps keys unique', async () => {
  const route = await thousandRows();
  await route.source.sql('ALTER TABLE t ADD PRIMARY KEY (id)');
  for (const load of ['full_refresh', 'append', 'upsert']) await route.run({ load, target: { table: load } });
  await route.run({ load: 'upsert', key: ['id', 'v'], target: { table: 'nullable' } });
  const indexes = `SELECT indrelid::regclass::text, indisprimary FROM pg_index WHERE indrelid::regclass::text !~ '^(pg_|_millrace)' ORDER BY 1`;
  expect(await route.target.sql(indexes)).toEqual([
    ['full_refresh', 't'],
    ['nullable', 'f'],
    ['upsert', 't'],
  ]);
});

test('workSchema keeps the bookkeeping out of the way', async () => {
  const route = await thousandRows();
  await new Route(route.source, {
    ...route.target,
    connection: { ...route.target.connection, workSchema: 'etl' },
  }).run();
  expect(await route.target.sql(`SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)).toEqual([['t']]);
});

test('names that a target would shorten or merge are refused before any write', async () => {
  const route = await thousandRows();
  await route.run({ target: { table: 'n'.repeat(63) }, load: 'upsert', key: ['id'] });
  expect((await route.attempt({ target: { table: `${'n'.repeat(63)}x` } })).error.message).toContain('63 bytes');
  const duckdb = new Route(route.source, await DATABASES.duckdb());
  const { error } = await duckdb.attempt({ source: { query: 'SELECT 1 AS ref, 2 AS "Ref"' } });
  expect(error.message).toContain('"ref" and "Ref"');
  expect(await duckdb.target.sql('SHOW TABLES')).toEqual([]);
});

test('a loader that is frozen inside a chunk does not hold its successor up', async () => {
  const route = await thousandRows();
  const frozen = new pg.Client(route.target.url);
  await frozen.connect();
  onTestFinished(() => frozen.end());
  const run = await runThrough(route, { load: 'append' }, async ({ job, deliver }) => {
    if (job.step === 'ingest') {
      const [[workTable]] = await route.target.sql('SELECT work_table FROM _millrace_work');
      await frozen.query(`BEGIN; INSERT INTO ${workTable} VALUES (1, 0)`);
    }
    return deliver();
  });
  expect(run.status).toBe('succeeded');
  expect(await route.target.sql(TOTALS)).toEqual([['1000', '1000', '0']]);
});

test('a refresh that must wait for a reader holds up no other reader', async () => {
  const route = await thousandRows();
  await route.run();
  const reader = new pg.Client(route.target.url);
  await reader.connect();
  onTestFinished(() => reader.end());
  await reader.query('BEGIN; SELECT count(*) FROM t');
  const refresh = route.run();
  const waiting = `SELECT 1 FROM pg_locks WHERE relation = 't'::regclass AND NOT granted`;
  await waitFor('the refresh to wait', async () => (await route.target.sql(waiting)).length);
  expect(await route.target.sql(TOTALS)).toEqual([['1000', '1000', '0']]);
  await reader.query('COMMIT');
  expect((await refresh).rows.inserted).toBe(1000);
});

test.each([1, 2])('runs at once open no more than %i sessions with maxConnections', async (maxConnections) => {
  const route = await thousandRows();
  const proxy = await TcpProxy.to(route.source.url);
  const limited = { ...route.source, connection: { type: 'postgres', url: proxy.url, maxConnections } };
  const within = new Route(limited, limited);
  await Promise.all(['a', 'b', 'c'].map((table) => within.run({ target: { table }, extractors: 3 })));
  expect(proxy.mostAtOnce).toBe(maxConnections);
  expect(await route.source.sql('SELECT count(*) FROM (TABLE a UNION ALL TABLE b UNION ALL TABLE c) AS t')).toEqual([
    ['3000'],
  ]);
});

test('a statement that cannot be in a transaction runs outside it', async () => {
  const route = await thousandRows();
  const run = await route.run({ postSql: ['VACUUM ANALYZE t', 'SELECT 1 / 0'] });
  expect(run.warnings).toEqual([expect.stringMatching(/after the commit, postSql: division by zero/)]);
  expect(await route.target.sql(`SELECT reltuples FROM pg_class WHERE oid = 't'::regclass`)).toEqual([['1000']]);
});
