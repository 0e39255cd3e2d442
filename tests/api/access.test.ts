import { afterAll, beforeAll, expect, test } from 'vitest';
import { Cluster } from '../support/cluster.js';
import { ServiceApi } from '../support/service-api.js';

const SECRET = 'hunter2-secret';
const RATE_LIMIT = 300;

let cluster: Cluster;
let admin: ServiceApi;
let url: string;

beforeAll(async () => {
  cluster = await Cluster.create();
  ({ api: admin, url } = await cluster.start('orchestrator', { MILLRACE_RATE_LIMIT: String(RATE_LIMIT) }));
});

afterAll(() => cluster.destroy());

async function clientAs(name: string, role: string): Promise<ServiceApi> {
  return new ServiceApi(url, (await admin.ok('POST', '/tokens', { name, role })).token);
}

test('a token is shown once, stored as a digest, and works until it is revoked', async () => {
  const { token } = await admin.ok('POST', '/tokens', { name: 'airflow', role: 'operator' });
  const airflow = new ServiceApi(url, token);
  expect(await airflow.ok('GET', '/whoami')).toEqual({ name: 'airflow', role: 'operator' });
  expect(await admin.ok('GET', '/whoami')).toEqual({ name: 'MILLRACE_API_TOKEN', role: 'admin' });

  expect((await admin.call('DELETE', `/tokens/${token}`)).status).toBe(400);
  expect((await admin.call('DELETE', '/tokens/nobody')).status).toBe(404);
  await admin.ok('DELETE', '/tokens/airflow');

  expect((await airflow.call('GET', '/whoami')).status).toBe(401);
  expect((await admin.call('POST', '/tokens', { name: 'airflow', role: 'admin' })).status).toBe(409);
  expect((await admin.call('POST', '/tokens', { name: 'MILLRACE_API_TOKEN', role: 'admin' })).status).toBe(400);
  expect((await admin.ok('GET', '/tokens')).items).toEqual([
    { name: 'airflow', role: 'operator', createdAt: expect.any(String), revokedAt: expect.any(String) },
  ]);
  const stored = await cluster.metadata.rows(
    'SELECT t::text FROM _millrace_service_tokens t UNION ALL SELECT a::text FROM _millrace_service_audit a',
  );
  expect(stored.join() + cluster.logs()).not.toContain(token.slice(-32));
});

test('every documented route needs the role that the manual gives it', async () => {
  const roles = ['viewer', 'operator', 'admin'];
  const clients = await Promise.all(roles.map((role) => clientAs(role, role)));
  const { paths } = await (await fetch(`${url}/docs/openapi.json`)).json();
  const routes = Object.entries<object>(paths)
    .filter(([path]) => path.startsWith('/api/v1/'))
    .flatMap(([path, methods]) => Object.keys(methods).map((method) => `${method.toUpperCase()} ${path.slice(7)}`));
  const neededBy = (route: string): string => {
    if (/^POST .*\/(runs|cancel|retry|pause|resume|table)$|^GET .*(\{table\}|rows|rejects|rejects\.csv)$/.test(route))
      return 'operator';
    return /^GET (?!\/tokens|\/audit)/.test(route) ? 'viewer' : 'admin';
  };

  const found: Record<string, string> = {};
  for (const route of routes) {
    const [method, path] = route.split(' ');
    const replies = await Promise.all(clients.map((client) => client.call(method, path)));
    found[route] = roles[replies.findIndex(({ status }) => status !== 403)];
  }

  expect(routes).toContain('POST /mappings/{name}/runs');
  expect(found).toEqual(Object.fromEntries(routes.map((route) => [route, neededBy(route)])));
});

test('the audit log has each change and refusal, in pages, without secrets', async () => {
  const [ada, eve] = [await clientAs('ada', 'admin'), await clientAs('eve', 'viewer')];
  await ada.ok('PUT', '/connections/db', { type: 'postgres', url: cluster.metadata.url, description: SECRET });
  await ada.ok('POST', '/connections/db/test');
  await ada.ok('PUT', '/mappings/m', {
    source: { connection: 'db', table: 'a' },
    target: { connection: 'db', table: 'b' },
  });
  await ada.ok('GET', '/mappings/m');
  const runId = await ada.trigger('m');
  await eve.call('DELETE', `/mappings/m?password=${SECRET}`);

  const first = await admin.ok('GET', '/audit?limit=2');
  const second = await admin.ok('GET', `/audit?actor=ada&after=${first.next}`);

  expect([...first.items, ...second.items]).toMatchObject([
    { actor: 'eve', method: 'DELETE', path: '/api/v1/mappings/m', status: 403, address: '127.0.0.1' },
    { actor: 'ada', method: 'POST', path: '/api/v1/mappings/m/runs', status: 202, location: `/api/v1/runs/${runId}` },
    { actor: 'ada', method: 'PUT', path: '/api/v1/mappings/m', status: 201 },
    { actor: 'ada', method: 'PUT', path: '/api/v1/connections/db', status: 201, at: expect.stringMatching(/Z$/) },
  ]);
  expect(second.next).toBeNull();
  expect(JSON.stringify([first, second])).not.toContain(SECRET);
});

test('a change that cannot be audited is not made', async () => {
  await cluster.metadata.query('ALTER TABLE _millrace_service_audit RENAME TO away');
  const { status } = await admin.call('PUT', '/connections/unseen', { type: 'postgres', host: '127.0.0.1' });
  await cluster.metadata.query('ALTER TABLE away RENAME TO _millrace_service_audit');

  expect(status).toBe(500);
  expect((await admin.call('GET', '/connections/unseen')).status).toBe(404);
});

test('a token or a stranger over the rate limit gets 429, and nobody else does', async () => {
  for (const client of [await clientAs('busy', 'viewer'), new ServiceApi(url, 'wrong')]) {
    await Promise.all(Array.from({ length: RATE_LIMIT }, () => client.call('GET', '/whoami')));
    const { status, headers, body } = await client.call('GET', '/whoami');

    expect([status, body.detail]).toEqual([429, expect.stringContaining('MILLRACE_RATE_LIMIT')]);
    expect(headers.get('retry-after')).toMatch(/^[1-9]\d?$/);
  }
  await admin.ok('GET', '/whoami');
  for (const path of ['healthz', 'readyz', 'metrics']) expect((await fetch(`${url}/${path}`)).status).toBe(200);
});
