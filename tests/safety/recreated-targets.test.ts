import { expect, test } from 'vitest';
import { rollsBackDdl } from '#kits/database/old-table';
import { waitFor } from '#testing';
import { MysqlWriter } from '../../libs/connectors/src/mysql/writer.js';
import { PostgresWriter } from '../../libs/connectors/src/postgres/writer.js';
import { DATABASES } from '../support/databases.js';
import { Estate } from '../support/estate.js';
import { Route } from '../support/route.js';
import { TcpProxy } from '../support/tcp-proxy.js';

const SYSTEMS = ['postgres', 'mysql', 'duckdb'] as const;
const INSERT = { load: 'incremental_insert', incremental: { column: 'id' } };
const RECREATE = { ...INSERT, once: { recreateTarget: true } };

const ids = async ({ target }: Route): Promise<string> => (await target.sql('SELECT id FROM t ORDER BY id')).join(' ');

/** The target holds rows 1 and 2. The source has lost row 1 and gained row 3 since. */
async function loadAndChange(route: Route): Promise<void> {
  await route.source.sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)');
  await route.run(INSERT);
  await route.source.sql('UPDATE t SET id = 3 WHERE id = 1');
}

test.each(SYSTEMS)('a recreate that fails in %s leaves the table and its watermark', async (to) => {
  const route = await Route.between('postgres', to);
  await loadAndChange(route);
  expect((await route.attempt({ ...RECREATE, postSql: 'SELECT missing FROM t' })).status).toBe('failed');
  expect(await ids(route)).toBe('1 2');
  expect((await route.run(INSERT)).rows.read).toBe(1);
  await route.run(RECREATE);
  expect(await ids(route)).toBe('2 3');
  const others = `SELECT table_name FROM information_schema.tables WHERE table_name LIKE '_millrace___%' AND length(table_name) > 30`;
  expect(await route.target.sql(others)).toEqual([]);
});

test('after a recreate in MySQL is cut off, the next run puts the old table back', async () => {
  const route = new Route(await DATABASES.postgres(), await DATABASES.mysql());
  await loadAndChange(route);
  const proxy = await TcpProxy.to(route.target.url);
  const proxied = new Route(route.source, { ...route.target, connection: { type: 'mysql', url: proxy.url } });
  const cutOff = proxied.attempt({ ...RECREATE, postSql: 'DO SLEEP(60)', options: { retries: 0 } });
  const sleeper = `SELECT id FROM information_schema.processlist WHERE db = '${route.target.name}' AND info LIKE 'DO SLEEP%'`;
  const id = await waitFor('the load to be under way', async () => (await route.target.rows(sleeper))[0]?.[0]);
  proxy.goDown();
  await route.target.rows(`KILL ${id}`).catch(() => undefined);
  expect((await route.run(INSERT)).rows.read).toBe(1);
  proxy.restore();
  expect((await cutOff).status).toBe('failed');
  expect(await ids(route)).toBe('1 2 3');
});

test.each(SYSTEMS)('in an atomic workflow on %s, views give the rows of an earlier mapping', async (to) => {
  const estate = await Estate.of({ shop: 'postgres', dw: to });
  await estate.databases.shop.sql('CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2)');
  await estate.databases.dw.sql(
    'CREATE TABLE t (id int); CREATE VIEW v AS SELECT id FROM t; CREATE VIEW w AS SELECT id * 10 AS id FROM v',
  );
  const copy = { name: 'copy', source: { connection: 'shop', table: 't' }, target: { connection: 'dw' } };
  const reading = (name: string, source: object): object => ({
    name,
    source: { connection: 'dw', ...source },
    target: { connection: 'dw', table: name },
  });
  const runs = await estate.attempt([copy, reading('a', { table: 'v' }), reading('b', { query: 'SELECT id FROM w' })]);
  expect(runs.map(({ error }) => error)).toEqual([null, null, null]);
  expect(await estate.rows('dw', 'SELECT id FROM a UNION ALL SELECT id FROM b')).toEqual(['1', '10', '2', '20']);

  estate.configs.again = estate.databases.dw.connection;
  const [, elsewhere] = await estate.attempt([copy, reading('c', { connection: 'again', table: 't' })]);
  expect(elsewhere?.error?.message).toContain('read it through connection "dw"');

  const appending = ['one', 'two'].map((name) => ({ ...copy, name, load: 'append' }));
  await estate.attempt(appending, { recreateTarget: true });
  expect(await estate.rows('dw', 'SELECT id FROM v')).toEqual(['1', '1', '2', '2']);
});

test('trying tells a database that rolls back DDL from one that does not, and leaves no table', async () => {
  const [postgres, mysql] = [await DATABASES.postgres(), await DATABASES.mysql()];
  const sessions = [new PostgresWriter(postgres.connection), new MysqlWriter(mysql.connection)];
  const found = [];
  for (const session of sessions) {
    await session.open();
    const [schema] = await session.catalog.searchPath();
    found.push(await rollsBackDdl(session, schema), ...(await session.catalog.tables(schema)));
    await session.close();
  }
  expect(found).toEqual([true, false]);
});
