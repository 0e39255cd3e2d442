import { readFileSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder, THOROUGH, waitFor } from '#testing';
import { DATABASES, duckDbRows } from '../support/databases.js';
import { checkoutPath } from '../support/harness/checkout-path.js';
import { FEEDS, SHOP, shopRows } from './copying.js';
import { shellIn } from './shell.js';

/** The page's blocks of code, which must be as many as the test runs. */
function blocksOf(page: string, count: number): string[] {
  const text = readFileSync(checkoutPath(`docs/guides/${page}.md`), 'utf8');
  const blocks = [...text.matchAll(/```\w+\n(.*?)```/gs)].map(([, block]) => block!);
  expect(blocks).toHaveLength(count);
  return blocks;
}

async function shopAndWarehouse() {
  const [shop, warehouse] = [await DATABASES.postgres(), await DATABASES.postgres()];
  await shop.sql(SHOP);
  const { password } = new URL(shop.url);
  const secrets = { SOURCE_PASSWORD: password, TARGET_PASSWORD: password };
  return { shop, warehouse, secrets, urls: { SHOP_URL: shop.url, WAREHOUSE_URL: warehouse.url } };
}

test.runIf(THOROUGH)('move from MySQL to PostgreSQL', async () => {
  const [plan, follow, cutover] = blocksOf('mysql-to-postgres', 3);
  const [old, next] = [await DATABASES.mysql(), await DATABASES.postgres()];
  await old.rows(`${SHOP}; CREATE TABLE events (id int AUTO_INCREMENT PRIMARY KEY)`);
  const shell = await shellIn(await tempFolder(), { OLD_URL: old.url, NEW_URL: next.url });
  expect((await shell.run(plan!)).stdout).toContain('FOREIGN KEY');
  expect(await next.sql("SELECT 1 FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);

  const follower = shell.start(follow!);
  let events = 0;
  await waitFor('the follower', async () => {
    await old.rows(`INSERT INTO events VALUES (${++events})`);
    return follower.printed.both.includes('following');
  });
  await old.rows("DELETE FROM orders WHERE id = 1; INSERT INTO visits VALUES ('last')");
  await shell.run(cutover!);
  expect(await shopRows(next.sql)).toEqual(await shopRows(old.rows));
  expect(await next.sql('INSERT INTO events DEFAULT VALUES RETURNING id')).toEqual([[String(events + 1)]]);

  await follower.exited;
  // A stray write to the old database stops the follower at once, and does not reach the new one.
  await old.rows("UPDATE customers SET name = 'stray'");
  expect(await follower.exited).toMatchObject({ code: 0 });
  expect(await next.sql("SELECT 1 FROM customers WHERE name = 'stray'")).toEqual([]);
});

test.runIf(THOROUGH)('keep a warehouse current', async () => {
  const [first, follow, verify, reset] = blocksOf('warehouse', 4);
  const { shop, warehouse, secrets, urls } = await shopAndWarehouse();
  const shell = await shellIn(await tempFolder(), { ...urls, ...secrets });
  await shell.run(first!);
  const follower = shell.start(follow!);
  await waitFor('the follower', () => follower.printed.both.includes('Copied'));
  await shop.sql('DELETE FROM orders WHERE id = 1');
  await waitFor('the delete', async () => (await warehouse.sql('SELECT 1 FROM raw.orders')).length === 1);
  follower.signal('SIGINT');
  expect(await follower.exited).toMatchObject({ code: 0 });
  expect(await shopRows(warehouse.sql, 'raw.')).toEqual(await shopRows(shop.sql));
  expect((await shell.run(verify!)).stdout.match(/equal/g)).toHaveLength(3);
  await shell.run(reset!);
  expect(await shop.sql(FEEDS)).toEqual([]);
});

test('load a folder of daily files', async () => {
  const [insert, upsert] = blocksOf('daily-files', 2);
  const folder = await tempFolder();
  const fileOf = (day: number) => join(folder, `incoming/orders_2024-05-0${day}.csv`);
  const shell = await shellIn(folder);
  await mkdir(join(folder, 'incoming'));
  await writeFile(fileOf(1), 'id,total\n1,10\n');
  await writeFile(fileOf(3), 'id,total\n2,30\n');
  await shell.run(insert!);
  await rm(fileOf(1));
  await writeFile(fileOf(2), 'id,total\n2,20\n');
  await Promise.all([shell.run(insert!), shell.run(upsert!)]);
  expect(await duckDbRows(join(folder, 'warehouse.duckdb'), 'SELECT total, file_date FROM orders ORDER BY 1')).toEqual([
    ['10', '2024-05-01'],
    ['20', '2024-05-02'],
    ['30', '2024-05-03'],
  ]);
  expect(await duckDbRows(join(folder, 'latest.duckdb'), 'SELECT id, total FROM orders')).toEqual([['2', '30']]);
});

test('trigger from Airflow or cron', async () => {
  const [save, run, crontab, dag] = blocksOf('airflow-and-cron', 4);
  const { shop, warehouse, secrets, urls } = await shopAndWarehouse();
  const home = await tempFolder();
  const folder = join(home, 'etl');
  await mkdir(folder);
  const shell = await shellIn(folder, { ...urls, ...secrets });
  await shell.run(save!);
  const exports = Object.entries(secrets).map(([name, value]) => `export ${name}=${value}\n`);
  await writeFile(join(folder, 'secrets.env'), exports.join(''));
  const byCron = crontab!.replace(/^(\S+ ){5}/, '');
  expect(byCron).toContain(run);
  // cron mails whatever a job prints, so a good run must print nothing.
  expect((await (await shellIn(home, { HOME: home })).run(byCron)).both).toBe('');
  expect((await readFile(join(folder, 'runs.jsonl'), 'utf8')).match(/"status":"succeeded"/g)).toHaveLength(3);

  await shop.sql('DELETE FROM orders');
  await shell.run(/bash_command="(.*)"/.exec(dag!)![1]!);
  expect(await shopRows(warehouse.sql)).toEqual(await shopRows(shop.sql));
});
