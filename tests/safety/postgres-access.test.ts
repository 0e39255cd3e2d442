import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { expandMapping } from '#engine';
import { createPostgres } from '#testing';
import { after, REALLY_DELETING } from '../support/cdc.js';
import { type Database, DATABASES } from '../support/databases.js';
import { Route, type Settings } from '../support/route.js';
import { EQUAL, verify } from '../support/verify.js';

const TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')";
const HIDE = "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY shown ON t USING (v <> 'b')";

/** A database whose connection logs in as a plain user, while `sql` stays the administrator's. */
async function withPlainLogin(): Promise<Database & { user: string; url: string }> {
  const user = `millrace_test_${randomBytes(6).toString('hex')}`;
  const elsewhere = await createPostgres();
  // After the database has gone, with its grants.
  onTestFinished(() => elsewhere.rows(`DROP ROLE ${user}`).finally(() => elsewhere.drop()));
  const database = await DATABASES.postgres();
  await database.sql(`CREATE ROLE ${user} LOGIN REPLICATION PASSWORD 'secret'; GRANT ALL ON SCHEMA public TO ${user}`);
  const url = Object.assign(new URL(database.url), { username: user, password: 'secret' }).href;
  return { ...database, user, connection: { type: 'postgres', url } };
}

const rowsOf = async ({ target }: Route, table = 't'): Promise<string> =>
  (await target.sql(`SELECT id || v FROM ${table} ORDER BY id`)).join(' ');

test('a load that would lose rows which row-level security hides stops, until it is told to take the visible ones', async () => {
  const route = new Route(await withPlainLogin(), await DATABASES.postgres());
  const { user } = route.source;
  await route.source.sql(`${TABLE}; CREATE VIEW seen WITH (security_invoker) AS SELECT * FROM t;
    CREATE FUNCTION listed() RETURNS SETOF t LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM t; END';
    GRANT SELECT ON t, seen TO ${user}; CREATE PUBLICATION changes FOR TABLE t`);
  await route.run({ load: 'mirror' });
  await route.source.sql(HIDE);
  const cdc = { ...REALLY_DELETING, cdc: { publication: 'changes' } };
  const joined = { connection: undefined, table: undefined, from: [{ alias: 'a', connection: 'from', table: 't' }] };
  const stopped: Settings[] = [
    {},
    { load: 'mirror' },
    { load: 'scd2', target: { table: 'history' } },
    { load: 'incremental_insert', incremental: { column: 'id' } },
    { load: 'upsert', once: { truncateTarget: true } },
    { source: { table: 'seen' } },
    { source: { query: 'SELECT * FROM listed()' } },
    { source: joined, columns: [{ name: 'id', expression: 'a.id' }] },
    cdc,
  ];
  for (const settings of stopped) {
    const { error } = await route.attempt(settings);
    expect(error?.message, JSON.stringify(settings)).toMatch(/policy for table "t".*BYPASSRLS.*source.visibleRowsOnly/);
  }
  expect((await verify(route, { load: 'upsert' }, 'repair')).error?.message).toContain('source.visibleRowsOnly');
  await route.run({ load: 'upsert' });
  expect(await rowsOf(route)).toBe('1a 2b');

  const source = { visibleRowsOnly: true };
  await route.run({ load: 'mirror', source });
  expect(await rowsOf(route)).toBe('1a');
  await route.run({ ...cdc, source });
  await after(route, "UPDATE t SET v = CASE id WHEN 1 THEN 'b' ELSE 'c' END", { ...cdc, source });
  expect(await rowsOf(route)).toBe('2c');
  await after(route, `ALTER ROLE ${user} BYPASSRLS`, { load: 'mirror' });
  expect(await rowsOf(route)).toBe('1b 2c');
});

test('a load into a table with row-level security stops, until it is told to keep to the visible rows', async () => {
  const route = new Route(await DATABASES.postgres(), await withPlainLogin());
  await route.source.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (3, 'c')");
  await route.target.sql(`${TABLE}; ${HIDE}; GRANT ALL ON t TO ${route.target.user}`);
  for (const load of ['full_refresh', 'upsert', 'mirror']) {
    expect((await route.attempt({ load })).error?.message).toMatch(/rows of public.t.*target.visibleRowsOnly/);
  }
  await route.run({ load: 'append' });
  expect(await rowsOf(route)).toBe('1a 2b 3c');
  await route.run({ target: { visibleRowsOnly: true } });
  expect(await rowsOf(route)).toBe('2b 3c');
});

test('several extractors read a table of which only some columns are granted', async () => {
  const route = new Route(await withPlainLogin(), await DATABASES.postgres());
  await route.source.sql(`CREATE TABLE t (secret int PRIMARY KEY, id int UNIQUE, v text);
    INSERT INTO t VALUES (7, 1, 'a'), (8, 2, 'b'); GRANT SELECT (id, v) ON t TO ${route.source.user}`);
  const columns = [{ name: 'secret', enabled: false }];
  const { warnings } = await route.run({ extractors: 2, columns });
  expect([await rowsOf(route), warnings]).toEqual(['1a 2b', []]);

  // With a transaction open, a first incremental load would look at the rows' xmin.
  const writer = new pg.Client(route.source.url);
  await writer.connect();
  onTestFinished(() => writer.end());
  await writer.query("BEGIN; INSERT INTO t VALUES (9, 0, 'late')");
  const incremental = { load: 'incremental_insert', incremental: { column: 'id' }, target: { table: 'log' }, columns };
  await route.run(incremental);
  await writer.query('COMMIT');
  await route.run(incremental);
  expect(await rowsOf(route, 'log')).toBe('0late 1a 2b');
});

test.each(['full_refresh', 'mirror', 'cdc'])(
  'a wildcard keeps each row of a family of tables in its own: %s',
  async (load) => {
    const route = await Route.between('postgres', 'postgres');
    const family = `CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE kid (PRIMARY KEY (id)) INHERITS (t);
    CREATE TABLE parts (id int PRIMARY KEY, v text) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parts DEFAULT`;
    await route.target.sql(family);
    await route.source
      .sql(`${family}; INSERT INTO t VALUES (1, 'a'), (2, 'b'); INSERT INTO kid VALUES (1, 'k'), (2, 'l'), (3, 'm');
    INSERT INTO parts VALUES (1, 'p')`);
    const settings = load === 'cdc' ? REALLY_DELETING : { load };
    const wildcard = route.mapping({ ...settings, source: { table: '*' }, target: { table: '{table}' } });
    const mappings = await expandMapping(wildcard, route.connections);
    for (const change of ['SELECT', "UPDATE ONLY t SET v = 'A' WHERE id = 1; DELETE FROM ONLY t WHERE id = 2"]) {
      await route.source.sql(change);
      for (const { name, source, target } of mappings) await route.run({ ...settings, name, source, target });
    }
    const tables = await Promise.all(['ONLY t', 'kid', 'parts'].map((table) => rowsOf(route, table)));
    expect(tables).toEqual(['1A', '1k 2l 3m', '1p']);
    const { name, source, target } = mappings.at(-1) ?? {};
    expect(await verify(route, { ...settings, name, source, target })).toMatchObject(EQUAL);

    await route.run({ target: { table: 'alone' } });
    expect(await route.target.sql('SELECT count(*) FROM alone')).toEqual([['4']]);
  },
);
