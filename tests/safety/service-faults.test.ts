import { execFileSync } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connectors } from '#connectors';
import { runLocally } from '#engine';
import { openStaging } from '#staging';
import { freePort, tempFolder, waitFor, THOROUGH } from '#testing';
import { Cluster } from '../support/cluster.js';
import { gatedCopy } from '../support/gated-copy.js';
import { Route } from '../support/route.js';
import { ServiceApi } from '../support/service-api.js';
import { startRole } from '../support/service-process.js';
import { TcpProxy } from '../support/tcp-proxy.js';

async function runCounting(route: Route, onRetry: (count: number) => void) {
  let retries = 0;
  return runLocally(
    route.definition(),
    { connectors, staging: await openStaging(await tempFolder()), concurrency: 2, lockPatienceMs: 0 },
    { cancel: new AbortController().signal, onProgress: () => undefined, onRetry: () => onRetry(++retries) },
  );
}

test('a source that has been read before is waited for beyond the three retries, and a wrong address is not', async () => {
  const direct = await Route.between('mysql', 'postgres');
  await direct.source.sql('CREATE TABLE t AS SELECT 1 AS id');
  const proxy = await TcpProxy.to(direct.source.url);
  const through = (url: string, target = direct.target) =>
    new Route({ ...direct.source, connection: { type: 'mysql', url } }, target);
  const wrong = Object.assign(new URL(proxy.url), { port: await freePort() }).href;
  const { target: unused } = await Route.between('postgres', 'postgres');
  await direct.run();
  proxy.goDown();
  let wrongRetries = 0;
  const [waited, mistyped] = await Promise.all([
    runCounting(through(proxy.url), (count) => count === 4 && proxy.restore()),
    runCounting(through(wrong, unused), (count) => (wrongRetries = count)),
  ]);
  expect(waited).toMatchObject({ status: 'succeeded', rows: { inserted: 1 } });
  expect([mistyped.error?.code, wrongRetries]).toEqual(['connection_failed', 3]);
});

test.runIf(THOROUGH)('a run that loses a third orchestrator fails, and can be retried', async () => {
  const [cluster, copy] = [await Cluster.forTest({ MILLRACE_LEASE_SECONDS: '600' }), await gatedCopy('source')];
  const [first] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  await copy.define(first.api);
  const runId = await first.api.trigger('copy');
  await copy.gate.reached();
  await first.kill();
  // As if one takeover and its orchestrator's death had come before, and this lease had run out too.
  await cluster.metadata.query(`UPDATE _millrace_service_runs SET takeovers = 1, lease_expires_at = now()`);
  const second = await cluster.start('orchestrator');
  await waitFor('the takeover', () => second.logged('run taken over').length);
  await second.kill();
  await cluster.metadata.query(`UPDATE _millrace_service_runs SET lease_expires_at = now()`);
  const { api } = await cluster.start('orchestrator');
  expect(await api.ended(runId)).toMatchObject({
    status: 'failed',
    error: { code: 'worker_lost', message: expect.stringContaining('3 processes died') },
  });
  expect(await copy.database.rows('SELECT id FROM target')).toEqual([]);
  await copy.gate.open();
  await api.ok('POST', `/runs/${runId}/retry`);
  await copy.expectCopied(api, runId);
});

test.runIf(process.platform === 'linux')(
  'serve names its disk and exits when its database cannot write, and goes on at the next start',
  async () => {
    const env = { MILLRACE_DATA_DIR: await tempFolder() };
    const serve = await startRole('serve', env);
    onTestFinished(() => serve.kill());
    const token = (await readFile(join(env.MILLRACE_DATA_DIR, 'api-token'), 'utf8')).trim();
    const define = (url: string, name: string) =>
      new ServiceApi(url, token).call('PUT', `/connections/${name}`, { type: 'postgres', host: '127.0.0.1' });
    await define(serve.url, 'before');
    // From here on every write of this one process fails, as on a full disk.
    execFileSync('prlimit', [`--pid=${serve.logged('listening')[0]?.pid}`, '--fsize=0']);
    await define(serve.url, 'during').catch(() => undefined);
    expect(await serve.exited).toEqual({ code: 1, signal: null });
    expect(serve.output()).toContain(`the disk of ${env.MILLRACE_DATA_DIR}`);

    const again = await startRole('serve', env);
    onTestFinished(() => again.kill());
    expect((await new ServiceApi(again.url, token).call('GET', '/connections/before')).status).toBe(200);
    expect((await define(again.url, 'after')).status).toBe(201);
  },
);
