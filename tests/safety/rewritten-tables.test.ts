import { expect, test } from 'vitest';
import { Route } from '../support/route.js';

const MERGE = { load: 'incremental_upsert', incremental: { column: 'id', operator: '>' } };
const table = (name, v) =>
  `CREATE TABLE ${name} (id int PRIMARY KEY, v int, w int); INSERT INTO ${name} VALUES (1, ${v}, ${v})`;
const readd = (name) => `ALTER TABLE t DROP COLUMN ${name}; ALTER TABLE t ADD COLUMN ${name} int DEFAULT 7`;
const SWAP = `${table('u', 7)}; ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t`;

async function loaded(from, mapping = MERGE) {
  const route = await Route.between(from, 'postgres');
  await route.source.sql(table('t', 1));
  await route.run(mapping);
  return route;
}

test.each([
  ['postgres', readd('w'), '1,7'],
  ['postgres', 'ALTER TABLE t ALTER v TYPE int USING v * 7', '7,1'],
  ['postgres', SWAP, '7,7'],
  // MySQL tells the time at which a table was made in whole seconds.
  ['mysql', `DO SLEEP(1); ${SWAP}`, '7,7'],
  ['mysql', `DO SLEEP(1); ${readd('w')}`, '1,7'],
  ['duckdb', readd('v'), '7,1'],
])('a merge from %s is right after: %s', async (from, ddl, expected) => {
  const route = await loaded(from);
  await route.source.sql(ddl);
  await route.run(MERGE);
  expect((await route.target.sql('SELECT v, w FROM t')).join()).toBe(expected);
  expect(await route.run(MERGE)).toMatchObject({ rows: { read: 0 }, warnings: [] });
});

test('DDL that changes no value causes no whole read', async () => {
  const route = await loaded('postgres');
  for (const ddl of ['VACUUM FULL t', 'ALTER TABLE t ALTER v SET NOT NULL; CREATE INDEX ON t (v)']) {
    await route.source.sql(ddl);
    expect(await route.run(MERGE)).toMatchObject({ rows: { read: 0 }, warnings: [] });
  }
});

test('a transformation reads a rewritten table again, and a load that inserts names the column', async () => {
  const computed = { ...MERGE, computed: [{ name: 'x', expression: 'w + 1' }], columns: [{ name: 'x' }] };
  const inserts = { ...MERGE, name: 'inserts', load: 'incremental_insert', target: { table: 'u' } };
  const route = await loaded('postgres', computed);
  await route.run(inserts);
  await route.source.sql(readd('w'));
  await route.run(computed);
  expect(await route.target.sql('SELECT x FROM t')).toEqual([['8']]);
  expect(await route.run(inserts)).toMatchObject({ rows: { read: 0 }, warnings: [expect.stringContaining('"w"')] });
});
