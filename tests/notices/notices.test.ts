import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HIDDEN } from '#model';
import { followProject, loadProject, runProject } from '#project';
import { tempFolder, THOROUGH, waitFor } from '#testing';
import { ProjectNotices } from '../../libs/project/src/project-notices.js';
import { Cluster } from '../support/cluster.js';
import { NOW } from '../support/web/local-service.js';
import { LocalRest } from '../support/web/local-rest.js';

const SECRET = 's3cret-hook';

async function receiver() {
  const heard: string[] = [];
  const state = { isDown: false };
  const service = await new LocalRest(({ path, body }) => {
    if (state.isDown) return { status: 503 };
    heard.push(`${path.split('/').at(-1)}: ${JSON.parse(body).title.replace('Millrace: ', '')}`);
    return { status: 204 };
  }).start();
  return { service, heard, state, at: (name: string) => ({ url: `${service.url}/${SECRET}/${name}` }) };
}

const copyOf = (name: string, table: string) => ({
  name,
  source: { connection: 'in', table },
  target: { connection: 'out' },
});

test('millrace run tells of a failure once and of its end, and keeps what it could not deliver', async () => {
  const [{ heard, state, at }, folder] = [await receiver(), await tempFolder()];
  vi.stubEnv('XDG_STATE_HOME', await tempFolder());
  const project = {
    notify: [at('all')],
    connections: { in: { type: 'file', path: folder }, out: { type: 'file', path: await tempFolder() } },
    mappings: [{ ...copyOf('every', '*'), notify: [at('own')] }],
    workflows: [{ name: 'nightly', mappings: [{ name: 'every' }] }],
  };
  const warnings: string[] = [];
  const watcher = { onEnded: () => undefined, onWarning: (_, text) => warnings.push(text) };
  const run = async (name: string) =>
    runProject(await loadProject(project), [name], { cancel: new AbortController().signal }, watcher);
  const write = (text: string) => Promise.all(['a', 'b'].map((name) => writeFile(join(folder, `${name}.jsonl`), text)));

  await write('broken');
  expect([await run('every'), await run('every'), await run('nightly')]).toEqual([false, false, false]);
  expect(heard.splice(0)).toEqual(['own: every failed', 'all: every failed', 'all: nightly failed']);
  await write('{"id": 1}');
  state.isDown = true;
  expect(await run('every')).toBe(true);
  expect(warnings[0]).toMatch(/not delivered.*answered 503/);
  expect(warnings.join()).not.toContain(SECRET);
  state.isDown = false;
  await write('broken');
  await run('every');
  expect(heard.splice(0).filter((line) => line.startsWith('own'))).toEqual([
    'own: every works again',
    'own: every failed',
  ]);

  await write('{"id": 1}');
  const stop = new AbortController();
  const quiet = { ...watcher, onStatus: () => undefined, onError: () => undefined, onGivenUp: () => undefined };
  const following = followProject(await loadProject(project), ['every'], { cancel: stop.signal }, quiet);
  await waitFor('the recovery', () => heard.length === 2);
  stop.abort();
  await following;
  expect(heard).toEqual(['own: every works again', 'all: every works again']);
});

test('millrace run waits out a short 429, leaves a receiver alone that asks for longer, and follows no redirect', async () => {
  const { service, heard, at } = await receiver();
  vi.stubEnv('XDG_STATE_HOME', await tempFolder());
  const project = await loadProject({
    notify: [at('brief'), at('long'), at('moved')],
    connections: { in: { type: 'file', path: await tempFolder() }, out: { type: 'file', path: await tempFolder() } },
    mappings: [copyOf('a', 'a'), copyOf('b', 'b')],
  });
  const moved = { status: 307, headers: { location: at('elsewhere').url } };
  service.next(/brief/, { status: 429, headers: NOW });
  service.next(/long/, { status: 429, headers: { 'retry-after': '300' } });
  service.next(/moved/, moved, moved);
  const warnings: string[] = [];
  const watcher = { onEnded: () => undefined, onWarning: (_, text) => warnings.push(text) };
  const run = () => runProject(project, ['a', 'b'], { cancel: new AbortController().signal }, watcher);

  await run();
  expect(heard.splice(0).sort()).toEqual(['brief: a failed', 'brief: b failed']);
  expect(service.callsTo(/long/)).toHaveLength(1);
  expect(warnings.join()).toMatch(/answered 429.*answered 307; redirects are not followed/);
  await run();
  expect(heard.sort()).toEqual(['long: a failed', 'long: b failed', 'moved: a failed', 'moved: b failed']);
});

test('a follower sends again what it could not deliver', async () => {
  const { heard, state, at } = await receiver();
  vi.stubEnv('XDG_STATE_HOME', await tempFolder());
  const notices = new ProjectNotices(
    await loadProject({
      connections: { in: { type: 'file', path: 'in' }, out: { type: 'file', path: 'out' } },
      mappings: [{ ...copyOf('a', 'a'), notify: [at('own')] }],
    }),
  );
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  for (const isDown of [true, true, true, false, false]) {
    state.isDown = isDown;
    notices.ofFollower({ mapping: 'a', state: 'retrying', errors: [{ code: 'not_found', message: 'gone' }] });
    await notices.sent();
    vi.advanceTimersByTime(60_000);
  }
  expect(heard).toEqual(['own: a failed']);
});

test('a server delivers after a restart, hides and encrypts the URLs, and sends a test', async () => {
  const [{ service, heard, state, at }, folder] = [await receiver(), await tempFolder()];
  const cluster = await Cluster.forTest({ MILLRACE_PUBLIC_URL: 'https://etl.example/', MILLRACE_LEASE_SECONDS: '15' });
  const [first] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  await first.api.ok('PUT', '/connections/in', { type: 'file', path: folder });
  await first.api.ok('PUT', '/connections/out', { type: 'file', path: await tempFolder() });
  await first.api.ok('PUT', '/mappings/m', { ...copyOf('m', 'a'), notify: [at('own'), at('all')] });
  await first.api.ok('PUT', '/workflows/w', { mappings: [{ name: 'm' }], notify: [at('all')] });
  expect(await first.api.ok('POST', '/notices/test', { name: 'w' })).toEqual({ results: [{ error: null }] });
  expect(heard.splice(0)).toEqual(['all: w will send its notices here']);

  state.isDown = true;
  expect((await first.api.ok('POST', '/notices/test', { name: 'new', notify: [at('x')] })).results[0].error).toMatch(
    /503/,
  );
  const { id } = await first.api.ended((await first.api.ok('POST', '/workflows/w/runs')).id);
  expect((await first.api.run('m')).status).toBe('failed');
  await waitFor('the attempts', () => first.logged('notice failed').length >= 2);
  await first.stop();
  state.isDown = false;
  const { api } = await cluster.start('orchestrator');
  await writeFile(join(folder, 'a.csv'), 'id\n1\n');
  expect((await api.run('m')).status).toBe('succeeded');
  await waitFor('the notices', () => heard.length >= 4);
  expect(heard.filter((line) => line.startsWith('own'))).toEqual(['own: m failed', 'own: m works again']);
  expect(heard.filter((line) => line.startsWith('all')).sort()).toEqual(['all: m works again', 'all: w failed']);
  expect(service.calls.map(({ body }) => JSON.parse(body)).findLast(({ name }) => name === 'w')).toMatchObject({
    event: 'failed',
    url: `https://etl.example/runs/${id}`,
    text: expect.stringMatching(/1 of 1 runs failed; m: .*\nCheck whether/),
  });

  expect((await api.ok('GET', '/workflows')).items[0].notify).toEqual([{ url: HIDDEN }]);
  for (const path of ['/workflows/w', '/mappings', '/mapping-statuses', '/schedules', `/runs/${id}`])
    await api.ok('GET', path);
  await api.ok('POST', '/mappings/m/plan');
  const stored = await cluster.metadata.rows('SELECT w::text FROM _millrace_service_workflows w');
  expect([...first.api.replies, ...api.replies, cluster.logs(), stored].join()).not.toContain(SECRET);
});

test.runIf(THOROUGH)('a receiver that hangs holds up no other, and what waits for one follows a rename', async () => {
  const { service, heard, at } = await receiver();
  const cluster = await Cluster.forTest();
  const serve = await cluster.start('serve', {
    MILLRACE_API_TOKEN: cluster.token,
    MILLRACE_DATA_DIR: await tempFolder(),
  });
  const { api } = serve;
  for (const name of ['in', 'out'])
    await api.ok('PUT', `/connections/${name}`, { type: 'file', path: await tempFolder() });
  const fail = async (name: string) => {
    await api.ok('PUT', `/mappings/${name}`, { ...copyOf(name, name), notify: [at(name)] });
    await api.run(name);
  };
  service.next(/slow/, 'hang');
  service.next(/busy/, { status: 429, headers: { 'retry-after': '300' } });
  await fail('slow');
  await waitFor('the attempt', () => service.callsTo(/slow/).length);
  await fail('busy');
  await waitFor('a failure', () => serve.logged('notice failed').length);
  expect(serve.logged('notice failed')[0]).toMatchObject({ mapping: 'busy', fault: expect.stringContaining('429') });

  const ofBusy = `_millrace_service_deliveries WHERE name = 'busy' AND due_at > now() + interval '4 minutes'`;
  await waitFor('the pause', async () => (await cluster.metadata.rows(`SELECT FROM ${ofBusy}`)).length);
  await api.ok('POST', '/mappings/busy/rename', { to: 'renamed' });
  await cluster.metadata.query(`UPDATE _millrace_service_deliveries SET due_at = now() WHERE name <> 'slow'`);
  await waitFor('the notice', () => heard.includes('busy: busy failed'));
});
