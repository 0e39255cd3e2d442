import { expect, test } from 'vitest';
import { tempFolder, waitFor } from '#testing';
import { closeGate, databaseForTest } from '../support/gate.js';
import { connectDatabase, INSERTS_NEW, serveApi } from '../support/served-api.js';

const SLOTS = 'SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND NOT temporary';

const served = serveApi();
const rename = (path: string, to: string) => served.api.call('POST', `${path}/rename`, { to });

test('a mapping, its workflow and its connection are renamed, and it goes on where it was', async () => {
  const { api } = served;
  const { database, store, ids } = await connectDatabase(api, 'db');
  await store('old', { ...INSERTS_NEW, schedule: { cron: '0 0 29 2 *' } });
  await store('after');
  await api.ok('PUT', '/workflows/flow', { mappings: [{ name: 'old' }, { name: 'after', needs: ['old'] }] });
  const first = await api.ended((await api.ok('POST', '/workflows/flow/runs')).id);
  await api.ok('POST', '/schedules/old/pause');
  await api.ok('PUT', '/mappings/after/next-run', { truncateTarget: true });
  await database.query('INSERT INTO t VALUES (3)');

  for (const taken of ['after', 'flow', 'old']) expect((await rename('/mappings/old', taken)).status).toBe(409);
  for (const [path, to] of Object.entries({
    '/mappings/old': 'new',
    '/mappings/after': 'later',
    '/workflows/flow': 'stream',
    '/connections/db': 'base',
  })) {
    expect((await rename(path, to)).body).toBeUndefined();
    expect((await api.call('GET', path)).status).toBe(404);
  }

  expect(await api.ok('GET', '/mappings/new/status')).toMatchObject({
    health: 'healthy',
    lastRun: { id: first.children[0].id, mapping: 'new', ranAs: 'old' },
    mapping: { source: { connection: 'base' }, target: { connection: 'base', table: 'old' } },
  });
  expect((await api.ok('GET', '/schedules')).items).toMatchObject([{ name: 'new', paused: true }]);
  expect((await api.ok('GET', '/next-runs?of=stream')).items).toMatchObject([{ mapping: 'later' }]);
  expect((await api.ok('GET', '/workflows/stream')).mappings).toEqual([
    { name: 'new' },
    { name: 'later', needs: ['new'] },
  ]);
  expect((await api.ok('GET', '/runs?mapping=stream')).items).toMatchObject([{ id: first.id }]);
  expect(await api.run('new')).toMatchObject({ rows: { inserted: 1 }, warnings: [] });
  expect(await ids('old')).toBe('1,2,3');

  // The old name is free for a mapping that has nothing to do with the renamed one.
  await api.ok('PUT', '/mappings/old', {
    source: { connection: 'base', table: 't' },
    target: { connection: 'base', table: 'x' },
  });
  expect(await api.ok('GET', '/mappings/old/status')).toMatchObject({ health: 'new', lastRun: null });
  expect(await api.run('old')).toMatchObject({ status: 'succeeded' });
});

test('a followed wildcard keeps its slot and reads no row again', async () => {
  const { api } = served;
  const { database, store, ids } = await connectDatabase(api, 'logged');
  const ends = { source: { connection: 'logged', table: 't*' }, target: { connection: 'logged', table: 'of_{table}' } };
  await store('all', { ...ends, load: 'cdc', follow: true });
  await waitFor('following', async () => (await api.ok('GET', '/mappings/all/follow')).state === 'following');
  const slots = await database.rows(SLOTS);

  expect((await rename('/mappings/all', 'all.more')).status).toBe(400);
  expect((await rename('/mappings/all', 'every')).body).toBeUndefined();
  expect((await rename('/connections/logged', 'read')).body).toBeUndefined();
  await database.query('INSERT INTO t VALUES (3)');

  await waitFor('the row', async () => (await ids('of_t')) === '1,2,3');
  expect(await database.rows(SLOTS)).toEqual(slots);
  await api.ok('POST', '/mappings/every/pause');
  const { items: runs } = await api.ok('GET', '/runs?mapping=every.t');
  expect(runs.filter(({ status, rows }) => status !== 'succeeded' || rows.read > 1)).toMatchObject([
    { ranAs: 'all.t' },
  ]);
  await api.ok('DELETE', '/mappings/every');
  expect(await database.rows(SLOTS)).toEqual([]);
});

test('a rename waits for no run, and one that is cut short keeps the mapping from running until it is repeated', async () => {
  const { api } = served;
  const { database, store, ids } = await connectDatabase(api, 'one');
  const second = await databaseForTest();
  await api.ok('PUT', '/connections/two', { type: 'postgres', url: second.url });
  const gate = await closeGate(database);
  const targets = ['one', 'two'].map((connection) => ({ connection, table: 'copy' }));
  await store('cut', {
    ...INSERTS_NEW,
    source: { connection: 'one', table: 't', filter: 'pass_gate(true)' },
    target: undefined,
    targets,
  });
  const runId = await api.trigger('cut');
  await gate.reached();
  expect(await rename('/mappings/cut', 'whole')).toMatchObject({ status: 409, body: { runId } });
  expect(await rename('/connections/two', 'other')).toMatchObject({ status: 409, body: { runId } });
  await gate.open();
  await api.ended(runId);
  await database.query('INSERT INTO t VALUES (3)');
  await second.query(`
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not now'; END $$;
    CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON _millrace_state EXECUTE FUNCTION refuse()`);

  expect((await rename('/mappings/cut', 'whole')).body.detail).toMatch(/not now.*will not run until/s);
  const refused = await api.run('cut');
  expect(refused.error.message).toContain('is being renamed to "whole"');
  expect((await rename('/mappings/cut', 'third')).status).toBe(409);
  await second.query('DROP TRIGGER refuse ON _millrace_state');
  expect((await rename('/mappings/cut', 'whole')).body).toBeUndefined();

  expect((await api.call('POST', `/runs/${refused.id}/retry`)).body.detail).toContain('start a new run');
  expect(await api.run('whole')).toMatchObject({ status: 'succeeded' });
  expect([await ids('copy'), (await second.rows('SELECT id FROM copy ORDER BY id')).join()]).toEqual([
    '1,2,3',
    '1,2,3',
  ]);
});

test('a rename that cannot reach the target changes nothing', async () => {
  const { api } = served;
  const { database, store } = await connectDatabase(api, 'away');
  await store('stays', INSERTS_NEW);
  await api.run('stays');
  await api.ok('PUT', '/connections/away', { type: 'postgres', url: `${database.url}_absent` });
  expect((await rename('/mappings/stays', 'moved')).body.detail).toContain('does not exist');
  await api.ok('PUT', '/connections/away', { type: 'postgres', url: database.url });
  expect(await api.run('stays')).toMatchObject({ status: 'succeeded', rows: { inserted: 0 } });
});

test('an incremental join, and a load into files, load no row twice under new names', async () => {
  const { api } = served;
  const { database, store, ids } = await connectDatabase(api, 'left');
  await connectDatabase(api, 'right');
  const folder = await tempFolder();
  await api.ok('PUT', '/connections/disk', { type: 'file', path: folder });
  const from = [
    { alias: 'a', connection: 'left', table: 't' },
    { alias: 'b', connection: 'right', table: 't', join: 'left', condition: 'b.id = a.id' },
  ];
  const columns = [{ name: 'id', expression: 'a.id' }];
  await store('joined', { ...INSERTS_NEW, incremental: { column: 'a.id' }, source: { from }, columns });
  await store('filed', { ...INSERTS_NEW, target: { connection: 'disk' } });
  for (const name of ['joined', 'filed']) expect(await api.run(name)).toMatchObject({ error: null });
  await database.query('INSERT INTO t VALUES (3)');

  for (const name of ['left', 'right', 'disk']) await api.ok('POST', `/connections/${name}/rename`, { to: `${name}2` });
  for (const name of ['joined', 'filed']) {
    await api.ok('POST', `/mappings/${name}/rename`, { to: `${name}2` });
    expect(await api.run(`${name}2`)).toMatchObject({ error: null, rows: { inserted: 1 } });
  }
  expect(await ids('joined')).toBe('1,2,3');
  expect(
    (await api.ok('GET', '/connections/disk2/tables/t')).rows
      .map(([id]) => id)
      .sort()
      .join(),
  ).toBe('1,2,3');
});
