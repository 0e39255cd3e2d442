import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createMysql, createPostgres, THOROUGH } from '#testing';
import { CanvasPage } from './canvas-page.js';
import type { ConsolePage } from './console-page.js';
import { HAS_NO_BROWSER, serveConsole } from './served-console.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const ODD = 'a.b "c" `d`';

describe.skipIf(HAS_NO_BROWSER)('the canvas', () => {
  const served = serveConsole();
  let ui: ConsolePage;
  let canvas: CanvasPage;
  let pg: Awaited<ReturnType<typeof createPostgres>>;
  let my: Awaited<ReturnType<typeof createMysql>>;

  const stored = (name: string) => served.api.ok('GET', `/mappings/${encodeURIComponent(name)}`);
  const open = async (name: string, mapping: object, tab = 'canvas'): Promise<void> => {
    await served.api.ok('PUT', `/mappings/${name}`, mapping);
    await ui.page.goto(`/mappings/${name}?tab=${tab}`);
  };
  const runs = async (name: string): Promise<void> =>
    expect(await served.api.run(name)).toMatchObject({ status: 'succeeded', error: null });

  beforeAll(async () => {
    [pg, my] = await Promise.all([createPostgres(), createMysql()]);
    ({ ui } = served);
    canvas = new CanvasPage(ui);
    await served.api.ok('PUT', '/connections/pg', { type: 'postgres', url: pg.url });
    await served.api.ok('PUT', '/connections/my', { type: 'mysql', url: my.url });
    for (const database of [pg, my]) {
      for (const statement of [
        'CREATE TABLE customers (id int PRIMARY KEY, country varchar(20), email varchar(40))',
        `INSERT INTO customers VALUES (1, 'Chile', 'a@example.com'), (2, 'Chile', NULL), (3, 'Kenya', NULL), (4, 'Nepal', NULL)`,
        `CREATE TABLE orders (id int PRIMARY KEY, customer_id int, amount decimal(8,2), status varchar(9),
           FOREIGN KEY (customer_id) REFERENCES customers (id))`,
        `INSERT INTO orders VALUES (1, 1, 1.10, 'paid'), (2, 2, 2.20, 'paid'), (3, 3, 4.00, 'paid'), (4, 3, 8.00, 'void')`,
        'CREATE TABLE revenue (country varchar(20), total decimal(12,2))',
      ])
        await database.rows(statement);
    }
  });

  afterAll(() => Promise.all([pg.drop(), my.drop()]));

  test('a join of PostgreSQL with MySQL and its aggregate are drawn with the mouse, previewed and run', async () => {
    const scripts: string[] = [];
    ui.page.on('request', (request) => scripts.push(new URL(request.url()).pathname));
    await ui.page.goto('/new/mapping');
    await ui.role('group', 'Source').waitFor();
    expect(scripts.filter((path) => path.includes('canvas'))).toEqual([]);
    await ui.openTab('Canvas');
    await ui.sees('Draw a mapping');
    expect(scripts.filter((path) => /canvas.*\.js$/.test(path))).toHaveLength(1);
    await ui.photograph('canvas-empty');

    await ui.pick('Connection', 'pg');
    await canvas.dragIn('orders', 'source');
    await canvas.column('Source orders', 'amount').waitFor();
    await ui.pick('Connection', 'my');
    await canvas.dragIn('customers', 'source');
    await ui.sees('It has no condition yet', canvas.node(/^Inner join/));
    await canvas.dragIn('revenue', 'target');
    await canvas.column('Target revenue', 'total').waitFor();
    await canvas.tool('Tables');
    await canvas.drag(canvas.column('Source orders', 'customer_id'), canvas.column('Source customers', 'id'));
    await ui.pick('Kind of join', /^Right/);
    await canvas.tool('Map by name');
    await canvas.drag(canvas.column('Source orders', 'amount'), canvas.column('Target revenue', 'total'));
    await ui.pick('Aggregate', 'sum');
    await canvas.node('Aggregate').waitFor();

    await canvas.head('Source orders').click();
    await canvas.tool('Filter');
    await canvas.hasFocus(ui.field('Condition'));
    await ui.page.keyboard.type('stat');
    await ui.role('option', /^orders\.status/).waitFor();
    await ui.expectAccessible();
    await canvas.keys('Enter');
    await ui.page.keyboard.type(` = 'paid'`);
    await canvas.column('Target revenue', 'total').click();
    await ui.sees('orders › amount', ui.role('group', 'Comes from'));
    await canvas.expectRows([
      ['Chile', '3.30'],
      ['Kenya', '4.00'],
      ['Nepal', 'NULL'],
    ]);
    expect(await my.rows('SHOW TABLES')).toEqual([['customers'], ['orders'], ['revenue']]);
    await ui.expectAccessible();
    await ui.photograph('canvas-join');

    await ui.press('Create mapping');
    await ui.press('Run');
    await ui.runEnds('Succeeded');
    expect(await my.rows('SELECT country, total FROM revenue ORDER BY 1')).toEqual([
      ['Chile', '3.30'],
      ['Kenya', '4.00'],
      ['Nepal', null],
    ]);
    ui.expectNoFaults();
  });

  test('the keyboard alone draws a join in MySQL and its aggregate, undoes, redoes, saves and runs', async () => {
    await ui.page.goto('/new/mapping');
    await canvas.reach(ui.role('tab', 'Settings'));
    await canvas.keys('ArrowRight', 'Enter');
    for (const table of ['orders', 'customers']) {
      await canvas.reach(ui.role('button', `Add ${table} as a source`), table === 'orders' ? 'Tab' : 'Shift+Tab');
      await canvas.keys('Enter');
      await canvas.node(`Source ${table}`).waitFor();
    }
    await ui.role('button', 'Join on orders.customer_id = customers.id').waitFor();
    await ui.photograph('canvas-suggestion');
    await canvas.reach(ui.field('Connection'), 'Shift+Tab');
    await canvas.choose('pg');
    await canvas.keys('Tab');
    await ui.page.keyboard.type('by_country');
    await canvas.reach(ui.role('button', 'New target by_country'));
    await canvas.keys('Enter');

    await canvas.reachColumn('Source orders', 'customer_id');
    await canvas.keys('Space');
    await canvas.reachColumn('Source customers', 'id');
    await canvas.keys('Space');
    await ui.sees('customers.id = orders.customer_id', canvas.node(/^Inner join/));
    await canvas.keys('Control+z');
    await canvas.reach(canvas.head(/^Inner join/));
    await canvas.keys('Enter');
    await canvas.hasFocus(ui.role('button', /^Join on/));
    await canvas.keys('Enter');
    await canvas.hasFocus(ui.field('Kind of join'));
    await canvas.choose(/^Left/);
    await canvas.keys('Escape');
    await canvas.hasFocus(canvas.head(/^Left join/));

    const carry = async (node: string, column: string): Promise<void> => {
      await canvas.reachColumn(node, column, 'Shift+Tab');
      await canvas.keys('Space');
      await canvas.reach(canvas.head('Target by_country'));
      await canvas.keys('Space');
      await canvas.column('Target by_country', column).waitFor();
    };
    await carry('Source customers', 'country');
    await carry('Source orders', 'status');
    await carry('Source orders', 'amount');
    await canvas.reach(canvas.column('Target by_country', 'status'), 'ArrowDown');
    await canvas.keys('Delete', 'Control+z');
    await canvas.column('Target by_country', 'status').waitFor();
    await canvas.keys('Control+y');
    await canvas.column('Target by_country', 'status').waitFor({ state: 'detached' });
    await canvas.keys('End', 'Enter');
    await canvas.hasFocus(ui.field('Value'));
    await canvas.keys('Home');
    await ui.page.keyboard.type('sum(');
    await canvas.keys('End', ')');
    await canvas.expectRows([
      ['Chile', '3.30'],
      ['Kenya', '12.00'],
    ]);

    await canvas.keys('Control+s');
    await canvas.reach(ui.role('button', 'Run'));
    await canvas.keys('Enter');
    await ui.runEnds('Succeeded');
    expect(await pg.rows('SELECT country, amount FROM by_country ORDER BY 1')).toEqual([
      ['Chile', '3.30'],
      ['Kenya', '12.00'],
    ]);
    ui.expectNoFaults();
  });

  test.runIf(THOROUGH)('a step, an expression and a second target are drawn, and nothing else is lost', async () => {
    const unseen = { postSql: ['SELECT 1'], options: { retries: 1 }, tags: ['kept'] };
    await open('staged', {
      source: { connection: 'pg', table: 'orders', description: 'kept' },
      target: { connection: 'pg', table: 'staged' },
      columns: [{ name: 'status', update: false }],
      ...unseen,
    });
    await canvas.column('Source orders', 'amount').click();
    await canvas.tool('Expression');
    await canvas.hasFocus(ui.field('SQL'));
    await ui.page.keyboard.type(' * nope');
    await ui.sees(/nope/, canvas.node('Expression expr').locator('.node-error'));
    await ui.expectAccessible();
    await ui.photograph('canvas-error');
    await ui.field('SQL').fill('amount * 2');
    await ui.field('Name').fill('twice');
    await canvas.keys('Enter');
    await canvas.drag(canvas.column('Expression twice', 'twice'), canvas.node('Target staged').locator('.node-drop'));
    await canvas.head('Source orders').click();
    await canvas.tool('Step');
    await canvas.node('Step orders_step').waitFor();
    await canvas.tool('Tables');
    await ui.pick('Connection', 'my');
    await ui.field('Find or name a table').fill('large');
    await ui.press('New target large');
    await canvas.tool('Filter');
    await ui.field('Condition').fill('twice > 5');
    await canvas.tool('Tables');
    await canvas.tool('Use the full window');
    await canvas.column('Target large', 'status').click();
    await ui.press('Remove');
    await canvas.column('Target large', 'twice').click();
    await canvas.expectRows([
      ['3', '3', '4.00', '8.00'],
      ['4', '3', '8.00', '16.00'],
    ]);
    // Four columns lead into the step and on to its reader, one to the expression, nine to the targets, and the filter has two lines.
    await expect.poll(() => ui.page.locator('.react-flow__edge').count()).toBe(20);
    await ui.photograph('canvas-steps');
    await canvas.tool('Leave the full window');

    await ui.openTab('YAML');
    await ui.sees('orders_step');
    await ui.openTab('Settings');
    await ui.field('Description').first().fill('undone');
    await ui.openTab('Canvas');
    await canvas.tool('Undo');
    await ui.save();
    const saved = await stored('staged');
    expect(saved).toMatchObject({ ...unseen, source: { description: 'kept' } });
    expect([saved.description, saved.columns[0]]).toEqual([undefined, { name: 'status', update: false }]);
    await runs('staged');
    expect(await pg.rows('SELECT status, twice FROM staged WHERE id = 1')).toEqual([['paid', '2.20']]);
    expect(await my.rows('SELECT id, round(twice, 2) FROM large ORDER BY 1')).toEqual([
      ['3', '8.00'],
      ['4', '16.00'],
    ]);
    ui.expectNoFaults();
  });

  test('300 columns and odd names stay usable, by touch at 375 px and in the dark', async () => {
    const numbered = Array.from({ length: 298 }, (_, index) => `${index} AS col_${index}`);
    await pg.query(`CREATE TABLE "wide.<b>" AS SELECT 3 AS "a.b ""c"" \`d\`", '${MARKUP}' AS "${MARKUP}", ${numbered}`);
    await open('wide', {
      source: { connection: 'pg', schema: 'public', table: 'wide.<b>' },
      target: { connection: 'my', table: 'wide' },
    });
    const [source, target] = ['Source public.wide.<b>', 'Target wide'];
    await ui.sees('1–12 of 300', canvas.node(target));
    await canvas.tool('Tables');
    await ui.pick('Connection', 'my');
    await ui.press('Add customers as a source');
    await canvas.tool('Tables');
    await canvas.tool('Use the full window');
    await canvas.drag(canvas.column(source, ODD), canvas.column('Source customers', 'id'));
    await ui.field('Find a column of wide').fill('col_297');
    await canvas.column(target, 'col_297').click();
    await canvas.column(source, 'col_297').and(ui.page.locator('[data-traced]')).waitFor();
    await ui.sees('Columns 298–300 of 300');
    await ui.photograph('canvas-wide');
    await canvas.tool('Leave the full window');

    await ui.page.setViewportSize({ width: 375, height: 800 });
    await ui.page.emulateMedia({ colorScheme: 'dark' });
    await canvas.tool('Tidy up and show all');
    await canvas.touch(canvas.column('Source customers', 'email'), canvas.head(target));
    await ui.sees('customers › email', ui.role('group', 'Comes from'));
    await canvas.tool('Tidy up and show all');
    await canvas.touch(canvas.column('Source customers', 'country'));
    await canvas.touch(ui.role('button', 'Connect'));
    await canvas.touch(canvas.head(target));
    await ui.sees('customers › country', ui.role('group', 'Comes from'));
    await ui.sees('Kenya', ui.role('group', 'First rows'));
    expect(await ui.page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
    await ui.expectAccessible();
    await ui.save();
    await ui.page.setViewportSize({ width: 1280, height: 900 });
    await ui.page.emulateMedia({ colorScheme: 'light' });
    await runs('wide');
    expect(await my.rows(`SELECT \`${MARKUP}\`, col_297, country FROM wide`)).toEqual([[MARKUP, '297', 'Kenya']]);
    ui.expectNoFaults();
  });

  test('the form suggests the names that each setting takes, and sees an aggregate for what it is', async () => {
    const from = [
      { alias: 'o', connection: 'my', table: 'orders' },
      { alias: 'c', connection: 'my', table: 'customers', condition: 'c.id = o.customer_id' },
    ];
    const columns = [{ name: 'land', sourceColumn: 'c.country' }];
    const target = { connection: 'pg', table: 'formed' };
    await open('formed', { source: { from }, columns, target, load: 'upsert' }, 'columns');
    await ui.role('button', /^o\.amount/).waitFor();
    await ui.press('Add a column');
    await ui.field('Name of column 2').fill('total');
    await ui.field('Expression of column 2').pressSequentially('sum(amo');
    await ui.role('option', /^o\.amount/).click();
    await canvas.keys(')');
    const isAggregate = ui.role('checkbox', 'Column 2 is an aggregate');
    await isAggregate.uncheck();
    await ui.sees(/sum\(\) needs/i, ui.role('region', 'Changes'));
    await isAggregate.check();
    await ui.expectAccessible();
    await ui.photograph('canvas-columns');

    await ui.openTab('Settings');
    expect(await ui.pick('Key', 'land')).toEqual(['land', 'total']);
    await ui.field('Filter').fill('o.nope > 0');
    await ui.sees(/has no column "nope"/, ui.role('group', 'Source'));
    await ui.photograph('canvas-form');
    await ui.field('Filter').fill('o.amount > 2');
    await ui.save();
    await runs('formed');
    expect(await pg.rows('SELECT land, total FROM formed ORDER BY 1')).toEqual([
      ['Chile', '2.20'],
      ['Kenya', '12.00'],
    ]);
    ui.expectNoFaults();
  });

  test('an operator sees masked rows, a viewer sees none, and neither can draw', async () => {
    await served.api.ok('PUT', '/mappings/masked', {
      source: { connection: 'pg', table: 'customers', filter: 'id = 1' },
      columns: [{ name: 'email', mask: { method: 'redact' } }],
      target: { connection: 'my', table: 'masked' },
    });
    for (const role of ['operator', 'viewer']) {
      await ui.press('Sign out');
      await ui.page.goto('/mappings/masked?tab=canvas');
      await ui.signIn((await served.api.ok('POST', '/tokens', { name: role, role })).token);
      await canvas.column('Source customers', 'email').waitFor();
      if (role === 'operator') await canvas.column('Source customers', 'country').waitFor();
      await canvas.head('Filter').click();
      await canvas.keys('Delete');
      if (role === 'operator') await canvas.expectRows([['1', 'Chile', '***']]);
      else await ui.sees('Your role may not see rows');
      expect(await ui.field('Condition').isEditable()).toBe(false);
      expect(await ui.role('button', /^(Tables|Remove|Undo|Save)$/).count()).toBe(0);
      await ui.expectAccessible();
      await ui.photograph(`canvas-${role}`);
    }
    ui.expectNoFaults();
  });
});
