import { describe, expect, test } from 'vitest';
import { closeGate } from '../support/gate.js';
import { connectDatabase, INSERTS_NEW } from '../support/served-api.js';
import { HAS_NO_BROWSER, serveConsole } from './served-console.js';

describe.skipIf(HAS_NO_BROWSER)('the pages say what has happened', () => {
  const served = serveConsole();

  test('a workflow counts once, keeps its graph, and goes on after its failed mapping was retried', async () => {
    const { api, ui } = served;
    const { database, store, ids } = await connectDatabase(api, 'flow');
    await store('first');
    await store('second', { source: { connection: 'flow', table: 'late' } });
    await store('third');
    const mappings = [{ name: 'first' }, { name: 'second', needs: ['first'] }, { name: 'third', needs: ['second'] }];
    await api.ok('PUT', '/workflows/chain', { mappings });
    const failed = await api.ended((await api.ok('POST', '/workflows/chain/runs')).id);
    const gate = await closeGate(database);
    await store('first', { postSql: 'SELECT pass_gate(true)' });
    const waiting = await api.ok('POST', '/workflows/chain/runs');
    await gate.reached();

    await ui.page.goto('/');
    const attention = ui.role('region', 'Needs attention');
    await ui.role('row', /^second Failed Running .*late/, attention).waitFor();
    await ui.sees(/0 runs succeeded, 1 failed/);
    await ui.sees('1 run under way, 0 queued');
    const latest = ui.role('region', 'Latest runs');
    await ui.role('button', 'The runs within chain', latest).last().click();
    await ui.role('row', /^third Skipped/, latest).waitFor();
    expect(await latest.locator('tbody tr').count()).toBe(2 + 3);
    await ui.expectAccessible();
    await ui.photograph('overview');
    await api.ok('POST', `/runs/${waiting.id}/cancel`);
    await api.ended(waiting.id);
    await gate.open();
    await ui.page.reload();
    await ui.role('row', /^second Failed .*late/, attention).waitFor();

    await database.query('CREATE TABLE late AS TABLE t');
    await api.ok('PUT', '/workflows/chain', { mappings: mappings.map(({ name }) => ({ name })) });
    await ui.follow('See run');
    await ui.press('Retry');
    await ui.runEnds('Succeeded');
    await api.ended(failed.id);
    await ui.follow('Open the whole run');
    await ui.runEnds('Incomplete');
    await ui.sees('Not run yet: "third"');
    expect(await ui.role('group', 'Graph').locator('path[marker-end]').count()).toBe(2);
    await ui.photograph('incomplete');
    await ui.press('Run the rest');
    await ui.runEnds('Succeeded');
    expect(await ids('third')).toBe('1,2');

    await ui.follow('Open the workflow');
    await ui.role('heading', 'chain').waitFor();
    await ui.page.goBack();
    await api.ok('DELETE', '/workflows/chain');
    await ui.follow('Open the workflow');
    await ui.sees('Not found');
    expect(await ui.role('button', 'Run').count()).toBe(0);
    ui.expectNoFaults('404 /api/v1/workflows/chain');
  });

  test('a failed run says whether its target is unchanged', async () => {
    const { api, ui } = served;
    const { database, store } = await connectDatabase(api, 'strict');
    await api.ok('PUT', '/connections/lax', { type: 'duckdb', path: `${served.folder}/lax.duckdb` });
    await database.query('CREATE TABLE small (id int CHECK (id < 2))');
    await store('small', { load: 'append' });
    await ui.page.goto(`/runs/${(await api.run('small')).id}`);
    await ui.sees('The target is unchanged');
    await ui.sees('had reached the work table when the run stopped');
    await ui.photograph('failed');

    const targets = ['lax', 'strict'].map((connection) => ({ connection, table: 'small' }));
    await store('small', { load: 'append', target: undefined, targets });
    await ui.page.goto(`/runs/${(await api.run('small')).id}`);
    await ui.sees('The target may have been changed in part');
    ui.expectNoFaults();
  });

  test('a repair says what it leaves, and is offered only where it can run', async () => {
    const { api, ui } = served;
    const { database, store } = await connectDatabase(api, 'drifted');
    const from = [
      { alias: 'a', connection: 'drifted', table: 't' },
      { alias: 'b', connection: 'drifted', table: 't', condition: 'b.id = a.id' },
    ];
    await store('merged', { load: 'upsert' });
    await store('joined', { source: { from }, columns: [{ name: 'id', expression: 'a.id' }] });
    for (const name of ['merged', 'joined']) {
      await api.run(name);
      await database.query(`UPDATE ${name} SET id = 9 WHERE id = 1`);
    }
    await ui.page.goto('/mappings/merged?tab=verify');
    await ui.press('Verify now');
    await ui.press('Repair');
    await ui.sees('These will stay: extra rows, since this load removes none');
    await ui.press('Repair', ui.page.getByRole('dialog'));
    await ui.sees('Repaired in part');
    await ui.page.goto('/mappings/joined?tab=verify');
    await ui.press('Verify now');
    await ui.sees('Cannot repair a transformation');
    expect(await ui.role('button', 'Repair').count()).toBe(0);
    ui.expectNoFaults();
  });

  test('a path that does not exist is said not to, and tables and values are shown as they are', async () => {
    const { api, ui, folder } = served;
    for (const type of ['file', 'duckdb']) {
      await api.ok('PUT', '/connections/absent', { type, path: `${folder}/absent` });
      await ui.page.goto('/connections/absent?tab=tables');
      await ui.sees('Nothing is at this path yet');
      await ui.press('Test');
      await ui.sees(`${folder}/absent does not exist`);
      ui.expectNoFaults('404 /api/v1/connections/absent/tables');
    }
    const { database } = await connectDatabase(api, 'odd');
    await database.query(`
      CREATE TABLE "odd.dot" AS SELECT 'in   public' AS place;
      CREATE SCHEMA odd; CREATE TABLE odd.dot AS SELECT 'in   odd' AS place`);
    await ui.page.goto('/connections/odd?tab=tables');
    for (const [table, schema] of Object.entries({ 'public.odd.dot': 'public', 'odd.dot': 'odd' })) {
      await ui.press(table);
      expect(await ui.role('cell', `in ${schema}`).innerText()).toBe(`in   ${schema}`);
    }
    await ui.page.goto('/generate?source=odd&target=absent');
    await ui.role('checkbox', 'odd.dot').check();
    await ui.press('Propose mappings');
    await ui.role('button', 'Create 1 mapping').waitFor();
  });

  test('the watermark follows a run and a rename, and a new namesake has no last run', async () => {
    const { api, ui } = served;
    const { database, store } = await connectDatabase(api, 'moving');
    const showsWatermark = (value: string) => ui.page.locator(`input[value="${value}"]`).waitFor();
    await store('marked', INSERTS_NEW);
    await api.run('marked');
    await ui.page.goto('/mappings/marked?tab=next-run');
    await showsWatermark('2');
    await database.query('INSERT INTO t VALUES (3)');
    await api.run('marked');
    await showsWatermark('3');

    await ui.press('Rename');
    await ui.field('New name').fill('renamed');
    await ui.photograph('rename');
    await ui.page.keyboard.press('Enter');
    await ui.role('heading', 'renamed').waitFor();
    await ui.openTab('Next run');
    await showsWatermark('3');

    await store('renamed', {
      ...INSERTS_NEW,
      source: { connection: 'moving', table: 't', filter: 'id > 0' },
      target: { connection: 'moving', table: 'marked' },
    });
    await ui.page.goto(`/runs/${(await api.run('renamed')).id}`);
    await ui.sees('Reset on the Next run tab of "renamed"');
    await api.ok('DELETE', '/mappings/renamed');
    await store('renamed');
    expect(await api.ok('GET', '/mappings/renamed/status')).toMatchObject({ lastRun: null, failedRun: null });
    ui.excuse(/^404 .*\/mappings\/marked\b/);
    ui.expectNoFaults();
  });

  test('a schedule finds its zone, is described as it fires, and is paused and removed', async () => {
    const { api, ui } = served;
    await (await connectDatabase(api, 'timed')).store('timed');
    await api.ok('PUT', '/workflows/clocked', { mappings: [{ name: 'timed' }] });
    await ui.page.goto('/workflows/clocked');
    await ui.field('Cron expression').fill('*/90 * 29 2 *');
    await ui.sees(/^Every hour/);
    for (const [typed, zone] of Object.entries({
      'new york': 'America/New_York',
      Kyiv: 'Europe/Kyiv',
      Kolkata: 'Asia/Kolkata',
    })) {
      await ui.field('Time zone').fill(typed);
      await ui.role('option', zone).click();
    }
    await ui.save();
    await ui.visit('Schedules');
    await ui.sees(/12:00.AM, Asia\/Kolkata/);
    await ui.photograph('schedules');
    await ui.press('Pause the schedule of clocked');
    await ui.role('button', 'Resume the schedule of clocked').waitFor();
    await ui.follow('clocked');
    await ui.sees('This schedule is paused');
    await ui.field('Cron expression').clear();
    await ui.save();
    expect((await api.ok('GET', '/schedules')).items).toEqual([]);
    ui.expectNoFaults();
  });

  test('at 375 px, no list scrolls sideways', async () => {
    const { api, ui } = served;
    await api.ok('PUT', '/workflows/clocked', { mappings: [{ name: 'timed' }], schedule: { cron: '0 0 29 2 *' } });
    await api.ok('POST', '/tokens', { name: 'a-token-with-quite-a-long-name', role: 'viewer' });
    await ui.page.goto('/upload');
    for (const section of [
      'Overview',
      'Runs',
      'Schedules',
      'Connections',
      'Mappings',
      'Workflows',
      'Tokens',
      'Audit log',
    ]) {
      await ui.page.setViewportSize({ width: 375, height: 800 });
      await ui.press('Menu');
      await ui.visit(section);
      await ui.page.locator('tbody a').first().waitFor();
      const tooWide = await ui.page
        .locator('html, main .scrolls')
        .evaluateAll((boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length);
      expect(tooWide, section).toBe(0);
      if (section === 'Mappings') await ui.expectAccessible();
      await ui.photograph(`list-${section}`);
    }
  });
});
