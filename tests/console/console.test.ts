import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createPostgres } from '#testing';
import type { ConsolePage } from './console-page.js';
import { HAS_NO_BROWSER, serveConsole } from './served-console.js';
import { closeGate } from '../support/gate.js';
import type { ServiceApi } from '../support/service-api.js';
import { LocalRest } from '../support/web/local-rest.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const ODD_NAME = '100% <b>ü?#%2F.x';

// Each test goes on from where the one before it ended.
describe.skipIf(HAS_NO_BROWSER)('the console, from an empty install', () => {
  const served = serveConsole({ isFirstStart: true });
  let api: ServiceApi;
  let ui: ConsolePage;
  let token: string;
  let inbox: string;
  let shop: Awaited<ReturnType<typeof createPostgres>>;
  let warehouse: typeof shop;

  const stored = (name: string): Promise<Record<string, unknown>> =>
    api.ok('GET', `/mappings/${encodeURIComponent(name)}`);

  beforeAll(async () => {
    ({ api, ui, token } = served);
    [shop, warehouse] = await Promise.all([createPostgres(), createPostgres()]);
    await mkdir((inbox = `${served.folder}/inbox`));
    for (const name of ['stock_2024-01', 'stock_2024-02', 'notes']) await writeFile(`${inbox}/${name}.csv`, 'id\n1\n');
    await shop.query(`
      CREATE TABLE orders (id int PRIMARY KEY, "UnitPrice" int, note text, updated_at timestamptz NOT NULL DEFAULT now());
      INSERT INTO orders VALUES (1, 10, '${MARKUP}'), (2, 20, NULL);
      CREATE TABLE customers AS SELECT 1 AS id`);
  });

  afterAll(() => Promise.all([shop.drop(), warehouse.drop()]));

  test('only a right token signs in', async () => {
    await ui.page.goto('/');
    await ui.signIn('wrong');
    await ui.sees('The API token is wrong or revoked');
    await ui.expectAccessible();
    await ui.signIn(token);
    await ui.sees('Move your first table');
    ui.expectNoFaults('401 /api/v1/whoami');
  });

  test('connections are made, tested, browsed and locked', async () => {
    await ui.follow('Add a source');
    await ui.follow(/^PostgreSQL/);
    await ui.field('Name').fill('shop');
    await ui.pick('Usage', 'source');
    await ui.field('URL').fill('mysql://127.0.0.1');
    await ui.press('Create connection');
    await ui.sees('Must begin with postgres://');
    await ui.expectAccessible();
    await ui.field('URL').fill(shop.url);
    await ui.press('Test');
    await ui.sees('The connection works');
    await ui.press('Create connection');
    await ui.press('Lock');
    await ui.role('button', 'Unlock').waitFor();
    expect(await api.ok('GET', '/connections/shop')).toMatchObject({ usage: 'source', locked: true });
    await ui.openTab('Tables');
    await ui.press('orders');
    await ui.sees(MARKUP);
    await ui.expectAccessible();

    await api.ok('PUT', '/connections/warehouse', { type: 'postgres', url: warehouse.url, usage: 'target' });
    await api.ok('PUT', '/connections/inbox', { type: 'file', path: inbox });
    await ui.visit('Connections');
    await ui.follow('inbox');
    await ui.openTab('File groups');
    await ui.field('Pattern').fill(String.raw`_(\d{4}-\d\d)`);
    await ui.sees('stock · 2 files');
    await ui.sees('Does not match');
    await ui.save();
    expect((await api.ok('GET', '/connections/inbox/tables')).items).toMatchObject([{ name: 'stock' }]);
    ui.expectNoFaults('400 /api/v1/connections/shop');
  });

  test('generated mappings run', async () => {
    await ui.visit('Generate');
    expect(await ui.pick('Source', 'shop')).toEqual(['inbox', 'shop']);
    expect(await ui.pick('Target', 'warehouse')).toEqual(['inbox', 'warehouse']);
    await ui.field('All tables').check();
    await ui.expectAccessible();
    await ui.press('Propose mappings');
    await ui.role('row', /^orders orders Incremental upsert id updated_at id/).waitFor();
    await ui.press('Create 2 mappings');
    await ui.follow('Go to the mappings');
    await ui.press('Run orders');
    await ui.runEnds('Succeeded');
    await ui.sees('1 of 1 partition loaded');
    expect(await warehouse.rows('SELECT note FROM orders ORDER BY id')).toEqual([[MARKUP], [null]]);
    await ui.press('Verify now');
    await ui.sees('Equal');
    ui.expectNoFaults();
  });

  test('a mapping is edited in its form, its columns and its YAML, and keeps what none of that touched', async () => {
    await api.ok('PUT', '/mappings/orders', {
      ...(await stored('orders')),
      key: { constraint: 'orders_pkey' },
      postSql: ['SELECT 1', 'SELECT 2'],
    });
    const before = await stored('orders');
    await warehouse.query('ALTER TABLE orders RENAME "UnitPrice" TO unit_price');
    await ui.follow('Open the mapping');
    await ui.field('Most rejected rows').fill('5');
    await ui.expectAccessible();
    await ui.openTab('Columns');
    await ui.press('Match by name (1)');
    await ui.press('Add a column');
    await ui.field('Expression of column 2').fill('id * 2');
    await ui.field('Name of column 2').fill('twice');
    await ui.page.keyboard.press('Escape');
    await ui.expectAccessible();
    await ui.openTab('YAML');
    await ui.role('textbox', 'YAML').locator('.cm-line', { hasText: 'max: 5' }).click();
    await ui.page.keyboard.press('End');
    await ui.page.keyboard.insertText('\n  checks: [{ name: cheap, condition: unit_price < 100 }');
    await ui.role('button', 'Save').and(ui.page.locator(':disabled')).waitFor();
    await ui.page.keyboard.insertText(']');
    await ui.follow('Runs', ui.page.getByRole('navigation'));
    await ui.press('Stay');
    await ui.save();

    expect(await stored('orders')).toEqual({
      ...before,
      rejects: { max: 5, checks: [{ name: 'cheap', condition: 'unit_price < 100' }] },
      columns: [
        { name: 'unit_price', sourceColumn: 'UnitPrice' },
        { name: 'twice', expression: 'id * 2' },
      ],
    });
    await ui.openTab('Plan');
    await ui.sees('id * 2', ui.role('region', 'On the source'));
    await ui.openTab('Next run');
    await ui.field('Watermark').fill('2020-01-01 00:00:00+00');
    await ui.press('Set');
    await ui.role('button', 'Set').and(ui.page.locator(':disabled:not([data-loading])')).waitFor();
    await ui.role('radio', 'Truncate the target first').check();
    await ui.press('Apply to the next run');
    await ui.sees('On the next run: truncate');
    expect(await api.ok('GET', '/mappings/orders/state')).toMatchObject({ watermark: '2020-01-01 00:00:00+00' });
    ui.expectNoFaults();
  });

  test('a rejected row is shown and exported', async () => {
    await shop.query(`INSERT INTO orders VALUES (3, 500, '${MARKUP}')`);
    await ui.press('Run');
    await ui.press('Remove the rows and run');
    await ui.runEnds('Succeeded');
    await ui.sees('check "cheap" failed');
    await ui.sees(MARKUP, ui.role('region', 'Rejected rows'));
    await ui.expectAccessible();
    const [download] = await Promise.all([ui.page.waitForEvent('download'), ui.press('Export as CSV')]);

    expect(await readFile(await download.path(), 'utf8')).toMatch(/^run_id,.*\n.*cheap.*onerror.*\n$/);
    expect(await warehouse.rows('SELECT unit_price, twice FROM orders ORDER BY id')).toEqual([
      ['10', '2'],
      ['20', '4'],
    ]);
    ui.expectNoFaults();
  });

  test('a failure is explained and retried, in the dark', async () => {
    await shop.query('ALTER TABLE customers RENAME TO away');
    await api.run('customers');
    await ui.press('Use the dark theme');
    await ui.visit('Overview');
    await ui.role('link', /^Failed 1/).waitFor();
    await ui.sees(/5 rows · 2 runs succeeded, 1 failed/);
    await ui.expectAccessible();
    await ui.follow('See run');
    await ui.sees('A table, column or file is missing');
    await ui.expectAccessible();
    await shop.query('ALTER TABLE away RENAME TO customers');
    await ui.press('Retry');
    await ui.runEnds('Succeeded');
    ui.expectNoFaults();
  });

  test('a run shows its partitions as they go, and is cancelled', async () => {
    const gate = await closeGate(shop);
    const source = { connection: 'shop', table: 'orders', filter: 'pass_gate(id = 2)' };
    await api.ok('PUT', '/mappings/slow', {
      source,
      target: { connection: 'warehouse', table: 'slow' },
      extractors: 2,
      split: { column: 'id' },
    });
    await ui.visit('Mappings');
    await ui.press('Run slow');
    await gate.reached();
    await ui.role('row', /^id mod 2 = 0 Extracting/).waitFor();
    await ui.press('Cancel the run');
    await ui.runEnds('Cancelled');
    ui.expectNoFaults();
  });

  test('a new mapping is offered what its pair allows, is named, becomes a join, and is copied', async () => {
    await ui.visit('Mappings');
    await ui.follow('New mapping');
    const [source, target] = [ui.role('group', 'Source'), ui.role('group', 'Target')];
    await ui.pick('Connection', 'shop', source);
    await ui.pick('Table', 'orders', source);
    await ui.pick('Connection', 'inbox', target);
    expect(await ui.pick('Load type', /^Append Reads/)).toEqual(['Full refresh', 'Append', 'Incremental insert']);
    await ui.press('Create mapping');
    await ui.role('heading', 'shop.orders-to-inbox.orders').waitFor();

    await ui.follow('Copy');
    await ui.field('Name').fill(ODD_NAME);
    await source.getByText('Join', { exact: true }).click();
    const second = ui.role('group', 'Input 2');
    await ui.pick('Connection', 'shop', second);
    await ui.pick('Table', 'customers', second);
    await ui.field('Condition').fill('b.id = a.id');
    await ui.field('Table', target).fill('joined');
    await ui.openTab('Columns');
    await ui.press('Add a column');
    await ui.field('Expression of column 1').fill('a.id');
    await ui.field('Name of column 1').fill('id');
    await ui.page.keyboard.press('Control+s');
    await ui.role('heading', ODD_NAME).waitFor();

    expect((await stored(ODD_NAME)).source).toEqual({
      from: [
        { alias: 'a', connection: 'shop', table: 'orders' },
        { alias: 'b', connection: 'shop', table: 'customers', condition: 'b.id = a.id' },
      ],
    });
    ui.expectNoFaults();
  });

  test('what is switched back, retyped or renamed stays as it was meant', async () => {
    const before = await stored(ODD_NAME);
    for (const kind of ['Query', 'Table', 'Join'])
      await ui.role('group', 'Source').getByText(kind, { exact: true }).first().click();
    const percent = ui.field('Or most in percent');
    await percent.fill('1.05');
    await percent.press('Backspace');
    await percent.press('7');
    expect(await percent.inputValue()).toBe('1.07');
    await percent.clear();
    await ui.field('Description').fill('same');
    await ui.save();
    expect(await stored(ODD_NAME)).toEqual({ ...before, description: 'same' });

    await ui.page.goto('/mappings/slow?tab=yaml');
    await ui.role('textbox', 'YAML').press('Control+a');
    await ui.page.keyboard.insertText(
      '{ source: { connection: shop, table: orders }, target: { connection: warehouse, table: 0123 }, ' +
        'load: incremental_upsert, incremental: { column: id }',
    );
    await ui.openTab('Settings');
    await ui.press('Stay');
    await ui.role('textbox', 'YAML').press('Control+End');
    await ui.page.keyboard.insertText('}');
    await ui.openTab('Settings');
    await ui.pick('Load type', /^Append Reads/);
    await ui.pick('Load type', /^Incremental upsert/);
    await ui.openTab('Columns');
    await ui.press(/^note/);
    await ui.field('Name of column 1').fill('remark');
    await ui.save();
    expect(await stored('slow')).toMatchObject({
      target: { table: '0123' },
      incremental: { column: 'id' },
      columns: [{ name: 'remark', sourceColumn: 'note' }],
    });
    ui.expectNoFaults();
  });

  test('a workflow is made, scheduled and run', async () => {
    await ui.visit('Workflows');
    await ui.follow('New workflow');
    await ui.field('Name').fill('nightly');
    await ui.pick('Add a mapping', 'customers');
    await ui.pick('Add a mapping', 'orders');
    await ui.field('orders needs').press('ArrowDown');
    await ui.role('option', 'customers').click();
    await ui.field('Cron expression').fill('0 2 29 2 *');
    await ui.expectAccessible();
    await ui.press('Create workflow');
    await ui.role('heading', 'nightly').waitFor();
    expect((await api.ok('GET', '/workflows/nightly')).mappings[1]).toEqual({ name: 'orders', needs: ['customers'] });
    await ui.visit('Schedules');
    await ui.sees('At 02:00');
    await ui.press('Run nightly');
    await ui.runEnds('Succeeded');
    await ui.role('link', 'customers 1 row read', ui.role('group', 'Graph')).waitFor();
    await ui.visit('Runs');
    await ui.role('row', /^The runs within nightly/).waitFor();
    ui.expectNoFaults();
  });

  test('a REST connection is made and tested, and a workflow sends a test notice', async () => {
    const service = await new LocalRest(() => ({ body: { data: [{ id: 1 }] } })).start();
    await ui.visit('Connections');
    await ui.follow('New connection');
    await ui.follow(/^REST API/);
    await ui.field('Name').fill('api');
    await ui.field('URL').fill(service.url);
    await ui.press('Auth settings');
    await ui.pick('Auth: type', 'bearer');
    await ui.field('Auth: token').fill('t0ken');
    await ui.press('Add resource');
    const resource = ui.role('group', 'Resource 1');
    await ui.field('Name', resource).fill('tickets');
    await ui.field('Records', resource).fill('data');
    await ui.press('Test');
    await ui.sees('The connection works');
    await ui.expectAccessible();
    await ui.press('Create connection');
    await ui.role('heading', 'api').waitFor();
    expect(service.calls[0]).toMatchObject({ path: '/tickets', headers: { authorization: 'Bearer t0ken' } });

    await ui.visit('Workflows');
    await ui.follow('New workflow');
    await ui.press('Add receiver');
    await ui.press('Send a test');
    await ui.sees('Notify 1 › URL: Is required');
    await ui.field('Webhook URL').fill(`${service.url}/hook`);
    await ui.press('Send a test');
    await ui.sees('The test was delivered');
    await ui.expectAccessible();
    expect(service.callsTo(/^POST \/hook/)).toHaveLength(1);
    await ui.press('Remove receiver 1');
    ui.expectNoFaults('400 /api/v1/notices/test');
  });

  test('a viewer follows a deep link, can change nothing, and is signed out with the token', async () => {
    await ui.visit('Tokens');
    await ui.press('New token');
    await ui.field('Name').fill('guest');
    await ui.press('Make the token');
    const guest = await ui.field('Token of guest').inputValue();
    await ui.expectAccessible();
    await ui.press('Done');
    await ui.visit('Audit log');
    await ui.sees('POST /tokens');
    await ui.press('Sign out');

    await ui.page.goto(`/mappings/${encodeURIComponent(ODD_NAME)}?tab=columns`);
    await ui.signIn(guest);
    expect(await ui.field('Expression of column 1').isEditable()).toBe(false);
    expect(await ui.page.getByRole('heading', { level: 1 }).innerText()).toBe(ODD_NAME);
    expect(await ui.role('button', /^(Run|Delete|Add a column)$/).count()).toBe(0);
    await ui.visit('Mappings');
    await ui.page.keyboard.press('/');
    await ui.page.keyboard.type('cheap');
    await ui.sees(/^1 mapping$/);
    await ui.expectAccessible();
    ui.expectNoFaults();

    await api.ok('DELETE', '/tokens/guest');
    await ui.page.reload();
    await ui.role('heading', 'Sign in').waitFor();
  });
});
