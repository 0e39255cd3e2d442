import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Cluster } from '../support/cluster.js';
import type { Reply, ServiceApi } from '../support/service-api.js';

const SECRET = 'hunter2-secret';
const postgres = { type: 'postgres', url: `postgres://me:${SECRET}@127.0.0.1/shop` };

let cluster: Cluster;
let api: ServiceApi;
let url: string;

beforeAll(async () => {
  cluster = await Cluster.create();
  ({ api, url } = await cluster.start('orchestrator'));
});

afterAll(() => cluster.destroy());

function expectProblem({ status, headers, body }: Reply, wanted: number, detail: string): void {
  expect(body).toMatchObject({ type: 'about:blank', title: expect.any(String), status: wanted });
  expect(status).toBe(wanted);
  expect(headers.get('content-type')).toContain('application/problem+json');
  expect(body.detail).toContain(detail);
  expect(JSON.stringify(body)).not.toContain(SECRET.slice(0, 6));
}

function copyOn(connection: string): object {
  return { source: { connection, table: 'a' }, target: { connection, table: 'b' } };
}

describe('requests', () => {
  test('every documented route under /api needs the token', async () => {
    const { paths } = await (await fetch(`${url}/docs/openapi.json`)).json();
    const routes = Object.entries<object>(paths)
      .filter(([path]) => path.startsWith('/api/v1/'))
      .flatMap(([path, methods]) => Object.keys(methods).map((method) => [method, path.slice('/api/v1'.length)]));

    expect(routes.length).toBeGreaterThanOrEqual(14);
    for (const [method, path] of routes) {
      for (const authorization of ['', cluster.token, `Bearer ${cluster.token}x`]) {
        const reply = await api.call(method, path, undefined, { authorization });
        expectProblem(reply, 401, 'token');
        expect(reply.headers.get('www-authenticate')).toBe('Bearer');
      }
    }
  });

  test.each<[string, Parameters<ServiceApi['call']>, number, string]>([
    ['an unknown route', ['GET', '/nothing'], 404, 'no such route'],
    ['a malformed URL', ['GET', '/connections/%E0%A4%A'], 400, 'malformed'],
    ['bad JSON', ['PUT', '/connections/a', `{"password": ${SECRET}}`], 400, 'not valid JSON'],
    [
      'a form',
      ['PUT', '/connections/a', 'a=b', { 'content-type': 'application/x-www-form-urlencoded' }],
      415,
      'application/json',
    ],
    ['a large body', ['PUT', '/connections/a', { description: 'x'.repeat(1024 * 1024) }], 413, 'too large'],
    ['no body', ['PUT', '/connections/a'], 400, 'the body: is required'],
    [
      'a misspelt key',
      ['PUT', '/connections/a', { ...postgres, pasword: SECRET }],
      400,
      'nearest valid key is "password"',
    ],
    ['a bad value', ['PUT', '/connections/a', { ...postgres, port: SECRET }], 400, 'port: expected number'],
    ['neither url nor host', ['PUT', '/connections/a', { type: 'postgres' }], 400, 'needs "url" or "host"'],
    ['another name', ['PUT', '/connections/a', { ...postgres, name: 'b' }], 400, 'name in the URL'],
    ['another mapping name', ['PUT', '/mappings/a', { ...copyOn('a'), name: 'b' }], 400, 'name in the URL'],
    ['a long name', ['PUT', `/connections/${'n'.repeat(201)}`, postgres], 400, 'name: '],
    ['a NUL in a name', ['GET', '/mappings/a%00'], 400, 'control character'],
    ['a relative path', ['PUT', '/connections/a', { type: 'duckdb', path: 'a.duckdb' }], 400, 'path: must be absolute'],
    [
      'an unknown connection',
      ['PUT', '/mappings/a', copyOn('absent')],
      400,
      'source.connection: there is no connection',
    ],
    ['a bad limit', ['GET', '/mappings?limit=0'], 400, 'limit'],
    ['a bad cursor', ['GET', '/runs?after=x'], 400, 'after'],
    ['an unknown run', ['GET', '/runs/x'], 404, 'no run "x"'],
    ['an unknown mapping', ['POST', '/mappings/x/runs'], 404, 'no mapping "x"'],
    ['an unknown run option', ['POST', '/mappings/x/runs', { colour: true }], 400, 'colour: unknown key'],
  ])('%s is a problem that repeats no value', async (_, request, status, detail) => {
    expectProblem(await api.call(...request), status, detail);
  });

  test('the API is described from its schemas, on a page that loads only from this server', async () => {
    const document = await (await fetch(`${url}/docs/openapi.json`)).json();
    const { requestBody } = document.paths['/api/v1/mappings/{name}'].put;
    expect(requestBody.content['application/json'].schema.properties.load.enum).toContain('incremental_upsert');
    expect(JSON.stringify(document.components.schemas.Connection)).toContain('memoryLimit');

    const page = await (await fetch(`${url}/docs`)).text();
    const loaded = [...page.matchAll(/(?:src|href)=["']([^"']+)/g)].map(([, link]) => new URL(link, `${url}/docs`));
    expect(new Set(loaded.map(({ origin }) => origin))).toEqual(new Set([url]));
    for (const link of loaded) expect((await fetch(link, { method: 'HEAD' })).status).toBe(200);
    expect(await (await fetch(`${url}/docs/swagger-ui-init.js`)).text()).toContain('"validatorUrl": null');
  });
});

describe('connections and mappings', () => {
  test.each(['plain', 'public.orders to w.h', '100% ü?#'.padEnd(200, '語'), '__proto__'])(
    'are created, replaced, shown and deleted under name %#',
    async (name) => {
      const [connection, mapping] = ['connections', 'mappings'].map((kind) => `/${kind}/${encodeURIComponent(name)}`);

      expect((await api.call('PUT', connection, postgres)).status).toBe(201);
      expect((await api.call('PUT', connection, { ...postgres, name, user: '${HOME}' })).status).toBe(200);
      expect((await api.call('PUT', mapping, copyOn(name))).status).toBe(201);
      expect((await api.call('PUT', mapping, { ...(await api.ok('GET', mapping)), load: 'append' })).status).toBe(200);

      const hidden = 'postgres://me:********@127.0.0.1/shop';
      expect(await api.ok('GET', connection)).toEqual({ name, type: 'postgres', url: hidden, user: '${HOME}' });
      expect(await api.ok('GET', mapping)).toEqual({ name, ...copyOn(name), load: 'append' });
      for (const path of [mapping, connection]) {
        expect((await api.call('DELETE', path)).status).toBe(204);
        expectProblem(await api.call('GET', path), 404, name);
        expectProblem(await api.call('DELETE', path), 404, name);
      }
    },
  );

  test.each([
    { type: 'mailchimp', apiKey: `${SECRET.replace('-', '')}-us6` },
    { type: 'ga4', propertyId: 1, serviceAccountKey: SECRET, reports: {} },
    { type: 'salesforce', clientId: 'app', refreshToken: SECRET, state: { path: 's3://b', secretAccessKey: SECRET } },
  ])('the secrets of $type are not shown, and do not follow it to another endpoint', async (connection) => {
    await api.ok('PUT', '/connections/web', connection);
    const shown = await api.ok('GET', '/connections/web');
    expect(JSON.stringify(shown)).not.toContain(SECRET.slice(0, 6));
    const moved = await api.call('PUT', '/connections/web', { ...shown, endpoint: 'http://127.0.0.1:2' });
    expectProblem(moved, 400, 'in place of a secret');
    const typedInto = JSON.parse(JSON.stringify(shown).replaceAll('********', '********new'));
    const { body } = await api.call('PUT', '/connections/web', { ...typedInto, endpoint: 'http://127.0.0.1:2' });
    expect(body.errors[0]).toMatchObject({ path: expect.stringMatching(/Key|Token|Secret|password/) });
    await api.call('DELETE', '/connections/web');
  });

  test('a hidden secret that is sent back for another connection is refused', async () => {
    for (const connection of [postgres, { type: 'postgres', host: '127.0.0.1', password: SECRET }]) {
      const shown = await api.ok('PUT', '/connections/echo', connection);
      expectProblem(
        await api.call('PUT', '/connections/other', { ...shown, name: 'other' }),
        400,
        'send the secret itself',
      );
    }
  });

  test('a locked connection can only be sent again or unlocked', async () => {
    const path = '/connections/locked';
    await api.ok('PUT', path, { ...postgres, locked: true });

    expectProblem(await api.call('PUT', path, { ...postgres, locked: true, port: 1 }), 409, 'locked');
    expectProblem(await api.call('PUT', path, { ...postgres, locked: false, port: 1 }), 409, 'locked');
    expectProblem(await api.call('DELETE', path), 409, 'locked');
    await api.ok('PUT', path, { locked: true, ...postgres });
    await api.ok('PUT', path, { ...postgres, locked: false });
    await api.ok('DELETE', path);
  });

  test('a connection in use can be neither deleted nor made unfit for its mapping', async () => {
    const stored = await api.ok('PUT', '/connections/used', postgres);
    await api.ok('PUT', '/mappings/user', copyOn('used'));

    expectProblem(await api.call('DELETE', '/connections/used'), 409, 'mapping "user"');
    expectProblem(
      await api.call('PUT', '/connections/used', { ...postgres, usage: 'source' }),
      409,
      'cannot be a target',
    );
    expect(await api.ok('GET', '/connections/used')).toEqual(stored);
  });

  test('a connection is tested with its stored secret', async () => {
    const wrong = Object.assign(new URL(cluster.metadata.url), { password: SECRET }).href;
    await api.ok('PUT', '/connections/right', { type: 'postgres', url: cluster.metadata.url });
    await api.ok('PUT', '/connections/wrong', { type: 'postgres', url: wrong });

    expect(await api.ok('POST', '/connections/right/test')).toEqual({ ok: true, error: null });
    expect(await api.ok('POST', '/connections/wrong/test')).toMatchObject({
      ok: false,
      error: { code: 'login_refused' },
    });
    expect(api.replies.join() + cluster.logs()).not.toContain(SECRET);
  });

  test('lists come in pages', async () => {
    for (const name of ['~c', '~a', '~d', '~b']) {
      await api.ok('PUT', `/connections/${name}`, postgres);
      await api.ok('PUT', `/mappings/${name}`, copyOn(name));
    }

    for (const kind of ['connections', 'mappings']) {
      const first = await api.ok('GET', `/${kind}?limit=2&after=~`);
      expect(first.items).toMatchObject([{ name: '~a' }, { name: '~b' }]);
      expect(await api.ok('GET', `/${kind}?limit=2&after=${first.next}`)).toMatchObject({
        items: [{ name: '~c' }, { name: '~d' }],
        next: null,
      });
    }
  });
});
