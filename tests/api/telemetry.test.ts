import { randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { BUILT_COMMAND, createPostgres, tempFolder, waitFor } from '#testing';
import { checkoutPath } from '../support/harness/checkout-path.js';
import { canStartPrometheus, startPrometheus } from '../support/servers/prometheus.js';
import { Cluster } from '../support/cluster.js';
import { databaseForTest } from '../support/gate.js';
import { ServiceApi } from '../support/service-api.js';
import { startRole } from '../support/service-process.js';
import { SpanCollector } from './span-collector.js';
import { TcpProxy } from '../support/tcp-proxy.js';

const DASHBOARD = checkoutPath('deploy/helm/millrace/files/dashboard.json');
const ALERTS = checkoutPath('deploy/helm/millrace/files/alerts.yaml');
const CALLER_SPAN = '00f067aa0ba902b7';
const ROW_VALUE = 'private-row-value';
const WATERMARK = Date.parse('2024-05-01T10:00:00Z') / 1000;
const TRIGGER = 'POST /api/v1/mappings/:name/runs';
const PATIENTLY = { timeout: 60_000, interval: 100 };

const TABLES = `
  CREATE TABLE orders AS
    SELECT id, '${ROW_VALUE}' AS note, to_timestamp(${WATERMARK} - 100 + id) AS changed_at FROM generate_series(1, 100) id;
  ALTER TABLE orders ADD PRIMARY KEY (id);
  CREATE TABLE part_a AS SELECT 1 AS id;
  CREATE TABLE part_b AS SELECT 1 AS id;
  CREATE SCHEMA copy;
  CREATE TABLE copy.orders (LIKE orders INCLUDING ALL);
  CREATE TABLE copy.numbers (id int, note int, changed_at timestamptz);
  CREATE SEQUENCE tries;
  CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF nextval('public.tries') = 1 THEN RAISE serialization_failure USING MESSAGE = '${ROW_VALUE}'; END IF;
    RETURN NEW;
  END $$;
  CREATE TRIGGER fail_once BEFORE INSERT ON copy.orders FOR EACH ROW EXECUTE FUNCTION fail_once()`;

const copyOf = (table, target = {}) => ({
  source: { connection: 'shop', table },
  target: { connection: 'shop', schema: 'copy', ...target },
});

const hasPrometheus = await canStartPrometheus();
const slot = `millrace_test_${randomBytes(6).toString('hex')}`;
const cleanUps = [];
let database, cluster, collector, prometheus, orchestrator, extractor, loader, api, orders, broken;

async function tracedRun(path, client = api, flags = '01') {
  const traceId = randomBytes(16).toString('hex');
  const { body } = await client.call('POST', path, undefined, { traceparent: `00-${traceId}-${CALLER_SPAN}-${flags}` });
  return { ...(await client.ended(body.id)), traceId };
}

async function query(expression) {
  const reply = await (await fetch(`${prometheus}/api/v1/query?query=${encodeURIComponent(expression)}`)).json();
  expect(reply.status, `${expression}: ${reply.error}`).toBe('success');
  return reply.data.result.map(({ metric, value }) => ({ ...metric, value: Number(value[1]) }));
}

async function byMapping(role, metric) {
  const text = await (await fetch(`${role.url}/metrics`)).text();
  const lines = text.matchAll(new RegExp(`^${metric}\\{mapping=(".*")\\} (.*)$`, 'gm'));
  return Object.fromEntries([...lines].map(([, name, value]) => [JSON.parse(name), Number(value)]));
}

/** Settings for an unbundled process, and a way to learn after its exit whether it loaded OpenTelemetry's SDK. */
async function watchSdk() {
  const hook = join(await tempFolder(), 'hook.cjs');
  await writeFile(
    hook,
    `process.on('exit', () => require('fs').writeFileSync(__filename + '.txt', Object.keys(require.cache).join()))`,
  );
  const loaded = async () => /@opentelemetry\/(?!api\/)/.test(await readFile(`${hook}.txt`, 'utf8'));
  return { env: { NODE_OPTIONS: `--require ${JSON.stringify(hook)}` }, loaded };
}

beforeAll(async () => {
  [database, cluster, collector] = await Promise.all([createPostgres(), Cluster.create(), SpanCollector.start()]);
  cleanUps.push(database.drop, collector.close.bind(collector), cluster.destroy.bind(cluster));
  Object.assign(cluster.env, {
    MILLRACE_LEASE_SECONDS: '30',
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_EXPORTER_OTLP_HEADERS: 'authorization=collector-key',
    OTEL_RESOURCE_ATTRIBUTES: 'team=data',
    OTEL_BSP_SCHEDULE_DELAY: '100',
  });
  [orchestrator, extractor, loader] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  ({ api } = orchestrator);
  if (hasPrometheus) {
    const urls = cluster.processes.map(({ url }) => url);
    prometheus = await startPrometheus(urls, ALERTS, (step) => cleanUps.push(step));
  }
  await database.query(TABLES);
  await api.ok('PUT', '/connections/shop', { type: 'postgres', url: database.url });
  await api.ok('PUT', '/mappings/orders', {
    ...copyOf('orders'),
    load: 'incremental_upsert',
    incremental: { column: 'changed_at' },
    extractors: 2,
    split: { column: 'id' },
    rejects: { max: 5, checks: [{ name: 'late', condition: 'id > 3' }] },
  });
  await api.ok('PUT', '/mappings/a "broken" one', copyOf('orders', { table: 'numbers' }));
  await api.ok('PUT', '/mappings/changes', { ...copyOf('orders', { table: 'changes' }), load: 'cdc', cdc: { slot } });
  // Made here, so that no run of it is in the counts below.
  await database.query(`SELECT pg_create_logical_replication_slot('${slot}', 'pgoutput')`);
  // A counter must be seen before the runs, to be seen to rise.
  if (hasPrometheus) await waitFor('a scrape of each role', async () => (await query('millrace_info')).length === 3);

  orders = await tracedRun('/mappings/orders/runs');
  expect(orders).toMatchObject({ status: 'succeeded', rows: { inserted: 97, rejected: 3 } });
  broken = await tracedRun('/mappings/a "broken" one/runs');
  expect(broken).toMatchObject({ status: 'failed', error: { message: expect.stringContaining(ROW_VALUE) } });
});

afterAll(async () => {
  for (const cleanUp of cleanUps.toReversed()) await cleanUp();
});

describe.runIf(hasPrometheus)('with a real Prometheus', () => {
  beforeAll(async () => {
    const followed = { ...copyOf('part_a', { table: 'followed' }), follow: { interval: '1h' } };
    await api.ok('PUT', '/mappings/followed', followed);
    await waitFor('its first load', async () => (await database.rows('SELECT * FROM copy.followed')).length);
    await database.query('INSERT INTO copy.followed VALUES (2)');
    await api.ok('PUT', '/mappings/followed', { ...followed, verify: { schedule: { cron: '*/2 * * * * *' } } });
    await waitFor('a comparison', () => orchestrator.metric('millrace_verify_differing_rows{mapping="followed"}'));
    await api.ok('PUT', '/mappings/followed', { ...followed, verify: { schedule: { cron: '0 0 29 2 *' } } });
    return () => api.ok('DELETE', '/mappings/followed');
  });

  test('every query of the dashboard returns data', async () => {
    const { panels, templating } = JSON.parse(await readFile(DASHBOARD, 'utf8'));
    const queries = panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr));
    expect(queries.length).toBeGreaterThan(20);
    const allOf = (name) => templating.list.find((variable) => variable.name === name).allValue;
    for (const written of queries) {
      const expression = written.replace(/\$(\w+)/g, (_, name) => (name.startsWith('__') ? '5m' : allOf(name)));
      // Nothing is waiting or running by now, and all else has happened.
      const isData = /_unfinished|_queue_jobs/.test(expression) ? ({ value }) => value === 0 : ({ value }) => value > 0;
      await waitFor(expression, async () => (await query(expression)).some(isData));
    }
  });

  test('the alerts use metrics that exist, and those fire that should', async () => {
    for (const metric of new Set((await readFile(ALERTS, 'utf8')).match(/millrace_\w+/g))) {
      await waitFor(metric, async () => (await query(metric)).length);
    }
    await vi.waitFor(async () => {
      const firing = (await query('ALERTS{alertstate="firing"}')).map(({ alertname, mapping }) => [alertname, mapping]);
      expect(firing.sort()).toEqual([
        ['MillraceMappingFailing', 'a "broken" one'],
        ['MillraceRowsRejected', undefined],
        ['MillraceTargetDiffers', 'followed'],
        ['MillraceWatermarkBehind', 'orders'],
      ]);
    }, PATIENTLY);
  });
});

test('the counters have the rows, rejects and retries of the runs', async () => {
  await waitFor('the count of runs', () => orchestrator.metric('millrace_runs_total{status="failed"}'));
  expect(await orchestrator.metric('millrace_rows_total{outcome="inserted"}')).toBe(97);
  expect(await orchestrator.metric('millrace_rows_total{outcome="rejected"}')).toBe(3);
  expect(await orchestrator.metric('millrace_retries_total{code="conflict"}')).toBe(1);
  expect(await loader.metric('millrace_jobs_total{step="apply",outcome="failed"}')).toBe(1);
});

test("a run is one trace over the three roles, below the caller's span", async () => {
  const steps = ['apply', 'apply', 'extract', 'extract', 'finish', 'ingest', 'ingest', 'inspect', 'plan', 'prepare'];
  const run = `${TRIGGER} > run orders`;
  const paths = [TRIGGER, run, ...steps.map((step) => `${run} > ${step}`)];
  await vi.waitFor(() => expect(collector.paths(orders.traceId)).toEqual(paths), PATIENTLY);

  const named = (name) => collector.spans().filter((span) => span.traceId === orders.traceId && span.name === name);
  expect(named(TRIGGER)).toMatchObject([
    { parentSpanId: CALLER_SPAN, attributes: { 'http.response.status_code': 202, team: 'data' } },
  ]);
  expect(named('run orders')).toMatchObject([
    {
      failed: false,
      events: ['planned', 'trying again'],
      attributes: { 'service.name': 'millrace-orchestrator', 'millrace.run.id': orders.id, 'millrace.rows.read': 100 },
    },
  ]);
  expect(named('extract')[0].attributes['service.name']).toBe('millrace-extractor');
  expect(named('extract').reduce((rows, { attributes }) => rows + attributes['millrace.rows'], 0)).toBe(100);
  expect(named('apply')).toMatchObject([
    { failed: true, attributes: { 'service.name': 'millrace-loader', 'error.type': 'conflict' } },
    { failed: false },
  ]);
  expect(collector.requests[0].authorization).toBe('collector-key');
});

test("a failed run's spans have the code of its fault, and no secret or value", async () => {
  const failed = () => collector.spans().filter(({ traceId, failed }) => traceId === broken.traceId && failed);
  await waitFor('the spans of the job and the run', () => failed().length >= 2);
  for (const { attributes } of failed()) expect(attributes['error.type']).toBe(broken.error.code);
  const sent = collector.requests.map(({ body }) => body.toString()).join();
  const secrets = [new URL(database.url).password, cluster.token, cluster.env.MILLRACE_SECRET_KEY, 'collector-key'];
  for (const text of [...secrets, ROW_VALUE, '2024-05-01'].filter(Boolean)) expect(sent).not.toContain(text);
});

test('every line of a log is JSON, and those of a run have its id and its trace', async () => {
  for (const [name, role] of Object.entries({ orchestrator, extractor, loader })) {
    const lines = role.output().split('\n').slice(0, -1);
    const entries = lines.map((line) => JSON.parse(line)).filter(({ runId }) => runId === orders.id);
    expect(entries.length).toBeGreaterThan(1);
    for (const entry of entries) expect(entry).toMatchObject({ role: name, traceId: orders.traceId });
  }
});

test('a retry goes into the trace of its own request, and a trace that the caller has not sampled is not sent', async () => {
  const unsampled = await tracedRun(`/runs/${broken.id}/retry`, api, '00');
  const again = await tracedRun(`/runs/${broken.id}/retry`);
  const path = 'POST /api/v1/runs/:id/retry > run a "broken" one > inspect';
  await waitFor(path, () => collector.paths(again.traceId).includes(path));
  expect(collector.paths(unsampled.traceId)).toEqual([]);
});

test("a scheduled workflow is one trace, down to the jobs of a wildcard's tables", async () => {
  await api.ok('PUT', '/mappings/parts', copyOf('part_*'));
  await api.ok('PUT', '/workflows/yearly', { mappings: [{ name: 'parts' }], schedule: { cron: '0 0 1 1 *' } });
  await cluster.metadata.query(`UPDATE _millrace_service_schedules SET due_at = date_trunc('second', now())`);
  const { runId, traceId } = await waitFor('the run', () =>
    orchestrator.logged('run scheduled').find(({ schedule }) => schedule === 'yearly'),
  );
  expect(await api.ended(runId)).toMatchObject({ status: 'succeeded' });
  const paths = ['a', 'b'].map((part) => `schedule yearly > run parts > run parts.part_${part} > apply`);
  await vi.waitFor(() => expect(collector.paths(traceId)).toEqual(expect.arrayContaining(paths)), PATIENTLY);
  await api.ok('DELETE', '/workflows/yearly');
});

test("a slot's lag is measured with no run, and deleting its mapping drops it", async () => {
  await waitFor('the lag', async () => (await byMapping(orchestrator, 'millrace_slot_lag_bytes')).changes > 0);
  expect(await api.run('changes')).toMatchObject({ status: 'succeeded', rows: { inserted: 100 } });

  const { url } = database;
  const proxy = await TcpProxy.to(url);
  proxy.goDown();
  await api.ok('PUT', '/connections/shop', { type: 'postgres', url: proxy.url });
  await waitFor('the failure', async () => (await byMapping(orchestrator, 'millrace_slot_lag_unknown')).changes === 1);
  expect(await byMapping(orchestrator, 'millrace_slot_lag_bytes')).toHaveProperty('changes');
  await api.ok('PUT', '/connections/shop', { type: 'postgres', url });

  await api.ok('DELETE', '/mappings/changes');
  const left = `SELECT slot_name FROM pg_replication_slots WHERE slot_name = '${slot}' UNION SELECT pubname FROM pg_publication`;
  expect(await database.rows(left)).toEqual([]);
});

test('a table that a wildcard no longer matches loses its series, as does a deleted mapping', async () => {
  const names = async () => Object.keys(await byMapping(orchestrator, 'millrace_last_run_failed')).sort();
  await api.ok('PUT', '/mappings/parts', copyOf('part_*'));
  await api.run('parts');
  expect(await names()).toEqual(['a "broken" one', 'orders', 'parts', 'parts.part_a', 'parts.part_b']);
  await database.query('DROP TABLE part_a');
  await api.run('parts');
  expect(await names()).toEqual(['a "broken" one', 'orders', 'parts', 'parts.part_b']);
  await api.ok('DELETE', '/mappings/parts');
  expect(await names()).toEqual(['a "broken" one', 'orders']);
});

test('a gauge that cannot be read is left out, and keeps no old value', async () => {
  await cluster.metadata.query('ALTER TABLE _millrace_service_freshness RENAME TO away');
  const during = await byMapping(orchestrator, 'millrace_last_run_failed');
  await cluster.metadata.query('ALTER TABLE away RENAME TO _millrace_service_freshness');
  expect(during).toEqual({});
  expect(await byMapping(orchestrator, 'millrace_last_run_failed')).toMatchObject({ orders: 0 });
});

test('a new orchestrator, with no tracing, knows the last success and the lag of runs that are long deleted', async () => {
  await database.query('ALTER TABLE orders RENAME TO gone');
  expect(await api.run('orders')).toMatchObject({ status: 'failed' });
  await database.query('ALTER TABLE gone RENAME TO orders');
  await cluster.metadata.query('DELETE FROM _millrace_service_runs');
  const sdk = await watchSdk();
  const second = await cluster.start('orchestrator', { ...sdk.env, OTEL_EXPORTER_OTLP_ENDPOINT: '' }, BUILT_COMMAND);
  const lagOf = async (role) => (await byMapping(role, 'millrace_watermark_lag_seconds')).orders;

  for (const role of [orchestrator, second]) {
    const lastSuccess = expect.closeTo(Date.parse(orders.finishedAt) / 1000, 2);
    expect(await byMapping(role, 'millrace_last_success_timestamp_seconds')).toEqual({ orders: lastSuccess });
    expect(await byMapping(role, 'millrace_last_run_failed')).toEqual({ orders: 1, 'a "broken" one': 1 });
    const [before, lag, after] = [Date.now() / 1000, await lagOf(role), Date.now() / 1000];
    expect(WATERMARK + lag).toBeGreaterThan(before - 1);
    expect(WATERMARK + lag).toBeLessThan(after + 1);
  }
  const lag = await lagOf(second);
  await api.ok('PUT', '/mappings/orders/state', { watermark: '2024-04-01 10:00:00+00' });
  expect(Math.round(((await lagOf(second)) - lag) / 86_400)).toBe(30);
  await api.ok('DELETE', '/mappings/orders/state');
  expect(await lagOf(second)).toBeUndefined();

  // So that the second coordinates the run. No later test uses the cluster.
  await orchestrator.stop();
  const run = await tracedRun('/mappings/orders/runs', second.api);
  expect(await byMapping(second, 'millrace_last_run_failed')).toMatchObject({ orders: 0 });
  await second.stop();
  expect(second.logged('run succeeded')).toMatchObject([{ runId: run.id, traceId: run.traceId }]);
  expect(await sdk.loaded()).toBe(false);
});

test('serve has the same metrics, and sends its trace as protobuf before it stops', async () => {
  const sdk = await watchSdk();
  const serve = await startRole(
    'serve',
    {
      ...sdk.env,
      MILLRACE_DATA_DIR: await tempFolder(),
      MILLRACE_DATABASE_URL: (await databaseForTest()).url,
      MILLRACE_API_TOKEN: 'token',
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_BSP_SCHEDULE_DELAY: '600000',
    },
    BUILT_COMMAND,
  );
  const client = new ServiceApi(serve.url, 'token');
  await client.ok('PUT', '/connections/shop', { type: 'postgres', url: database.url });
  await client.ok('PUT', '/mappings/served', copyOf('orders', { table: 'served' }));
  const { traceId } = await tracedRun('/mappings/served/runs', client);
  const metrics = await (await fetch(`${serve.url}/metrics`)).text();
  expect(metrics).toContain('millrace_last_success_timestamp_seconds{mapping="served"}');
  expect(metrics).toContain('millrace_queue_jobs{queue="loader",state="waiting"} 0');
  await serve.stop();

  expect(await serve.exited).toEqual({ code: 0, signal: null });
  const sent = collector.requests.filter(({ type }) => type === 'application/x-protobuf');
  expect(sent).toHaveLength(1);
  // The request, the run and its seven jobs.
  expect(sent[0].body.toString('hex').split(traceId).length - 1).toBe(9);
  expect(sent[0].body.toString()).toContain('millrace-serve');
  expect(await sdk.loaded()).toBe(true);
});
