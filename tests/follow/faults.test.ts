import { expect, test } from 'vitest';
import { waitFor } from '#testing';
import { Follower } from '../support/follower.js';
import { Route } from '../support/route.js';
import { TcpProxy } from '../support/tcp-proxy.js';

const ROWS = 'SELECT id, v FROM t ORDER BY id';

async function oneTable(): Promise<Route> {
  const route = await Route.between('postgres', 'postgres');
  await route.source.sql('CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)');
  return route;
}

test('after a lost reply to a commit, and cut links, it goes on with no reload and no doubled version', async () => {
  const route = await oneTable();
  const [from, to] = [await TcpProxy.to(route.source.url), await TcpProxy.to(route.target.url)];
  [route.source.connection.url, route.target.connection.url] = [from.url, to.url];
  const follower = await Follower.start(route, { load: 'scd2', scd: { changes: 'cdc' }, options: {} });
  const versions = async (): Promise<string> => (await route.target.sql('SELECT v FROM t ORDER BY v')).join();
  await waitFor('the first load', () => follower.runs.length > 0);
  await route.source.sql('UPDATE t SET v = 2');
  await waitFor('a batch', () => follower.status?.batches === 1);

  to.withholdRepliesAfter(/COMMIT\b/);
  await route.source.sql('UPDATE t SET v = 3');
  await waitFor('the commit', async () => (await versions()) === '1,2,3');
  to.goDown();
  await route.source.sql('UPDATE t SET v = 4');
  await waitFor('lag', () => follower.status?.state === 'retrying' && follower.status.lagSeconds > 0.5);
  from.goDown();
  for (const proxy of [from, to]) proxy.restore();
  await waitFor('the last version', async () => (await versions()).endsWith('4'));
  expect(await versions()).toBe('1,2,3,4');
  expect(follower.runs).toHaveLength(1);
});

test('two followers of one mapping leave a right target', async () => {
  const route = await oneTable();
  const followers = [await Follower.start(route), await Follower.start(route)];
  await followers[0].waitForEqual(ROWS);
  for (let id = 2; id < 6; id++) {
    await route.source.sql(
      `INSERT INTO t VALUES (${id}, 0); UPDATE t SET v = v + 1; DELETE FROM t WHERE id = ${id - 2}`,
    );
    await followers[0].waitForEqual(ROWS);
  }
});

test('rows that the target loses come back with the next change', async () => {
  const route = await oneTable();
  const follower = await Follower.start(route);
  await follower.waitForEqual(ROWS);
  await route.source.sql('INSERT INTO t VALUES (2, 2)');
  await follower.waitForEqual(ROWS);
  await route.target.sql('TRUNCATE t');
  await route.source.sql('INSERT INTO t VALUES (3, 3)');
  await follower.waitForEqual(ROWS);
});
