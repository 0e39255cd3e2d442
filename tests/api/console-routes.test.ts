import { writeFile } from 'node:fs/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { HIDDEN } from '#model';
import { tempFolder, waitFor } from '#testing';
import { Cluster } from '../support/cluster.js';
import type { ServiceApi } from '../support/service-api.js';

let cluster: Cluster;
let api: ServiceApi;
let url: string;

const namesAt = async (path: string): Promise<string[]> => (await api.ok('GET', path)).items.map(({ name }) => name);
const copy = (from: string, to: string): object => ({
  source: { connection: 'db', table: from },
  target: { connection: 'db', table: to },
});

beforeAll(async () => {
  cluster = await Cluster.create();
  ({ api, url } = await cluster.start('serve', {
    MILLRACE_API_TOKEN: cluster.token,
    MILLRACE_DATA_DIR: await tempFolder(),
  }));
  const folder = await tempFolder();
  for (const name of ['a_1.csv', 'a_2.CSV', 'b.csv', 'a_3.pdf', '.a_4.csv']) await writeFile(`${folder}/${name}`, 'x');
  await api.ok('PUT', '/connections/db', { type: 'postgres', url: cluster.metadata.url });
  await api.ok('PUT', '/connections/files', { type: 'file', path: folder, group: { pattern: 'b' } });
  await api.ok('PUT', '/connections/out', { type: 'file', path: `${folder}/out`, usage: 'target' });
  await cluster.metadata.query(`CREATE TABLE items AS SELECT id, 'x' AS "ItemName" FROM generate_series(1, 5) id`);
});

afterAll(() => cluster.destroy());

test("the console's page is at every address that a browser opens, under a strict policy", async () => {
  const open = (path: string): Promise<Response> => fetch(url + path, { headers: { accept: 'text/html' } });
  const nonces = new Set();
  for (const response of [await fetch(url), await open('/mappings/a.b?tab=yaml')]) {
    const policy = response.headers.get('content-security-policy');
    const [, nonce] = /'nonce-(.+?)'/.exec(policy);
    const page = await response.text();
    nonces.add(nonce);
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
    expect(policy).not.toContain('unsafe');
    expect(page).toContain(`nonce="${nonce}"`);
    const script = await fetch(url + /src="(.+?)"/.exec(page)[1], { method: 'HEAD' });
    expect(Object.fromEntries(script.headers)).toMatchObject({ 'cache-control': expect.stringContaining('immutable') });
  }
  expect(nonces.size).toBe(2);
  for (const response of [
    await open('/api/v1/nothing'),
    await open('/assets/gone.js'),
    await fetch(`${url}/nothing`),
  ]) {
    expect([response.status, (await response.json()).status]).toEqual([404, 404]);
  }
});

test('a connection is locked and unlocked without its secrets, and "If-None-Match: *" replaces nothing', async () => {
  await api.ok('PUT', '/connections/db/lock');
  expect((await api.call('DELETE', '/connections/db')).body.detail).toContain('is locked');
  await api.ok('DELETE', '/connections/db/lock');
  expect(await api.ok('GET', '/connections/db')).not.toHaveProperty('locked');
  expect(await api.ok('POST', '/connections/db/test')).toMatchObject({ ok: true });

  const bodies = {
    '/connections/once': { type: 'duckdb', path: '/none', usage: 'target' },
    '/mappings/once': copy('a', 'b'),
    '/workflows/only': { mappings: [{ name: 'once' }] },
  };
  for (const [path, body] of Object.entries(bodies)) {
    expect((await api.call('PUT', path, body, { 'if-none-match': '*' })).status).toBe(201);
    expect((await api.call('PUT', path, { ...body, tags: ['x'] }, { 'if-none-match': '*' })).status).toBe(412);
    expect(await api.ok('GET', path)).not.toHaveProperty('tags');
  }
  for (const path of Object.keys(bodies).reverse()) await api.ok('DELETE', path);
});

test('editors are told the schemas, the usable connections and the load types of a pair', async () => {
  const { connection, mapping } = await api.ok('GET', '/schemas');
  expect(connection.oneOf[0].properties).toMatchObject({ password: { writeOnly: true }, user: { type: 'string' } });
  expect(mapping.properties.key).not.toHaveProperty('writeOnly');
  expect(await namesAt('/connections?usage=source')).toEqual(['db', 'files']);
  expect(await namesAt('/connections?usage=target&after=db&limit=1')).toEqual(['files']);

  const refused = async (target: string): Promise<string[]> =>
    (await api.ok('GET', `/load-types?source=db&target=${target}`)).items.flatMap(({ name, refusal }) =>
      refusal ? name : [],
    );
  expect(await refused('db')).toEqual(['change_tracking']);
  expect(await refused('out')).toEqual(expect.arrayContaining(['upsert', 'scd2', 'cdc']));
  expect((await api.call('GET', '/load-types?source=out&target=db')).body.detail).toContain('cannot be a source');
});

test('drafts are checked, named and compared, and are not stored', async () => {
  expect(await api.ok('POST', '/drafts/mapping', { ...copy('items', 'b'), name: 'mine', extractors: 0 })).toMatchObject(
    {
      name: 'db.items-to-db.b',
      errors: [{ path: 'extractors' }],
    },
  );
  expect(await api.ok('POST', '/drafts/mapping', { source: 7 })).toMatchObject({ name: null });
  expect(await api.ok('POST', '/drafts/connection', { type: 'postgres', url: cluster.metadata.url })).toMatchObject({
    ok: true,
  });
  expect(
    (await api.call('POST', '/drafts/connection', { type: 'postgres', host: '127.0.0.1', password: HIDDEN })).status,
  ).toBe(400);

  await cluster.metadata.query('CREATE TABLE renamed (id int, item_name text)');
  expect(await api.ok('POST', '/drafts/columns', copy('items', 'renamed'))).toMatchObject({
    source: [{ name: 'id', type: 'integer' }, { name: 'ItemName' }],
    matches: [{ name: 'item_name', sourceColumn: 'ItemName' }],
  });
  expect(await api.ok('POST', '/drafts/columns', copy('items', 'new'))).toMatchObject({ target: null, matches: [] });
  expect(await namesAt('/mappings')).toEqual([]);
});

test('a pattern is previewed in place of the stored one', async () => {
  expect(await api.ok('POST', '/connections/files/files', { group: { pattern: '_(?<n>\\d)' } })).toEqual({
    columns: ['n'],
    tables: [{ name: 'a', files: 2 }],
    files: [
      { path: 'a_1.csv', table: 'a', captures: ['1'] },
      { path: 'a_2.CSV', table: 'a', captures: ['2'] },
      { path: 'b.csv', table: null, captures: [] },
    ],
    total: 3,
  });
  expect((await api.ok('POST', '/connections/files/files', { group: null })).tables).toHaveLength(3);
  expect((await api.call('POST', '/connections/files/files', { group: { pattern: '(' } })).status).toBe(400);
  expect((await api.call('POST', '/connections/db/files', {})).status).toBe(400);
});

test("a run has the times of its steps, and its rejected rows are listed and exported apart from another's", async () => {
  const rejecting = (condition: string): object => ({
    ...copy('items', 'kept'),
    rejects: { checks: [{ name: 'c', condition }] },
  });
  await api.ok('PUT', '/mappings/=sum', rejecting('id > 3'));
  const first = await api.run('=sum');
  await api.ok('PUT', '/mappings/=sum', rejecting('id > 1'));
  const second = await api.run('=sum');

  expect(first.steps.map(({ step }) => step)).toEqual(['plan', 'extract', 'ingest', 'apply']);
  const times = first.steps.flatMap(({ startedAt, finishedAt }) => [Date.parse(startedAt), Date.parse(finishedAt)]);
  expect(times.slice(0, -1)).toEqual(times.slice(0, -1).toSorted());
  expect(first.steps[3].finishedAt).toBe(first.finishedAt);
  expect(await api.ok('GET', `/mappings/=sum/rejects?run=${second.id}`)).toMatchObject({
    items: [{ kind: 'check' }],
    more: false,
  });
  expect(await api.ok('GET', '/mappings/=sum/rejects?limit=1')).toMatchObject({
    items: [{ run_id: second.id }],
    more: true,
  });
  const exported = (path: string): Promise<Response> =>
    fetch(`${url}/api/v1/mappings/${path}`, { headers: { authorization: `Bearer ${cluster.token}` } });
  const [header, ...lines] = (await (await exported(`=sum/rejects.csv?run=${first.id}`)).text()).trimEnd().split('\n');
  expect(header).toMatch(/^run_id,mapping,/);
  expect(lines).toEqual(Array(3).fill(expect.stringContaining(`"${first.id}","'=sum",`)));
  expect((await exported('none/rejects.csv')).status).toBe(404);
});

test('mappings are counted by health, searched without their secrets, and paged', async () => {
  const masked = { columns: [{ name: 'id', mask: { method: 'hmac', secret: 'pepper' } }], tags: ['Daily'] };
  await api.ok('PUT', '/mappings/broken', { ...copy('gone', 'b'), tags: ['daily'] });
  await api.ok('PUT', '/mappings/untried', { ...copy('items', 'c'), ...masked });
  await api.ok('PUT', '/mappings/all', { source: { connection: 'db', table: 'it*' }, target: { connection: 'out' } });
  const failed = await api.run('broken');

  expect(await api.ok('GET', '/mapping-statuses?search=DAILY+db&limit=1')).toMatchObject({
    items: [{ name: 'broken', health: 'failed', succeededAt: null, lastRun: { id: failed.id } }],
    next: 'broken',
    total: 2,
  });
  expect(await namesAt('/mapping-statuses?search=daily&after=broken')).toEqual(['untried']);
  expect(await namesAt('/mapping-statuses?search=pepper')).toEqual([]);
  expect(await namesAt('/mapping-statuses?connection=out')).toEqual(['all']);
  expect(await namesAt('/mapping-statuses?health=stale&staleHours=0.0000001')).toEqual(['=sum']);
  expect(await api.ok('GET', '/mappings/all.items/status')).toMatchObject({ name: 'all', health: 'new' });
  await api.ok('GET', '/mappings/untried/status');
  expect(api.replies.join()).not.toContain('pepper');

  const { intervals, ...figures } = await waitFor('idle queues', async () => {
    const overview = await api.ok('GET', '/overview?period=week');
    return overview.queues.every(({ active }) => active === 0) && overview;
  });
  const sum = (key: string): number => intervals.reduce((total, interval) => total + interval[key], 0);
  expect([intervals.length, sum('rows'), sum('succeeded'), sum('failed')]).toEqual([28, 10, 2, 1]);
  expect(figures).toEqual({
    connections: 3,
    mappings: { running: 0, cut_over: 0, failed: 1, stale: 0, healthy: 1, new: 2 },
    runs: { queued: 0, running: 0 },
    queues: ['extractor', 'loader'].map((role) => ({ role, waiting: 0, active: 0, workers: 1 })),
  });
});
