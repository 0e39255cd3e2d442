import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES } from '../support/databases.js';
import { counts, Route } from '../support/route.js';

/** The databases that can have several writers, and how each assigns cursors. */
const SOURCES = {
  postgres: {
    table: 'CREATE TABLE t (id serial PRIMARY KEY, changed timestamptz NOT NULL DEFAULT now(), k int, v int)',
    user: (name) => `CREATE ROLE ${name} LOGIN PASSWORD '${name}'; GRANT SELECT ON t TO ${name}`,
    dropUser: (name) => `DROP OWNED BY ${name}; DROP ROLE ${name}`,
    async connect({ url }) {
      const client = new pg.Client(url);
      await client.connect();
      return { rows: (sql) => client.query(sql), close: () => client.end() };
    },
  },
  mysql: {
    table:
      'CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, changed datetime NOT NULL DEFAULT CURRENT_TIMESTAMP, k int, v int)',
    user: (name) => `CREATE USER ${name} IDENTIFIED BY '${name}'; GRANT SELECT ON t TO ${name}`,
    dropUser: (name) => `DROP USER ${name}`,
    connect: (database) => database.connect(),
  },
};

describe.each(Object.keys(SOURCES))('from %s, for a user who may only SELECT', (from) => {
  async function setUp() {
    const { table, user, dropUser, connect } = SOURCES[from];
    const source = await DATABASES[from]();
    const url = new URL(source.url);
    url.username = url.password = `reader_${url.pathname.slice(-12)}`;
    await source.sql(`${table}; ${user(url.username)}`);
    onTestFinished(async () => void (await source.sql(dropUser(url.username))));
    const route = new Route(
      { ...source, connection: { ...source.connection, url: url.href } },
      await DATABASES.postgres(),
    );
    const writer = async () => {
      const session = await connect(source);
      onTestFinished(() => session.close());
      return session;
    };
    return { route, writer };
  }

  test('a row that commits after a higher one has been loaded arrives once', async () => {
    const { route, writer } = await setUp();
    const mapping = { load: 'incremental_insert', incremental: { column: 'id' } };
    const slow = await writer();
    await slow.rows('BEGIN; INSERT INTO t (v) VALUES (10)');
    await route.source.sql('INSERT INTO t (v) VALUES (11)');
    expect(await route.run(mapping)).toMatchObject({ rows: { read: 1 }, watermark: '2' });
    expect((await route.run(mapping)).rows).toEqual(counts({}));
    await slow.rows('COMMIT');
    expect(await route.run(mapping)).toMatchObject({ rows: { read: 1 }, watermark: '2' });
    expect((await route.run(mapping)).rows).toEqual(counts({}));
    expect(await route.target.sql('SELECT v FROM t ORDER BY v')).toEqual([['10'], ['11']]);
  });

  test('a late row does not overwrite a newer one with its key', async () => {
    const { route, writer } = await setUp();
    const mapping = { load: 'incremental_upsert', key: ['k'], incremental: { column: 'id' } };
    const slow = await writer();
    await slow.rows('BEGIN; INSERT INTO t (k, v) VALUES (1, 10), (2, 10)');
    await route.source.sql('INSERT INTO t (k, v) VALUES (1, 11)');
    await route.run(mapping);
    await slow.rows('COMMIT');
    expect((await route.run(mapping)).rows).toEqual(counts({ read: 2, inserted: 1, skipped: 1 }));
    expect(await route.target.sql('SELECT k, v FROM t ORDER BY k')).toEqual([
      ['1', '11'],
      ['2', '10'],
    ]);
  });

  test('with overlapping writers and rollbacks, no row is lost and none doubled', async () => {
    const { route, writer } = await setUp();
    // With no key and few values, many rows are identical.
    const mappings = [
      { name: 'by_id', incremental: { column: 'id' }, extractors: 2, split: { column: 'id' } },
      { name: 'by_time', incremental: { column: 'changed' }, source: { query: 'SELECT changed, v FROM t' } },
    ].map((mapping) => ({ ...mapping, load: 'incremental_insert', target: { table: mapping.name } }));
    const transaction = fc.record({
      values: fc.array(fc.nat(2), { minLength: 1, maxLength: 3 }),
      holdMs: fc.constantFrom(0, 5, 20, 100, 400, 2500),
      end: fc.constantFrom('COMMIT', 'COMMIT', 'COMMIT', 'ROLLBACK'),
    });
    let writing = true;
    const writers = Array.from({ length: 6 }, async (_, seed) => {
      const session = await writer();
      for (const { values, holdMs, end } of fc.sample(transaction, { seed, numRuns: 5000 })) {
        if (!writing) break;
        await session.rows(`BEGIN; INSERT INTO t (v) VALUES ${values.map((value) => `(${value})`)}`);
        await sleep(holdMs);
        await session.rows(end);
      }
    });
    const runAll = () => Promise.all(mappings.map((mapping) => route.run(mapping)));
    try {
      for (let round = 0; round < 5; round++) await runAll();
    } finally {
      writing = false;
      await Promise.all(writers);
    }
    await runAll();
    const byValue = (table) => `SELECT v, count(*) FROM ${table} GROUP BY v ORDER BY v`;
    expect(await route.target.sql('SELECT id FROM by_id ORDER BY id')).toEqual(
      await route.source.sql('SELECT id FROM t ORDER BY id'),
    );
    expect(await route.target.sql(byValue('by_time'))).toEqual(await route.source.sql(byValue('t')));
  });
});
