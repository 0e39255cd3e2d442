import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { readFile, writeFile } from 'node:fs/promises';
import { createPostgres, millrace, tempFolder, waitFor, THOROUGH } from '#testing';
import { Cluster } from '../support/cluster.js';
import { ServiceApi } from '../support/service-api.js';
import { startRole } from '../support/service-process.js';
import { TcpProxy } from '../support/tcp-proxy.js';
import { receiveWebhooks } from '../support/webhook-receiver.js';

const PATIENTLY = { timeout: 60_000, interval: 100 };
const TABLES = `CREATE TABLE shop_orders (id int PRIMARY KEY); CREATE TABLE shop_items (id int PRIMARY KEY);
  CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO shop_orders VALUES (0); INSERT INTO notes VALUES (0)`;

const followed = (table: string, more = {}) => ({
  source: { connection: 'source', table },
  target: { connection: 'target' },
  load: 'cdc',
  options: { onDelete: 'delete' },
  follow: true,
  ...more,
});

type TestDatabase = Awaited<ReturnType<typeof createPostgres>>;
let source: TestDatabase, target: TestDatabase, api: ServiceApi;
let lastId = 0;

const write = (table = 'shop_orders') => source.rows(`INSERT INTO ${table} VALUES (${++lastId})`);
const statusOf = (name: string) => api.ok('GET', `/mappings/${name}/follow`);
const runsOf = async (name: string) => (await api.ok('GET', `/runs?mapping=${name}`)).items;
const slots = () => source.rows('SELECT slot_name FROM pg_replication_slots WHERE database = current_database()');

function reaches(name: string, state: string) {
  return waitFor(`${name} to be ${state}`, async () => {
    const status = await statusOf(name);
    return status.state === state && status;
  });
}

/** Writes a row, and waits until the target's table equals the source's. */
async function expectArrival(table = 'shop_orders'): Promise<void> {
  await write(table);
  const all = `SELECT id FROM ${table} ORDER BY id`;
  await expect.poll(() => target.rows(all), PATIENTLY).toEqual(await source.rows(all));
}

async function createDatabases(): Promise<() => Promise<unknown>> {
  [source, target] = await Promise.all([createPostgres(), createPostgres()]);
  await source.rows(TABLES);
  return () => Promise.all([source.drop(), target.drop()]);
}

// Each test goes on from where the one before it ended.
describe('in the three roles', () => {
  let cluster: Cluster, orchestrator, loaders, webhooks, dropDatabases;

  const connect = (name: string, url: string) => api.ok('PUT', `/connections/${name}`, { type: 'postgres', url });
  const starts = () => cluster.processes.flatMap((role) => role.logged('follower started')).length;
  const loaderOf = ({ worker }) => loaders.find(({ pid }) => worker.endsWith(`:${pid}`));
  const command = (...args: string[]) => millrace([...args, '--server', orchestrator.url, '--token', cluster.token]);
  const eventsAbout = ({ id }) =>
    waitFor('a notice', () => webhooks.about(id).length).then(() =>
      webhooks.about(id).map(({ body }) => JSON.parse(body).event),
    );

  beforeAll(async () => {
    [cluster, webhooks, dropDatabases] = await Promise.all([Cluster.create(), receiveWebhooks(''), createDatabases()]);
    Object.assign(cluster.env, { MILLRACE_WEBHOOK_URL: webhooks.url, MILLRACE_WEBHOOK_SECRET: 'a'.repeat(16) });
    [orchestrator, ...loaders] = await cluster.startAll('orchestrator', 'loader', 'loader');
    ({ api } = orchestrator);
    await Promise.all([connect('source', source.url), connect('target', target.url)]);
  });

  afterAll(async () => {
    webhooks.close();
    await cluster.destroy();
    await dropDatabases();
  });

  test('mappings spread over the loaders, and only their first loads are in the history', async () => {
    await api.ok('PUT', '/mappings/shop', followed('shop_*'));
    await api.ok(
      'PUT',
      '/mappings/notes',
      followed('notes', { load: 'mirror', options: {}, follow: { interval: '1s' } }),
    );
    const workers = async () =>
      new Set([(await reaches('shop', 'following')).worker, (await reaches('notes', 'following')).worker]);
    await expect.poll(async () => (await workers()).size, PATIENTLY).toBe(2);
    const [first] = await waitFor('the first load', async () => (await runsOf('shop')).length && runsOf('shop'));
    await waitFor('that of the notes', async () => (await runsOf('notes')).length);
    const history = (await api.ok('GET', '/runs')).items;

    for (const table of ['shop_orders', 'notes', 'shop_items', 'notes']) await expectArrival(table);

    await expect.poll(async () => (await statusOf('shop')).rows.inserted, PATIENTLY).toBe(3);
    expect((await api.ok('GET', '/runs')).items).toEqual(history);
    expect(await api.ok('GET', `/runs/${first.id}`)).toMatchObject({
      kind: 'follow',
      status: 'succeeded',
      rows: { inserted: 1 },
      children: [{ status: 'succeeded' }, { status: 'succeeded' }],
    });
    // Each loader reports its rows with its own heartbeat.
    const overview = () => api.ok('GET', '/overview');
    const counted = async () => (await overview()).intervals.reduce((sum, { rows }) => sum + rows, 0);
    await expect.poll(counted, PATIENTLY).toBeGreaterThanOrEqual(6);
    expect((await overview()).mappings).toMatchObject({ healthy: 2, stale: 0, new: 0 });
  });

  test('a schedule, a run, a held option and a workflow are refused', async () => {
    const refusal = async (method: string, path: string, body?: object) => {
      const { status, body: problem } = await api.call(method, path, body);
      return `${status} ${problem.detail}`;
    };
    const scheduled = followed('notes', { schedule: { cron: '@daily' } });
    expect(await refusal('PUT', '/mappings/notes', scheduled)).toMatch(/^400 schedule: cannot go with "follow"/);
    expect(await refusal('POST', '/mappings/shop.shop_orders/runs')).toMatch(/^409 .*"shop" is followed.*pause it/);
    expect(await refusal('PUT', '/mappings/notes/next-run', { truncateTarget: true })).toMatch(/^409 .*no next run/);
    expect(await refusal('PUT', '/workflows/w', { mappings: [{ name: 'shop' }] })).toMatch(/^400 .*is followed/);
    expect(await refusal('POST', '/mappings/shop.shop_orders/pause')).toMatch(/^409 .*name the wildcard, "shop"/);
    expect(await refusal('POST', '/mappings/nothing/pause')).toMatch(/^404/);

    const other = followed('notes', { target: { connection: 'target', table: 'other' } });
    await api.ok('PUT', '/mappings/other', { ...other, follow: false });
    await api.ok('PUT', '/workflows/w', { mappings: [{ name: 'other' }] });
    expect(await refusal('PUT', '/mappings/other', other)).toMatch(/^400 follow: workflow "w" runs this mapping/);
    expect(await refusal('POST', '/mappings/other/resume')).toMatch(/^409 .*is not followed/);
    for (const path of ['/workflows/w', '/mappings/other', '/mappings/notes']) await api.ok('DELETE', path);
  });

  test('a paused mapping stays paused when it is saved, and its lag grows in seconds and in bytes', async () => {
    expect(await command('pause', 'shop')).toMatchObject({ code: 0, stdout: expect.stringContaining('shop: paused') });
    await api.ok('PUT', '/mappings/shop', followed('shop_*'));
    const paused = await statusOf('shop');
    await source.rows('INSERT INTO shop_items SELECT -generate_series(1, 5000)');

    const lag = (unit: string) => orchestrator.metric(`millrace_follow_lag_${unit}{mapping="shop"}`);
    await expect.poll(() => lag('seconds'), PATIENTLY).toBeGreaterThan(paused.lagSeconds + 1);
    await expect.poll(() => lag('bytes'), PATIENTLY).toBeGreaterThan(300_000);
    expect(await orchestrator.metric('millrace_follow_state{mapping="shop",state="paused"}')).toBe(1);
    expect(await target.rows('SELECT count(*) FROM shop_items')).toEqual([['1']]);
    expect((await command('lag')).stdout).toMatch(/shop +paused +[\d.]+ s +[\d,]+ bytes/);

    // With no extractor this run stays unfinished, and a follower does not start beside it.
    const runId = await api.trigger('shop');
    expect(await api.ok('POST', '/mappings/shop/resume')).toMatchObject({ state: 'waiting', worker: null });
    await api.ok('POST', `/runs/${runId}/cancel`);
    await expectArrival('shop_items');
  });

  test.runIf(THOROUGH)(
    'a changed connection restarts it, and a target that is away is recorded once and makes the lag grow',
    async () => {
      const link = await TcpProxy.to(target.url, { keepsTraffic: false });
      await connect('target', link.url);
      await waitFor('the new address to be used', () => link.isInUse());
      await expectArrival();
      const [before, started] = [(await runsOf('shop')).length, starts()];
      await connect('target', link.url);

      link.goDown();
      await write();
      await expect.poll(async () => (await api.ok('GET', '/mappings/shop/status')).health, PATIENTLY).toBe('failed');
      const away = await reaches('shop', 'retrying');
      expect(away.errors[0]).toMatchObject({ code: 'connection_failed' });
      expect(away.lagSeconds).toBeGreaterThan(2);
      expect(await orchestrator.metric('millrace_last_run_failed{mapping="shop"}')).toBe(1);
      link.restore();

      await expectArrival();
      await expect.poll(async () => (await runsOf('shop')).length, PATIENTLY).toBe(before + 2);
      const [recovery, failure] = await runsOf('shop');
      expect([await eventsAbout(failure), await eventsAbout(recovery)]).toEqual([['run.failed'], ['run.succeeded']]);
      expect(starts()).toBe(started);
      await connect('target', target.url);
      await waitFor('the restart', () => starts() > started);
    },
  );

  test.runIf(THOROUGH)(
    'a scheduled comparison reports what differs, and repairs it, while changes arrive',
    async () => {
      await expectArrival();
      await target.rows('DELETE FROM shop_items WHERE id = -2500');
      const verifying = (repair: boolean) =>
        followed('shop_*', { verify: { schedule: { cron: '* * * * * *' }, repair } });
      const comparison = (result: string) =>
        waitFor(result, async () => {
          await write();
          return (await runsOf('shop')).find(({ verification }) => verification?.result === result);
        });

      await api.ok('POST', '/mappings/shop/pause');
      await api.ok('PUT', '/mappings/shop', verifying(false));
      const overdueMs = async () => Date.now() - Date.parse((await api.ok('GET', '/schedules')).items[0].dueAt);
      await expect.poll(overdueMs, PATIENTLY).toBeGreaterThan(1500);
      await api.ok('POST', '/mappings/shop/resume');
      const different = await comparison('different');
      const found = { missing: 1, extra: 0, different: 0 };
      expect(different).toMatchObject({ kind: 'verify', status: 'succeeded' });
      expect(different.verification).toEqual({
        result: 'different',
        tables: 2,
        found,
        unequal: [{ mapping: 'shop.shop_items', result: 'different', found }],
      });
      expect(await eventsAbout(different)).toEqual(['run.different']);
      expect(await orchestrator.metric('millrace_verify_result{mapping="shop",result="different"}')).toBe(1);
      expect((await api.ok('GET', '/schedules')).items).toMatchObject([{ name: 'shop', kind: 'verify' }]);

      await api.ok('PUT', '/mappings/shop', verifying(true));
      expect(await comparison('repaired')).toMatchObject({ rows: { inserted: 1 }, verification: { found } });
      await api.ok('PUT', '/mappings/shop', followed('shop_*'));
      await expectArrival('shop_items');
      await waitFor('the last comparison', async () => (await runsOf('shop')).every(({ finishedAt }) => finishedAt));
    },
  );

  test('a reset stops it, and it loads again by itself', async () => {
    await target.rows('DELETE FROM shop_orders WHERE id = 0');
    await api.ok('DELETE', '/state/shop');
    await expectArrival();
  });

  test('another loader takes over from a frozen one, with no orchestrator and an empty Redis', async () => {
    const frozen = loaderOf(await reaches('shop', 'following'));
    for (const role of [orchestrator, frozen]) role.signal('SIGSTOP');
    await cluster.emptyRedis();
    await expectArrival().finally(() => [orchestrator, frozen].forEach((role) => role.signal('SIGCONT')));

    await expect.poll(() => frozen.metric('millrace_followers_active'), PATIENTLY).toBe(0);
    await expectArrival();
    expect(loaderOf(await reaches('shop', 'following'))).not.toBe(frozen);
  });

  test('deleting it stops it, and drops its slot', async () => {
    await api.ok('DELETE', '/mappings/shop');
    for (const loader of loaders) expect(await loader.metric('millrace_followers_active')).toBe(0);
    await expect.poll(slots, PATIENTLY).toEqual([]);
  });
});

test.runIf(THOROUGH)('serve follows what a file applies, and keeps following and pausing through a kill', async () => {
  onTestFinished(await createDatabases());
  const folder = await tempFolder();
  const start = async () => {
    const serve = await startRole('serve', { MILLRACE_DATA_DIR: folder, MILLRACE_LEASE_SECONDS: '600' });
    onTestFinished(() => serve.kill());
    api = new ServiceApi(serve.url, (await readFile(`${folder}/api-token`, 'utf8')).trim());
    return serve;
  };
  const connections = { source: { type: 'postgres', url: source.url }, target: { type: 'postgres', url: target.url } };
  const mappings = [
    { name: 'shop', ...followed('shop_*') },
    { name: 'notes', ...followed('notes') },
  ];
  await writeFile(`${folder}/project.json`, JSON.stringify({ connections, mappings }));
  const first = await start();
  const applied = await millrace(['apply', `${folder}/project.json`, '--server', first.url], {
    env: { MILLRACE_DATA_DIR: folder },
  });
  expect(applied.stderr).toBe('');
  await expectArrival();
  await api.ok('POST', '/mappings/notes/pause');

  await first.kill();
  const second = await start();

  await expectArrival();
  expect(await statusOf('notes')).toMatchObject({ state: 'paused', worker: null });
  await second.stop();
  expect(await second.exited).toEqual({ code: 0, signal: null });
});
