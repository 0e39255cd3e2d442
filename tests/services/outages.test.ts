import { expect, test } from 'vitest';
import { redisUrl, waitFor, THOROUGH } from '#testing';
import { Cluster } from '../support/cluster.js';
import { gatedCopy } from '../support/gated-copy.js';
import type { ServiceProcess } from '../support/service-process.js';
import { TcpProxy } from '../support/tcp-proxy.js';

async function readiness({ url }: ServiceProcess): Promise<unknown> {
  const response = await fetch(`${url}/readyz`);
  return [response.status, (await response.json()).checks];
}

test.runIf(THOROUGH)('a run whose orchestrator is killed is finished by another', async () => {
  const copy = await gatedCopy('source');
  const cluster = await Cluster.forTest({ MILLRACE_CONCURRENCY: '1' });
  const [first] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  // The partitions that have not begun lose their snapshot with it.
  await copy.define(first.api, { extractors: 4, split: { column: 'id' }, options: { retries: 0 } });
  const runId = await first.api.trigger('copy');
  await copy.gate.reached();

  await first.kill();
  const second = await cluster.start('orchestrator');
  await waitFor('the takeover', () => second.logged('run taken over').length);
  await copy.gate.open();

  await copy.expectCopied(second.api, runId);
  await waitFor('staging to be swept', async () => (await cluster.bucket.keys()).length === 0);
});

test('an orchestrator that wakes after losing its lease gives the run up and changes nothing', async () => {
  const copy = await gatedCopy('source');
  const cluster = await Cluster.forTest();
  const [frozen] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  await copy.define(frozen.api);
  const runId = await frozen.api.trigger('copy');
  await copy.gate.reached();

  frozen.signal('SIGSTOP');
  const { api } = await cluster.start('orchestrator');
  await copy.gate.open();
  const ended = await api.ended(runId);
  frozen.signal('SIGCONT');
  await waitFor('the hand-over', () => frozen.logged('run handed over').length);

  await copy.expectCopied(api, runId);
  expect(await frozen.api.ended(runId)).toEqual(ended);
});

test('on SIGTERM an orchestrator answers those who wait, and another need not wait for its lease', async () => {
  const copy = await gatedCopy('source');
  const cluster = await Cluster.forTest({ MILLRACE_LEASE_SECONDS: '600' });
  const [first] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  await copy.define(first.api);
  const runId = await first.api.trigger('copy');
  const waiting = first.api.ended(runId);
  await copy.gate.reached();
  const { api } = await cluster.start('orchestrator');

  first.signal('SIGTERM');

  expect(await first.exited).toEqual({ code: 0, signal: null });
  expect(await waiting).toMatchObject({ status: 'running' });
  await copy.gate.open();
  await copy.expectCopied(api, runId);
});

test.runIf(THOROUGH)(
  'a run outlasts Redis going away and coming back empty, and roles stop cleanly while it is away',
  async () => {
    const copy = await gatedCopy('source');
    const redis = await TcpProxy.to(redisUrl());
    const cluster = await Cluster.forTest({ MILLRACE_REDIS_URL: redis.url, MILLRACE_CONCURRENCY: '1' });
    const roles = await cluster.startAll('orchestrator', 'extractor', 'loader');
    const [{ api }] = roles;
    await copy.define(api, { extractors: 4, split: { column: 'id' }, options: { retries: 0 } });
    const runId = await api.trigger('copy');
    await copy.gate.reached();

    redis.goDown();
    await cluster.emptyRedis();
    for (const role of roles) {
      expect(await readiness(role)).toEqual([503, { database: 'ok', staging: 'ok', redis: 'failed' }]);
      expect((await fetch(`${role.url}/healthz`)).status).toBe(200);
      expect((await fetch(`${role.url}/metrics`)).status).toBe(200);
    }
    await copy.gate.open();
    await waitFor('the extract to end unheard', () => roles[1].logged('job succeeded').length);
    redis.restore();

    await copy.expectCopied(api, runId);
    for (const { url } of roles) await waitFor('readiness', async () => (await fetch(`${url}/readyz`)).ok);

    redis.goDown();
    for (const role of roles) role.signal('SIGTERM');
    for (const role of roles) expect(await role.exited).toEqual({ code: 0, signal: null });
    expect(cluster.logs()).not.toMatch(/^[^{\n]/m);
  },
);

test.runIf(THOROUGH)(
  'a run ends although no event reaches the orchestrator and the metadata database goes away',
  async () => {
    const copy = await gatedCopy('source');
    const cluster = await Cluster.forTest();
    const [redis, metadata] = [await TcpProxy.to(redisUrl()), await TcpProxy.to(cluster.metadata.url)];
    Object.assign(cluster.env, { MILLRACE_REDIS_URL: redis.url, MILLRACE_DATABASE_URL: metadata.url });
    redis.withholdRepliesAfter(/\bxread\r\n/i);
    const [orchestrator] = await cluster.startAll('orchestrator', 'extractor', 'loader');
    const { api } = orchestrator;
    await copy.define(api);
    const runId = await api.trigger('copy');
    await copy.gate.reached();

    metadata.goDown();
    expect(await api.call('GET', '/runs')).toMatchObject({
      status: 503,
      body: { detail: expect.stringContaining('metadata') },
    });
    expect(await readiness(orchestrator)).toEqual([503, { database: 'failed', staging: 'ok', redis: 'ok' }]);
    await waitFor('the lease to be given up', () => orchestrator.logged('run handed over').length);
    metadata.restore();
    await copy.gate.open();

    await copy.expectCopied(api, runId);
    expect(redis.withheld).toBeGreaterThan(0);
  },
);
