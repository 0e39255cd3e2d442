import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { connectors } from '#connectors';
import { Connections } from '#engine';
import { openMetadata } from '#metadata';
import { MillraceError } from '#model';
import { createMysql, millrace, redisUrl } from '#testing';
import { Cluster } from '../support/cluster.js';
import { connectionSchema } from '../support/connection-schema.js';
import { behindTls, type Certificate, makeCertificate } from './tls-front.js';

/** 127.0.0.1, in a spelling that Millrace takes for another machine. */
const REMOTE = '127.1';

let cluster: Cluster;
let right: Certificate;
let misnamed: Certificate;

beforeAll(async () => {
  [cluster, right, misnamed] = await Promise.all([
    Cluster.create(),
    makeCertificate(`DNS:${REMOTE},IP:127.0.0.1`),
    makeCertificate('DNS:localhost'),
  ]);
});

afterAll(() => cluster.destroy());

function remote(url: string | URL): string {
  return String(url).replace('@127.0.0.1', `@${REMOTE}`);
}

function attempt(connection: object): Promise<string> {
  return new Connections(connectors, { c: connectionSchema.parse(connection) }).test('c').then(
    () => 'connected',
    (error) => MillraceError.from(error).message,
  );
}

async function mysqlUrl(): Promise<string> {
  const database = await createMysql();
  onTestFinished(() => database.drop());
  return database.url;
}

test.each([
  ['postgres', async () => cluster.metadata.url, 'sslmode=require'],
  ['mysql', mysqlUrl, 'ssl-mode=REQUIRED'],
])('%s on another machine must show a trusted certificate with its name', async (type, serverUrl, unchecked) => {
  const server = await serverUrl();
  const [good, bad] = [await behindTls(server, right), await behindTls(server, misnamed)];

  expect(await attempt({ type, url: remote(good) })).toMatch(/self-signed.*tls\.ca/);
  for (const spell of [remote, String]) {
    expect(await attempt({ type, url: spell(good), tls: { ca: right.cert } })).toBe('connected');
    expect(await attempt({ type, url: spell(bad), tls: { ca: misnamed.cert } })).toContain('does not match');
  }
  expect(await attempt({ type, url: remote(bad), tls: { mode: 'require' } })).toBe('connected');
  expect(await attempt({ type, url: `${remote(bad).replace(/\?.*/, '')}?${unchecked}` })).toBe('connected');
});

test('PostgreSQL without TLS is used only on this machine, or when asked for', async () => {
  const url = remote(cluster.metadata.url);
  const asMetadata = (url: string) => openMetadata({ url, setting: 'URL' }, Buffer.alloc(32));

  expect(await attempt({ type: 'postgres', url })).toContain('does not support SSL');
  expect(await attempt({ type: 'postgres', url: `${url}?sslmode=disable` })).toBe('connected');
  expect(await attempt({ type: 'postgres', url, tls: { mode: 'disable' } })).toBe('connected');
  await expect(asMetadata(url)).rejects.toThrow('add sslmode=disable');
  await (await asMetadata(`${url}?sslmode=disable`)).close();
});

test('a role checks the certificates of its database, Redis and S3', async () => {
  const endpoint = await behindTls(cluster.env.AWS_ENDPOINT_URL ?? cluster.env.AWS_ENDPOINT_URL_S3, right);
  const secured = {
    MILLRACE_DATABASE_URL: remote(await behindTls(cluster.metadata.url, right)),
    MILLRACE_REDIS_URL: String(await behindTls(redisUrl(), right)).replace('redis:', 'rediss:'),
    AWS_ENDPOINT_URL_S3: String(endpoint).replace('http:', 'https:'),
  };

  const refusals = Object.entries(secured).map(([name, url]) =>
    millrace(['loader'], { env: { ...cluster.env, MILLRACE_PORT: '0', [name]: url } }),
  );
  for (const { stderr } of await Promise.all(refusals)) expect(stderr).toContain('self-signed certificate');
  const loader = await cluster.start('loader', { ...secured, NODE_EXTRA_CA_CERTS: right.file });
  expect((await fetch(`${loader.url}/readyz`)).status).toBe(200);
  await loader.kill();
});
