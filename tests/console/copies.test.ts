import pg from 'pg';
import { describe, expect, test } from 'vitest';
import { waitFor } from '#testing';
import { DATABASES } from '../support/databases.js';
import { connectDatabase } from '../support/served-api.js';
import { workbookWith } from '../support/workbook.js';
import { HAS_NO_BROWSER, serveConsole } from './served-console.js';

describe.skipIf(HAS_NO_BROWSER)('whole databases in the console', () => {
  const served = serveConsole({ env: { MILLRACE_LEASE_SECONDS: '3' } });

  test('MySQL is copied to PostgreSQL, followed, and cut over once every table is equal', async () => {
    const { api, ui } = served;
    const [shop, app] = [await DATABASES.mysql(), await DATABASES.postgres()];
    await shop.rows(`
      CREATE TABLE customers (id int AUTO_INCREMENT PRIMARY KEY, name varchar(40) NOT NULL);
      CREATE TABLE orders (id int AUTO_INCREMENT PRIMARY KEY, customer int, total decimal(9, 2),
        FOREIGN KEY (customer) REFERENCES customers (id));
      CREATE TABLE notes (id int PRIMARY KEY, body text);
      CREATE TRIGGER stamp BEFORE INSERT ON notes FOR EACH ROW SET NEW.body = trim(NEW.body);
      INSERT INTO customers (name) VALUES ('Ada'), ('Bo');
      INSERT INTO orders (customer, total) VALUES (1, 9.50), (2, 20.25);
      INSERT INTO notes VALUES (1, 'theirs')`);
    await app.sql(`CREATE TABLE notes (id int PRIMARY KEY, body text); INSERT INTO notes VALUES (7, 'mine')`);
    await api.ok('PUT', '/connections/shop', shop.connection);
    await api.ok('PUT', '/connections/app', app.connection);

    await ui.page.goto('/copies');
    await ui.follow('Copy a database');
    await ui.pick('Source', 'shop');
    await ui.pick('Target', 'app');
    await ui.role('checkbox', /^Keep the target current/).check();
    await ui.press('Check');
    await ui.role('row', /^stamp on .*notes Trigger/, ui.role('region', 'What will not be carried')).waitFor();
    await ui.sees(/Not made by this mapping: (public\.)?notes/);
    expect(await ui.role('button', 'Start the copy').isDisabled()).toBe(true);
    await ui.expectAccessible();
    await ui.photograph('copy-check');
    expect(await app.sql('SELECT body FROM notes')).toEqual([['mine']]);

    await ui.role('checkbox', 'Replace the rows of this table').check();
    await ui.press('Start the copy');
    const stage = ui.role('status', 'Stage');
    await ui.sees('Following', stage);
    await ui.page.reload();
    await ui.role('row', /^orders Succeeded 2 2/).waitFor();
    await ui.role('row', /^stamp/, ui.role('region', 'Not carried')).waitFor();
    expect(await app.sql('SELECT body FROM notes')).toEqual([['theirs']]);

    let added = 0;
    await waitFor('changes in the history', async () => {
      await shop.rows(`INSERT INTO orders (customer, total) VALUES (1, ${++added})`);
      const { points } = await api.ok('GET', '/mappings/shop-to-app/follow/history?period=minutes');
      return points.some(({ changesPerSecond }) => changesPerSecond > 0);
    });
    await ui.page.reload();
    await ui.role('img', /^Changes a second\. Latest .*, highest (?!0$)/).waitFor();
    await ui.press('Show the values');
    await ui.role('table', 'Lag and changes over time').waitFor();
    await ui.expectAccessible();
    await ui.photograph('copy-following');
    await ui.press('Pause');
    await ui.sees('Paused', stage);
    await ui.press('Resume');
    await ui.sees('Following', stage);

    const confirm = async (verb: string) => {
      await ui.press(verb);
      await ui.press(verb, ui.page.getByRole('dialog'));
    };
    await app.sql(`UPDATE customers SET name = 'Eve' WHERE id = 2`);
    await confirm('Cut over');
    await ui.sees('Some tables differ');
    await ui.role('row', 'customers Different 0 0 1').waitFor();
    await ui.expectAccessible();
    await ui.sees('Following', stage);
    await ui.photograph('copy-different');

    await shop.rows(`INSERT INTO customers (name) VALUES ('Cy')`);
    // The lock keeps the cutover from ending before the page has shown it.
    const locker = new pg.Client(app.connection.url);
    await locker.connect();
    await locker.query('BEGIN; LOCK notes');
    await confirm('Repair and cut over');
    await ui.sees('Cutting over', stage).finally(() => locker.end());
    await ui.page.reload();
    await ui.sees(`Every table is equal (3 tables, ${added + 6} rows)`);
    await ui.photograph('copy-done');
    expect(await app.sql(`INSERT INTO customers (name) VALUES ('Di') RETURNING id`)).toEqual([['4']]);
    expect((await app.sql('SELECT name FROM customers ORDER BY id')).join()).toBe('Ada,Bo,Cy,Di');
    expect((await api.ok('GET', '/follows')).items).toEqual([]);

    await ui.follow('Open the mapping');
    await ui.openTab('History');
    await ui.role('img', /^Rows read\. Latest \d+, highest \d+/).waitFor();
    await ui.sees('Repaired', ui.role('region', 'Last comparison'));
    await ui.expectAccessible();
    await ui.photograph('history');
    await ui.sees('Its tables belong to the application now');
    expect(await ui.role('button', 'Run').count()).toBe(0);
    await ui.openTab('Verify');
    await ui.press('Verify now');
    await ui.role('table', 'Differences').waitFor();
    expect(await ui.role('button', 'Repair').count()).toBe(0);
    await ui.visit('Mappings');
    const row = ui.role('row', /shop-to-app.* Cut over/);
    await row.waitFor();
    expect(await ui.role('button', 'Run shop-to-app', row).or(row.getByRole('checkbox')).count()).toBe(0);
    await ui.visit('Copies');
    await ui.role('row', 'shop-to-app shop app Cut over').waitFor();
    await ui.photograph('copies');
    ui.expectNoFaults();
  });

  test('a mapping asks before it is followed into rows of others, and is paused and resumed', async () => {
    const { api, ui } = served;
    const { database, store, ids } = await connectDatabase(api, 'live');
    await database.query('CREATE TABLE current AS SELECT 9 AS id');
    await store('current');
    await ui.page.goto('/mappings/current');
    await ui.role('checkbox', 'Keep the target current').check();
    await ui.field('Interval').fill('5m');
    await ui.field('Interval').fill('');
    await ui.press('Save');
    await ui.sees('current replaces the rows of public.current');
    expect(await api.ok('GET', '/mappings/current')).not.toHaveProperty('follow');
    await ui.press('Save, and let it remove the rows');
    await ui.saved();
    expect(await api.ok('GET', '/mappings/current')).toMatchObject({ follow: true });
    await ui.sees('Last commit');
    expect(await ids('current')).toBe('1,2');
    await ui.press('Pause');
    await ui.sees('Following is paused');
    await ui.expectAccessible();
    await ui.visit('Mappings');
    await ui.press('Resume current');
    await ui.sees(/^Following.* behind$/, ui.role('row', /^current/));
    await api.ok('DELETE', '/mappings/current');
    ui.expectNoFaults();
  });

  test("a wildcard opens into its tables, in the list of mappings and on its run's page", async () => {
    const { api, ui } = served;
    const { database } = await connectDatabase(api, 'many');
    const names = Array.from({ length: 53 }, (_, index) => `part_${String(index).padStart(2, '0')}`);
    await database.query(`${names.map((name) => `CREATE TABLE ${name} AS SELECT 1 AS id`).join(';')};
      CREATE SCHEMA copied; CREATE TABLE copied.part_52 (id int CHECK (id > 5))`);
    await api.ok('PUT', '/mappings/parts', {
      source: { connection: 'many', table: 'part_*' },
      target: { connection: 'many', schema: 'copied' },
    });

    await ui.page.goto('/mappings');
    await ui.press('Tables of parts');
    await ui.role('row', /^part_00 Not run/).waitFor();
    const { id } = await api.run('parts');
    await ui.page.reload();
    await ui.press('Tables of parts');
    const list = ui.role('region', 'Tables of parts');
    await ui.sees('53 tables, 1 failed', list);
    expect(await list.locator('tbody tr').count()).toBe(50);
    expect(await list.locator('tbody tr').first().innerText()).toContain('part_52');
    await ui.field('Find a table').fill('PART 5');
    await ui.sees('8 of 53 tables', list);
    await ui.role('row', /^part_52 .*check constraint.* Failed/, list).waitFor();
    await ui.expectAccessible();
    await ui.photograph('wildcard-list');

    await ui.page.goto(`/runs/${id}`);
    await ui.press('Next');
    await ui.role('row', /^part_50 Succeeded 1 1/).waitFor();
    await ui.pick('Status of the tables', 'Failed (1)');
    await ui.sees('1 of 53 tables');
    await ui.expectAccessible();
    await ui.photograph('wildcard-run');
    await ui.follow('part_52');
    await ui.role('heading', 'Run of parts.part_52').waitFor();
    const { children, ...whole } = await api.ok('GET', `/runs/${id}`);
    expect(children).toHaveLength(53);
    expect(await api.ok('GET', `/runs/${id}?tables=false`)).toEqual(whole);
    ui.expectNoFaults();
  });

  test('a file is uploaded, its reading is corrected, and it replaces nothing unasked', async () => {
    const { api, ui, folder } = served;
    const books = await DATABASES.postgres();
    await books.sql(
      `CREATE TABLE sales_2024 (day date, item text, amount numeric); INSERT INTO sales_2024 VALUES (now(), 'old', 1)`,
    );
    await api.ok('PUT', '/connections/books', books.connection);
    await api.ok('PUT', '/connections/inbox', { type: 'file', path: `${folder}/inbox` });
    const upload = (name: string, buffer: Buffer) =>
      ui.page.locator('input[type=file]').setInputFiles({ name, mimeType: 'application/octet-stream', buffer });
    const choose = (text: string) => upload('Sales 2024.csv', Buffer.from(text, 'latin1'));

    await ui.page.goto('/upload');
    await choose('item\nwrong file\n');
    await ui.sees('wrong file');
    await choose('day;item;amount\n01/02/2024;Café;1.50\n03/04/2024;Tea;20.25\n');
    await ui.press('Replace the file');
    await ui.sees('The file cannot be read in this way');
    await ui.page.reload();
    await ui.field('Encoding').fill('windows-1252');
    await ui.sees('Café');
    await ui.sees(/dateFormat/);
    await ui.field('Date format').fill('DD/MM/YYYY');
    await ui.sees('2024-04-03');
    expect(await ui.role('group', 'How it was read').locator('dd').allInnerTexts()).toEqual([
      'Semicolon',
      'windows-1252',
      'Row 1',
      'DD/MM/YYYY in day',
      'Point in amount',
    ]);
    await ui.pick('Target', 'books');
    await ui.press('Load the file');
    await ui.sees('The target already has this table');
    expect(await books.sql('SELECT item FROM sales_2024')).toEqual([['old']]);
    await ui.expectAccessible();
    await ui.photograph('upload');

    await ui.role('checkbox', 'Replace the rows of this table').check();
    await ui.press('Load the file');
    await ui.runEnds('Succeeded');
    expect(await books.sql('SELECT * FROM sales_2024 ORDER BY day')).toEqual([
      ['2024-02-01', 'Café', '1.50'],
      ['2024-04-03', 'Tea', '20.25'],
    ]);

    await ui.visit('Upload');
    await choose('day;item;amount\n05/06/2024;Crème;3.00\n');
    await ui.press('Replace the file');
    await ui.sees('Crème');
    await ui.sees('A mapping already loads this file');
    await ui.expectAccessible();
    await ui.photograph('upload-again');
    await ui.press('Run upload-sales_2024');
    await ui.runEnds('Succeeded');
    expect(await books.sql('SELECT * FROM sales_2024')).toEqual([['2024-06-05', 'Crème', '3.00']]);
    await ui.page.goBack();
    await ui.press('Make another mapping');
    await ui.role('button', 'Load the file').waitFor();

    await upload(
      'Stock.xlsx',
      await workbookWith({
        Notes: [['note'], ['none']],
        Parts: [
          ['part', 'left'],
          ['bolt', 4],
        ],
      }),
    );
    await ui.pick('Sheet or file inside', 'Stock.Parts');
    await ui.sees('bolt');
    await ui.pick('Target', 'books');
    await ui.press('Load the file');
    await ui.runEnds('Succeeded');
    expect(await books.sql('SELECT * FROM stock_parts')).toEqual([['bolt', '4']]);
    const taken = '412 /api/v1/connections/inbox/files/Sales%202024.csv';
    ui.expectNoFaults(taken, taken);
  });
});
