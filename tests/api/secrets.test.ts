import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { newRunId } from '#engine';
import { type Metadata, openMetadata } from '#metadata';
import { mappingSchema } from '#model';
import { redisUrl, waitFor } from '#testing';
import { Cluster } from '../support/cluster.js';
import { TcpProxy } from '../support/tcp-proxy.js';

const SECRET = 'hunter2-secret';
const copy = { source: { connection: 'db', table: 'a' }, target: { connection: 'db', table: 'b' } };

test('after a change of key, all is re-encrypted, and no secret is shown, logged or queued', async () => {
  const redis = await TcpProxy.to(redisUrl());
  const cluster = await Cluster.forTest({ MILLRACE_REDIS_URL: redis.url });
  const { url } = cluster.metadata;
  const [oldKey, newKey] = [randomBytes(32), Buffer.from(cluster.env.MILLRACE_SECRET_KEY, 'base64')];
  const open = async (key: Buffer): Promise<Metadata> => {
    const metadata = await openMetadata({ url, setting: 'URL' }, key);
    onTestFinished(() => metadata.close());
    return metadata;
  };
  await cluster.metadata.query("CREATE TABLE a AS SELECT 'x' AS name");
  const [old, lost] = [await open(oldKey), await open(randomBytes(32))];
  const columns = [{ name: 'name', mask: { method: 'hmac', secret: SECRET } }];
  const mapping = { ...mappingSchema.parse({ ...copy, columns }), name: 'm' };
  const spec = { id: newRunId(), mapping, connections: { db: { type: 'postgres' as const, url } } };
  // More than one batch.
  const spares = Array.from({ length: 210 }, (_, index) => `spare ${index}`);
  await old.catalog.edit(async (editor) => {
    for (const name of ['db', ...spares]) await editor.saveConnection(name, spec.connections.db);
    await editor.saveMapping(mapping);
  });
  await old.admissions.create({ spec });

  cluster.env.MILLRACE_OLD_SECRET_KEYS = [randomBytes(32), oldKey].map((key) => key.toString('base64')).join();
  const [orchestrator] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  const { api } = orchestrator;

  expect(await api.ended(spec.id)).toMatchObject({ status: 'succeeded' });
  await waitFor('re-encryption', () => orchestrator.logged('re-encrypted').length);
  expect(orchestrator.logged('re-encrypted')).toMatchObject([{ reencrypted: spares.length + 3, unreadable: 0 }]);
  const renewed = await open(newKey);
  expect(await renewed.runs.spec(spec.id)).toEqual(spec);
  expect(await renewed.catalog.read((view) => view.mapping('m'))).toEqual(mapping);
  await expect(old.runs.spec(spec.id)).rejects.toThrow('MILLRACE_OLD_SECRET_KEYS');

  // As processes would that have not been restarted yet.
  await old.catalog.edit((editor) => editor.saveConnection('late', spec.connections.db));
  await lost.catalog.edit((editor) => editor.saveConnection('lost', spec.connections.db));
  expect(await api.ok('POST', '/secrets/reencrypt')).toEqual({ reencrypted: 1, unreadable: 1 });
  await cluster.metadata.query("DELETE FROM _millrace_service_connections WHERE name = 'lost'");

  for (const path of ['/connections', '/mappings', '/runs', '/audit']) await api.ok('GET', path);
  await api.ok('POST', '/mappings/m/plan');
  const stored = await cluster.metadata.rows('SELECT r::text FROM _millrace_service_runs r');
  expect(redis.traffic()).toContain(spec.id);
  const seen = api.replies.join() + cluster.logs() + stored.join();
  const queued = redis.traffic().replace(/\b(auth|hello)\r\n(?:[^*]*)/gi, '');
  for (const secret of [SECRET, new URL(url).password]) expect(seen + queued).not.toContain(secret);

  const edits: [object, object][] = [
    [{ type: 'postgres', host: '127.0.0.1', password: SECRET }, { host: 'localhost' }],
    [{ type: 'mysql', host: '127.0.0.1', password: SECRET }, { port: 1 }],
    [{ type: 'file', path: 's3://b', accessKeyId: 'a', secretAccessKey: SECRET }, { endpoint: 'http://127.0.0.1:1' }],
    [{ type: 'file', path: 'sftp://me@127.0.0.1/a', password: SECRET }, { path: 'sftp://me@localhost/a' }],
    [{ type: 'file', path: 's3://b', endpoint: `http://me:${SECRET}@127.0.0.1` }, { path: 's3://c' }],
  ];
  for (const [connection, edit] of edits) {
    const edited = { ...(await api.ok('PUT', '/connections/moved', connection)), ...edit };
    expect((await api.call('PUT', '/connections/moved', edited)).body.detail).toContain('send the secret itself');
    const bare = Object.entries(edited).filter(([, value]) => !String(value).includes('********'));
    await api.ok('PUT', '/connections/moved', Object.fromEntries(bare));
    expect(JSON.stringify(await renewed.catalog.read((view) => view.connection('moved')))).not.toContain(SECRET);
  }
});
