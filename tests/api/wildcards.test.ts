import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { HIDDEN } from '#model';
import { createPostgres, millrace, tempFolder } from '#testing';
import { closeGate, databaseForTest } from '../support/gate.js';
import { runsOf } from '../support/project-folder.js';
import { ServiceApi } from '../support/service-api.js';
import { type ServiceProcess, startRole } from '../support/service-process.js';

const TOKEN = 'token';
const metadata = await createPostgres();
let serve: ServiceProcess;
let api: ServiceApi;

beforeAll(async () => {
  serve = await startRole('serve', {
    MILLRACE_DATA_DIR: await tempFolder(),
    MILLRACE_DATABASE_URL: metadata.url,
    MILLRACE_API_TOKEN: TOKEN,
    MILLRACE_SECRET_KEY: randomBytes(32).toString('base64'),
    MILLRACE_MAX_RUNS: '2',
  });
  api = new ServiceApi(serve.url, TOKEN);
});

afterAll(async () => {
  await serve.stop();
  await metadata.drop();
});

/** A connection and a wildcard of this name, which copies the tables a, b and c into the schema `copy`. */
async function wildcard(name: string, settings: object = {}) {
  const database = await databaseForTest();
  await database.query(`CREATE TABLE a (id int PRIMARY KEY, note text); INSERT INTO a VALUES (1, 'x'), (2, 'y');
    CREATE TABLE b AS TABLE a; CREATE TABLE c AS TABLE a`);
  await api.ok('PUT', `/connections/${name}`, { type: 'postgres', url: database.url });
  const mapping = {
    source: { connection: name, table: '*' },
    target: { connection: name, schema: 'copy' },
    ...settings,
  };
  await api.ok('PUT', `/mappings/${name}`, mapping);
  return { database, mapping };
}

const statuses = ({ children }) => children.map(({ status }) => status);

test('the secrets of masks are encrypted, hidden, and still used', async () => {
  const masked = (secret: string) => [{ name: 'note', mask: { method: 'hmac', secret } }];
  const { database } = await wildcard('masked', {
    columns: masked('pepper1'),
    overrides: [{ tables: ['b'], columns: masked('pepper2') }],
  });
  const shown = await api.ok('GET', '/mappings/masked');
  expect(shown.overrides[0].columns[0].mask.secret).toBe(HIDDEN);
  await api.ok('PUT', '/mappings/masked', shown);
  await api.ok('GET', '/mappings');
  await api.ok('POST', '/mappings/masked/plan');
  expect(await api.run('masked')).toMatchObject({ status: 'succeeded', rows: { read: 6, inserted: 6 } });
  const notes =
    'SELECT a.note = b.note, a.note = c.note FROM copy.a JOIN copy.b USING (id) JOIN copy.c USING (id) LIMIT 1';
  expect(await database.rows(notes)).toEqual([['f', 't']]);
  const stored = await metadata.rows(
    'SELECT m::text FROM _millrace_service_mappings m UNION ALL SELECT r::text FROM _millrace_service_runs r',
  );
  expect([...stored, ...api.replies, serve.output()].join()).not.toContain('pepper');
});

test('a parent fails if a child does, and a retry repeats only that child, with the options of the run', async () => {
  const { database, mapping } = await wildcard('retried', {
    load: 'incremental_upsert',
    incremental: { column: 'id' },
    overrides: [{ tables: ['c'], key: ['id'] }],
  });
  const refused = await api.call('POST', '/mappings/retried/runs', { range: { to: 2 }, truncateTarget: true });
  expect(refused).toMatchObject({ status: 400, body: { errors: [{ path: 'range' }] } });
  const { id } = await api.ok('POST', '/mappings/retried/runs', { range: { to: 2 } });
  const failed = await api.ended(id);
  expect(failed).toMatchObject({
    status: 'failed',
    rows: { inserted: 2 },
    error: { message: expect.stringContaining('retried.b') },
  });
  expect(statuses(failed)).toEqual(['succeeded', 'failed', 'succeeded']);

  await api.ok('PUT', '/mappings/retried', { ...mapping, key: ['id'] });
  await api.ok('POST', `/runs/${id}/retry`);
  const retried = await api.ended(id);
  expect(retried).toMatchObject({ status: 'succeeded', rows: { inserted: 3 }, error: null });
  expect(retried.children[0]).toEqual(failed.children[0]);
  expect(await database.rows('SELECT id FROM copy.b')).toEqual([['1']]);

  const trigger = (...args: string[]) =>
    millrace(['trigger', ...args, '--wait', '--json', '--server', serve.url, '--token', TOKEN]);
  const all = await trigger('retried', '--recreate-target');
  expect(all.code).toBe(0);
  expect(Object.values(runsOf(all)).map(({ rows }) => rows.inserted)).toEqual([2, 2, 2]);
  expect(runsOf(await trigger('retried.b', '--from', '2'))).toMatchObject({ 'retried.b': { rows: { read: 1 } } });
});

test('a cancel reaches running and queued children, and the retry of a child reopens its parent', async () => {
  const { database, mapping } = await wildcard('cancelled');
  const gate = await closeGate(database);
  await api.ok('PUT', '/mappings/cancelled', {
    ...mapping,
    columns: [{ name: 'passed', expression: 'pass_gate(id = 2)' }],
  });
  const id = await api.trigger('cancelled');
  await gate.reached(2);
  expect(await api.call('POST', '/mappings/cancelled/runs')).toMatchObject({ status: 409, body: { runId: id } });
  await api.ok('POST', `/runs/${id}/cancel`);
  const cancelled = await api.ended(id);
  expect([cancelled.status, ...statuses(cancelled)]).toEqual(Array(4).fill('cancelled'));
  await gate.open();
  await api.ok('POST', `/runs/${cancelled.children[2].id}/retry`);
  expect(await api.ended(id)).toMatchObject({ status: 'cancelled', rows: { inserted: 2 } });
});

test('a connection can be browsed and planned, and the mappings that are proposed for it run', async () => {
  await wildcard('seen');
  const first = await api.ok('GET', '/connections/seen/tables?limit=2');
  const second = await api.ok('GET', `/connections/seen/tables?after=${first.next}`);
  expect([...first.items, ...second.items].map(({ name }) => name)).toEqual(['a', 'b', 'c']);
  expect(await api.ok('GET', '/connections/seen/tables/public.a?limit=1')).toMatchObject({
    primaryKey: ['id'],
    rows: [['1', 'x']],
  });
  expect((await api.call('GET', '/connections/seen/tables/none')).status).toBe(404);
  const plans = await api.ok('POST', '/mappings/seen/plan');
  expect(plans.items.map(({ target }) => target)).toEqual(['copy.a', 'copy.b', 'copy.c']);

  const request = { source: 'seen', target: 'seen', tables: ['a'] };
  expect((await api.call('POST', '/generate', request)).status).toBe(400);
  const { mappings } = await api.ok('POST', '/generate', { ...request, targetSchema: 'made' });
  await api.ok('PUT', '/mappings/a', mappings[0]);
  expect(await api.run('a')).toMatchObject({ status: 'succeeded', rows: { inserted: 2 } });
});
