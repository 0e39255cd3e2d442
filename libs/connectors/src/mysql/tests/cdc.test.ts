import { expect, onTestFinished, test } from 'vitest';
import { connectors } from '#connectors';
import { checkMapping } from '#engine';
import { createMysql, startMysqlWith, THOROUGH } from '#testing';
import { after, CDC, expectAsPlainRead, REALLY_DELETING, validate } from '../../../../../tests/support/cdc.js';
import { testCdc } from '../../../../../tests/support/cdc-suite.js';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { counts, Route } from '../../../../../tests/support/route.js';

const TABLE = "CREATE TABLE t (id int PRIMARY KEY, v json); INSERT INTO t VALUES (1, '[1]'), (2, '[2]')";

async function routeWith(tables = TABLE) {
  const route = await Route.between('mysql', 'postgres');
  // In MySQL's own words.
  route.source.sql = route.source.rows;
  await route.source.sql(tables);
  return route;
}

const KEYS = {
  'bigint unsigned': ['18446744073709551615', '9007199254740993'],
  bigint: ['-9223372036854775808', '-9007199254740993'],
  'mediumint(5) zerofill': ['16777215', '7'],
  'decimal(40,12)': ['-1234567890123456789012345678.000000000001', '0.5'],
  'varchar(9) CHARACTER SET latin1': ["'é€'", "x'225c27'"],
  'char(9)': ["'\uFEFF😀'", "''"],
  'binary(3)': ["x'00ff00'", "x'27'"],
  "enum('a b', 'ü')": ["'ü'", "'a b'"],
  year: ['0', '2155'],
  date: ["'0007-03-04'", "'9999-12-31'"],
  'datetime(5)': ["'2024-03-31 02:30:00.00001'", "'9999-12-31 23:59:59.99999'"],
  'timestamp(4)': ["'2038-01-19 03:14:07.9999'", "'1970-01-01 00:00:01'"],
};

testCdc('mysql', ['postgres']);

test('keys of every kind find their rows, and every value is as a plain read has it', async () => {
  const keys = Object.keys(KEYS).map((_, index) => `k${index}`);
  const route = await routeWith(`CREATE TABLE t (${Object.keys(KEYS).map((type, index) => `k${index} ${type}`)},
    n int, span time(3), ratio float, doc json, bits bit(9), flags set('x', 'y'), place point, never date,
    twice int AS (n * 2), PRIMARY KEY (${keys}))`);
  await route.run(REALLY_DELETING);
  const values = `1, '-00:00:00.5', 1234567, '[18446744073709551615, 1.0]', 257, 'x,y', POINT(1, 2), '0000-00-00', DEFAULT`;
  const rows = [0, 1].map((row) => `(${Object.values(KEYS).map((pair) => pair[row])}, ${values})`);
  expect(await after(route, `INSERT INTO t VALUES ${rows}`, REALLY_DELETING)).toEqual(counts({ read: 2, inserted: 2 }));
  await expectAsPlainRead(route, `${keys}, n, span, ratio, doc, bits, flags, place, never, twice`);
  expect(await after(route, 'DELETE FROM t', REALLY_DELETING)).toEqual(counts({ read: 2, deleted: 2 }));
});

test('a key is found behind values of every length', async () => {
  const sizes = (most) => Array.from({ length: most + 1 }, (_, size) => size);
  const columns = [
    ...sizes(10).map((scale) => [`decimal(${scale * 2 + 9},${scale})`, '-1']),
    ...sizes(6).flatMap((digits) => ['time', 'datetime', 'timestamp'].map((type) => [`${type}(${digits})`, 'NOW()'])),
    ...['float', 'double', 'tinytext', 'longblob', 'json'].map((type) => [type, "'1'"]),
    ['date', 'CURDATE()'],
    ['point', 'POINT(1, 2)'],
  ];
  const route = await routeWith(
    `CREATE TABLE t (${columns.map(([type], index) => `c${index} ${type}`)}, id int PRIMARY KEY)`,
  );
  await route.run(CDC);
  await route.source.sql(`INSERT INTO t VALUES ${[1, 2].map((id) => `(${columns.map(([, value]) => value)}, ${id})`)}`);
  await route.run(CDC);
  expect(await after(route, 'UPDATE t SET c0 = 5 WHERE id = 2')).toEqual(counts({ read: 1, updated: 1 }));
});

test('a key that changes only in letter case is a delete and an insert', async () => {
  const route = await routeWith("CREATE TABLE t (id varchar(5) PRIMARY KEY); INSERT INTO t VALUES ('ab')");
  await route.run(REALLY_DELETING);
  await after(route, "UPDATE t SET id = 'AB'", REALLY_DELETING);
  expect(await route.target.sql('SELECT id FROM t')).toEqual([['AB']]);
});

test('changes arrive however a session has them logged, and over a new file of the log', async () => {
  const route = await routeWith();
  await route.run(CDC);
  const ways = [
    "SET binlog_row_image = 'MINIMAL'",
    'FLUSH BINARY LOGS',
    // These name no keys, so the table is compared.
    "SET binlog_format = 'STATEMENT'",
    'SET binlog_transaction_compression = ON',
    "SET binlog_row_value_options = 'PARTIAL_JSON'",
  ];
  for (const way of ways) {
    const change = `${way}; UPDATE t SET v = JSON_SET(v, '$[0]', v ->> '$[0]' + 10) WHERE id = 1`;
    expect(await after(route, change), way).toEqual(counts({ read: 1, updated: 1 }));
  }
  const id = `'${route.source.name}'`;
  const prepared = await after(route, `XA START ${id}; DELETE FROM t WHERE id = 2; XA END ${id}; XA PREPARE ${id}`);
  expect([prepared.deleted, (await after(route, `XA COMMIT ${id}`)).deleted]).toEqual([0, 1]);
});

test('validate names each missing privilege, and the grants that it names are enough', async () => {
  const admin = await routeWith(`CREATE TABLE parent (id int PRIMARY KEY);
    CREATE TABLE t (id int PRIMARY KEY, ratio float, parent int, CONSTRAINT owner FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE)`);
  const { name, rows } = admin.source;
  await rows(`CREATE USER ${name} IDENTIFIED BY 'secret'; GRANT SELECT ON ${name}.t TO ${name}`);
  onTestFinished(() => rows(`DROP USER ${name}`));
  const url = Object.assign(new URL(admin.source.url), { username: name, password: 'secret' }).href;
  const route = new Route({ ...admin.source, connection: { type: 'mysql', url } }, admin.target);
  await expect(validate(route)).rejects.toThrow(/REPLICATION CLIENT.*REPLICATION SLAVE.*SELECT ON .*parent/);
  await rows(`GRANT REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO ${name}; GRANT SELECT ON parent TO ${name}`);
  await expect(validate(route, { ...CDC, key: ['ratio'] })).rejects.toThrow('does not give "ratio" (float) exactly');
  await route.run(CDC);
  expect((await after(route, 'INSERT INTO parent VALUES (1); INSERT INTO t VALUES (1, 0, 1)')).inserted).toBe(1);
  expect((await after(route, 'DELETE FROM parent')).deleted).toBe(1);
  expect(checkMapping(route.mapping({ ...CDC, cdc: { slot: 's' } }), route.configs, connectors)).toEqual([
    { path: ['cdc', 'slot'], message: expect.stringContaining('PostgreSQL') },
  ]);
});

test('what foreign keys cascade arrives, and the table is compared only when something could have cascaded', async () => {
  const route = await routeWith(`CREATE TABLE grand (id int PRIMARY KEY, v int);
    CREATE TABLE parent (id int PRIMARY KEY, code varchar(5) UNIQUE, grand int, v int,
      FOREIGN KEY (grand) REFERENCES grand (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE kind (id int PRIMARY KEY);
    CREATE TABLE t (id int PRIMARY KEY, code varchar(5), boss int, kind int,
      FOREIGN KEY (code) REFERENCES parent (code) ON DELETE CASCADE ON UPDATE CASCADE,
      FOREIGN KEY (boss) REFERENCES t (id) ON DELETE SET NULL, FOREIGN KEY (kind) REFERENCES kind (id));
    INSERT INTO grand VALUES (1, 0), (2, 0); INSERT INTO kind VALUES (1);
    INSERT INTO parent VALUES (1, 'a', 1, 0), (2, 'b', 2, 0), (3, 'c', 2, 0);
    INSERT INTO t (id, code, boss) VALUES (1, 'a', NULL), (2, 'b', NULL), (3, 'c', NULL), (4, 'c', NULL), (5, 'c', 4)`);
  await route.run(REALLY_DELETING);
  const harmless = `UPDATE parent SET v = 1; UPDATE grand SET id = id + 10; DELETE FROM kind;
    INSERT INTO parent VALUES (4, 'd', 12, 0); SET binlog_row_image = 'MINIMAL'; UPDATE parent SET v = 2;
    UPDATE t SET boss = 1 WHERE id = 3`;
  expect(await after(route, harmless, REALLY_DELETING)).toEqual(counts({ read: 1, updated: 1 }));
  for (const change of [
    "UPDATE parent SET code = 'C' WHERE id = 3",
    'DELETE FROM t WHERE id = 4',
    'DELETE FROM grand WHERE id = 11',
    "SET binlog_row_image = 'MINIMAL'; UPDATE parent SET code = NULL WHERE id = 2",
    'DELETE FROM parent WHERE id = 3',
  ]) {
    await route.source.sql(change);
    expect((await route.run(REALLY_DELETING)).warnings).toEqual([]);
    const all = 'SELECT id, code, boss FROM t ORDER BY id';
    expect(await route.target.sql(all), change).toEqual(await route.source.sql(all));
  }
});

test('a session that logs statements changes the table through a view, a trigger and a function', async () => {
  const route = await routeWith(`CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0);
    CREATE VIEW seen AS SELECT * FROM t; CREATE TABLE other (id int);
    CREATE TRIGGER counting AFTER INSERT ON other FOR EACH ROW UPDATE t SET n = n + 1;
    CREATE FUNCTION bump() RETURNS int DETERMINISTIC BEGIN UPDATE t SET n = n + 1; RETURN 1; END`);
  await route.run(CDC);
  for (const change of ['UPDATE seen SET n = n + 1', 'INSERT INTO other VALUES (1)', 'DO bump()']) {
    expect((await after(route, `SET binlog_format = 'STATEMENT'; ${change}`)).updated, change).toBe(1);
  }
});

test.runIf(THOROUGH)(
  'on a server of its own: a log that is reset, LOAD DATA as a statement, and a replica that logs only its own writes',
  async () => {
    const more = ['--log-replica-updates=OFF', '--secure-file-priv='];
    const server = await startMysqlWith(more, onTestFinished);
    const source = await createMysql(server);
    const route = new Route(
      { connection: { type: 'mysql', url: source.url }, sql: source.rows },
      await DATABASES.postgres(),
    );
    await source.rows(`${TABLE}; RESET BINARY LOGS AND GTIDS; UPDATE t SET v = '[3]' WHERE id = 2`);
    await route.run(CDC);
    // The same statement fills the log up to the same offset.
    await source.rows(
      "RESET BINARY LOGS AND GTIDS; UPDATE t SET v = '[4]' WHERE id = 1; UPDATE t SET v = '[5]' WHERE id = 2",
    );
    const { rows, warnings } = await route.run(CDC);
    expect([rows.updated, warnings]).toEqual([2, [expect.stringContaining('reset or restored')]]);
    expect(await after(route, 'FLUSH BINARY LOGS; DELETE FROM t WHERE id = 2')).toEqual(
      counts({ read: 1, deleted: 1 }),
    );

    const load = `SELECT 7, '[7]' INTO OUTFILE 'rows.txt'; SET binlog_format = 'STATEMENT'; LOAD DATA INFILE 'rows.txt' INTO TABLE t`;
    expect((await after(route, load)).inserted).toBe(1);

    // Replication is only set up, and never started.
    await source.rows(`CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ${new URL(server).port}`);
    await expect(validate(route)).rejects.toThrow('turn on log_replica_updates');
  },
);
