import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { THOROUGH, waitFor } from '#testing';
import { Cluster } from '../support/cluster.js';
import { closeGate } from '../support/gate.js';
import { connectDatabase, serveApi } from '../support/served-api.js';

const served = serveApi();

/** Stores two connections. Both databases have the table `t`, unless `hasTable` is false for the target. */
async function ends(name: string, hasTable = false) {
  const source = await connectDatabase(served.api, `${name}-source`);
  const target = await connectDatabase(served.api, `${name}-target`);
  if (!hasTable) await target.database.query('DROP TABLE t');
  onTestFinished(async () => void (await served.api.call('DELETE', `/mappings/${name}`)));
  return { source, target, body: { name, source: `${name}-source`, target: `${name}-target` } };
}

async function copy(body: object) {
  return served.api.ended((await served.api.ok('POST', '/copies', body)).runId);
}

function cutoverEnds(name: string) {
  return waitFor('the cutover to end', async () => {
    const found = await served.api.ok('GET', `/copies/${name}`);
    return found.cutover.status !== 'running' && found;
  });
}

test('a copy replaces only the tables that were named, now and in later runs', async () => {
  const { api } = served;
  const { source, target, body } = await ends('named', true);
  await source.database.query('CREATE TABLE u AS TABLE t');
  await target.database.query(
    'ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1), (9); CREATE TABLE u AS SELECT 9 AS id',
  );
  const { foreign } = await api.ok('POST', '/drafts/copy', body);
  expect(foreign).toEqual(['public.t', 'public.u'].map((table) => ({ table, reason: 'not made by it' })));

  const refused = await api.call('POST', '/copies', { ...body, replace: ['public.t'] });
  expect(refused).toMatchObject({ status: 409, body: { detail: expect.stringContaining('did not make: public.u\n') } });
  expect((await api.call('GET', '/mappings/named')).status).toBe(404);
  expect(await target.ids('t')).toBe('1,1,2,9');

  expect(await copy({ ...body, replace: ['public.t', 'public.u'] })).toMatchObject({ status: 'succeeded' });
  expect([await target.ids('t'), await target.ids('u')]).toEqual(['1,2', '1,2']);
  expect((await api.ok('GET', '/audit')).items[0].summary).toContain('to replace the rows of public.t, public.u');

  await source.database.query('CREATE TABLE later AS TABLE t');
  await target.database.query('CREATE TABLE later AS SELECT 9 AS id');
  expect(JSON.stringify(await api.run('named'))).toContain('did not make: public.later');
  expect(await target.ids('later')).toBe('9');
  expect((await api.call('POST', '/copies', body)).body.detail).toContain('there is already a mapping');
});

test('the check names the grants that each end lacks', async () => {
  const { api } = served;
  const { source, target, body } = await ends('grants');
  const role = `reader_${randomBytes(4).toString('hex')}`;
  await source.database.query(`CREATE ROLE ${role} LOGIN PASSWORD 'secret'; GRANT SELECT ON t TO ${role}`);
  for (const [name, { database }] of Object.entries({ source, target })) {
    const url = Object.assign(new URL(database.url), { username: role, password: 'secret' }).href;
    await api.ok('PUT', `/connections/grants-${name}`, { type: 'postgres', url });
  }

  const { obstacles } = await api.ok('POST', '/drafts/copy', { ...body, follow: true });
  expect(obstacles.map(({ message }) => message)).toEqual([
    expect.stringMatching(/grants-source.*REPLICATION/s),
    expect.stringMatching(/grants-target.*CREATE/s),
  ]);
  expect((await api.call('POST', '/copies', { ...body, follow: true })).status).toBeGreaterThanOrEqual(400);
  expect((await api.call('GET', '/mappings/grants')).status).toBe(404);
  await source.database.query(`DROP OWNED BY ${role}; DROP ROLE ${role}`);
});

test('a cutover keeps the slot while the source is written to, and drops it once all is equal', async () => {
  const { api } = served;
  const { source, target, body } = await ends('move');
  const slots = () =>
    source.database.rows('SELECT slot_name FROM pg_replication_slots WHERE database = current_database()');
  await copy({ ...body, follow: true });
  const [[slot]] = await slots();
  await waitFor(
    'the size of the slot',
    async () => (await api.ok('GET', '/mappings/move/follow/history')).slotBytes !== null,
  );

  const mapping = await api.ok('GET', '/mappings/move');
  const gate = await closeGate(target.database);
  await api.ok('POST', '/mappings/move/pause');
  await api.ok('PUT', '/mappings/move', { ...mapping, postSql: 'SELECT pass_gate(true)' });
  await source.database.query('INSERT INTO t VALUES (3)');
  await api.ok('POST', '/mappings/move/cutover');
  await gate.reached();
  expect((await api.call('POST', '/mappings/move/cutover')).status).toBe(409);
  await source.database.query('INSERT INTO t VALUES (4)');
  for (const [method, path, change] of [
    ['POST', '/mappings/move/rename', { to: 'moved' }],
    ['POST', '/connections/move-target/rename', { to: 'moved' }],
    ['PUT', '/mappings/move', mapping],
    ['POST', '/mappings/move/verify', { repair: true }],
    ['DELETE', '/mappings/move.public.t/state'],
    ['DELETE', '/state/move'],
    ['DELETE', '/mappings/move'],
  ] as const) {
    const refusal = { status: 409, detail: expect.stringContaining('"move" is being cut over') };
    expect((await api.call(method, path, change)).body, path).toMatchObject(refusal);
  }
  await gate.open();
  expect(await cutoverEnds('move')).toMatchObject({
    cutOverAt: null,
    hasSlot: true,
    cutover: { status: 'writing', changing: ['move.public.t'], droppedSlots: [] },
  });
  expect(await slots()).toEqual([[slot]]);

  await api.ok('PUT', '/mappings/move', mapping);
  await api.ok('POST', '/mappings/move/resume');
  await api.ok('POST', '/mappings/move/cutover');
  expect(await cutoverEnds('move')).toMatchObject({
    hasSlot: false,
    cutover: { status: 'equal', droppedSlots: [slot] },
  });
  expect(await slots()).toEqual([]);
  await target.database.query('INSERT INTO t VALUES (5)');
  expect(await api.run('move')).toMatchObject({ status: 'failed' });
  expect(await target.ids('t')).toBe('1,2,3,4,5');
  expect(await api.ok('GET', '/mappings/move/status?staleHours=0.000001')).toMatchObject({ health: 'cut_over' });
  expect((await api.ok('GET', '/mapping-statuses?failing=true')).items).toEqual([]);
  const metrics = await (await fetch(`${served.url}/metrics`)).text();
  expect(metrics).not.toMatch(/(last_success|stale_after)_timestamp_seconds.*mapping="move/);
  expect((await api.ok('GET', '/mappings/move/history')).comparison).toMatchObject({ result: 'equal' });
  await api.ok('POST', '/mappings/move/verify');
  expect((await api.ok('GET', '/mappings/move/history')).comparison).toMatchObject({
    result: 'different',
    differingRows: 1,
  });

  await api.ok('DELETE', '/mappings/move');
  expect((await api.ok('POST', '/drafts/copy', body)).foreign).toEqual([{ table: 'public.t', reason: 'cut over' }]);
  expect((await api.call('POST', '/copies', body)).status).toBe(409);
  expect(await copy({ ...body, replace: ['public.t'] })).toMatchObject({ status: 'succeeded' });
  expect(await target.ids('t')).toBe('1,2,3,4');

  await api.ok('POST', '/mappings/move/cutover');
  await cutoverEnds('move');
  const healthOf = async () => (await api.ok('GET', '/mappings/move/status')).health;
  expect(await healthOf()).toBe('cut_over');
  await api.ok('DELETE', '/state/move');
  expect(await healthOf()).toBe('healthy');
  expect(await (await fetch(`${served.url}/metrics`)).text()).toMatch(/last_success_timestamp_seconds.*mapping="move/);
});

test.runIf(THOROUGH)('a cutover whose orchestrator is killed shows as interrupted, and can be sent again', async () => {
  const cluster = await Cluster.forTest();
  const [first, { api }] = await cluster.startAll('orchestrator', 'orchestrator', 'extractor', 'loader');
  const [source, target] = [await connectDatabase(api, 'source'), await connectDatabase(api, 'target')];
  await target.database.query('DROP TABLE t');
  onTestFinished(async () => void (await api.call('DELETE', '/mappings/move')));
  await api.ended(
    (await api.ok('POST', '/copies', { name: 'move', source: 'source', target: 'target', follow: true })).runId,
  );
  const statusIs = (status: string) =>
    waitFor(status, async () => (await api.ok('GET', '/copies/move')).cutover.status === status);

  await first.api.ok('POST', '/mappings/move/cutover');
  await first.kill();
  await statusIs('interrupted');
  await source.database.query('INSERT INTO t VALUES (3)');
  await waitFor('following to go on', async () => (await target.ids('t')) === '1,2,3');

  await waitFor('no run in the way', async () => (await api.call('POST', '/mappings/move/cutover')).status === 202);
  await statusIs('equal');
});
