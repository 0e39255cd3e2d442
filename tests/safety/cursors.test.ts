import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkSource, resetWatermark, setWatermark } from '#engine';
import { tempFolder } from '#testing';
import { DATABASES, RING } from '../support/databases.js';
import { counts, Route } from '../support/route.js';

const rowsOf = async (database, columns = 'id, v') =>
  (await database.sql(`SELECT ${columns} FROM t ORDER BY ${columns}`)).map((row) => row.join(':')).join(' ');
const inMinutes = (minutes) => new Date(Date.now() + minutes * 60_000).toISOString().slice(0, 19).replace('T', ' ');

/** Each has a target table of its own, so that one pair of databases serves them all. */
const LOADS = [
  { load: 'incremental_upsert', key: ['id'] },
  { load: 'incremental_insert', source: { query: 'SELECT id, v, ts FROM t' } },
  { load: 'incremental_insert' },
  { load: 'scd2', key: ['id'] },
].map((settings, index) => ({ ...settings, name: `m${index}`, target: { table: `t${index}` } }));

describe.each(RING)('$from to $to', ({ from, to }) => {
  // Every database has the first two, and one pair all.
  const loads = from === 'postgres' ? LOADS : LOADS.slice(0, 2);

  async function setUp(type, rows) {
    const route = await Route.between(from, to);
    await route.source.sql(`CREATE TABLE t (id int PRIMARY KEY, v int, ts ${type}); INSERT INTO t VALUES ${rows}`);
    const mappings = loads.map((load) => ({ ...load, incremental: { column: 'ts' } }));
    /** Gives what each load read, and the ids in its target, which must be the same for all. */
    const runAll = async () => {
      const results = new Set();
      for (const mapping of mappings) {
        const { rows } = await route.run(mapping);
        const ids = await route.target.sql(`SELECT id FROM ${mapping.target.table} ORDER BY id`);
        results.add(`read ${rows.read}: ${ids.join(' ')}`);
      }
      return [...results].join(' | ');
    };
    return { route, mappings, runAll };
  }

  test('a row that the application dates into the past, dates 2062 or leaves NULL is loaded once', async () => {
    const { route, runAll } = await setUp('timestamp', `(1, 0, '2024-06-01 10:00:00'), (2, 0, '2024-06-01 10:00:05')`);
    await runAll();
    await route.source.sql(
      `INSERT INTO t VALUES (3, 0, '2024-06-01 10:00:03'), (4, 0, '2062-01-01 00:00:00'), (5, 0, NULL)`,
    );
    expect(await runAll()).toBe('read 3: 1 2 3 4 5');
    await route.source.sql(
      `INSERT INTO t VALUES (6, 0, '2024-06-02 00:00:00'), (7, 0, '${inMinutes(0)}'), (8, 0, NULL)`,
    );
    expect(await runAll()).toBe('read 3: 1 2 3 4 5 6 7 8');
  });

  test.each([
    ['date', `'2024-06-01'`, `'2024-06-01'`],
    ['bigint', '1717236005000', '1717236003000'],
  ])('a %s that ties with the watermark or is just below it is loaded once', async (type, first, late) => {
    const { route, runAll } = await setUp(type, `(1, 0, ${first})`);
    await runAll();
    await route.source.sql(`INSERT INTO t VALUES (2, 0, ${late})`);
    expect(await runAll()).toBe('read 1: 1 2');
  });

  test('a stored watermark in the future mends itself, and doubles no row', async () => {
    const { route, mappings, runAll } = await setUp(
      'timestamp',
      `(1, 0, '2024-06-01 10:00:00'), (2, 0, '2062-01-01 00:00:00')`,
    );
    await runAll();
    for (const mapping of mappings)
      await setWatermark(route.mapping(mapping), route.connections, '2062-01-01 00:00:00');
    await route.source.sql(`INSERT INTO t VALUES (3, 0, '2024-07-01 00:00:00')`);
    expect(await runAll()).toBe('read 1: 1 2 3');
    expect(await route.run(mappings[1])).toMatchObject({
      rows: counts({}),
      watermark: '2024-07-01 00:00:00',
      warnings: [],
    });
  });

  test('with no primary key, an edited row is not inserted again, and a new one with its id is', async () => {
    const route = await Route.between(from, to);
    const mapping = { load: 'incremental_insert', incremental: { column: 'ts' } };
    await route.source.sql(
      `CREATE TABLE t (id int, v int, ts date); INSERT INTO t VALUES (1, 0, '2024-06-01'), (2, 0, '2024-06-01')`,
    );
    await route.run(mapping);
    await route.source.sql(`UPDATE t SET v = 1 WHERE id = 1; INSERT INTO t VALUES (2, 2, '2024-06-01')`);
    await route.run(mapping);
    await resetWatermark(route.mapping(mapping), route.connections);
    await route.run(mapping);
    expect(await rowsOf(route.target)).toBe('1:0 2:0 2:2');
  });

  test('a window of many rows is not recorded, and a late row in it is still found', async () => {
    const route = await Route.between(from, to);
    await route.source.sql(`CREATE TABLE t (v int, ts timestamp);
      INSERT INTO t SELECT (i * 1000 + j) % 9000, '2024-06-01 10:00:00' FROM generate_series(1, 11) AS a (i), generate_series(1, 1000) AS b (j)`);
    const mapping = { load: 'incremental_insert', incremental: { column: 'ts' } };
    const totals = 'SELECT count(*), sum(v) FROM t';
    await route.run(mapping);
    await route.source.sql(`INSERT INTO t VALUES (1, '2024-06-01 10:00:01')`);
    expect((await route.run(mapping)).rows.read).toBe(1);
    // The first is a copy of rows that are there.
    await route.source.sql(
      `INSERT INTO t VALUES (1500, '2024-06-01 10:00:00'), (NULL, '2024-06-01 09:59:00'), (7, NULL)`,
    );
    expect((await route.run(mapping)).rows).toEqual(counts({ read: 3, inserted: 3 }));
    expect((await route.run(mapping)).rows).toEqual(counts({}));
    expect(await route.target.sql(totals)).toEqual(await route.source.sql(totals));
    expect(await route.target.sql('SELECT count(*) FROM _millrace_seen')).toEqual([['0']]);
  });

  test('after a reset, a load that only inserts adds just the rows that the target lacks', async () => {
    const route = await Route.between(from, to);
    const mapping = { load: 'incremental_insert', incremental: { column: 'ts' } };
    await route.source.sql('CREATE TABLE t (id int, v text, ts int); INSERT INTO t VALUES (1, NULL, 1), (1, NULL, 1)');
    await route.run(mapping);
    await route.source.sql(`ALTER TABLE t ADD COLUMN tier int DEFAULT 3; INSERT INTO t VALUES (2, 'a', 2, 3)`);
    await route.run(mapping);
    await route.source.sql('INSERT INTO t VALUES (1, NULL, 1, 3)');
    await resetWatermark(route.mapping(mapping), route.connections);
    expect((await route.run(mapping)).rows).toEqual(counts({ read: 1, inserted: 1 }));
    expect(await rowsOf(route.target)).toBe('1: 1: 1: 2:a');
  });
});

describe('between PostgreSQL databases', () => {
  async function setUp(table) {
    const route = await Route.between('postgres', 'postgres');
    await route.source.sql(table);
    return route;
  }
  const TIMED = `CREATE TABLE t (id int PRIMARY KEY, v int, ts timestamptz DEFAULT now());
    INSERT INTO t VALUES (1, 0, '2024-06-01 10:00:00Z'), (2, 0, '2024-06-01 10:00:05Z')`;

  test('an update that is dated below the watermark is loaded, unless lookback is 0', async () => {
    const route = await setUp(TIMED);
    const run = (table, incremental) =>
      route.run({
        name: table,
        load: 'incremental_upsert',
        target: { table },
        incremental: { column: 'ts', ...incremental },
      });
    const runBoth = async () => [(await run('t', {})).rows, await run('u', { lookback: 0, nulls: 'ignore' })];
    await runBoth();
    await route.source.sql(
      `UPDATE t SET v = 1, ts = '2024-06-01 10:00:03Z' WHERE id = 1; INSERT INTO t VALUES (3, 0, NULL)`,
    );
    expect(await runBoth()).toMatchObject([
      counts({ read: 2, updated: 1, inserted: 1 }),
      { rows: counts({}), warnings: [expect.stringMatching(/^1 row has a NULL/)] },
    ]);
  });

  test("a row ahead of the server's local time holds no row back", async () => {
    const route = await setUp('CREATE TABLE t (id int, v int, ts timestamp)');
    const mapping = { load: 'incremental_insert', incremental: { column: 'ts' } };
    const local = "now() AT TIME ZONE 'America/Los_Angeles'";
    await route.source.sql(`INSERT INTO t VALUES (1, 0, ${local} + interval '3 hours')`);
    await route.run(mapping);
    await route.source.sql(`INSERT INTO t VALUES (2, 0, ${local})`);
    await route.run(mapping);
    expect(await rowsOf(route.target)).toBe('1:0 2:0');
  });

  test('the floor of a number follows 15 minutes later, and stays below a stray value', async () => {
    const route = await setUp(
      'CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(2, 300) UNION SELECT 999999',
    );
    const mapping = { load: 'incremental_insert', incremental: { column: 'id' } };
    const seen = 'SELECT count(*) FROM _millrace_seen';
    await route.run(mapping);
    expect(await route.target.sql(seen)).toEqual([['300']]);
    await route.target.sql(`UPDATE _millrace_state SET content = regexp_replace(content, '"at":\\d+', '"at":0', 'g')`);
    await route.source.sql('INSERT INTO t VALUES (1)');
    expect((await route.run(mapping)).rows.read).toBe(1);
    expect(await route.target.sql(seen)).toEqual([['100']]);
    await route.source.sql('INSERT INTO t VALUES (301)');
    expect((await route.run(mapping)).rows.read).toBe(1);
  });

  test('a very large window is passed over only while nothing is written to its table', async () => {
    const route = await setUp(`CREATE TABLE t (id int PRIMARY KEY, v int, ts date);
      INSERT INTO t SELECT i, 0, '2024-06-01' FROM generate_series(1, 60000) i`);
    const mapping = { load: 'incremental_upsert', incremental: { column: 'ts' } };
    await route.run(mapping);
    expect((await route.run(mapping)).rows).toEqual(counts({}));
    await route.source.sql('UPDATE t SET v = 1 WHERE id = 7');
    // The server's statistics follow a moment after the commit.
    await expect
      .poll(async () => (await route.run(mapping)).rows, { timeout: 60_000 })
      .toEqual(counts({ read: 1, updated: 1 }));
  });

  const EVENTS = `CREATE TABLE t (day int, ts timestamptz);
    INSERT INTO t VALUES (1, '2024-06-01 10:00Z'), (1, '2024-06-01 11:00Z'), (1, '2024-06-01 12:00Z')`;
  const GROUPED = 'select day, count(*) n, max(ts) ts from t where $incremental(ts)$ group by day';

  test.each([
    GROUPED,
    'select 1 as day, count(*) n, max(ts) ts from t where $incremental(ts)$',
    'select distinct day, count(*) over () n, max(ts) over () ts from t where $incremental(ts)$',
  ])('a merge keeps whole totals, and an insert refuses to read a range twice: %s', async (query) => {
    const route = await setUp(EVENTS);
    const merge = {
      load: 'incremental_upsert',
      key: ['day'],
      source: { query },
      incremental: { column: 'ts', operator: '>=' },
    };
    await route.run(merge);
    await route.run(merge);
    await route.source.sql(`INSERT INTO t VALUES (1, '2024-06-01 13:00Z')`);
    await route.run(merge);
    expect(await rowsOf(route.target, 'day, n')).toBe('1:4');
    for (const overlap of [{ operator: '>=' }, { lookback: '1h' }]) {
      const insert = {
        load: 'incremental_insert',
        source: { query },
        target: { table: 'u' },
        incremental: { column: 'ts', ...overlap },
      };
      const mapping = route.mapping(insert);
      const checking = checkSource(mapping, await route.connections.inspectTarget(mapping), route.connections);
      await expect(checking).rejects.toThrow('counted twice');
      expect((await route.attempt(insert)).error.message).toContain('counted twice');
    }
  });

  test('an insert of totals by run stops for a row that is too late for its run', async () => {
    const route = await setUp(EVENTS);
    const mapping = { load: 'incremental_insert', source: { query: GROUPED }, incremental: { column: 'ts' } };
    await route.run(mapping);
    await route.source.sql(`INSERT INTO t VALUES (1, '2024-06-01 11:59Z'), (1, '2024-06-01 13:00Z')`);
    expect((await route.attempt(mapping)).error).toMatchObject({ code: 'source_changed' });
    await route.run({ ...mapping, incremental: { column: 'ts', operator: '>' } });
    expect(await rowsOf(route.target, 'day, n')).toBe('1:1 1:3');
  });

  test.each([
    ['totals by run', { source: { query: GROUPED } }, 'SELECT 1', 'would load them twice'],
    ['rows with no key that were edited', {}, 'UPDATE t SET day = 9', 'set "key"'],
  ])('after a reset, an insert of %s stops', async (_, settings, edit, message) => {
    const route = await setUp(EVENTS);
    const mapping = { load: 'incremental_insert', incremental: { column: 'ts' }, ...settings };
    await route.run(mapping);
    await route.target.sql(edit);
    await resetWatermark(route.mapping(mapping), route.connections);
    expect((await route.attempt(mapping)).error.message).toContain(message);
  });

  test('rows of a large window stay away after --truncate-target, and purging its oldest is no restore', async () => {
    const route = await setUp(
      `CREATE TABLE t AS SELECT i AS id, date '2024-06-01' AS ts FROM generate_series(1, 11000) i`,
    );
    const mapping = { load: 'incremental_insert', incremental: { column: 'ts' } };
    await route.run(mapping);
    await route.target.sql('DELETE FROM t WHERE id < 100');
    await route.run(mapping);
    await route.run({ ...mapping, once: { truncateTarget: true } });
    for (const id of [0, -1]) {
      await route.source.sql(`INSERT INTO t VALUES (${id}, '2024-06-01')`);
      await route.run(mapping);
    }
    expect(await rowsOf(route.target, 'id')).toBe('-1 0');
  });

  test('a query with two placeholders doubles no row whose own cursor is old', async () => {
    const route = await setUp(`${TIMED}; CREATE TABLE u (id int, ts timestamptz);
      INSERT INTO t VALUES (0, 0, '2020-01-01Z'); INSERT INTO u VALUES (0, '2024-06-01 10:00:01Z')`);
    const query = 'SELECT t.* FROM t LEFT JOIN u USING (id) WHERE $incremental(t.ts)$ OR $incremental(u.ts)$';
    const mapping = { load: 'incremental_insert', source: { query }, incremental: { column: 'ts' } };
    await route.run(mapping);
    await route.source.sql(`INSERT INTO t VALUES (3, 0, '2024-06-01 10:00:06Z')`);
    await route.run(mapping);
    expect(await rowsOf(route.target, 'id')).toBe('0 1 2 3');
  });

  test('an entry with no key that gains a partner is not doubled, and its identical rows are counted', async () => {
    const route = await setUp(`CREATE TABLE s (k int, ts int); CREATE TABLE p (k int, v int);
      INSERT INTO s VALUES (1, 1), (2, 1); INSERT INTO p VALUES (1, 10)`);
    const from = [
      { alias: 's', connection: 'from', table: 's', incremental: { column: 'ts' } },
      { alias: 'p', connection: 'from', table: 'p', condition: 'p.k = s.k' },
    ];
    const columns = [{ name: 'id', expression: 's.k' }, { name: 'v' }];
    const mapping = { load: 'incremental_insert', source: { connection: undefined, table: undefined, from }, columns };
    await route.run(mapping);
    await route.source.sql('DELETE FROM p; INSERT INTO p VALUES (1, 11), (1, 10), (2, 20)');
    await route.run(mapping);
    expect(await rowsOf(route.target)).toBe('1:10 2:20');
    await route.source.sql('INSERT INTO s VALUES (1, 1)');
    await route.run(mapping);
    expect(await rowsOf(route.target)).toBe('1:10 1:10 1:11 2:20');
  });

  test('files get a late row and one with no cursor once, and are not given every row again after a reset', async () => {
    const path = await tempFolder();
    const route = new Route(await DATABASES.postgres(), { connection: { type: 'file', path } });
    await route.source.sql(`${TIMED}; ALTER TABLE t DROP CONSTRAINT t_pkey`);
    const mapping = { load: 'incremental_insert', incremental: { column: 'ts' } };
    await route.run(mapping);
    await route.source.sql('UPDATE t SET v = 1');
    await route.source.sql(`INSERT INTO t VALUES (3, 0, '2024-06-01 10:00:03Z'), (4, 0, NULL)`);
    await route.run(mapping);
    await route.run(mapping);
    await resetWatermark(route.mapping(mapping), route.connections);
    expect((await route.attempt(mapping)).error.message).toContain('would load them twice');
    const ids = async () => {
      const names = (await readdir(path, { recursive: true })).filter((name) =>
        /^[^_.][^/]*\/[^_.][^/]*\.csv$/.test(name),
      );
      const texts = await Promise.all(names.map((name) => readFile(join(path, name), 'utf8')));
      return texts.join('').match(/^\d/gm).sort().join(' ');
    };
    expect(await ids()).toBe('1 2 3 4');
    await route.run({ ...mapping, once: { truncateTarget: true } });
    expect(await ids()).toBe('1 2 3 4');
  });
});

test.each([
  ['postgres', 'serial', 'TRUNCATE t RESTART IDENTITY'],
  ['mysql', 'int AUTO_INCREMENT', 'TRUNCATE t'],
] as const)('ids that start again in %s hide no row', async (from, type, truncate) => {
  const route = await Route.between(from, 'postgres');
  const incremental = { column: 'id', lookback: 0 };
  const insert = { load: 'incremental_insert', incremental };
  const upsert = { name: 'merged', load: 'incremental_upsert', incremental, target: { table: 'u' } };
  await route.source.sql(`CREATE TABLE t (id ${type} PRIMARY KEY, v int); INSERT INTO t (v) VALUES (0), (0)`);
  for (const mapping of [insert, upsert]) await route.run(mapping);
  await route.source.sql(`${truncate}; INSERT INTO t (v) VALUES (1)`);
  expect((await route.run(upsert)).rows.updated).toBe(1);
  expect((await route.attempt(insert)).error.message).toContain('millrace state reset');
  await resetWatermark(route.mapping(insert), route.connections);
  await route.run(insert);
  expect(await rowsOf(route.target)).toBe('1:0 1:1 2:0');
});
