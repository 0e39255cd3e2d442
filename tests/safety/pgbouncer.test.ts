import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { findPgbouncer, startPgbouncer } from '#testing';
import { CDC } from '../support/cdc.js';
import { type Database, DATABASES } from '../support/databases.js';
import { Route } from '../support/route.js';
import { EQUAL, verify } from '../support/verify.js';

const command = await findPgbouncer();

const TABLE = String.raw`CREATE TABLE t (id int PRIMARY KEY, at timestamptz, ratio float8, bytes bytea, span interval, v text);
  INSERT INTO t SELECT n, '2024-02-03 04:05:06+00', 0.1::float8 + 0.2, decode('00ff', 'hex'), '-1 day 2 hours', E'a\\b' FROM generate_series(1, 2000) n`;
const ROWS = `SET extra_float_digits = 3; SELECT id, extract(epoch FROM at), ratio, bytes, span, v FROM t ORDER BY id`;

/** A database behind PgBouncer, whose defaults would spoil any value that is read or written without Millrace's settings. */
async function pooledDatabase(...more: string[]): Promise<Database & { url: string }> {
  const database = await DATABASES.postgres();
  const defaults = [
    "DateStyle = 'SQL, DMY'",
    'extra_float_digits = -3',
    'bytea_output = escape',
    "statement_timeout = '1h'",
  ];
  const name = new URL(database.url).pathname.slice(1);
  await database.sql([...defaults, ...more].map((setting) => `ALTER DATABASE ${name} SET ${setting}`).join(';'));
  const url = await startPgbouncer(String(command), database.url, onTestFinished);
  return { ...database, url, connection: { type: 'postgres', url } };
}

/** Runs the statement on each of more server connections than a run uses, and gives the distinct rows. */
async function acrossPool(url: string, sql: string): Promise<string[]> {
  const clients = Array.from({ length: 10 }, () => new pg.Client(url));
  try {
    await Promise.all(clients.map((client) => client.connect().then(() => client.query('BEGIN'))));
    const results = await Promise.all(clients.map((client) => client.query(sql)));
    await Promise.all(clients.map((client) => client.query('COMMIT')));
    return [...new Set(results.flatMap(({ rows }) => rows.map((row) => JSON.stringify(row))))].sort();
  } finally {
    await Promise.all(clients.map((client) => client.end()));
  }
}

describe.skipIf(command === null)('through PgBouncer in transaction mode', () => {
  test('loads are right, and no server connection of either pool is changed', async () => {
    const route = new Route(await pooledDatabase(), await pooledDatabase());
    await route.source.sql(TABLE);
    const settingsOfPools = (): Promise<string[][]> =>
      Promise.all(
        [route.source, route.target].map(({ url }) => acrossPool(url, 'SELECT name, setting FROM pg_settings')),
      );
    const before = await settingsOfPools();

    await route.run({ extractors: 3, preSql: ["SET work_mem = '7MB'"] });
    await route.source.sql("UPDATE t SET v = 'changed' WHERE id = 1; DELETE FROM t WHERE id = 2");
    const { rows, warnings } = await route.run({ load: 'mirror', extractors: 3, postSql: ['VACUUM t'] });
    expect([rows.updated, rows.deleted, warnings]).toEqual([1, 1, []]);
    expect(await verify(route, { load: 'mirror' })).toMatchObject(EQUAL);
    await route.run({ name: 'all', target: { table: 'copy' } });
    expect(await route.target.sql(ROWS.replace('FROM t', 'FROM copy'))).toEqual(await route.source.sql(ROWS));
    const growing = {
      name: 'growing',
      load: 'incremental_insert',
      incremental: { column: 'id' },
      target: { table: 'log' },
    };
    await route.run(growing);
    await route.source.sql('INSERT INTO t (id) VALUES (2001)');
    expect((await route.run(growing)).rows.inserted).toBe(1);
    expect(await settingsOfPools()).toEqual(before);
  });

  test('values are exact as text too, and the source is still only read', async () => {
    const source = await pooledDatabase('standard_conforming_strings = off');
    await source.sql(`${TABLE}; CREATE SEQUENCE counter`);
    const connection = { type: 'postgres', url: source.url, maxConnections: 1 } as const;
    const route = new Route({ ...source, connection }, await DATABASES.duckdb());
    await route.run({ source: { filter: String.raw`v = 'a\b'` } });
    expect(await route.target.sql('SELECT DISTINCT epoch("at"), ratio, hex(bytes), count(*) OVER () FROM t')).toEqual([
      ['1706933106', '0.30000000000000004', '00FF', '2000'],
    ]);
    const writing = await route.attempt({
      source: { query: "SELECT nextval('counter') AS n" },
      target: { table: 'n' },
    });
    expect(writing.error?.message).toContain('read-only transaction');
  });

  test('cdc works if the pooler passes on replication, and otherwise stops before it makes a slot', async () => {
    const route = new Route(await pooledDatabase(), await DATABASES.postgres());
    await route.source.sql(TABLE);
    const replication = new pg.Client({ connectionString: route.source.url, ...{ replication: 'database' } });
    const passesReplication = await replication.connect().then(
      () => replication.end().then(() => true),
      () => false,
    );
    const { error } = await route.attempt(CDC);
    if (passesReplication) {
      await route.source.sql('DELETE FROM t WHERE id = 1');
      expect([error, (await route.run(CDC)).rows.deleted]).toEqual([null, 1]);
    } else {
      expect(error?.message).toMatch(/pooler that does not pass on replication.*the server's own host and port/);
      expect(await route.source.sql('SELECT FROM pg_replication_slots WHERE database = current_database()')).toEqual(
        [],
      );
    }
  });
});
