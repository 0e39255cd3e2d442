import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { setWatermark } from '#engine';
import { DATABASES, MAIN_PAIRS, RING, SYSTEMS } from '../support/databases.js';
import { Route } from '../support/route.js';
import { EQUAL, keysOf, verify } from '../support/verify.js';

const series = (from, to) => `generate_series(${from}, ${to}) AS g (n)`;
const ITEMS = `CREATE TABLE t (id int PRIMARY KEY, v varchar(20), seq int);
  INSERT INTO t SELECT n, concat('v', n), n FROM ${series(1, 5)}`;
const DAMAGE = `DELETE FROM t WHERE id = 1; UPDATE t SET v = 'x' WHERE id = 2`;

/** A type, two values that must be told apart, and more that must be found equal. */
const VALUES = [
  ['varchar(9)', "''", 'NULL', "'😀|'"],
  ['varchar(9)', 'NULL', "'NULL'"],
  ['varchar(9)', "'N'", 'NULL'],
  ['varchar(9)', "'ab'", "'ab '"],
  ['varchar(9)', "'ab'", "'AB'"],
  ['char(4)', "'ab'", "' ab'", "''"],
  ['boolean', 'true', 'false'],
  ['bigint', '9007199254740993', '9007199254740992'],
  ['decimal(12,3)', '100', '10', '0', '-0.5'],
  ['decimal(3,3)', '0.5', '0.501'],
  ['real', '1234567', '1234568', '0.1', '1e30', '1e-7'],
  ['double precision', "'0.30000000000000004'", '0.3', '1', '1e15', '1e20', '1.5e-7', '1e300'],
  ['date', "'2024-06-01'", "'2024-06-02'"],
  ['timestamp', "'2024-03-10 02:30:00.000001'", "'2024-03-10 02:30:00'", "'2024-03-10 02:30:10.5'"],
  ['timestamptz', "'2024-11-03 08:30:00.1+00'", "'2024-11-03 08:30:00.01+00'", "'2024-11-03 08:30:00+00'"],
  ['time', "'10:00:00'", "'10:00:01'"],
  ['json', `'{"b": 1, "a": [2]}'`, `'{"b": 1, "a": ["2"]}'`, "'null'"],
  ['bytea', "'ab'", "'aB'", "''"],
];

describe.each(MAIN_PAIRS)('from $from to $to', ({ from, to }) => {
  test('awkward values are equal once loaded, and each near miss is found and mended', async () => {
    const route = await Route.between(from, to);
    const columns = VALUES.map(([type], i) => `c${i} ${from === 'mysql' ? type.replace('bytea', 'blob') : type}`);
    const row = (id, pick) => `INSERT INTO t VALUES (${id}, ${VALUES.map(([, ...values]) => pick(values))})`;
    const others = [1, 2, 3, 4, 5, 6, 7].map((n) => row(100 + n, (values) => values[n] ?? 'NULL'));
    await route.source.sql(`CREATE TABLE t (id int PRIMARY KEY, ${columns});
      ${[...VALUES.map((_, id) => row(id, ([first]) => first)), ...others].join(';')}`);
    await route.run();
    expect(await verify(route)).toMatchObject({ ...EQUAL, rows: { source: VALUES.length + 7 }, notCompared: [] });
    expect(await verify(route, { key: [] })).toMatchObject(EQUAL);

    await route.source.sql(VALUES.map(([, , near], i) => `UPDATE t SET c${i} = ${near} WHERE id = ${i}`).join(';'));
    expect(keysOf(await verify(route))).toEqual({ missing: [], extra: [], different: VALUES.map((_, i) => `${i}`) });
    expect(await verify(route, {}, 'repair')).toMatchObject({
      ...EQUAL,
      repair: { run: { rows: { read: VALUES.length } } },
    });
  });
});

describe.each(RING)('from $from to $to', ({ from, to }) => {
  test('random damage under a composite key of text and NULLs is listed exactly, and mended', async () => {
    const route = await Route.between(from, to);
    const settings = { load: 'mirror', key: ['id', 'tag'] };
    await route.source.sql(`CREATE TABLE t (id int, tag varchar(9), v int);
      INSERT INTO t SELECT n, CASE n % 3 WHEN 1 THEN 'é ' WHEN 2 THEN 'B' END, n FROM ${series(1, 900)}`);
    await route.run(settings);
    const picks = fc.uniqueArray(fc.integer({ min: 1, max: 900 }), { minLength: 15, maxLength: 15 });
    const [ids] = fc.sample(picks, { seed: SYSTEMS.indexOf(from) * 3 + SYSTEMS.indexOf(to), numRuns: 1 });
    const [missing, extra, different] = [0, 5, 10].map((at) => ids.slice(at, at + 5).toSorted((a, b) => a - b));
    await route.source.sql(`DELETE FROM t WHERE id IN (${extra})`);
    await route.target.sql(`DELETE FROM t WHERE id IN (${missing}); UPDATE t SET v = NULL WHERE id IN (${different})`);

    const found = await verify(route, settings);
    const keys = (some) => some.map((id) => `${id},${[null, 'é ', 'B'][id % 3]}`);
    expect(keysOf(found)).toEqual({ missing: keys(missing), extra: keys(extra), different: keys(different) });
    expect(found.rows.fetched).toBeLessThan(60);
    const { repair, ...after } = await verify(route, settings, 'repair');
    expect(after).toMatchObject(EQUAL);
    expect(repair.run.rows).toMatchObject({ read: 10, inserted: 5, updated: 5, deleted: 5 });
  });
});

describe.each(SYSTEMS)('in %s', (system) => {
  async function loaded(settings, sql = ITEMS) {
    const route = await Route.between(system, system);
    await route.source.sql(sql);
    await route.run(settings);
    return route;
  }

  test('rows with no key are counted as copies', async () => {
    const route = await loaded({}, `CREATE TABLE t (v text); INSERT INTO t VALUES ('a'), ('a'), ('a'), (NULL), ('b')`);
    await route.target.sql(`DELETE FROM t WHERE v = 'a'; INSERT INTO t (v) VALUES ('a'), (NULL), (NULL)`);
    expect((await verify(route)).differences).toEqual([
      { kind: 'missing', key: { v: 'a' }, rows: 2 },
      { kind: 'extra', key: { v: null }, rows: 2 },
    ]);
    expect(await verify(route, {}, 'repair')).toMatchObject({ ...EQUAL, rows: { target: 5 } });
  });

  test('a repair of an incremental insert leaves the watermark, and no later run doubles a row', async () => {
    const settings = { load: 'incremental_insert', incremental: { column: 'seq', operator: '>=' } };
    const route = await loaded(settings, `${ITEMS}; DELETE FROM t WHERE id = 5`);
    // Settles the earlier rows, which on MySQL would take a minute.
    await setWatermark(route.mapping(settings), route.connections, '5');
    await route.source.sql(`INSERT INTO t VALUES (5, 'v5', 5)`);
    await route.run(settings);
    await route.source.sql(`INSERT INTO t VALUES (6, 'tie', 5), (7, 'new', 7)`);
    await route.target.sql(DAMAGE);
    const result = await verify(route, settings, 'repair');
    expect(result).toMatchObject({
      ...EQUAL,
      rows: { pending: 1 },
      repair: { run: { watermark: '5', rows: { read: 3 } } },
    });
    expect((await route.run(settings)).rows.inserted).toBe(1);
    expect(await verify(route, settings)).toMatchObject({ ...EQUAL, rows: { target: 7, pending: 0 } });
  });

  test('of one key twice the latest counts, and a key that has moved past the watermark is no fault', async () => {
    const settings = { load: 'incremental_upsert', key: ['id'], incremental: { column: 'seq', lookback: 2 } };
    const route = await loaded(settings, `${ITEMS.replace(' PRIMARY KEY', '')}; INSERT INTO t VALUES (2, 'old', 1)`);
    await route.source.sql(`UPDATE t SET v = 'later', seq = 9 WHERE id = 3`);
    expect(await verify(route, settings)).toMatchObject({ ...EQUAL, rows: { pending: 1 } });
    await route.target.sql(`UPDATE t SET v = 'old', seq = 1 WHERE id IN (2, 5)`);
    expect(await verify(route, settings, 'repair')).toMatchObject({ ...EQUAL, repair: { found: { different: 2 } } });
    expect((await route.run(settings)).rows).toMatchObject({ read: 1, updated: 1 });
  });

  test.each([
    ['scd2', 'si_current_flg', ['1Y', '2N', '2Y', '3N', '4N', '4Y', '5Y']],
    ['upsert_soft_delete', 'si_del_flg', ['1N', '2N', '3Y', '4N', '5N']],
  ])('a repair of %s removes no row', async (load, flag, expected) => {
    const route = await loaded({ load });
    await route.source.sql('DELETE FROM t WHERE id = 4');
    await route.run({ load });
    expect(await verify(route, { load })).toMatchObject(EQUAL);
    await route.source.sql(`DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (4, 'v4', 4)`);
    await route.target.sql(DAMAGE);
    const found = { missing: 2, extra: 1, different: 1 };
    expect(await verify(route, { load }, 'repair')).toMatchObject({ ...EQUAL, repair: { found } });
    expect((await route.target.sql(`SELECT concat(id, ${flag}) FROM t ORDER BY 1`)).flat()).toEqual(expected);
  });

  test('columns, filter and scope are followed, and a repair stays within them', async () => {
    const settings = {
      source: { filter: 'id < 5 -- not the last' },
      target: { scope: 'code < 4' },
      load: 'mirror',
      columns: [
        { name: 'code', sourceColumn: 'id' },
        { name: 'twice', expression: 'id * 2', type: 'decimal(9,2)' },
        { name: 'v', mask: { method: 'redact' } },
        { name: 'seq', update: false },
      ],
    };
    const route = await loaded(settings);
    await route.target.sql('UPDATE t SET seq = 0; INSERT INTO t (code) VALUES (50)');
    expect(await verify(route, settings)).toMatchObject({
      ...EQUAL,
      notCompared: [{ column: 'v' }, { column: 'seq' }],
    });
    await route.target.sql('UPDATE t SET twice = 2.01 WHERE code = 1; INSERT INTO t (code) VALUES (0)');
    const found = { missing: 0, extra: 1, different: 1 };
    expect(await verify(route, settings, 'repair')).toMatchObject({ ...EQUAL, repair: { found } });
    expect((await route.target.sql('SELECT concat(code, v) FROM t WHERE code IN (1, 50)')).length).toBe(2);
  });
});

test.each([
  ['postgres', 'jsonb'],
  ['mysql', 'json'],
])('a target in %s whose types are not those of the source is compared by value', async (to, json) => {
  const route = await Route.between('postgres', to);
  await route.source
    .sql(`CREATE TABLE t (id text PRIMARY KEY, a numeric, b numeric, c text, d date, e boolean, f json, g inet);
    INSERT INTO t VALUES ('01', 1.5, 1.50, 'ab', '2024-01-02', true, '{"b":1e2,"a":"\\u00e9"}', '10.0.0.1')`);
  await route.target.sql(
    `CREATE TABLE t (id int, a decimal(9,4), b text, c char(5), d timestamp, e int, f ${json}, g text)`,
  );
  await route.run();
  expect(await verify(route)).toMatchObject(EQUAL);
  await route.target.sql(`UPDATE t SET f = '{"a": "é", "b": 101}'`);
  expect(keysOf(await verify(route))).toEqual({ missing: [], extra: [], different: ['1'] });
  expect(await verify(route, {}, 'repair')).toMatchObject({ ...EQUAL, rows: { target: 1 } });
});

test("MySQL's zero date is the NULL that it is loaded as, but not in a target", async () => {
  const route = new Route(await DATABASES.mysql(), await DATABASES.mysql());
  await route.source.rows(
    `SET sql_mode = ''; CREATE TABLE t (id int PRIMARY KEY, d date); INSERT INTO t VALUES (1, '0000-00-00'), (2, NULL)`,
  );
  await route.run();
  expect(await verify(route)).toMatchObject(EQUAL);
  await route.target.rows(`SET sql_mode = ''; UPDATE t SET d = '0000-00-00' WHERE id = 2`);
  expect(keysOf(await verify(route)).different).toEqual(['2']);
});

test.each(SYSTEMS)("PostgreSQL's own types and values beyond the usual are equal in %s", async (to) => {
  const route = await Route.between('postgres', to);
  const beyond = to === 'mysql' ? '' : `, (2, NULL, NULL, NULL, NULL, 'NaN', '-Infinity', '0044-03-15 10:00+00 BC')`;
  await route.source.sql(`CREATE TYPE pair AS (a int, b text);
    CREATE TABLE t (id int PRIMARY KEY, a pair, b text[], c interval, d jsonb, e numeric, f float8, g timestamptz);
    INSERT INTO t VALUES (1, '(,)', '{NULL,"a,b"}', '1 mon', '{"a": 1.10}', 1.50, 5e-324, '1500-03-01 10:00+00')${beyond}`);
  await route.run();
  expect(await verify(route)).toMatchObject(EQUAL);
  await route.source.sql('UPDATE t SET a = NULL');
  expect(keysOf(await verify(route)).different).toEqual(['1']);
});
