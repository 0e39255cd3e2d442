import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Run } from '#model';
import { millrace, tempFolder, waitFor } from '#testing';
import { duckDbRows } from '../support/databases.js';
import { closeGate, databaseForTest } from '../support/gate.js';
import { projectFolder, runsOf } from '../support/project-folder.js';
import { ServiceApi } from '../support/service-api.js';
import { type ServiceProcess, startRole } from '../support/service-process.js';
import { receiveWebhooks, type WebhookReceiver } from '../support/webhook-receiver.js';

const TOKEN = 'workflows-token';

let serve: ServiceProcess;
let api: ServiceApi;
let receiver: WebhookReceiver;

beforeAll(async () => {
  receiver = await receiveWebhooks('');
  serve = await startRole('serve', {
    MILLRACE_DATA_DIR: await tempFolder(),
    MILLRACE_API_TOKEN: TOKEN,
    MILLRACE_WEBHOOK_URL: receiver.url,
    MILLRACE_WEBHOOK_SECRET: 'sixteen or more characters',
  });
  api = new ServiceApi(serve.url, TOKEN);
});

afterAll(async () => {
  await serve.kill();
  receiver.close();
});

const copy = (name: string, from: string, to: string, connection = 'shop') => ({
  name,
  source: { connection, table: from },
  target: { connection, table: to },
});

const statuses = (runs: Run[]) => Object.fromEntries(runs.map(({ mapping, status }) => [mapping, status]));

/** Listed against their order. The wildcard finds a table that `first` makes, and `broken` has no source. */
async function project() {
  const made = await projectFolder('CREATE TABLE a AS SELECT 1 AS id');
  const mappings = [
    copy('first', 'a', 'made_a'),
    copy('all', 'made_*', 'copy_{table}'),
    copy('last', 'copy_made_a', 'z'),
    copy('broken', 'missing', 'mended'),
    copy('after', 'mended', 'y'),
  ];
  const steps = [
    { name: 'last', needs: ['all'] },
    { name: 'after', needs: ['broken', 'first'] },
    { name: 'all', needs: ['first'] },
    { name: 'broken' },
    { name: 'first' },
  ];
  const define = (workflow: object) =>
    made.define(mappings, {
      connections: { shop: { type: 'postgres', url: made.shop.url, maxConnections: 4 } },
      workflows: [{ name: 'nightly', mappings: steps, ...workflow }],
    });
  await define({ schedule: { cron: '0 2 29 2 *', timeZone: 'Asia/Tokyo' } });
  return { ...made, define };
}

const ENDS = { first: 'succeeded', last: 'succeeded', broken: 'failed', after: 'cancelled' };

test('run takes a workflow through its graph, and refuses one that names no mapping', async () => {
  const { cli, shop, define } = await project();

  const result = await cli('run', 'nightly', '--json');

  expect(result.code).toBe(1);
  expect(statuses(Object.values(runsOf(result)))).toEqual({ ...ENDS, 'all.made_a': 'succeeded' });
  expect(runsOf(result).after.error?.message).toBe('not run, since "broken" did not succeed');
  expect(await shop.rows('SELECT id FROM z')).toEqual([['1']]);
  await define({ mappings: [{ name: 'frist' }] });
  expect(await cli('validate')).toMatchObject({ code: 2, stderr: expect.stringContaining('did you mean "first"') });
});

test('a server runs an applied workflow, and a retry repeats only what did not succeed', async () => {
  const { cli, shop } = await project();
  const server = ['--server', serve.url, '--token', TOKEN];
  expect((await cli('apply', ...server)).code).toBe(0);
  expect((await api.ok('GET', '/schedules')).items).toMatchObject([
    { name: 'nightly', kind: 'workflow', dueAt: expect.stringContaining('-02-28T17:00:00') },
  ]);

  const result = await millrace(['trigger', 'nightly', '--wait', '--json', ...server]);

  expect(result.code).toBe(1);
  expect(statuses(Object.values(runsOf(result)))).toEqual({ ...ENDS, all: 'succeeded' });
  const [{ id }] = (await api.ok('GET', '/runs?mapping=nightly')).items;
  const failed = await api.ended(id);
  expect(failed).toMatchObject({ workflow: 'nightly', status: 'failed', rows: { inserted: 3 } });

  await shop.query('CREATE TABLE missing AS SELECT 2 AS id');
  await api.ok('POST', `/runs/${id}/retry`);
  const retried = await api.ended(id);
  expect(retried).toMatchObject({ status: 'succeeded', rows: { inserted: 5 } });
  expect(retried.children[0]).toEqual(failed.children[0]);
  expect(await shop.rows('SELECT id FROM z UNION ALL SELECT id FROM y')).toEqual([['1'], ['2']]);
  await waitFor('both webhooks', () => receiver.about(id).length === 2);
  const told = receiver.about(id).map(({ body }) => JSON.parse(body));
  expect(told.find(({ event }) => event === 'run.failed').run.children).toEqual(failed.children);
  expect(receiver.about(failed.children[0].id)).toEqual([]);

  expect((await api.call('DELETE', '/mappings/first')).body.detail).toContain('in use by workflow "nightly"');
  expect((await api.call('PUT', '/mappings/nightly', copy('nightly', 'a', 'b'))).status).toBe(409);
  expect(await api.call('PUT', '/workflows/first', { mappings: [{ name: 'nothing' }] })).toMatchObject({
    status: 400,
    body: { errors: [{ path: 'mappings[0].name' }, { path: 'name' }] },
  });
  await api.ok('DELETE', '/workflows/nightly');
  expect((await api.call('GET', '/workflows/nightly')).status).toBe(404);
  expect((await api.ok('GET', '/schedules')).items).toEqual([]);
});

test('a workflow keeps its mappings from other runs, and a cancel reaches the tables of its wildcard', async () => {
  const database = await databaseForTest();
  const gate = await closeGate(database);
  await database.query('CREATE TABLE t1 AS SELECT 1 AS id');
  await api.ok('PUT', '/connections/db', { type: 'postgres', url: database.url });
  const columns = [{ name: 'passed', expression: 'pass_gate(id = 1)' }];
  await api.ok('PUT', '/mappings/gated', { ...copy('gated', 't*', 'c_{table}', 'db'), columns });
  await api.ok('PUT', '/mappings/next', copy('next', 'c_t1', 'd', 'db'));
  await api.ok('PUT', '/workflows/w', { mappings: [{ name: 'gated' }, { name: 'next', needs: ['gated'] }] });
  const trigger = (key: string) => api.call('POST', '/workflows/w/runs', {}, { 'idempotency-key': key });
  const { id, children } = (await trigger('one')).body;
  await gate.reached();

  expect(await trigger('one')).toMatchObject({ status: 202, body: { id } });
  expect(await trigger('two')).toMatchObject({ status: 409, body: { runId: id } });
  expect(await api.call('POST', '/mappings/next/runs')).toMatchObject({ status: 409, body: { runId: children[1].id } });
  await api.ok('POST', `/runs/${id}/cancel`);

  expect(statuses((await api.ended(id)).children)).toEqual({ gated: 'cancelled', next: 'cancelled' });
  await gate.deserted();
  await gate.open();
  await api.ok('POST', `/runs/${id}/retry`);
  expect(await api.ended(id)).toMatchObject({ status: 'succeeded', rows: { inserted: 2 } });
});

test('state and next-run steer the next run, and what is held outlasts a failure', async () => {
  const database = await databaseForTest();
  await database.query('CREATE TABLE s AS SELECT generate_series(1, 5)::bigint AS id');
  await api.ok('PUT', '/connections/own', { type: 'postgres', url: database.url });
  const mapping = { ...copy('inc', 's', 't', 'own'), load: 'incremental_insert', incremental: { column: 'id' } };
  await api.ok('PUT', '/mappings/inc', mapping);
  const [state, nextRun] = ['/mappings/inc/state', '/mappings/inc/next-run'];
  const loaded = async () => (await database.rows('SELECT id FROM t ORDER BY id')).join();

  expect(await api.ok('GET', state)).toEqual({ mapping: 'inc', watermark: null });
  expect((await api.call('PUT', state, { watermark: 'soon' })).status).toBe(400);
  expect(await api.ok('PUT', state, { watermark: '3' })).toEqual({ mapping: 'inc', watermark: '3' });
  await api.run('inc');
  expect([await loaded(), (await api.ok('GET', state)).watermark]).toEqual(['4,5', '5']);

  expect((await api.call('PUT', nextRun, { range: { to: 1 } })).status).toBe(400);
  await api.ok('PUT', nextRun, { truncateTarget: true });
  await api.ended((await api.ok('POST', '/mappings/inc/runs', { range: { to: 2 } })).id);
  await database.query('INSERT INTO s VALUES (6); ALTER TABLE s RENAME TO away');
  expect(await api.run('inc')).toMatchObject({ status: 'failed' });
  expect([await loaded(), await api.ok('GET', nextRun)]).toEqual([
    '1,4,5',
    { truncateTarget: true, recreateTarget: false },
  ]);
  await database.query('ALTER TABLE away RENAME TO s');
  await api.run('inc');
  expect([await loaded(), (await api.ok('GET', nextRun)).truncateTarget]).toEqual(['6', false]);

  await api.ok('DELETE', state);
  expect((await api.ok('GET', state)).watermark).toBeNull();
  await api.ok('PUT', nextRun, { recreateTarget: true });
  await api.ok('DELETE', '/mappings/inc');
  await api.ok('PUT', '/mappings/inc', mapping);
  expect((await api.ok('GET', nextRun)).recreateTarget).toBe(false);
  expect(serve.output()).not.toMatch(/"msg":"cannot /);
});

test('a time-out interrupts a query in DuckDB', async () => {
  const { cli, define } = await projectFolder('SELECT 1');
  const path = join(await tempFolder(), 'slow.duckdb');
  await duckDbRows(path, 'CREATE VIEW endless AS SELECT bit_xor(hash(range)) AS id FROM range(100000000000000)');
  const connections = { slow: { type: 'duckdb', path } };
  await define([{ ...copy('slow', 'endless', 'never', 'slow'), options: { timeout: '1s' } }], { connections });

  // The process cannot end while the query has a thread.
  const result = await cli('run', '--json');

  expect([result.code, runsOf(result).slow.error?.code]).toEqual([1, 'timed_out']);
});

test('on a server, an atomic workflow whose last mapping fails changes nothing, and is retried whole', async () => {
  const { shop, define, cli } = await projectFolder(
    'CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE strict (id int CHECK (id > 1)); CREATE TABLE b AS SELECT 1 AS id',
  );
  const mappings = [copy('one', 'a', 'copy_a'), copy('two', 'b', 'strict')];
  const workflow = { name: 'together', atomic: true, mappings: [{ name: 'two', needs: ['one'] }, { name: 'one' }] };
  await define(mappings, { connections: { shop: { type: 'postgres', url: shop.url } }, workflows: [workflow] });
  expect((await cli('apply', '--server', serve.url, '--token', TOKEN)).code).toBe(0);

  const failed = await api.ended((await api.ok('POST', '/workflows/together/runs')).id);

  expect(statuses(failed.children)).toEqual({ one: 'cancelled', two: 'failed' });
  expect(failed.error.message).toContain('strict_id_check');
  expect(await shop.rows("SELECT to_regclass('copy_a')")).toEqual([[null]]);
  expect((await api.call('POST', `/runs/${failed.children[0].id}/retry`)).body.detail).toContain(failed.id);
  await shop.query('UPDATE b SET id = 2');
  await api.ok('POST', `/runs/${failed.id}/retry`);
  const done = { status: 'succeeded', rows: { inserted: 1 } };
  expect(await api.ended(failed.id)).toMatchObject({ status: 'succeeded', children: [done, done] });
  expect(await shop.rows('SELECT * FROM (SELECT id FROM copy_a) a, strict')).toEqual([['1', '2']]);
});
