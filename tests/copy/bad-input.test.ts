import { randomBytes } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadProject } from '#project';
import { saveCopy } from '#project/copy';
import { freePort, millrace, tempFolder } from '#testing';
import { DATABASES } from '../support/databases.js';
import { Route } from '../support/route.js';
import { postgresRows } from '../support/harness/create-postgres.js';
import { serverUrl } from '../support/harness/test-run.js';
import { copy, FEEDS, prepare, SHOP } from './copying.js';

const TABLES = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'";
const messageOf = (attempt: Promise<unknown>) =>
  attempt.then(
    () => 'no error',
    ({ message }: Error) => message,
  );

test('a slip in a URL is named at either end, and its password is never shown', async () => {
  const [folder, shop] = [await tempFolder(), await DATABASES.postgres()];
  const host = `127.0.0.1:${await freePort()}`;
  const passwords = [
    'zebra',
    'zebra/quagga',
    '12/quagga',
    'zebra@quagga',
    'zebra#quagga',
    'zebra?x=quagga',
    '12?x=quagga',
    'zebra%quagga',
    "zebra' quagga",
  ];
  const forms = [
    ...[
      'postgres://',
      'mysql://',
      'postgress://',
      'postgres:/',
      'postgres//',
      'jdbc:postgresql://',
      ' postgres://',
      '',
    ].map((start) => (password) => `${start}etl:${password}@${host}/shop`),
    (password) => `postgres://etl:${password}@${host}x/shop`,
    (password) => `postgres://etl@${host}/shop?password=${password}`,
    (password) => `host=127.0.0.1 password=${password}`,
  ];
  for (const url of forms.flatMap((form) => passwords.map(form))) {
    for (const message of [
      await messageOf(prepare(url, join(folder, 'x.duckdb'))),
      await messageOf(prepare(join(folder, '/'), url)),
    ]) {
      expect(message, url).toMatch(/^(the|connection) "?(source|target)/);
      expect(message, url).not.toMatch(/zebra|quagga/);
    }
  }
  expect(await readdir(folder)).toEqual([]);
  await expect(prepare(`postgress://${host}/shop`, shop.url)).rejects.toThrow('did you mean "postgres"?');
  await expect(prepare('', shop.url)).rejects.toThrow('is its variable set?');

  const { code, stderr } = await millrace(['copy', 'a.csv', 'b.csv', `--into=postgres://etl:zebra@${host}/shop`]);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringMatching(/^(?!.*zebra).*unknown option '--into/s) });
});

test('a missing database, table or schema, and a source that is its own target, are named before any change', async () => {
  const [shop, target, mysql] = [await DATABASES.postgres(), await DATABASES.postgres(), await DATABASES.mysql()];
  await shop.sql(SHOP);
  await mysql.rows('CREATE TABLE t (id int)');
  for (const [from, to, more, cause] of [
    [`${shop.url}_gone`, target.url, {}, /"source".*_gone" does not exist/],
    [shop.url, `${mysql.url}_gone`, {}, /"target".*_gone/],
    [serverUrl('mysql'), target.url, {}, /names no database/],
    [shop.url, shop.url.replace('postgres:', 'postgresql:'), { replace: true }, /source and the target are the same/],
    [shop.url, target.url, { tables: ['orders', 'costumers'] }, /"costumers"; did you mean "customers"/],
    [shop.url, target.url, { schemas: ['sales'] }, /no schema "sales"/],
    [shop.url, target.url, { targetTable: 'one' }, /takes one table, but the source has 3/],
    [shop.url, { location: target.url, settings: { pasword: 'x' } }, {}, /nearest valid key is "password"/],
  ] as const) {
    await expect(copy(from, to, more as object)).rejects.toThrow(cause);
  }
  expect(await target.sql(TABLES)).toEqual([]);
});

test('a missing grant is named before a table or a slot is made, and an odd password is saved as a variable', async () => {
  const [user, password] = [`copy_${randomBytes(4).toString('hex')}`, 'p@ss/w#rd%${X}'];
  await postgresRows(serverUrl('postgres'), `CREATE ROLE ${user} LOGIN PASSWORD '${password}'`);
  onTestFinished(async () => void (await postgresRows(serverUrl('postgres'), `DROP ROLE ${user}`)));
  const [shop, target, mysql] = [await DATABASES.postgres(), await DATABASES.postgres(), await DATABASES.mysql()];
  await mysql.rows(
    `CREATE USER ${user} IDENTIFIED BY '${password}'; GRANT SELECT, INSERT ON ${mysql.name}.* TO ${user}`,
  );
  onTestFinished(async () => void (await mysql.rows(`DROP USER ${user}`)));
  await shop.sql(`${SHOP}; GRANT SELECT ON customers, visits TO ${user}`);
  const as = (url: string) =>
    Object.assign(new URL(url), { username: user, password: encodeURIComponent(password) }).href;

  await expect(copy(as(shop.url), target.url)).rejects.toThrow(/permission denied.*orders/);
  await expect(copy(as(shop.url), target.url, { tables: ['customers'], follow: true })).rejects.toThrow(/REPLICATION/);
  await expect(copy(shop.url, as(target.url), { follow: true })).rejects.toThrow('CREATE ON SCHEMA public');
  await expect(copy(shop.url, as(mysql.url))).rejects.toThrow(/granted CREATE, UPDATE, DELETE/);
  await shop.sql(`GRANT SELECT (id) ON orders TO ${user}`);
  await expect(copy(as(shop.url), target.url)).rejects.toThrow(/orders.*total/);
  await shop.sql(`GRANT SELECT ON orders TO ${user}; ALTER TABLE orders ENABLE ROW LEVEL SECURITY`);
  await expect(copy(as(shop.url), target.url)).rejects.toThrow(/orders.*row-level security/);
  expect([await target.sql(TABLES), await mysql.rows('SHOW TABLES'), await shop.sql(FEEDS)]).toEqual([[], [], []]);

  // MySQL does not even list a table that the login has no grant on.
  await mysql.rows(`${SHOP}; REVOKE ALL ON ${mysql.name}.* FROM ${user}; GRANT SELECT ON visits TO ${user}`);
  await expect(copy(as(mysql.url), target.url)).rejects.toThrow(/granted SELECT ON .*--table/);
  expect(Object.keys(await copy(as(mysql.url), target.url, { tables: ['*'] }))).toEqual(['visits']);
  const hidden = new Route({ ...mysql, connection: { ...mysql.connection, url: as(mysql.url) } }, target);
  expect((await hidden.attempt({ source: { table: 'orders' } })).error?.message).toContain('lacks SELECT on it');

  const file = join(await tempFolder(), 'shop.json');
  const inQuery = Object.assign(new URL(target.url), {
    password: '',
    search: `password=${new URL(target.url).password}`,
  });
  const variables = await saveCopy(await prepare(as(shop.url), inQuery.href, { tables: ['customers'] }), file);
  expect(variables).toEqual(['SOURCE_PASSWORD', 'TARGET_URL_SECRET']);
  expect(await readFile(file, 'utf8')).not.toMatch(new RegExp(`p(@|%40)ss|${new URL(target.url).password}`));
  vi.stubEnv('SOURCE_PASSWORD', password).stubEnv('TARGET_URL_SECRET', new URL(target.url).password);
  expect((await loadProject(file)).connections).toMatchObject({ source: { password }, target: { url: inQuery.href } });
});
