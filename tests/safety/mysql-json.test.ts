import { expect, test } from 'vitest';
import { Route } from '../support/route.js';

test("a number that MySQL's json would round fails the run, and those that it keeps are loaded", async () => {
  const route = await Route.between('postgres', 'mysql');
  await route.target.sql('CREATE TABLE t (id int, doc json)');
  const kept = '[18446744073709551615, -0.1, "0.12345678901234567890123"]';
  await route.source.sql(`CREATE TABLE t (id int, doc json); INSERT INTO t VALUES (1, '${kept}')`);
  await route.run();
  await route.source.sql(`INSERT INTO t VALUES (2, '{"n": 0.12345678901234567890123}')`);
  expect((await route.attempt()).error?.message).toMatch(/"doc".*does not fit json/);
  expect(await route.target.sql('SELECT doc FROM t')).toEqual([[kept]]);
});
