import { expect, test } from 'vitest';
import { waitFor, THOROUGH } from '#testing';
import { Cluster } from '../support/cluster.js';
import { gatedCopy } from '../support/gated-copy.js';
import { TcpProxy } from '../support/tcp-proxy.js';

test.runIf(THOROUGH)('an extractor killed mid-stream is replaced, and its chunks are not loaded', async () => {
  const copy = await gatedCopy('source', 12_000);
  const cluster = await Cluster.forTest();
  const [{ api }, extractor] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  await copy.define(api);
  const runId = await api.trigger('copy');
  await copy.gate.reached();
  await waitFor('a staged chunk', async () => (await cluster.bucket.keys()).length);
  const running = await waitFor('progress', async () => {
    const run = await api.ok('GET', `/runs/${runId}`);
    return run.partitions[0].rows > 0 && run;
  });
  expect(running).toMatchObject({ status: 'running', phase: 'transferring', partitions: [{ status: 'extracting' }] });

  await extractor.kill();
  await copy.gate.open();
  await cluster.start('extractor');

  await copy.expectCopied(api, runId);
  expect(await cluster.bucket.keys()).toEqual([]);
});

test.runIf(THOROUGH)('a job that loses worker after worker fails as worker_lost', async () => {
  const copy = await gatedCopy('source');
  const cluster = await Cluster.forTest();
  const [{ api }, first] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  await copy.define(api, { options: { retries: 0 } });
  const runId = await api.trigger('copy');
  const firstSessions = await copy.gate.reached();
  await first.kill();
  const second = await cluster.start('extractor');
  await copy.gate.reached(1, firstSessions);
  await second.kill();
  await cluster.start('extractor');

  expect(await api.ended(runId)).toMatchObject({ status: 'failed', error: { code: 'worker_lost', retryable: true } });
});

test.runIf(THOROUGH)(
  'a loader killed just before its commit has loaded nothing, and the next loads each row once',
  async () => {
    const copy = await gatedCopy('target');
    const cluster = await Cluster.forTest();
    const [{ api }, loader] = await cluster.startAll('orchestrator', 'loader', 'extractor');
    await copy.define(api);
    const runId = await api.trigger('copy');
    await copy.gate.reached();

    await loader.kill();
    await copy.gate.deserted();
    await copy.gate.open();

    expect(await copy.database.rows('SELECT count(*) FROM target')).toEqual([['0']]);
    await cluster.start('loader');
    await copy.expectCopied(api, runId);
  },
);

test('a loader killed just after its commit leaves each row once, and the run reports that commit', async () => {
  const copy = await gatedCopy('neither');
  const postgres = await TcpProxy.to(copy.database.url);
  const cluster = await Cluster.forTest();
  const [{ api }, loader] = await cluster.startAll('orchestrator', 'loader', 'extractor');
  await copy.define(api, {}, postgres.url);
  postgres.withholdRepliesAfter(/INSERT INTO \S*_millrace_ledger.*COMMIT/s);
  const runId = await api.trigger('copy');
  await waitFor('the reply to COMMIT', () => postgres.withheld);

  await loader.kill();
  postgres.restore();

  expect(await copy.database.rows('SELECT count(*) FROM target')).toEqual([['100']]);
  expect(await api.ok('GET', `/runs/${runId}`)).toMatchObject({ status: 'running' });
  await cluster.start('loader');
  await copy.expectCopied(api, runId);
});

test.runIf(THOROUGH)(
  'on SIGTERM a worker gives back a job that outlasts the grace period, and ends one that does not',
  async () => {
    const copy = await gatedCopy('source');
    // So long that no job can come back by stalling.
    const cluster = await Cluster.forTest({ MILLRACE_LEASE_SECONDS: '600', MILLRACE_DRAIN_SECONDS: '0' });
    const [{ api }, hasty] = await cluster.startAll('orchestrator', 'extractor', 'loader');
    await copy.define(api, { options: { retries: 0 } });
    const runId = await api.trigger('copy');
    const hastySessions = await copy.gate.reached();

    hasty.signal('SIGTERM');
    expect(await hasty.exited).toEqual({ code: 0, signal: null });
    const patient = await cluster.start('extractor', { MILLRACE_DRAIN_SECONDS: '600' });
    await copy.gate.reached(1, hastySessions);
    patient.signal('SIGTERM');
    await waitFor('it to drain', async () => (await fetch(`${patient.url}/readyz`)).status === 503);
    await copy.gate.open();

    expect(await patient.exited).toEqual({ code: 0, signal: null });
    await copy.expectCopied(api, runId);
  },
);
