import { expect, test } from 'vitest';
import { HIDDEN } from '#model';
import { waitFor } from '#testing';
import { connectDatabase, serveApi } from '../support/served-api.js';
import { ServiceApi } from '../support/service-api.js';
import { LocalRest } from '../support/web/local-rest.js';

// The server takes the time from its metadata database, where this function stands in for the built-in one.
const served = serveApi((metadata) =>
  metadata.query(`
    CREATE TABLE clock AS SELECT interval '0' AS ahead;
    CREATE FUNCTION public.now() RETURNS timestamptz STABLE RETURN pg_catalog.now() + (SELECT ahead FROM clock);
    DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = public, pg_catalog', current_database()); END $$`),
);

const setClock = (to: string) =>
  served.cluster.metadata.query(
    `UPDATE clock SET ahead = make_interval(secs => ${Date.parse(to) / 1000} - extract(epoch FROM pg_catalog.now()))`,
  );

test('a definition that was read is saved with its stored secrets, which follow it to no other place', async () => {
  const { api } = served;
  const { database, store } = await connectDatabase(api, 'kept');
  const [receiver, other] = await Promise.all([1, 2].map(() => new LocalRest(() => ({ body: [{ id: 1 }] })).start()));
  const notify = [{ url: `${receiver.url}/hook` }];
  await store('masked', { columns: [{ name: 'id', mask: { method: 'hmac', secret: 'pepper' } }], notify });
  await api.ok('PUT', '/workflows/flow', { mappings: [{ name: 'masked' }], notify });
  await api.ok('PUT', '/connections/web', { ...receiver.connection, auth: { type: 'bearer', token: 't0ken' } });
  await api.run('masked');
  const before = await database.rows('SELECT id FROM masked ORDER BY id');

  for (const path of ['/connections/kept', '/connections/web', '/mappings/masked', '/workflows/flow']) {
    const shown = await api.ok('GET', path);
    expect(JSON.stringify(shown)).toContain(HIDDEN);
    await api.ok('PUT', path, { ...shown, description: 'new' });
  }
  expect(await api.run('masked')).toMatchObject({ status: 'succeeded' });
  expect(await database.rows('SELECT id FROM masked ORDER BY id')).toEqual(before);
  expect((await api.ok('POST', '/drafts/mapping', await api.ok('GET', '/mappings/masked'))).errors).toEqual([]);
  await api.ok('POST', '/notices/test', { name: 'flow', notify: [{ url: HIDDEN }] });
  expect(receiver.callsTo(/^POST \/hook/)).toHaveLength(1);

  const web = await api.ok('GET', '/connections/web');
  expect((await api.ok('POST', '/drafts/connection/rows?table=t', web)).rows).toEqual([['1']]);
  expect(receiver.calls.at(-1).headers.authorization).toBe('Bearer t0ken');
  for (const route of ['PUT /connections/web', 'POST /drafts/connection', 'POST /drafts/connection/rows?table=t']) {
    const [method, path] = route.split(' ');
    const { body } = await api.call(method, path, { ...web, url: other.url });
    expect(body.errors).toEqual([{ path: 'auth.token', message: expect.stringContaining('"url" has changed') }]);
  }
  expect(other.calls).toEqual([]);
  const copied = { ...(await api.ok('GET', '/workflows/flow')), name: 'copy' };
  expect((await api.call('PUT', '/workflows/copy', copied)).body.detail).toContain('send the secret itself');
});

test('with If-Match, nothing is replaced or deleted that someone has changed since it was read', async () => {
  const { api } = served;
  const { store } = await connectDatabase(api, 'raced');
  await store('raced');
  await api.ok('PUT', '/workflows/race', { mappings: [{ name: 'raced' }], notify: [{ url: 'http://127.0.0.1:1' }] });
  for (const path of ['/workflows/race', '/mappings/raced', '/connections/raced']) {
    const { body, headers } = await api.call('GET', path);
    const old = { 'if-match': headers.get('etag') };
    const first = await api.call('PUT', path, { ...body, description: 'first' }, old);
    expect(first.status).toBe(200);
    expect((await api.call('PUT', path, { ...body, description: 'second' }, old)).status).toBe(412);
    expect((await api.call('DELETE', path, undefined, old)).status).toBe(412);

    const current = { 'if-match': `W/${first.headers.get('etag')}` };
    expect((await api.call('DELETE', path, undefined, current)).status).toBe(204);
    if (path.startsWith('/connections')) continue;
    expect((await api.call('PUT', path, body, current)).body.detail).toContain('has been deleted');
  }
});

test('the audit log says what changed, and which runs empty a table', async () => {
  const { api } = served;
  const { store } = await connectDatabase(api, 'told');
  await api.ok('POST', '/tokens', { name: 'ada', role: 'operator' });
  await store('told');
  await store('told', { description: 'private words', schedule: { cron: '0 0 29 2 *' }, postSql: 'SELECT 1/0' });
  await api.ok('PUT', '/mappings/told/next-run', { recreateTarget: true });
  const { id } = await api.run('told');
  await api.ok('POST', `/runs/${id}/retry`);
  await api.ended(id);

  const { items } = await api.ok('GET', '/audit?limit=6');
  expect(items.map(({ summary }) => summary).reverse()).toEqual([
    'made token "ada" with the role operator',
    'created mapping "told"',
    expect.stringMatching(/^changed ((description|schedule\.cron|postSql),? ){3}of mapping "told"$/),
    ...['set the next run of', 'started a run of mapping', 'retried a run of'].map(
      (action) => `${action} "told", to drop and recreate the target of "told"`,
    ),
  ]);
});

test('a viewer reads no value of a row, by any route', async () => {
  const { api, url } = served;
  const { database, store } = await connectDatabase(api, 'private');
  const { token } = await api.ok('POST', '/tokens', { name: 'guest', role: 'viewer' });
  const viewer = new ServiceApi(url, token);
  await database.query(`
    ALTER TABLE t ADD email text NOT NULL DEFAULT 'hush@example.com';
    CREATE TABLE refused (id int, email int);
    CREATE TABLE followed (LIKE refused)`);
  await store('refused', { load: 'append' });
  await store('by_text', { load: 'incremental_upsert', incremental: { column: 'email' } });
  await store('followed', { follow: true });
  await api.ok('PUT', '/workflows/both', { mappings: [{ name: 'refused' }, { name: 'by_text' }] });
  const whole = await api.ended((await api.ok('POST', '/workflows/both/runs')).id);
  await waitFor('an error', async () => (await api.ok('GET', '/mappings/followed/follow')).errors.length);

  const paths = ['/runs', '/mapping-statuses', '/mappings/refused/status', '/mappings/by_text/state', '/follows'];
  for (const path of [...paths, ...[whole, ...whole.children].map(({ id }) => `/runs/${id}`)]) {
    expect(JSON.stringify(await api.ok('GET', path)), path).toContain('hush');
    expect(JSON.stringify(await viewer.ok('GET', path)), path).not.toContain('hush');
  }
  const events = await fetch(`${url}/api/v1/runs/${whole.id}/events`, {
    headers: { authorization: `Bearer ${token}` },
  });
  const text = await events.text();
  expect(text).toContain(whole.error.code);
  expect(text).not.toContain('hush');
  await api.ok('DELETE', '/mappings/followed');

  await database.query(
    `ALTER TABLE t ADD card bigint NOT NULL DEFAULT 4111111111111111, ADD born date NOT NULL DEFAULT '1961-08-04'`,
  );
  for (const [column, value] of Object.entries({ card: '4111111111111111', born: '1961-08-04' })) {
    await store(column, { load: 'incremental_upsert', incremental: { column } });
    const { id, watermark } = await api.run(column);
    expect(watermark).toBe(value);
    for (const path of [`/runs/${id}`, `/mappings/${column}/state`, '/state'])
      expect(JSON.stringify(await viewer.ok('GET', path)), path).not.toContain(value);
  }
});

test('a weekly mapping is stale only once it has missed its time', async () => {
  const { api, cluster, url } = served;
  const { store } = await connectDatabase(api, 'weekly');
  const weekday = (daysAgo: number) => new Date(Date.now() - daysAgo * 86_400_000).getUTCDay();
  await store('weekly');
  await api.run('weekly');
  await cluster.metadata.query(`UPDATE _millrace_service_freshness SET succeeded_at = now() - interval '4 days'`);
  const healthWith = async (daysAgo: number) => {
    const schedule = { cron: `0 0 * * ${weekday(daysAgo)}` };
    await api.ok('PUT', '/workflows/week', { mappings: [{ name: 'weekly' }], schedule });
    const metrics = await (await fetch(`${url}/metrics`)).text();
    const [, staleAfter] = /stale_after_timestamp_seconds\{mapping="weekly"\} (.*)/.exec(metrics);
    const { health } = await api.ok('GET', '/mappings/weekly/status');
    return { health, alerts: Date.now() / 1000 > Number(staleAfter) };
  };
  expect(await healthWith(5)).toEqual({ health: 'healthy', alerts: false });
  expect(await healthWith(2)).toEqual({ health: 'stale', alerts: true });
  await api.ok('DELETE', '/workflows/week');
  expect((await api.ok('GET', '/mappings/weekly/status')).health).toBe('stale');
});

test('a token stops working when it expires', async () => {
  const { api, url } = served;
  const request = { name: 'brief', role: 'viewer', expiresAt: '2089-01-01T01:00:00+01:00' };
  expect((await api.call('POST', '/tokens', { ...request, expiresAt: '2020-01-01T00:00:00Z' })).status).toBe(400);
  const made = await api.ok('POST', '/tokens', request);
  const client = new ServiceApi(url, made.token);
  expect(made.expiresAt).toBe('2089-01-01T00:00:00.000Z');
  await client.ok('GET', '/whoami');
  await api.ok('DELETE', '/mappings/told');
  await setClock('2089-01-01 00:00Z');
  expect(await client.call('GET', '/whoami')).toMatchObject({
    status: 401,
    body: { detail: 'the API token has expired' },
  });
});

test('a schedule runs once across each change of the clocks, and not while it is paused', async () => {
  const { api } = served;
  const { store } = await connectDatabase(api, 'timed');
  const schedule = async (name) => (await api.ok('GET', '/schedules')).items.find((one) => one.name === name);
  const runsOf = async (name) => (await api.ok('GET', `/runs?mapping=${name}`)).items.length;
  /** Moves the clock to the time that is due, and gives the next one. */
  const fire = async () => {
    const { dueAt } = await schedule('night');
    await setClock(dueAt);
    await waitFor('the run', async () => (await schedule('night')).dueAt !== dueAt);
    await api.ended((await api.ok('GET', '/runs?mapping=night')).items[0].id);
    return (await schedule('night')).dueAt;
  };
  await setClock('2090-03-25 12:00Z');
  for (const name of ['night', 'idle'])
    await store(name, { schedule: { cron: '30 2 * * *', timeZone: 'Europe/Berlin' } });
  await api.ok('POST', '/schedules/idle/pause');
  await store('idle', { schedule: { cron: '29 2 * * *', timeZone: 'Europe/Berlin' } });

  // There is no 02:30 on this day, so it comes at 03:30.
  expect((await schedule('night')).dueAt).toBe('2090-03-26T01:30:00.000Z');
  expect(await fire()).toBe('2090-03-27T00:30:00.000Z');
  await api.ok('POST', '/schedules/night/pause');
  await setClock('2090-10-28 12:00Z');
  // This day has 02:30 twice, and only the first counts.
  expect(await api.ok('POST', '/schedules/night/resume')).toMatchObject({ dueAt: '2090-10-29T00:30:00.000Z' });
  expect(await fire()).toBe('2090-10-30T01:30:00.000Z');
  expect([await runsOf('night'), await runsOf('idle'), (await schedule('idle')).paused]).toEqual([2, 0, true]);
});
