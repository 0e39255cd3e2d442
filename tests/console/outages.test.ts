import { expect, onTestFinished, test } from 'vitest';
import { redisUrl } from '#testing';
import { Cluster } from '../support/cluster.js';
import { findChromium } from '../support/harness/find-chromium.js';
import { connectDatabase } from '../support/served-api.js';
import { TcpProxy } from '../support/tcp-proxy.js';
import { ConsolePage } from './console-page.js';
import { HAS_NO_BROWSER } from './served-console.js';

test.skipIf(HAS_NO_BROWSER)('the overview says which workers are missing, and when Redis is', async () => {
  const redis = await TcpProxy.to(redisUrl());
  const cluster = await Cluster.forTest({ MILLRACE_REDIS_URL: redis.url });
  const [{ api, url }] = await cluster.startAll('orchestrator', 'extractor');
  await (await connectDatabase(api, 'db')).store('copy');
  const ui = await ConsolePage.open(await findChromium(), url, cluster.token);
  onTestFinished(() => ui.close());
  await ui.page.goto('/');

  await ui.sees('No loader is connected, so runs wait');
  await ui.page.getByText('No extractor is connected').waitFor({ state: 'detached' });
  redis.goDown();
  await ui.page.reload();
  await ui.sees('Redis cannot be reached, so jobs wait');
  await ui.visit('Mappings');
  expect(await ui.role('link', 'copy').innerText()).toBe('copy');
  ui.expectNoFaults();
});
