import { expect, test } from 'vitest';
import { Route } from '../support/route.js';
import { EQUAL, verify } from '../support/verify.js';

const TYPE = `CREATE TYPE level AS ENUM ('low', 'it''s mid', 'high')`;
const TABLE = `CREATE TABLE t (id serial PRIMARY KEY, v level); INSERT INTO t (v) VALUES ('high'), ('low')`;
const INCREMENTAL = { load: 'incremental_upsert', incremental: { column: 'id' } };

async function enumRoute(): Promise<Route> {
  const route = await Route.between('postgres', 'postgres');
  await route.source.sql(`${TYPE}; ${TABLE}`);
  return route;
}

async function sorted({ target }: Route, table = 't'): Promise<unknown[]> {
  return (await target.sql(`SELECT v FROM ${table} ORDER BY v`)).flat();
}

test('an enum, an array of it and domains over them are enums in the target', async () => {
  const route = await enumRoute();
  await route.source.sql(`CREATE DOMAIN grade AS level;
    ALTER TABLE t ADD list level[] DEFAULT '{high,NULL}', ADD one grade DEFAULT 'low', ADD many grade[] DEFAULT '{low}'`);
  await route.run();
  expect(await sorted(route)).toEqual(['low', 'high']);
  expect(await route.target.sql('SELECT DISTINCT pg_typeof(list), pg_typeof(one), pg_typeof(many) FROM t')).toEqual([
    ['level[]', 'level', 'level[]'],
  ]);
  expect(await verify(route)).toMatchObject(EQUAL);
});

test.each([INCREMENTAL, { load: 'cdc' }, { load: 'upsert', key: ['v'] }])(
  'added, renamed and swapped labels arrive in their places with $load',
  async (settings) => {
    const route = await enumRoute();
    await route.run(settings);
    await route.source
      .sql(`ALTER TYPE level ADD VALUE 'none' BEFORE 'low'; ALTER TYPE level ADD VALUE 'fair' AFTER 'low';
    ALTER TYPE level RENAME VALUE 'low' TO 'x'; ALTER TYPE level RENAME VALUE 'high' TO 'low'; ALTER TYPE level RENAME VALUE 'x' TO 'high'`);
    await route.source.sql(`INSERT INTO t (v) VALUES ('fair'), ('none')`);
    await route.run(settings);
    expect(await sorted(route)).toEqual(['none', 'high', 'fair', 'low']);
    expect(await verify(route, settings)).toMatchObject(EQUAL);
  },
);

test('two tables that are loaded at once share the type', async () => {
  const route = await enumRoute();
  await Promise.all(['a', 'b'].map((table) => route.run({ name: table, target: { table } })));
  expect(await route.target.sql('SELECT count(*) FROM a JOIN b USING (v)')).toEqual([['2']]);
});

test('a type of that name with other labels is left alone', async () => {
  const route = await enumRoute();
  await route.target.sql(`CREATE TYPE level AS ENUM ('high', 'low')`);
  await route.run();
  expect(await sorted(route)).toEqual(['low', 'high']);
  expect(await route.target.sql('SELECT enum_range(NULL::level)')).toEqual([['{high,low}']]);
});

test.each([`${TYPE}; CREATE TABLE t (id int, v level)`, 'CREATE TABLE t (id int, v text)'])(
  'a renamed label reaches the old rows of: %s',
  async (table) => {
    const route = await enumRoute();
    await route.target.sql(table);
    await route.run(INCREMENTAL);
    await route.source.sql(`ALTER TYPE level RENAME VALUE 'low' TO 'basic'`);
    await route.run(INCREMENTAL);
    expect(await sorted(route)).toEqual(['basic', 'high']);
  },
);

test('an enum passes through a transformation in the target', async () => {
  const route = await enumRoute();
  const settings = { columns: [{ name: 'next', expression: 'id + 1', at: 'transform' }] };
  await route.run(settings);
  await route.run(settings);
  expect(await sorted(route)).toEqual(['low', 'high']);
});
