import { afterAll, beforeAll, expect, test } from 'vitest';
import { waitFor } from '#testing';
import { Cluster } from '../support/cluster.js';
import { gatedCopy } from '../support/gated-copy.js';
import type { ServiceApi } from '../support/service-api.js';

let cluster: Cluster;
let api: ServiceApi;

beforeAll(async () => {
  cluster = await Cluster.create();
  Object.assign(cluster.env, { MILLRACE_MAX_RUNS: '1', MILLRACE_LEASE_SECONDS: '15' });
  [{ api }] = await cluster.startAll('orchestrator', 'extractor', 'loader');
});

afterAll(() => cluster.destroy());

test('of triggers at one moment one starts a run, and the others are told its id', async () => {
  const copy = await gatedCopy('source');
  await copy.define(api);

  const replies = await Promise.all(
    [undefined, {}, '', {}].map((body) => api.call('POST', '/mappings/copy/runs', body)),
  );

  const [accepted, ...refused] = replies.toSorted((a, b) => a.status - b.status);
  const runId = accepted.body.id;
  expect(accepted).toMatchObject({ status: 202, body: { mapping: 'copy', status: 'queued', finishedAt: null } });
  expect(refused).toMatchObject(Array(3).fill({ status: 409, body: { runId } }));
  await copy.gate.reached();
  expect(await api.ok('GET', `/runs/${runId}?wait=0.1`)).toMatchObject({ status: 'running' });
  // The run keeps the mapping and the connection that it was triggered with.
  await api.ok('DELETE', '/mappings/copy');
  await api.ok('DELETE', '/connections/db');
  await copy.gate.open();
  await copy.expectCopied(api, runId);
  expect((await api.call('POST', `/runs/${runId}/cancel`)).status).toBe(409);
});

test('a repeated Idempotency-Key gives the original run, during it and after it', async () => {
  const copy = await gatedCopy('neither');
  await copy.define(api);
  const trigger = async (key: string): Promise<string> =>
    (await api.call('POST', '/mappings/copy/runs', {}, { 'idempotency-key': key })).body.id;

  const [runId, repeated] = await Promise.all([trigger('monday'), trigger('monday')]);
  await api.ended(runId);

  expect([repeated, await trigger('monday')]).toEqual([runId, runId]);
  await copy.expectCopied(api, runId);
  const next = await trigger('tuesday');
  expect(await api.ended(next)).toMatchObject({ status: 'succeeded' });

  const { items, next: after } = await api.ok('GET', '/runs?mapping=copy&status=succeeded&limit=1');
  expect(items).toMatchObject([{ id: next }]);
  expect((await api.ok('GET', `/runs?limit=1&after=${after}`)).items).toMatchObject([{ id: runId }]);
  expect(await api.ok('GET', '/runs?mapping=other')).toEqual({ items: [], next: null });
  expect(await api.ok('GET', '/runs?status=queued')).toEqual({ items: [], next: null });
});

test.each(['source', 'target'] as const)(
  'a cancel stops the query in the %s, and a retry then loads the rows',
  async (place) => {
    const copy = await gatedCopy(place);
    await copy.define(api);
    const runId = await api.trigger('copy');
    await copy.gate.reached();

    expect((await api.call('POST', `/runs/${runId}/cancel`)).status).toBe(202);

    expect(await api.ended(runId)).toMatchObject({ status: 'cancelled', phase: null, error: { code: 'cancelled' } });
    await copy.gate.deserted();
    await waitFor('its jobs to be removed', async () => (await cluster.jobsOf(runId)).length === 0);
    await copy.gate.open();
    expect(await copy.database.rows('SELECT count(*) FROM target')).toEqual([['0']]);
    await api.ok('POST', `/runs/${runId}/retry`);
    await copy.expectCopied(api, runId);
  },
);

test("a worker's fault ends the run with its code, and a retry takes the mapping as it is then", async () => {
  const copy = await gatedCopy('neither');
  await copy.database.query('CREATE TABLE narrow (id int, payload varchar(5), passed boolean)');
  await copy.define(api, { target: { connection: 'db', table: 'narrow' } });

  const failed = await api.run('copy');

  expect(failed).toMatchObject({ status: 'failed', error: { code: 'bad_value', retryable: false } });
  expect(failed.error.message).toContain('connection "db"');
  await copy.define(api);
  expect(await api.call('POST', `/runs/${failed.id}/retry`)).toMatchObject({
    status: 202,
    body: { id: failed.id, error: null },
  });
  await copy.expectCopied(api, failed.id);
  expect((await api.call('POST', `/runs/${failed.id}/retry`)).status).toBe(409);
});

test('runs beyond MILLRACE_MAX_RUNS stay queued, where they can be cancelled', async () => {
  const copy = await gatedCopy('source');
  await copy.define(api);
  await api.ok('PUT', '/mappings/second', {
    source: { connection: 'db', table: 'stored' },
    target: { connection: 'db', table: 'second' },
  });
  const runId = await api.trigger('copy');
  const cancelled = await api.trigger('second');
  await copy.gate.reached();

  const { runs, mappings, queues } = await api.ok('GET', '/overview');
  expect(mappings.running).toBe(2);
  expect(runs).toEqual({ queued: 1, running: 1 });
  expect(queues).toMatchObject([
    { role: 'extractor', workers: 1 },
    { role: 'loader', workers: 1 },
  ]);
  expect(queues[0].active).toBeGreaterThan(0);
  expect(await api.ok('POST', `/runs/${cancelled}/cancel`)).toMatchObject({ status: 'cancelled', startedAt: null });
  const queued = await api.trigger('second');
  expect(await api.call('POST', `/runs/${cancelled}/retry`)).toMatchObject({ status: 409, body: { runId: queued } });
  await copy.gate.open();
  await copy.expectCopied(api, runId);
  expect(await api.ended(queued)).toMatchObject({ status: 'succeeded' });
});
