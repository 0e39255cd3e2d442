import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createPostgres, startPostgresWith, waitFor } from '#testing';
import { REALLY_DELETING } from '../../../../../tests/support/cdc.js';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { Route } from '../../../../../tests/support/route.js';

const INSERT = 'INSERT INTO t DEFAULT VALUES';

// The server is the test's own, since any DDL on it would hide the fault.
test('a table that is published while another table makes their slot loses no change', async () => {
  const { url, rows } = await createPostgres({ server: await startPostgresWith({}, onTestFinished) });
  const route = new Route({ connection: { type: 'postgres', url }, sql: rows }, await DATABASES.postgres());
  const settings = { ...REALLY_DELETING, cdc: { slot: 'shared' } };
  await rows('CREATE TABLE t (id serial PRIMARY KEY)');
  const beginWriting = async () => {
    const client = new pg.Client(url).on('error', () => undefined);
    await client.connect();
    await client.query(`BEGIN; ${INSERT}`);
    const [{ id }] = (await client.query('SELECT pg_current_xact_id()::text AS id')).rows;
    const waiters = `SELECT 1 FROM pg_locks WHERE NOT granted AND transactionid::text = '${id}'`;
    return {
      isAwaited: () => waitFor('the slot to wait', async () => (await rows(waiters)).length),
      commit: () => client.query('COMMIT').finally(() => client.end()),
    };
  };

  // A new slot waits twice for open transactions. The publication commits during the first wait.
  const first = await beginWriting();
  const slot = rows(`SELECT pg_create_logical_replication_slot('shared', 'pgoutput')`);
  await first.isAwaited();
  const second = await beginWriting();
  let isLoaded = false;
  const loading = route.run(settings).finally(() => (isLoaded = true));
  await waitFor('the publication', async () => (await rows('SELECT 1 FROM pg_publication')).length);
  await first.commit();
  await second.isAwaited();
  const third = await beginWriting();
  await second.commit();
  await slot;
  await third.commit();
  while (!isLoaded) await rows(INSERT);
  await loading;

  await route.run(settings);

  const all = 'SELECT id FROM t ORDER BY id';
  expect(await route.target.sql(all)).toEqual(await rows(all));
});
