import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { DATABASES, PAIRS } from '../support/databases.js';
import { counts, Route } from '../support/route.js';

const literal = (text) => (text === null ? 'NULL' : `'${text.replaceAll("'", "''")}'`);

const TEXTS = [
  '',
  ' ',
  'NULL',
  'NA',
  '\\N',
  '\\',
  '\\.',
  '\n\\.\n',
  '\t',
  'a\r\nb',
  '\r',
  '"',
  '""',
  "'",
  ',',
  '😀',
  '\uFEFFx',
  '#',
];

/** A PostgreSQL type, the type that DuckDB gets for it, and values as PostgreSQL spells them. */
const POSTGRES_VALUES = [
  ['text', 'VARCHAR', TEXTS],
  ['character varying(3)', 'VARCHAR', ['ab ', '😀😀😀']],
  ['boolean', 'BOOLEAN', ['true', 'false']],
  ['smallint', 'SMALLINT', ['-32768', '32767']],
  ['bigint', 'BIGINT', ['-9223372036854775808', '9007199254740993']],
  ['numeric(38,10)', 'DECIMAL(38,10)', ['9999999999999999999999999999.9999999999', '-0.0000000001']],
  ['numeric(3,3)', 'DECIMAL(3,3)', ['0.500', '-0.001']],
  ['numeric(2,-3)', 'DECIMAL(5,0)', ['99000']],
  ['numeric', 'VARCHAR', ['7', '0.12345678901234567890123', '1'.repeat(45), 'NaN', 'Infinity', '1.50']],
  ['real', 'FLOAT', ['0.1', '1.234567e+06', '3.4028235e+38', '1e-45', 'NaN']],
  ['double precision', 'DOUBLE', ['0.30000000000000004', '5e-324', '-0', 'NaN', 'Infinity', '-Infinity']],
  ['bytea', 'BLOB', ['\\x', '\\x00ff5c220a']],
  ['date', 'DATE', ['2024-06-01', '0007-03-04', '0044-03-15 BC', '12345-01-01', 'infinity', '-infinity']],
  ['time', 'TIME', ['00:00:00', '23:59:59.999999', '24:00:00']],
  [
    'timestamp',
    'TIMESTAMP',
    ['2024-03-10 02:30:00', '1955-02-03 04:05:06.999999', '0044-03-15 10:00:00 BC', 'infinity'],
  ],
  [
    'timestamptz',
    'TIMESTAMP WITH TIME ZONE',
    ['2024-11-03 08:30:00.000001+00', '1500-03-01 10:00:00+00', '0044-03-15 10:00:00+00 BC', '-infinity'],
  ],
  ['uuid', 'UUID', ['a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11']],
  ['json', 'JSON', ['null', '{"b":  9007199254740993, "a": 1.0}', '"x"']],
  ['jsonb', 'JSON', ['null', '{"a": 18446744073709551615.10}']],
  ['text[]', 'VARCHAR[]', ['{}', '{NULL,"NULL","a,b"}']],
  ['interval', 'VARCHAR', ['1 mon -1 days +00:00:00.000001', '30:00:00']],
  ['timetz', 'VARCHAR', ['10:00:00+02']],
  ['int4range', 'VARCHAR', ['[1,5)', 'empty']],
  ['bit(3)', 'VARCHAR', ['010']],
  ['point', 'VARCHAR', ['(1.5,2)']],
  ['mood', 'VARCHAR', ['so so']],
  ['mood[]', 'VARCHAR[]', ['{"so so",NULL}']],
  ['price', 'DECIMAL(6,2)', ['19.90']],
  ['pair', 'VARCHAR', ['(1,"a b")']],
  ['regclass', 'VARCHAR', ['pg_class']],
];

/** A DuckDB type, the type that PostgreSQL gets for it, and values as both spell them. */
const DUCKDB_VALUES = [
  ['TINYINT', 'smallint', ['-128']],
  ['UBIGINT', 'numeric(20,0)', ['18446744073709551615']],
  ['HUGEINT', 'numeric(39,0)', ['-170141183460469231731687303715884105728']],
  ['TIMESTAMP_MS', 'timestamp(3) without time zone', ['2024-01-02 03:04:05.678']],
  ['TIMESTAMP_NS', 'text', ['2024-01-02 03:04:05.123456789']],
  ['INTERVAL', 'text', ['1 month 2 days']],
  ["ENUM('a', 'it''s')", 'text', ["it's"]],
  ['VARCHAR[]', 'text', ['[]', "[NULL, 'NULL', 'a,b']"]],
  ['STRUCT(a INTEGER, b VARCHAR)', 'text', ["{'a': 1, 'b': 'x,}'}"]],
];

/** A column for each type, and as many rows as the longest list, so that every column has NULLs too. */
function tableOf(cases) {
  const length = Math.max(...cases.map(([, , values]) => values.length)) + 1;
  const rows = Array.from({ length }, (_, id) => [String(id), ...cases.map(([, , values]) => values[id] ?? null)]);
  return {
    rows,
    create: `CREATE TABLE t (id int PRIMARY KEY, ${cases.map(([type], i) => `c${i} ${type}`)});
      INSERT INTO t VALUES ${rows.map((row) => `(${row.map(literal)})`)}`,
    select: `SELECT id, ${cases.map((_, i) => `CAST(c${i} AS text)`)} FROM t ORDER BY id`,
  };
}

const typesIn = async (database) => {
  const duckdb = database.connection.type === 'duckdb';
  const sql = duckdb
    ? `SELECT column_type FROM (DESCRIBE t) WHERE column_name LIKE 'c%'`
    : `SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attname ~ '^c\\d' ORDER BY attnum`;
  return (await database.sql(sql)).flat();
};

describe("PostgreSQL's values", () => {
  const table = tableOf(POSTGRES_VALUES);
  const TYPES = `CREATE TYPE mood AS ENUM ('so so'); CREATE DOMAIN price AS numeric(6,2); CREATE TYPE pair AS (a int, b text)`;

  async function loadedTwice(to) {
    const route = await Route.between('postgres', to);
    await route.source.sql(`${TYPES}; ${table.create}`);
    await route.run({ load: 'upsert', extractors: 2, split: { column: 'id' } });
    const all = table.rows.length;
    expect((await route.run({ load: 'upsert' })).rows).toEqual(counts({ read: all, unchanged: all }));
    return route;
  }

  test('reach PostgreSQL', async () => {
    const { target } = await loadedTwice('postgres');
    expect(await target.sql(table.select)).toEqual(table.rows);
    expect(await typesIn(target)).toEqual(
      expect.arrayContaining(['jsonb', 'text[]', 'interval', 'numeric(6,2)', 'bit(3)']),
    );
  });

  test('reach a table of the same own types, and one of text', async () => {
    const route = await Route.between('postgres', 'postgres');
    await route.source.sql(`${TYPES}; ${table.create}`);
    await route.target.sql(`${TYPES}; ${table.create}`);
    await route.run();
    expect(await route.target.sql(table.select)).toEqual(table.rows);
    await route.target.sql(`DROP TABLE t; CREATE TABLE t (id int, ${POSTGRES_VALUES.map((_, i) => `c${i} text`)})`);
    await route.run();
    expect(await route.target.sql(table.select)).toEqual(table.rows);
  });

  test('reach DuckDB and come back', async () => {
    const { target: duckdb } = await loadedTwice('duckdb');
    expect(await typesIn(duckdb)).toEqual(POSTGRES_VALUES.map(([, type]) => type));
    const back = new Route(duckdb, await DATABASES.postgres());
    await back.run();
    // A list is text in a new column, and an array again in a column of that type.
    const lists = POSTGRES_VALUES.flatMap(([, type], index) => (type === 'VARCHAR[]' ? index : []));
    await back.target.sql(`ALTER TABLE t ${lists.map((index) => `ALTER c${index} TYPE text[] USING NULL`)}`);
    await back.run();
    expect(await back.target.sql(table.select)).toEqual(table.rows);
  });
});

test.each(['postgres', 'duckdb'])("DuckDB's values reach %s", async (to) => {
  const table = tableOf(DUCKDB_VALUES);
  const route = await Route.between('duckdb', to);
  await route.source.sql(table.create);
  await route.run();
  expect(await route.target.sql(table.select)).toEqual(table.rows);
  expect(await typesIn(route.target)).toEqual(DUCKDB_VALUES.map((types) => types[to === 'duckdb' ? 0 : 1]));
});

test.each(PAIRS)(
  'any text, and a value larger than a chunk, goes from $from to $to in a table of one column',
  async ({ from, to }) => {
    const awkward = fc.array(fc.oneof(fc.constantFrom(...TEXTS), fc.string({ unit: 'binary' })), { maxLength: 4 });
    const texts = fc.sample(fc.option(awkward.map((parts) => parts.join('').replaceAll('\0', ''))), {
      seed: 7,
      numRuns: 300,
    });
    const route = await Route.between(from, to);
    await route.source.sql(`CREATE TABLE t (v text); INSERT INTO t VALUES ${texts.map((text) => `(${literal(text)})`)};
    INSERT INTO t VALUES (repeat('a"\n', 4000000))`);
    await route.run();
    const digests = 'SELECT md5(v), length(v) FROM t ORDER BY 1 NULLS FIRST';
    expect(await route.target.sql(digests)).toEqual(await route.source.sql(digests));
  },
);

test.each([
  ['postgres', 'duckdb', 'numeric(5,2)', "'NaN'"],
  ['duckdb', 'postgres', 'text', "'a' || chr(0)"],
])('a value that goes from %s and that %s cannot hold fails the run', async (from, to, type, value) => {
  const route = await Route.between(from, to);
  await route.source.sql(`CREATE TABLE t (id int, odd ${type}); INSERT INTO t VALUES (1, ${value})`);
  const { error } = await route.attempt();
  expect(error).toMatchObject({ code: 'bad_value', message: expect.stringContaining('odd') });
});
