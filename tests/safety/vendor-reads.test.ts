import { describe, expect, onTestFinished, test } from 'vitest';
import { connectors } from '#connectors';
import { bytesOf } from '#staging';
import { findSourceTable, resolveTargetTable } from '#kits/database/table-names';
import { StateStore } from '#kits/database/state-store';
import { OracleCatalog } from '../../libs/connectors/src/oracle/catalog.js';
import { snowflakeDialect } from '../../libs/connectors/src/snowflake/dialect.js';
import { exactFloatText, readExactFloat } from '../../libs/connectors/src/snowflake/exact-floats.js';
import { DATABASES } from '../support/databases.js';
import { Route } from '../support/route.js';
import { startTdsStandIn } from '../support/tds-stand-in.js';

describe('SQL Server, against a stand-in for the protocol', () => {
  const REQUEST = {
    selection: { table: 't' },
    columns: [{ name: 'rv', sourceColumn: 'rv' }],
    from: null,
    extractors: 1,
    key: [],
  };

  async function open({ versioned = false, keyIndex = null, otherDatabase = null }) {
    const answers = [
      [/dm_exec_describe.*, 1\)/s, [['rv', otherDatabase]]],
      [/is_read_committed_snapshot_on/, versioned ? [] : [['erp']]],
      [/TableIsMemoryOptimized/, [[keyIndex]]],
      [/^SELECT (SCHEMA_NAME|CONCAT)/, [['dbo']]],
      [/FROM sys.objects/, [['t', 'USER_TABLE']]],
      [/FROM sys.synonyms.*'syn'/s, [['syn', 'dbo', 'T', null]]],
      [/FROM sys.columns/, [['rv', 'timestamp', '8', '0', '0', '0', null, '0', '0']]],
    ];
    const server = await startTdsStandIn((sql) => ({ rows: answers.find(([asked]) => asked.test(sql))?.[1] }));
    const config = {
      type: 'sqlserver',
      host: '127.0.0.1',
      port: server.port,
      user: 'etl',
      password: 'x',
      tls: { mode: 'disable' },
    };
    const source = async () => {
      const opened = await connectors.sqlserver.source.open(config);
      onTestFinished(() => opened.close());
      return opened;
    };
    const readAll = async () => {
      const read = await (await source()).prepare(REQUEST);
      server.received.length = 0;
      await bytesOf((await source()).read({ ...REQUEST, ...read, format: 'csv' }, read.partitions[0]));
      return { sent: server.received.join('\n'), warnings: read.warnings };
    };
    return { source, readAll };
  }

  test('with row versioning, a read takes no hint and no locks', async () => {
    expect((await (await open({ versioned: true })).readAll()).sent).not.toMatch(/INDEX|SERIALIZABLE/);
  });

  test('without it, a table is read along its primary key', async () => {
    const { sent } = await (await open({ keyIndex: '2' })).readAll();
    expect(sent).toContain('FROM "dbo"."t" WITH (INDEX(2)) WHERE');
    expect(sent).not.toContain('SERIALIZABLE');
  });

  test('with no key either, the rows are locked, and the run says so', async () => {
    const { sent, warnings } = await (await open({})).readAll();
    expect(sent).toMatch(/SERIALIZABLE\nSELECT .* FROM "dbo"."t"/);
    expect(warnings).toEqual([expect.stringContaining('ALLOW_SNAPSHOT_ISOLATION')]);
  });

  test("another database's row version is no cursor", async () => {
    const source = await (await open({ otherDatabase: 'sales' })).source();
    const request = { ...REQUEST, incremental: { column: 'rv' } };
    await expect(source.check(request)).rejects.toThrow('comes from database sales');
    await expect(source.prepare(request)).rejects.toThrow('comes from database sales');
  });

  test('a synonym is read as its table', async () => {
    const source = await (await open({})).source();
    expect((await source.describe({ table: 'syn' })).table).toEqual({ schema: 'dbo', name: 't' });
  });
});

test("Oracle's synonyms are followed, and a new table hides no public one unasked", async () => {
  const answers = [
    [/CURRENT_SCHEMA/, [['ETL']]],
    [/all_users/, [['ETL'], ['APP']]],
    [/all_tables.*'APP'/s, [['ORDERS', '0']]],
    [/all_synonyms.*'PUBLIC'.*'orders'/is, [['ORDERS', 'APP', 'ORDERS', null]]],
    [/all_synonyms.*'ETL'.*'mine'/s, [['MINE', 'PUBLIC', 'ORDERS', null]]],
    [/all_synonyms.*'ETL'.*'far'/s, [['FAR', 'APP', 'ORDERS', 'LINK']]],
  ];
  const catalog = new OracleCatalog({ query: async (sql) => answers.find(([asked]) => asked.test(sql))?.[1] ?? [] });
  const orders = { schema: 'APP', name: 'ORDERS' };
  expect(await findSourceTable(catalog, { name: 'orders' })).toEqual(orders);
  expect(await resolveTargetTable(catalog, { name: 'mine' })).toEqual(orders);
  await expect(findSourceTable(catalog, { name: 'far' })).rejects.toThrow('another database');
  await expect(resolveTargetTable(catalog, { name: 'ORDERS' })).rejects.toThrow('public synonym for APP.ORDERS');
  expect(await resolveTargetTable(catalog, { schema: 'ETL', name: 'ORDERS' })).toEqual({ ...orders, schema: 'ETL' });
});

test("Snowflake's expression for a float, run on PostgreSQL, keeps what a text of 15 digits loses", async () => {
  const values = [
    0.1,
    0.30000000000000004,
    -1 / 3,
    2 ** 53 - 1,
    2 ** 60,
    1.2345678901234567e308,
    2.225073858507203e-308,
    0,
  ];
  const floats = exactFloatText('v', `trim(to_char(v, '9.99999999999999EEEE'))`);
  const database = await DATABASES.postgres();
  const rows = await database.sql(`SELECT ${floats} FROM unnest('{${values.join()}}'::float8[]) v`);
  expect(rows.map(([text]) => Number(readExactFloat(text)))).toEqual(values);
});

test.each(['postgres', 'mysql'])('a time that declares more digits than it uses stays a time in %s', async (to) => {
  const route = await Route.between('duckdb', to);
  await route.source.sql(`CREATE TABLE t (id int PRIMARY KEY, coarse TIMESTAMP_NS, fine TIMESTAMP_NS);
    INSERT INTO t VALUES (1, '2024-01-02 03:04:05.123456', '2024-01-02 03:04:05.1234567'), (2, NULL, NULL)`);
  const upsert = { load: 'upsert' };
  await route.run(upsert);
  expect(await route.target.sql(`SELECT coarse + INTERVAL '1' DAY, fine FROM t WHERE id = 1`)).toEqual([
    ['2024-01-03 03:04:05.123456', '2024-01-02 03:04:05.1234567'],
  ]);
  expect((await route.run(upsert)).rows.unchanged).toBe(2);
  await route.source.sql('UPDATE t SET coarse = fine');
  expect((await route.attempt(upsert)).error?.message).toMatch(/column "coarse".*does not fit/);
});

test("Snowflake's writers take their lock by changing a real row, even in an empty table", async () => {
  const database = await DATABASES.postgres();
  await database.sql('CREATE TABLE _millrace_state (target_table text, mapping text, version bigint)');
  const changed = [];
  const execute = async (sql) => changed.push((await database.sql(`${sql} RETURNING 1`)).length);
  await new StateStore({ dialect: snowflakeDialect, execute }, 'public').holdWriters('_millrace_chunks');
  expect(changed).toEqual([1, 1]);
});
