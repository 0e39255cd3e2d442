import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { waitFor, THOROUGH } from '#testing';
import { Follower } from '../support/follower.js';
import { Route } from '../support/route.js';

const all = (table: string, columns = 'id, v'): string => `SELECT ${columns} FROM ${table} ORDER BY id`;

async function twoTables(from = 'postgres'): Promise<{ route: Route; follower: Follower }> {
  const route = await Route.between(from, 'postgres');
  await route.source.sql(`CREATE TABLE a (id int PRIMARY KEY, v int); CREATE TABLE b (id int PRIMARY KEY, v int);
    INSERT INTO a VALUES (1, 1), (2, 2); INSERT INTO b VALUES (1, 1), (2, 2)`);
  const follower = await Follower.start(route, { follow: { interval: '1s' } });
  await follower.waitForEqual(all('a'), all('b'));
  await route.source.sql('UPDATE b SET v = 3');
  await follower.waitForEqual(all('b'));
  return { route, follower };
}

/** Runs the SQL in a transaction that stays open until the returned function is called. */
async function inOpenTransaction(url: string, sql: string): Promise<() => Promise<unknown>> {
  const client = new pg.Client({ connectionString: url }).on('error', () => undefined);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`BEGIN; ${sql}`);
  return () => client.query('COMMIT');
}

test.each(THOROUGH ? ['postgres', 'mysql'] : ['postgres'])(
  'a new column, a TRUNCATE, a new and a dropped table in %s are followed',
  async (from) => {
    const { route, follower } = await twoTables(from);
    await route.source.sql('ALTER TABLE a ADD COLUMN w int; UPDATE a SET w = 7 WHERE id = 1');
    await follower.waitForEqual(all('a', 'id, v, w'));
    await route.source.sql('TRUNCATE TABLE a; INSERT INTO a VALUES (3, 3, 3); UPDATE b SET v = 0');
    await follower.waitForEqual(all('a', 'id, v, w'), all('b'));
    await route.source.sql('CREATE TABLE c (id int PRIMARY KEY, v int); INSERT INTO c VALUES (1, 1)');
    await follower.waitForEqual(all('c'));
    await route.source.sql('UPDATE c SET id = 2; DELETE FROM b WHERE id = 1');
    await follower.waitForEqual(all('c'), all('b'));
    await waitFor('the status', () => follower.status?.tables === 3);
    await route.source.sql('DROP TABLE a; UPDATE c SET v = 2');
    await follower.waitForEqual(all('c'));
    await waitFor(
      'the table to be forgotten',
      () => follower.status?.tables === 2 && follower.status.state === 'following',
    );
    await follower.stop();
    // Another test's statement in a shared binary log can give every table a run.
    if (from === 'postgres') expect(follower.runs.filter(({ mapping }) => mapping === 'm.b')).toHaveLength(1);
    expect(follower.status).toMatchObject({ state: 'following', tables: 2, errors: [] });
  },
);

test('a table that is being rewritten holds up no other', async () => {
  const { route, follower } = await twoTables();
  // The change is committed just before the lock is taken, so that a batch is likely to wait for it.
  const rewrite = 'UPDATE a SET v = 5; COMMIT; BEGIN; ALTER TABLE a ALTER v TYPE bigint USING v * 10000000000';
  const endRewrite = await inOpenTransaction(route.source.url, rewrite);
  await route.source.sql('UPDATE b SET v = 9');
  await follower.waitForEqual(all('b'));
  await endRewrite();
  await route.source.sql('INSERT INTO a VALUES (3, 3)');
  await follower.waitForEqual(all('a'));
});

test('a row that the target refuses stops its own table only, until the cause is gone', async () => {
  const { route, follower } = await twoTables();
  await route.target.sql('ALTER TABLE a ADD CONSTRAINT small CHECK (v < 100)');
  await route.source.sql('UPDATE a SET v = 100 WHERE id = 1; UPDATE b SET v = 100');
  await follower.waitForEqual(all('b'));
  await waitFor('the error', () => follower.status?.state === 'retrying');
  expect(follower.status?.errors).toMatchObject([{ mapping: 'm.a', message: expect.stringContaining('small') }]);
  await route.target.sql('ALTER TABLE a DROP CONSTRAINT small');
  await follower.waitForEqual(all('a'));
});

test('a load with no log is run again after each interval, beside the stream', async () => {
  const route = await Route.between('postgres', 'postgres');
  await route.source.sql('CREATE TABLE a (id int PRIMARY KEY, v int); CREATE TABLE b (id int, v int)');
  const overrides = [{ tables: ['b'], load: 'full_refresh' }];
  const follower = await Follower.start(route, { follow: { interval: '1s' }, options: {}, overrides });
  await follower.waitForEqual(all('a'), all('b'));
  await route.source.sql('INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 1)');
  await follower.waitForEqual(all('a'), all('b'));
  expect(follower.runs.filter(({ mapping }) => mapping === 'm.a')).toHaveLength(1);
});
