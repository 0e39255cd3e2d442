import { expect, onTestFinished, test } from 'vitest';
import { createMysql, startMysqlWith } from '#testing';
import { DATABASES } from '../support/databases.js';
import { Route } from '../support/route.js';

test('loads work on a server that folds table names and requires primary keys', async () => {
  const server = await startMysqlWith(['--sql-require-primary-key=ON'], onTestFinished, ['--lower-case-table-names=1']);
  const { url, rows } = await createMysql(server);
  const route = new Route(await DATABASES.postgres(), { connection: { type: 'mysql', url }, sql: rows });
  await route.source.sql('CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2)');
  const insert = {
    load: 'incremental_insert',
    incremental: { column: 'id', operator: '>=' },
    target: { table: 'T' },
    rejects: { table: 'Bad' },
  };
  const history = { name: 'history', load: 'scd2', target: { table: 'History' } };
  for (const settings of [insert, insert, history]) await route.run(settings);

  // As an earlier release left it after its first run.
  for (const suffix of ['state', 'seen', 'ledger']) {
    await rows(`UPDATE _millrace_${suffix} SET target_table = DATABASE() || '.T' WHERE target_table LIKE '%.t'`);
  }
  await route.source.sql('UPDATE t SET v = 3 - v; INSERT INTO t VALUES (3, 3)');
  for (const settings of [insert, insert, history]) await route.run(settings);
  expect((await rows('SELECT * FROM t ORDER BY id')).map((row) => row.slice(0, -2)).join(' ')).toBe('1,1 2,2 3,3');
  expect(await rows('SELECT count(*) FROM history')).toEqual([['5']]);

  await route.run({ ...insert, once: { recreateTarget: true } });
  expect((await rows('SELECT id, v FROM t ORDER BY id')).join(' ')).toBe('1,2 2,1 3,3');
});
