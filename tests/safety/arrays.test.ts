import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DATABASES } from '../support/databases.js';
import { parquetFolder } from '../support/parquet-folder.js';
import { Route } from '../support/route.js';
import { EQUAL, keysOf, verify } from '../support/verify.js';

const UPSERT = { load: 'upsert' };
const PIECES = [
  'NULL',
  'null',
  '"',
  "'",
  '\\',
  ',',
  '{',
  '}',
  '[',
  ']',
  '(',
  ':',
  '=',
  ' ',
  '\n',
  '\t',
  'é',
  '😀',
  'a',
  ' BC',
];

/** An array in PostgreSQL, the list's type in DuckDB, and the list as DuckDB's SQL writes it. */
const ARRAYS = [
  [`'{1,NULL,-32768}'::int2[]`, 'SMALLINT[]', '[1, NULL, -32768]'],
  [`'{9223372036854775807}'::int8[]`, 'BIGINT[]', '[9223372036854775807]'],
  [`'{t,f}'::bool[]`, 'BOOLEAN[]', '[true, false]'],
  [`'{0.5,-1.25}'::numeric(4,2)[]`, 'DECIMAL(4,2)[]', '[0.5, -1.25]'],
  [`'{1.000000000001,2}'::numeric[]`, 'DECIMAL(38,12)[]', '[1.000000000001, 2]'],
  [`'{0.1,NaN,-Infinity,1e300}'::float8[]`, 'DOUBLE[]', `['0.1', 'nan', '-inf', '1e300']`],
  [`'{0.1}'::real[]`, 'FLOAT[]', `['0.1']`],
  [`ARRAY['\\x005c27412c'::bytea, '']`, 'BLOB[]', `[unhex('005c27412c'), ''::BLOB]`],
  [`'{2024-02-29,"0044-03-15 BC",infinity}'::date[]`, 'DATE[]', `['2024-02-29', '0044-03-15 (BC)', 'infinity']`],
  [`'{23:59:59.999999}'::time[]`, 'TIME[]', `['23:59:59.999999']`],
  [`'{"2024-01-02 03:04:05.000006"}'::timestamp[]`, 'TIMESTAMP[]', `['2024-01-02 03:04:05.000006']`],
  [`'{"2024-01-02 03:04:05+02"}'::timestamptz[]`, 'TIMESTAMP WITH TIME ZONE[]', `['2024-01-02 01:04:05+00']`],
  [`ARRAY[md5('')::uuid]`, 'UUID[]', `['d41d8cd9-8f00-b204-e980-0998ecf8427e']`],
  [`ARRAY['{"a": 1.10}'::jsonb, 'null']`, 'VARCHAR[]', `['{"a": 1.10}', 'null']`],
  [`'{a}'::char(2)[]`, 'VARCHAR[]', `['a ']`],
] as const;

async function routeInto(to: string): Promise<{ route: Route; settings: Record<string, unknown>; table: string }> {
  if (to === 'duckdb') return { route: await Route.between('postgres', to), settings: UPSERT, table: 't' };
  const route = new Route(await DATABASES.postgres(), await parquetFolder());
  const table = `'${join(route.target.path, 't.parquet')}'`;
  return { route, settings: {}, table };
}

test.each(['duckdb', 'parquet'])('arrays of the common types are lists in %s', async (to) => {
  const { route, settings, table } = await routeInto(to);
  const columns = ARRAYS.map(([array], index) => `${array} AS c${index}`);
  await route.source.sql(`CREATE TABLE t AS SELECT 1 AS id, ${columns.join()}; ALTER TABLE t ADD PRIMARY KEY (id)`);
  await route.run(settings);
  const checks = ARRAYS.map(([, type, list], index) => `typeof(c${index}), c${index} = CAST(${list} AS ${type})`);
  expect(await route.target.sql(`SELECT ${checks.join()} FROM ${table}`)).toEqual([
    ARRAYS.flatMap(([, type]) => [type, 'true']),
  ]);
  if (to === 'duckdb') expect(await verify(route, settings)).toMatchObject(EQUAL);
});

test.each(['duckdb', 'parquet'])('any array of texts arrives element by element in %s', async (to) => {
  const element = fc.option(fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 4 }));
  const arrays = fc.sample(fc.array(element, { maxLength: 5 }), { seed: 13, numRuns: 1000 });
  const { route, settings, table } = await routeInto(to);
  await route.source.sql(`CREATE TABLE t (id int PRIMARY KEY, v text[]);
    INSERT INTO t SELECT id, ARRAY(SELECT json_array_elements_text(list))
    FROM json_array_elements($json$${JSON.stringify(arrays)}$json$) WITH ORDINALITY AS given (list, id)`);
  await route.run(settings);
  const rows = await route.target.sql(`SELECT to_json(v) FROM ${table} ORDER BY id`);
  expect(rows.map(([list]) => JSON.parse(String(list)) as unknown)).toEqual(arrays);
  if (to !== 'duckdb') return;
  expect((await route.run(settings)).rows.unchanged).toBe(arrays.length);
  const back = new Route(route.target, route.source);
  const intoArrays = { ...settings, key: ['id'], source: { query: 'SELECT id, v FROM t' } };
  expect((await back.run(intoArrays)).rows.unchanged).toBe(arrays.length);
  expect(await verify(back, intoArrays)).toMatchObject(EQUAL);
  await route.source.sql(`INSERT INTO t VALUES (0, '{"NULL"}')`);
  await route.run(settings);
  await route.target.sql('UPDATE t SET v = [NULL] WHERE id = 0');
  expect(keysOf(await verify(route, settings))).toEqual({ missing: [], extra: [], different: ['0'] });
});

test.each(['{{1,2},{3,4}}', '[0:1]={1,2}'])(
  '%s stops a load into a list, and makes a new column text',
  async (array) => {
    const route = await Route.between('postgres', 'duckdb');
    await route.source.sql(`CREATE TABLE t (id int PRIMARY KEY, v int[]); INSERT INTO t VALUES (1, '{1}')`);
    await route.run(UPSERT);
    await route.source.sql(`INSERT INTO t VALUES (2, '${array}')`);
    expect((await route.attempt(UPSERT)).error?.message).toMatch(/"v".*does not fit INTEGER\[\].*--recreate-target/);
    const { warnings } = await route.run({ ...UPSERT, once: { recreateTarget: true } });
    expect(warnings).toContainEqual(expect.stringMatching(/"v" is stored as text/));
    await route.run(UPSERT);
    expect(await route.target.sql('SELECT v FROM t ORDER BY id')).toEqual([['{1}'], [array]]);
  },
);

test('a list is appended to a Parquet file, and passes through a transformation', async () => {
  const { route, table } = await routeInto('parquet');
  await route.source.sql(`CREATE TABLE t (id int PRIMARY KEY, v int[]); INSERT INTO t VALUES (1, '{1,2}')`);
  const append = { load: 'append', target: { file: { fileMode: 'append' } } };
  await route.run(append);
  await route.run(append);
  expect(await route.target.sql(`SELECT sum(list_sum(v)) FROM ${table}`)).toEqual([['6']]);

  const transformed = new Route(route.source, await DATABASES.duckdb());
  const settings = { columns: [{ name: 'next', expression: 'id + 1', at: 'transform' }] };
  await transformed.run(settings);
  await transformed.run(settings);
  expect(await transformed.target.sql('SELECT unnest(v) FROM t')).toEqual([['1'], ['2']]);
  expect(await verify(transformed, settings)).toMatchObject(EQUAL);
});

test.each(['postgres', 'mysql'])('a transformation that passes an array into %s can be verified', async (to) => {
  const route = await Route.between('postgres', to);
  await route.source.sql(
    `CREATE TABLE t (id int PRIMARY KEY, v int[], n numeric); INSERT INTO t VALUES (1, '{1,2}', 1.50)`,
  );
  const settings = { columns: [{ name: 'later', expression: 'id + 1', at: 'transform' }] };
  await route.run(settings);
  expect(await verify(route, settings)).toMatchObject(EQUAL);
});
