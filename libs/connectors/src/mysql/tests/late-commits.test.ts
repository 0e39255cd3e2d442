import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { previewRun } from '#engine';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { Route } from '../../../../../tests/support/route.js';

// With no lookback, only uncommitted rows and the grace period hold the floor.
const mapping = (column) => ({ load: 'incremental_insert', incremental: { column, lookback: 0 } });
const TOTALS = 'SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM _millrace_seen) FROM t';
const INSERT = 'INSERT INTO t () VALUES ()';

/** Millrace reads as a user who may only SELECT. */
async function setUp() {
  const source = await DATABASES.mysql();
  const user = source.name;
  await source.rows(`CREATE USER ${user} IDENTIFIED BY 'reader'; GRANT SELECT ON ${source.name}.* TO ${user};
    CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, changed timestamp(6) DEFAULT now(6), day date)`);
  onTestFinished(() => source.rows(`DROP USER ${user}`));
  const connection = { ...source.connection, user, password: 'reader' };
  const route = new Route({ ...source, connection }, await DATABASES.postgres());
  return { route, source, other: await source.connect() };
}

/** As if every earlier run had been made more than a minute ago. */
const passGracePeriod = ({ target }) =>
  target.sql(`UPDATE _millrace_state SET content = regexp_replace(content, '"fixedAt":\\d+', '"fixedAt":0', 'g')`);

test('an uncommitted row holds the floor however old it is, and arrives once', async () => {
  const { route, source, other } = await setUp();
  await source.rows(INSERT);
  await other.rows(`BEGIN; ${INSERT}`);
  await source.rows(INSERT);
  await route.run(mapping('id'));
  await passGracePeriod(route);
  await route.run(mapping('id'));
  expect(await route.target.sql(TOTALS)).toEqual([['2', '2', '1']]);
  await other.rows('COMMIT');
  expect((await route.run(mapping('id'))).rows.read).toBe(1);
  expect(await route.target.sql(TOTALS)).toEqual([['3', '3', '0']]);
});

test('a row that has its cursor but is not yet written arrives too', async () => {
  const { route, source, other } = await setUp();
  await other.rows('SET timestamp = unix_timestamp() - 30');
  await source.rows(INSERT);
  await route.run(mapping('changed'));
  await route.run(mapping('changed'));
  await other.rows(INSERT);
  expect((await route.run(mapping('changed'))).rows.read).toBe(1);
});

test('a large first load records no row, and still finds the one of an open transaction', async () => {
  const { route, source, other } = await setUp();
  const insert = (thousands) =>
    source.sql(
      `INSERT INTO t (day) SELECT NULL FROM generate_series(1, ${thousands}) AS a (i), generate_series(1, 1000) AS b (j)`,
    );
  await insert(40);
  await other.rows(`BEGIN; ${INSERT}`);
  await insert(15);
  await route.run(mapping('id'));
  expect(await route.target.sql(TOTALS)).toEqual([['55000', '55000', '0']]);
  await other.rows('COMMIT');
  await passGracePeriod(route);
  expect((await route.run(mapping('id'))).rows.read).toBe(1);
  expect(await route.target.sql(TOTALS)).toEqual([['55001', '55001', '0']]);
});

test('a source that always has a transaction open still raises its floor', async () => {
  const { route, source, other } = await setUp();
  for (let round = 0; round < 3; round++) {
    await other.rows(`COMMIT; BEGIN; ${INSERT}`);
    await source.rows(INSERT);
    await route.run(mapping('id'));
    await passGracePeriod(route);
  }
  expect(await route.target.sql(TOTALS)).toEqual([['5', '5', '1']]);
});

test.each(['id', 'changed'])('writers that overlap and roll back lose and double no row, by %s', async (column) => {
  const { route, source } = await setUp();
  let writing = true;
  const writers = [0, 1, 2, 3].map(async (writer) => {
    const session = await source.connect();
    for (let turn = writer; writing; turn++) {
      await session.rows(`BEGIN; ${INSERT}`);
      await sleep(((turn * 37) % 11) * 10 * (writer + 1));
      await session.rows(turn % 5 === 0 ? 'ROLLBACK' : 'COMMIT');
    }
  });
  for (let round = 0; round < 6; round++) {
    await route.run(mapping(column));
    await passGracePeriod(route);
  }
  writing = false;
  await Promise.all(writers);
  await route.run(mapping(column));
  const ids = 'SELECT id FROM t ORDER BY id';
  expect(await route.target.sql(ids)).toEqual(await source.rows(ids));
});

test('plan names a cursor that needs the lookback which was turned off', async () => {
  const { route } = await setUp();
  const risks = async (column) => {
    const mapping = route.mapping({ load: 'incremental_insert', incremental: { column, lookback: 0 } });
    return (await previewRun({ mapping }, route.connections)).risks;
  };
  expect(await risks('id')).toEqual([]);
  expect(await risks('day')).toEqual([expect.stringContaining('lookback is 0')]);
});
