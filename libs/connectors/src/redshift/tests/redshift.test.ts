import { expect, test } from 'vitest';
import { connectors } from '#connectors';
import { Connections } from '#engine';
import { hideSecrets } from '#model';
import { canParseSql, freePort, unparsed, THOROUGH } from '#testing';
import { connectionSchema } from '../../../../../tests/support/connection-schema.js';
import { redshiftDialect } from '../dialect.js';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { generatedStatements } from '../../../../../tests/support/generated-statements.js';
import { redshiftStandIn, REFUSED_BY_COPY } from '../../../../../tests/support/redshift-stand-in.js';
import { counts, Route } from '../../../../../tests/support/route.js';

const canParse = await canParseSql();

test.runIf(THOROUGH && canParse)('every statement is Redshift to an independent parser', async () => {
  const statements = await generatedStatements(redshiftDialect, connectors.redshift.target.capabilities);
  // The parser does not know LOCK.
  expect(
    await unparsed(
      'redshift',
      statements.filter((sql) => !/^LOCK \S+$/.test(sql)),
    ),
  ).toEqual([]);
  expect(
    statements.filter((sql) => /\b(substr|concat_ws|ROW)\(|AS text\)|DELETE FROM \S+ AS|TRUNCATE/.test(sql)),
  ).toEqual([]);
});

test('values go through a stand-in and back unchanged, and leave nothing in S3', async () => {
  const [source, warehouse, back] = await Promise.all([DATABASES.postgres(), redshiftStandIn(), DATABASES.postgres()]);
  await source.sql(String.raw`CREATE TABLE t ("Key" varchar(3), v text, b bytea, f real, n numeric(38,10), at timestamptz, ok boolean);
    INSERT INTO t VALUES ('ab', 'NULL', '\x00ff', 0.1, 0.5, '2024-03-31 02:30:00.000001+00', true),
      ('ab ', '', '\x', 3.4028235e38, -1, NULL, false), ('😀😀😀', E'a"\r\n\\', NULL, 'NaN', NULL, NULL, NULL), (NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    INSERT INTO t ("Key") SELECT n FROM generate_series(-99, 999) n`);
  const route = new Route(source, warehouse);
  const mirror = { load: 'mirror', key: ['Key'], target: { nameCase: 'keep', scope: `coalesce(t.v, '') <> 't.v'` } };
  await route.run(mirror);
  await source.sql(`DELETE FROM t WHERE "Key" = '1'; UPDATE t SET v = 'NULL ' WHERE "Key" = 'ab'`);
  expect((await route.run(mirror)).rows).toEqual(counts({ read: 1102, updated: 1, unchanged: 1101, deleted: 1 }));
  expect(await warehouse.keys()).toEqual([]);

  await new Route(warehouse, back).run();
  const rows = 'SELECT "Key", v, b, f, n, at, ok FROM t ORDER BY "Key" COLLATE "C"';
  expect(await back.sql(rows)).toEqual(await source.sql(rows));
  const copy = warehouse.statements.filter((sql) => sql.startsWith('COPY'));
  if (canParse) expect(await unparsed('redshift', copy.slice(0, 1))).toEqual([]);
});

test('a repeat of a key that nothing enforces is found, and so is a NUL', async () => {
  const [warehouse, duckdb] = await Promise.all([redshiftStandIn(), DATABASES.duckdb()]);
  await warehouse.sql(`CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE more () INHERITS (t);
    INSERT INTO t VALUES (1, 1); INSERT INTO more VALUES (1, 2)`);
  const repeated = await new Route(warehouse, duckdb).attempt({ load: 'upsert' });
  expect(repeated.error?.message).toContain('different rows with the key');

  await duckdb.sql(`CREATE TABLE odd AS SELECT 'a' || chr(0) AS note`);
  const { error } = await new Route(duckdb, warehouse).attempt({ source: { table: 'odd' }, target: { table: 'odd' } });
  expect(error).toMatchObject({ code: 'bad_value', message: expect.stringContaining('"note"') });
});

test('a closed port, a bad login and a missing stage are explained without a secret', async () => {
  const { connection } = await redshiftStandIn();
  const connections = new Connections(connectors, {
    closed: { type: 'redshift', url: `redshift://etl:hunter2@127.0.0.1:${await freePort()}/dev` },
    stranger: { ...connection, user: 'stranger', password: 'hunter2' },
  });
  await expect(connections.test('closed')).rejects.toThrow(/^connection "closed": .*ECONNREFUSED[^h]*$/);
  await expect(connections.test('stranger')).rejects.toMatchObject({ code: 'login_refused' });
  await expect(connections.withTarget('closed', async () => undefined)).rejects.toThrow('set stage.path');
  expect(hideSecrets(connectionSchema, connection).stage.secretAccessKey).toBe('********');
});

test('names are in lower case, and history is kept for a table whose state exceeds a varchar', async () => {
  const [source, warehouse] = await Promise.all([DATABASES.postgres(), redshiftStandIn()]);
  const columns = Array.from({ length: 500 }, (_, index) => `"A_Rather_Long_Name_${index}" smallint`);
  await source.sql(
    `CREATE TABLE t (id int PRIMARY KEY, "V" int, ${columns.join()}); INSERT INTO t VALUES (1, 1), (2, 2)`,
  );
  const route = new Route(source, warehouse);
  await route.run({ load: 'scd2' });
  await source.sql('UPDATE t SET "V" = 3 WHERE id = 2');
  expect((await route.run({ load: 'scd2' })).rows).toEqual(counts({ read: 2, updated: 1, unchanged: 1 }));
  expect(await warehouse.sql('SELECT v, si_current_flg FROM t WHERE id = 2 ORDER BY v')).toEqual([
    ['2', 'N'],
    ['3', 'Y'],
  ]);
  expect((await route.connections.inspectTarget(route.mapping())).states[0].columns).toHaveLength(502);
});

test('a varchar is widened only where Redshift can, and a failed COPY says why', async () => {
  const [source, warehouse] = await Promise.all([DATABASES.postgres(), redshiftStandIn()]);
  await source.sql(
    "CREATE TABLE t (a varchar(2), v varchar(20), b varchar(2), c varchar(2)); INSERT INTO t VALUES ('a')",
  );
  await warehouse.sql(`CREATE TABLE t (a varchar(8) UNIQUE, v varchar(80), b varchar(8) DEFAULT '', c varchar(8));
    COMMENT ON COLUMN t.c IS 'bytedict'`);
  const route = new Route(source, warehouse);
  await route.run();
  await source.sql(`ALTER TABLE t ${['a', 'v', 'b', 'c'].map((name) => `ALTER ${name} TYPE varchar(99)`).join()}`);
  await route.run();
  expect(warehouse.statements.flatMap((sql) => /ALTER COLUMN "(\w+)"/.exec(sql)?.[1] ?? [])).toEqual(['v']);

  await source.sql(`UPDATE t SET v = '${REFUSED_BY_COPY}'`);
  expect((await route.attempt()).error).toMatchObject({
    code: 'bad_value',
    message: expect.stringContaining('column "v": Invalid character'),
  });
});
