import { join } from 'node:path';
import { expect, test } from 'vitest';
import { HIDDEN } from '#model';
import { millrace, THOROUGH } from '#testing';
import { Cluster } from '../support/cluster.js';
import { PIN, pluginFolder, pluginModule, vaultProject } from './plugin-folder.js';

test.runIf(THOROUGH)(
  'a server and its workers use the plugins that they were started with, and go on when one is gone',
  async () => {
    const folder = await pluginFolder({ 'vault.mjs': pluginModule('vault'), 'p.json': vaultProject(['./vault.mjs']) });
    const plugin = join(folder, 'vault.mjs');
    const cluster = await Cluster.forTest({ MILLRACE_PLUGINS: plugin });
    const apply = ({ url }) =>
      millrace(['apply', join(folder, 'p.json'), `--server=${url}`, `--token=${cluster.token}`]);
    const [first, extractor] = await cluster.startAll('orchestrator', 'extractor', 'loader');
    expect(await apply(first)).toMatchObject({ code: 0 });
    expect(await first.api.run('coins')).toMatchObject({ status: 'succeeded', rows: { inserted: 2 } });

    const shown = await first.api.ok('GET', '/connections/vault');
    expect(shown).toEqual({ name: 'vault', type: 'vault', pin: HIDDEN, room: 'cellar' });
    await first.api.ok('PUT', '/connections/vault', { ...shown, description: 'kept' });
    const moved = await first.api.call('PUT', '/connections/vault', { ...shown, room: 'attic' });
    expect(moved.body.detail).toContain('in place of a secret');
    await first.api.ok('PUT', '/connections/vault', shown);
    expect((await first.api.ok('POST', '/drafts/connection', { type: 'vault', pin: `${PIN}-2` })).error).toMatchObject({
      code: 'login_refused',
      message: `connection "new": the pin ${HIDDEN} is wrong`,
    });
    expect((await first.api.ok('GET', '/schemas')).connection.oneOf.at(-1)).toMatchObject({
      title: 'The vault',
      properties: { pin: { writeOnly: true } },
    });
    expect(await (await fetch(`${first.url}/docs/openapi.json`)).text()).toContain('The vault');
    await Promise.all([first.kill(), extractor.kill()]);

    cluster.env.MILLRACE_PLUGINS = '';
    const [second] = await cluster.startAll('orchestrator', 'extractor');
    const { api } = second;
    const gone = /connection "vault" is of type vault, which no plugin of this process provides; .*MILLRACE_PLUGINS/;
    expect((await api.ok('GET', '/connections')).items.at(-1)).toEqual({ ...shown, room: HIDDEN });
    expect((await api.ok('GET', '/connections?usage=source')).items.map(({ name }) => name)).toEqual(['out']);
    expect((await api.ok('POST', '/connections/vault/test')).error.message).toMatch(gone);
    expect((await api.run('coins')).error.message).toMatch(gone);
    expect(await apply(second)).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(/the server has no connector of type vault; .*MILLRACE_PLUGINS/),
    });
    const out = await api.ok('GET', '/connections/out');
    for (const body of [
      { type: 'vault', pin: PIN, plugins: [plugin] },
      { type: plugin },
      { ...out, plugins: [plugin] },
    ]) {
      expect((await api.call('POST', '/drafts/connection', body)).status).toBe(400);
    }

    await api.ok('PUT', '/connections/out', { ...out, description: 'Still editable' });
    const ends = {
      source: { connection: 'out', query: 'SELECT 1 AS id' },
      target: { connection: 'out', table: 'other' },
    };
    await api.ok('PUT', '/mappings/other', ends);
    expect((await api.run('other')).status).toBe('succeeded');
    for (const path of ['/mappings', '/mapping-statuses', '/overview', '/state', '/audit']) await api.ok('GET', path);
    await api.ok('DELETE', '/mappings/coins');
    await api.ok('DELETE', '/connections/vault');
    expect([...first.api.replies, ...api.replies, cluster.logs()].join()).not.toContain(PIN);
  },
);

test('a server does not start without a plugin that it is told to load', async () => {
  const { code, stderr } = await millrace(['serve'], { env: { MILLRACE_PLUGINS: '/nowhere/vault.mjs' } });
  expect(code).toBe(2);
  expect(stderr).toContain('MILLRACE_PLUGINS: plugin "/nowhere/vault.mjs": there is no module at');
});
