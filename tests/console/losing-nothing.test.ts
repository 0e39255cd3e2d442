import { describe, expect, test } from 'vitest';
import { THOROUGH } from '#testing';
import { connectDatabase, INSERTS_NEW } from '../support/served-api.js';
import { HAS_NO_BROWSER, serveConsole } from './served-console.js';

describe.skipIf(HAS_NO_BROWSER)('before rows, secrets or edits are lost', () => {
  const served = serveConsole();

  test('a retry or a run that would empty a table asks first', async () => {
    const { api, ui } = served;
    const { database, store, ids } = await connectDatabase(api, 'emptied');
    await store('copy', INSERTS_NEW);
    await api.run('copy');
    await database.query('ALTER TABLE t RENAME TO away');
    const failed = await api.ended((await api.ok('POST', '/mappings/copy/runs', { truncateTarget: true })).id);
    await database.query('ALTER TABLE away RENAME TO t');

    await ui.page.goto(`/runs/${failed.id}`);
    await ui.press('Retry');
    await ui.sees('copy truncates its target first');
    await ui.expectAccessible();
    await ui.photograph('retry');
    await ui.press('Cancel');

    await api.ok('PUT', '/mappings/copy/next-run', { recreateTarget: true });
    await api.ok('PUT', '/workflows/around', { mappings: [{ name: 'copy' }] });
    await ui.visit('Workflows');
    await ui.press('Run around');
    await ui.sees('copy drops its target table');
    await ui.press('Cancel');
    await ui.visit('Mappings');
    await ui.sees('Next run recreates');
    await ui.press('Run copy');
    await ui.press('Cancel');
    await ui.field('Pick copy').check();
    await ui.photograph('mappings');
    await ui.press('Run 1 mapping');
    await ui.press('Cancel');
    await ui.page.goto('/mappings/copy?tab=plan');
    await ui.sees('the run drops public.copy with all its rows');
    await ui.sees(/DROP TABLE/, ui.role('region', 'On the target'));

    await ui.page.route('**/next-run*', (route) => route.fulfill({ status: 500, json: { detail: 'out of order' } }));
    await ui.page.goto('/mappings/copy?tab=next-run');
    await ui.sees('Out of order', ui.role('group', 'Target'));
    expect(await ui.role('radio', 'Load as usual').count()).toBe(0);
    await ui.press('Run');
    await ui.sees('Out of order', ui.page.locator('.mantine-Notification-root'));
    await ui.page.unrouteAll();
    expect([(await api.ok('GET', '/runs')).items.length, await ids('copy')]).toEqual([2, '1,2']);
  });

  test('the first run into a table with rows of its own asks, and later runs do not', async () => {
    const { api, ui } = served;
    const { database, store, ids } = await connectDatabase(api, 'handmade');
    await database.query('CREATE TABLE kept AS SELECT 9 AS id; CREATE TABLE blank (id int)');
    const tablesOf = async (name: string) =>
      (await api.ok('GET', `/foreign-rows?of=${name}`)).items.map(({ table }) => table);
    for (const name of ['blank', 'absent']) await store(name);
    await store('kept', { load: 'append' });
    expect(await tablesOf('kept')).toEqual([]);
    await api.run('kept');
    await store('kept', { load: 'mirror', key: ['id'] });
    await api.ok('PUT', '/workflows/three', { mappings: ['blank', 'absent', 'kept'].map((name) => ({ name })) });
    expect(await tablesOf('three')).toEqual(['public.kept']);

    await database.query('CREATE SCHEMA old; CREATE TABLE old.kept AS TABLE t; CREATE TABLE old.t (id int)');
    const wildcard = {
      source: { connection: 'handmade', schema: 'public', table: '*' },
      target: { connection: 'handmade', schema: 'old' },
    };
    expect(await api.ok('POST', '/drafts/foreign-rows', { name: 'all', ...wildcard })).toEqual({
      items: [{ mapping: 'all.kept', table: 'old.kept' }],
      unchecked: [],
    });

    await store('kept');
    await ui.page.goto('/mappings/kept');
    await ui.press('Run');
    await ui.sees('kept replaces the rows of public.kept, which has rows that this mapping did not load');
    await ui.press('Cancel');
    expect(await ids('kept')).toBe('1,2,9');
    await ui.press('Run');
    await ui.press('Remove the rows and run');
    await ui.runEnds('Succeeded');
    expect([await ids('kept'), await tablesOf('kept')]).toEqual(['1,2', []]);

    for (const [type, file] of Object.entries({ duckdb: 'new.duckdb', sqlite: 'new.db', file: 'new' })) {
      await api.ok('PUT', `/connections/new-${type}`, { type, path: `${served.folder}/${file}` });
      await store(`to-${type}`, { target: { connection: `new-${type}`, table: 't' } });
      expect(await api.ok('GET', `/foreign-rows?of=to-${type}`)).toEqual({ items: [], unchecked: [] });
    }
    await ui.page.goto('/connections/new-file');
    await ui.sees('A path on the server must be absolute');
  });

  test('tables of one name get targets of their own, and all are run at once', async () => {
    const { api, ui } = served;
    const { database, ids } = await connectDatabase(api, 'regions');
    await database.query(`
      CREATE SCHEMA eu; CREATE TABLE eu.items AS SELECT 1 AS id;
      CREATE SCHEMA us; CREATE TABLE us.items AS SELECT 2 AS id`);
    for (const tables of [['eu.items'], ['us.items', 't']]) {
      await ui.page.goto('/generate?source=regions&target=regions');
      await ui.field('Target schema').fill('raw');
      for (const table of tables) await ui.role('checkbox', table).check();
      await ui.press('Propose mappings');
      await ui.field('Prefix for the names').fill('my_');
      await ui.press(/^Create \d/);
      await ui.press(/^Run \d/);
      await ui.role('heading', 'Runs').waitFor();
    }
    for (const { id } of (await api.ok('GET', '/runs')).items) await api.ended(id);
    expect([await ids('raw.items'), await ids('raw.items_2'), await ids('raw.t')]).toEqual(['1', '2', '1,2']);
  });

  test('a stored password stays until it is replaced or removed, and a typed tag is saved', async () => {
    const { api, ui } = served;
    const { database } = await connectDatabase(api, 'secret');
    const url = new URL(database.url);
    const { password } = url;
    url.password = '';
    await api.ok('PUT', '/connections/secret', { type: 'postgres', url: url.href, password });
    await ui.page.goto('/connections/secret');
    await ui.field('Password').press('Backspace');
    await ui.field('Password').press('x');
    await ui.sees('Saving replaces the stored secret');
    await ui.field('Password').press('Backspace');
    await ui.field('Tags').fill('typed');
    await ui.page.keyboard.press('Control+s');
    await ui.saved();
    expect(await api.ok('GET', '/connections/secret')).toMatchObject({ tags: ['typed'], password: '********' });
    expect(await api.ok('POST', '/connections/secret/test')).toMatchObject({ ok: true });

    await ui.field('Port').fill('70000');
    await ui.press('Save');
    await ui.sees('Password: Enter the secret again, since Port has changed');
    await ui.expectAccessible();
    await ui.photograph('connection');
    await ui.press('Remove it');
    await ui.press('Save');
    await ui.sees('Port: Must be at most 65535');
    await ui.field('Port').fill('1');
    await ui.save();
    await ui.sees(`PostgreSQL · 127.0.0.1:1${url.pathname}`);
    expect(await ui.role('button', 'Keep the stored one').count()).toBe(0);
    expect(await api.ok('GET', '/connections/secret')).not.toHaveProperty('password');
  });

  test.runIf(THOROUGH)('a mask goes with its column, and a save that drops it asks first', async () => {
    const { api, ui } = served;
    const { database, store } = await connectDatabase(api, 'masking');
    await database.query('CREATE TABLE hidden (i_d text)');
    await store('hidden', { columns: [{ name: 'id', mask: { method: 'redact' } }] });
    const columns = async () => (await api.ok('GET', '/mappings/hidden')).columns;
    await ui.page.goto('/mappings/hidden?tab=columns');
    await ui.press('Match by name (1)');
    await ui.save();
    expect(await columns()).toMatchObject([{ name: 'id' }, { name: 'i_d', mask: { method: 'redact' } }]);

    await ui.openTab('Canvas');
    await ui.role('group', 'Target hidden').locator('.node-head').click();
    await ui.press('Remove all columns');
    await ui.press('Map by name');
    await ui.press('Save');
    await ui.sees('hidden no longer masks i_d');
    expect(await columns()).toHaveLength(2);
    await ui.press('Save without the mask');
    await ui.saved();
    expect(await columns()).toEqual([{ name: 'i_d', sourceColumn: 'id' }]);
  });

  test('of two admins who edit one workflow, the second sees what the first has done', async () => {
    const { api, ui } = served;
    const { store } = await connectDatabase(api, 'shared');
    await store('step');
    const plain = { name: 'shared', mappings: [{ name: 'step' }] };
    await api.ok('PUT', '/workflows/shared', { ...plain, schedule: { cron: '0 0 29 2 *' } });
    await ui.page.goto('/workflows/shared');
    await ui.field('Description').fill('mine');
    await api.ok('PUT', '/workflows/shared', plain);
    await ui.press('Save');
    await ui.role('row', 'Schedule cron: 0 0 29 2 * Not set').waitFor();
    await ui.expectAccessible();
    await ui.photograph('conflict');
    await ui.press('Add my changes');
    const [request] = await Promise.all([ui.page.waitForRequest((sent) => sent.method() === 'PUT'), ui.save()]);
    expect(request.headers()['if-match']).toMatch(/^"\w+"$/);
    expect(await api.ok('GET', '/workflows/shared')).toEqual({ ...plain, description: 'mine' });

    await ui.field('Description').fill('late');
    await api.ok('PUT', '/workflows/shared', { ...plain, description: 'still needed' });
    await ui.press('Delete');
    await ui.press('Delete', ui.page.getByRole('dialog'));
    await ui.role('row', 'Description mine still needed').waitFor();
    await ui.press('Cancel');
    await api.ok('DELETE', '/workflows/shared');
    await ui.press('Save');
    await ui.sees('This workflow is gone');
    await ui.press('Back to my changes');
    await ui.press('Discard');
    expect((await api.call('GET', '/workflows/shared')).status).toBe(404);

    await ui.visit('Mappings');
    await ui.follow('step');
    await ui.press('Delete');
    await store('step', { description: 'theirs' });
    await ui.press('Delete', ui.page.getByRole('dialog'));
    await ui.role('row', 'Description Not set theirs').waitFor();
    const deleting = ui.page.waitForRequest((sent) => sent.method() === 'DELETE');
    await ui.press('Delete', ui.page.getByRole('dialog'));
    expect((await deleting).headers()['if-match']).toMatch(/^"\w+"$/);
    await ui.role('heading', 'Mappings').waitFor();
    expect((await api.call('GET', '/mappings/step')).status).toBe(404);
  });

  test('a new token and a draft outlast Escape, signing out and a revoked token', async () => {
    const { api, ui, token } = served;
    await ui.page.goto('/tokens');
    await ui.press('New token');
    await ui.field('Name').fill('ada');
    await ui.role('radio', 'Admin').check();
    await ui.press('Make the token');
    const own = await ui.field('Token of ada').inputValue();
    await ui.page.keyboard.press('Escape');
    await ui.sees('Have you copied the token?');
    await ui.press('Done');
    await ui.role('row', /^ada Admin .* in 90 days Active/).waitFor();
    await ui.photograph('tokens');
    await ui.press('Sign out');
    await ui.page.goto('/new/connection?type=postgres');
    await ui.signIn(own);

    await ui.field('Name').fill('draft');
    await ui.press('Create connection');
    await ui.sees('Needs URL or Host');
    await ui.field('Host').fill('127.0.0.1');
    await ui.press('Sign out');
    await ui.press('Stay');
    await api.ok('DELETE', '/tokens/ada');
    await ui.press('Create connection');
    await ui.sees('The API token is wrong or revoked. Your unsaved changes are still there');
    await ui.expectAccessible();
    await ui.photograph('signed-out');
    await ui.signIn(token);
    await ui.press('Create connection');
    await ui.role('heading', 'draft').waitFor();

    await ui.field('Description').fill('never saved');
    await ui.press('Sign out');
    await ui.press('Sign out', ui.page.getByRole('dialog'));
    await ui.signIn(token);
    expect(await ui.field('Description').inputValue()).toBe('');
  });
});
