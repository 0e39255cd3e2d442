import { randomBytes } from 'node:crypto';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createBucket, millrace, tempFolder, waitFor } from '#testing';
import { databaseForTest } from '../support/gate.js';
import { gatedCopy } from '../support/gated-copy.js';
import { ServiceApi } from '../support/service-api.js';
import { startRole } from '../support/service-process.js';

test('serve needs nothing installed, keeps its folder to itself, and goes on with a run after each restart', async () => {
  const copy = await gatedCopy('source');
  // Too long for a socket's path.
  const folder = join(await tempFolder(), 'data folder '.repeat(10).trim());
  const env = { MILLRACE_DATA_DIR: folder, MILLRACE_LEASE_SECONDS: '600', TMPDIR: await tempFolder() };
  const first = await startRole('serve', env);
  const token = (await readFile(join(folder, 'api-token'), 'utf8')).trim();
  await waitFor('the token to be shown', () => first.output().includes(token));
  const modes = await Promise.all(['.', 'sockets', 'api-token', 'secret-key'].map((name) => stat(join(folder, name))));
  expect(modes.map(({ mode }) => mode & 0o777)).toEqual([0o700, 0o700, 0o600, 0o600]);
  expect(await (await fetch(`${first.url}/readyz`)).json()).toEqual({
    status: 'ready',
    checks: { database: 'ok', staging: 'ok' },
  });

  const rival = await millrace(['serve'], { env: { ...env, MILLRACE_PORT: '0' } });
  expect(rival).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/MILLRACE_DATA_DIR.*another "millrace serve"/),
  });

  const firstApi = new ServiceApi(first.url, token);
  await copy.define(firstApi, { options: { retries: 0 } });
  const runId = await firstApi.trigger('copy');
  const firstSessions = await copy.gate.reached();
  first.signal('SIGTERM');
  expect(await first.exited).toEqual({ code: 0, signal: null });

  const second = await startRole('serve', env);
  await copy.gate.reached(1, firstSessions);
  await second.kill();
  await copy.gate.open();

  const third = await startRole('serve', env);
  await copy.expectCopied(new ServiceApi(third.url, token), runId);
  expect(await readdir(join(folder, 'staging/runs'))).toEqual([]);
  expect(second.output() + third.output()).not.toContain(token);
  await third.stop();
});

test('serve takes the database, staging, token and key that are set, and stores none of them', async () => {
  const copy = await gatedCopy('source');
  const [folder, bucket, metadata] = [await tempFolder(), await createBucket(), await databaseForTest()];
  const serve = await startRole('serve', {
    ...bucket.env,
    MILLRACE_DATA_DIR: folder,
    MILLRACE_DATABASE_URL: metadata.url,
    MILLRACE_STAGING_URL: bucket.url,
    MILLRACE_API_TOKEN: 'my-token',
    MILLRACE_SECRET_KEY: randomBytes(32).toString('base64'),
    MILLRACE_CONCURRENCY: '1',
  });
  const api = new ServiceApi(serve.url, 'my-token');
  await copy.define(api);
  await api.ok('PUT', '/mappings/second', {
    source: { connection: 'db', table: 'stored' },
    target: { connection: 'db', table: 'second' },
  });
  const runId = await api.trigger('copy');
  await copy.gate.reached();

  // Its plan waits for the only slot of the extractor, which must not hold up a cancel.
  const second = await api.trigger('second');
  await waitFor(
    'its plan',
    async () => (await serve.metric('millrace_queue_jobs{queue="extractor",state="waiting"}')) === 1,
  );
  await api.ok('POST', `/runs/${second}/cancel`);
  expect(await api.ended(second)).toMatchObject({ status: 'cancelled' });
  await copy.gate.open();

  await copy.expectCopied(api, runId);
  expect(await metadata.rows('SELECT name FROM _millrace_service_connections')).toEqual([['db']]);
  expect(await readdir(folder)).toEqual(['sockets']);
  await serve.stop();
  await bucket.drop();
});
