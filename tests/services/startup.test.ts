import { randomBytes } from 'node:crypto';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { v7 as uuidv7 } from 'uuid';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { freePort, millrace, redisUrl, tempFolder, waitFor } from '#testing';
import { Cluster } from '../support/cluster.js';

const PASSWORD = 'not-the-password';

let cluster: Cluster;
let orchestrator: Awaited<ReturnType<Cluster['start']>>;

beforeAll(async () => {
  cluster = await Cluster.create();
  cluster.env.MILLRACE_STAGING_URL = await tempFolder();
  orchestrator = await cluster.start('orchestrator', { MILLRACE_LEASE_SECONDS: '1' });
  await orchestrator.api.ok('PUT', '/connections/db', { type: 'postgres', url: cluster.metadata.url });
});

afterAll(() => cluster.destroy());

function changed(url: string, parts: Partial<URL>): string {
  return Object.assign(new URL(url), { password: PASSWORD }, parts).href;
}

test.each<[string, string, string, () => string | Promise<string>]>([
  ['orchestrator', 'MILLRACE_API_TOKEN', 'is required', () => ''],
  ['orchestrator', 'MILLRACE_PORT', 'in use', () => new URL(orchestrator.url).port],
  ['extractor', 'MILLRACE_DATABASE_URL', 'authentication failed', () => changed(cluster.metadata.url, {})],
  ['extractor', 'MILLRACE_SECRET_KEY', 'is not the key', () => randomBytes(32).toString('base64')],
  ['loader', 'MILLRACE_REDIS_URL', 'WRONGPASS', () => changed(redisUrl(), {})],
  [
    'loader',
    'MILLRACE_REDIS_URL',
    'ECONNREFUSED',
    async () => changed(redisUrl(), { host: `127.0.0.1:${await freePort()}` }),
  ],
  ['loader', 'MILLRACE_STAGING_URL', 'does not exist', () => cluster.bucket.url.replace('/staging', '-absent')],
])('the %s does not start, and says in one line: %s, %s', async (role, setting, cause, value) => {
  const env = { ...cluster.env, MILLRACE_PORT: '0', MILLRACE_API_TOKEN: cluster.token, [setting]: await value() };

  const { code, stderr } = await millrace([role], { env });

  expect(code).toBeGreaterThan(0);
  expect(stderr.trim().split('\n')).toEqual([expect.stringContaining(setting)]);
  expect(stderr).toContain(cause);
  expect(stderr).not.toContain(PASSWORD);
});

test("a service's help names the variables that it reads", async () => {
  expect((await millrace(['serve', '--help'])).stdout).toMatch(
    /MILLRACE_HOST.*MILLRACE_PORT.*8080.*MILLRACE_DATA_DIR/s,
  );
});

test('staging is swept of ended runs and of unknown ones that are a day old, and of nothing else', async () => {
  const { api } = orchestrator;
  await api.ok('PUT', '/mappings/m', {
    source: { connection: 'db', table: 'a' },
    target: { connection: 'db', table: 'b' },
  });
  const ended = await api.trigger('m');
  await api.ok('POST', `/runs/${ended}/cancel`);
  await api.ended(ended);
  const hoursOld = (hours: number): string => uuidv7({ msecs: Date.now() - hours * 3600_000 });
  // With no loader, this run cannot end.
  const kept = [await api.trigger('m'), hoursOld(23), 'notes'];
  const runs = join(cluster.env.MILLRACE_STAGING_URL, 'runs');
  for (const name of [...kept, hoursOld(25), ended]) await mkdir(join(runs, name, 'plan'), { recursive: true });

  await waitFor('the sweep', async () => (await readdir(runs)).length <= kept.length);

  expect((await readdir(runs)).sort()).toEqual(kept.sort());
});
