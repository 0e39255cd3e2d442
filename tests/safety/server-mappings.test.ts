import { afterAll, beforeAll, expect, test } from 'vitest';
import { Cluster } from '../support/cluster.js';
import { closeGate, databaseForTest } from '../support/gate.js';
import type { ServiceApi } from '../support/service-api.js';

const TABLE = 'CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)';
const SLOTS = 'SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND NOT temporary';

let cluster: Cluster;
let api: ServiceApi;

beforeAll(async () => {
  cluster = await Cluster.create();
  Object.assign(cluster.env, { MILLRACE_MAX_RUNS: '1', MILLRACE_LEASE_SECONDS: '15' });
  [{ api }] = await cluster.startAll('orchestrator', 'extractor', 'loader');
});

afterAll(() => cluster.destroy());

/** A database with table `t`, stored as a connection of this name, and a mapping within it. */
async function connect(connection: string) {
  const database = await databaseForTest();
  await database.query(TABLE);
  await api.ok('PUT', `/connections/${connection}`, { type: 'postgres', url: database.url });
  const copy = (settings: object = {}, target: object = {}, table = 't'): object => ({
    source: { connection, table },
    target: { connection, table: 'copy', ...target },
    ...settings,
  });
  return { database, copy };
}

test('a cdc mapping is not deleted under its queued run, and leaves no slot', async () => {
  const { database, copy } = await connect('queued');
  const gate = await closeGate(database);
  await api.ok('PUT', '/mappings/blocker', copy({ postSql: 'SELECT pass_gate(true)' }, { table: 'blocker' }));
  await api.ok('PUT', '/mappings/feed', copy({ load: 'cdc' }, { table: 'of_{table}' }, 't*'));
  await api.trigger('blocker');
  await gate.reached();
  const runId = await api.trigger('feed.t');
  expect(await api.call('DELETE', '/mappings/feed')).toMatchObject({ status: 409, body: { runId } });
  await gate.open();
  expect((await api.ended(runId)).status).toBe('succeeded');
  await api.ok('DELETE', '/mappings/feed');
  expect(await database.rows(SLOTS)).toEqual([]);
});

test('a cdc mapping is renamed with its slot, which runs name once nothing reads it', async () => {
  const { database, copy } = await connect('renamed');
  await api.ok('PUT', '/mappings/old', copy({ load: 'cdc' }));
  await api.run('old');
  await database.query('INSERT INTO t VALUES (3)');
  await api.ok('POST', '/state/old/rename', { to: 'new' });
  await api.ok('DELETE', '/mappings/old');
  await api.ok('PUT', '/mappings/new', copy({ load: 'cdc' }));
  expect(await api.run('new')).toMatchObject({ rows: { read: 1, inserted: 1 }, warnings: [] });
  const [[slot]] = await database.rows(SLOTS);
  expect((await api.ok('GET', '/state')).slots).toMatchObject([{ slot, status: 'in use', mappings: ['new'] }]);

  await api.ok('PUT', '/mappings/new', copy({ load: 'upsert' }));
  expect((await api.run('new')).warnings.join()).toContain(slot);
  await api.ok('DELETE', `/state/${slot}`);
  expect(await database.rows(SLOTS)).toEqual([]);
});

test('a rival is not stored or proposed, and one that appears later stops the runs but can be mended', async () => {
  const { database, copy } = await connect('rivals');
  await api.ok('PUT', '/mappings/first', copy({}, { schema: 'dw', table: 'u' }));
  const refused = await api.call('PUT', '/mappings/second', copy({}, { table: 'DW.u' }));
  expect(refused).toMatchObject({ status: 400, body: { detail: expect.stringContaining('both replace') } });
  await api.ok('PUT', '/mappings/all', copy({}, { schema: 'dw', table: '{table}' }, '*'));
  await database.query('CREATE TABLE u (id int)');
  await api.ok('PUT', '/mappings/all', copy({ extractors: 1 }, { schema: 'dw', table: '{table}' }, '*'));
  expect((await api.run('first')).error).toMatchObject({ code: 'invalid_config' });
  await api.ok('DELETE', '/mappings/all');
  expect((await api.run('first')).error).toBeNull();
  const request = { source: 'rivals', target: 'rivals', targetSchema: 'dw', schemas: ['public'], tables: ['u'] };
  expect((await api.ok('POST', '/generate', request)).mappings).toMatchObject([{ target: { table: 'u_2' } }]);
});

test('a held or retried truncate shows in the plan, and in the run with the rows that it cleared', async () => {
  const { database, copy } = await connect('held');
  const options = { truncateTarget: true };
  const emptying = { items: [{ options, statements: expect.arrayContaining([expect.stringMatching(/^TRUNCATE/)]) }] };
  await api.ok('PUT', '/mappings/held', copy({ load: 'append' }));
  await api.run('held');
  await api.ok('PUT', '/mappings/held/next-run', options);
  expect(await api.ok('POST', '/mappings/held/plan')).toMatchObject(emptying);
  expect(await api.run('held')).toMatchObject({ options, cleared: 2 });

  await database.query('ALTER TABLE copy ADD CONSTRAINT small CHECK (id < 3); INSERT INTO t VALUES (3)');
  const { id } = await api.ok('POST', '/mappings/held/runs', options);
  expect(await api.ended(id)).toMatchObject({ status: 'failed', options });
  expect(await api.ok('POST', `/runs/${id}/plan`)).toMatchObject(emptying);
  await database.query('ALTER TABLE copy DROP CONSTRAINT small');
  await api.ok('POST', `/runs/${id}/retry`);
  expect(await api.ended(id)).toMatchObject({ options, cleared: 2, rows: { inserted: 3 } });
});
