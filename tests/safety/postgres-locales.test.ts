import { existsSync } from 'node:fs';
import { chmod } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createPostgres, startPostgresWith } from '#testing';
import { disposableFolder } from '../support/harness/disposable-folder.js';
import { runToSuccess } from '../support/harness/watched-process.js';
import { type Database, DATABASES } from '../support/databases.js';
import { counts, Route } from '../support/route.js';
import { EQUAL, verify } from '../support/verify.js';

const LOCALE_SOURCES = '/usr/share/i18n/locales';

async function createDatabase(options: Parameters<typeof createPostgres>[0]): Promise<Database> {
  const database = await createPostgres(options);
  onTestFinished(() => database.drop());
  return { connection: { type: 'postgres', url: database.url }, sql: (sql) => database.rows(sql) };
}

/** The locales are compiled for this server alone, so the machine need not have them. */
async function serverWithLocales(locales: string[]): Promise<string> {
  const folder = disposableFolder(join(tmpdir(), 'millrace-locales-'));
  onTestFinished(() => folder.remove());
  await chmod(folder.path, 0o755);
  for (const locale of locales) {
    await runToSuccess('localedef', ['-i', locale, '-f', 'UTF-8', join(folder.path, `${locale}.UTF-8`)]);
  }
  return startPostgresWith({ env: { LOCPATH: folder.path } }, onTestFinished);
}

test.skipIf(!existsSync(LOCALE_SOURCES))('money keeps its amount between databases with other locales', async () => {
  const server = await serverWithLocales(['ja_JP', 'de_DE']);
  const inLocale = async (locale: string): Promise<Database> => {
    const database = await createDatabase({ server });
    const [[name] = []] = await database.sql('SELECT current_database()');
    await database.sql(`ALTER DATABASE ${name} SET lc_monetary = '${locale}.UTF-8'`);
    await database.sql('CREATE TABLE t (id int PRIMARY KEY, price money, prices money[])');
    return database;
  };
  const [yen, euros] = [await inLocale('ja_JP'), await inLocale('de_DE')];
  const amounts = (table = 't'): string => `SELECT price::numeric::float8, prices[1]::numeric::float8 FROM ${table}`;
  await yen.sql('INSERT INTO t VALUES (1, 1500, ARRAY[7::money])');

  const route = new Route(yen, euros);
  await route.run({ load: 'upsert' });
  await route.run({ target: { table: 'made' } });
  expect([await euros.sql(amounts()), await euros.sql(amounts('made'))]).toEqual([[['1500', '7']], [['1500', '7']]]);
  expect((await route.run({ load: 'upsert' })).rows).toEqual(counts({ read: 1, unchanged: 1 }));
  expect(await verify(route, { load: 'upsert', columns: [{ name: 'prices', enabled: false }] })).toMatchObject(EQUAL);

  await euros.sql('UPDATE t SET price = 1234.56');
  const declared = { target: { table: 'declared' }, columns: [{ name: 'price', type: 'money' }] };
  await new Route(euros, euros).run(declared);
  expect(await euros.sql(`${amounts('declared')} WHERE pg_typeof(price) = 'money'::regtype`)).toEqual([
    ['1234.56', '7'],
  ]);
  const warehouse = await DATABASES.duckdb();
  await new Route(euros, warehouse).run();
  expect(await warehouse.sql('SELECT sum(price) FROM t')).toEqual([['1234.56']]);
  expect((await new Route(euros, yen).attempt()).error?.message).toMatch(/price.*1234.56/);
});

test('a byte that is not UTF-8 is reported with its table and column, and the advice loads it', async () => {
  const source = await createDatabase({ encoding: 'SQL_ASCII' });
  await source.sql(
    `CREATE TABLE t (id int, fine text, city text); INSERT INTO t VALUES (1, 'a', 'K' || chr(246) || 'ln')`,
  );
  for (const target of [await DATABASES.postgres(), await DATABASES.duckdb()]) {
    const route = new Route(source, target);
    const message = String((await route.attempt()).error?.message);
    expect(message).toMatch(/column "city" of table "t" .*0xf6/);
    await route.run({ columns: [{ name: 'city', expression: message.split('"columns": ')[1] }] });
    expect(await target.sql('SELECT city FROM t')).toEqual([['Köln']]);
  }
});
