import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createMysql } from '#testing';
import { after, REALLY_DELETING, validate } from '../../../../../tests/support/cdc.js';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { counts, Route } from '../../../../../tests/support/route.js';
import { canStartMariadb, startMariadb } from '../../../../../tests/support/servers/mariadb.js';

// What only MariaDB has. All other tests of MySQL run on it too, if MILLRACE_TEST_MYSQL_URL names one.
describe.skipIf(!(await canStartMariadb()))('MariaDB', () => {
  const deferred = [];
  let server: string;
  beforeAll(async () => void (server = await startMariadb((step) => deferred.unshift(step))));
  afterAll(async () => {
    for (const step of deferred) await step();
  });

  async function database() {
    const made = await createMysql(server);
    onTestFinished(() => made.drop());
    return { ...made, connection: { type: 'mysql', url: made.url }, sql: made.rows };
  }

  async function routeWith(tables: string) {
    const route = new Route(await database(), await DATABASES.postgres());
    await route.source.sql(tables);
    return route;
  }

  test('a user with only the grants that validate names sees what a foreign key cascades', async () => {
    const admin = await routeWith(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE kind (id int PRIMARY KEY);
      CREATE TABLE t (id int PRIMARY KEY, parent int, kind int, FOREIGN KEY (kind) REFERENCES kind (id),
        CONSTRAINT "its \`owner\`" FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE SET NULL);
      INSERT INTO parent VALUES (1), (2); INSERT INTO t (id, parent) VALUES (1, 1), (2, 2)`);
    const { name, rows } = admin.source;
    await rows(`CREATE USER ${name}@localhost IDENTIFIED BY 'secret'; GRANT SELECT ON t TO ${name}@localhost`);
    const url = Object.assign(new URL(admin.source.url), { username: name, password: 'secret' }).href;
    const route = new Route({ ...admin.source, connection: { type: 'mysql', url } }, admin.target);
    await expect(validate(route)).rejects.toThrow(/REPLICATION CLIENT.*REPLICATION SLAVE.*SELECT ON .*parent`$/);
    await rows(`GRANT REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO ${name}@localhost;
      GRANT SELECT ON parent TO ${name}@localhost`);
    expect((await route.run(REALLY_DELETING)).watermark).toMatch(/^0-1-\d+$/);
    expect((await after(route, 'DELETE FROM parent WHERE id = 1', REALLY_DELETING)).deleted).toBe(1);
    expect((await after(route, 'UPDATE parent SET id = 3', REALLY_DELETING)).updated).toBe(1);
  });

  test.each([
    ['a hidden period', 'CREATE TABLE t (n int) WITH SYSTEM VERSIONING'],
    [
      'a period of its own',
      `CREATE TABLE t (n int, s timestamp(6) AS ROW START, e timestamp(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e))
       WITH SYSTEM VERSIONING`,
    ],
    [
      'a long unique key and a compressed column',
      "CREATE TABLE t (n int, a text UNIQUE, b text COMPRESSED DEFAULT 'b')",
    ],
  ])('only the changed rows are read of a table with %s', async (_, table) => {
    const route = await routeWith(`${table}; SET system_versioning_alter_history = KEEP; ALTER TABLE t ADD id uuid;
      INSERT INTO t (n, id) VALUES (1, uuid()), (2, uuid()), (3, uuid())`);
    const settings = { ...REALLY_DELETING, key: ['id'] };
    await route.run(settings);
    const changes = 'UPDATE t SET n = 10 WHERE n = 1; DELETE FROM t WHERE n = 2';
    expect(await after(route, changes, settings)).toEqual(counts({ read: 2, updated: 1, deleted: 1 }));
  });

  test('changes arrive from a compressed log, from XA, and after SET STATEMENT', async () => {
    const route = await routeWith("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, ''), (2, '')");
    await route.run(REALLY_DELETING);
    const compressed = `SET GLOBAL log_bin_compress = ON; UPDATE t SET v = repeat('v', 999) WHERE id = 1;
      SET GLOBAL log_bin_compress = OFF`;
    expect(await after(route, compressed, REALLY_DELETING)).toEqual(counts({ read: 1, updated: 1 }));
    const xa = "XA START 'x'; INSERT INTO t VALUES (3, ''); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'";
    expect(await after(route, xa, REALLY_DELETING)).toEqual(counts({ read: 1, inserted: 1 }));
    const truncate = 'SET STATEMENT lock_wait_timeout = 5 FOR TRUNCATE t';
    expect((await after(route, truncate, REALLY_DELETING)).deleted).toBe(3);
  });

  test('in a dated history, a key that returns gets a new version', async () => {
    const route = new Route(await DATABASES.postgres(), await database());
    const settings = { load: 'scd2', key: ['id'], scd: { effectiveColumn: 'since' } };
    const returns = "INSERT INTO t VALUES (1, 'a', '2001-01-01')";
    await after(route, `CREATE TABLE t (id int, v text, since date); ${returns}, (2, 'b', '2001-01-01')`, settings);
    await after(route, 'DELETE FROM t WHERE id = 1', settings);
    expect(await after(route, returns, settings)).toEqual(counts({ read: 2, inserted: 1, unchanged: 1 }));
  });

  test('a long text that is full of quotes goes out and comes in again', async () => {
    const out = await routeWith(`CREATE TABLE t (id int PRIMARY KEY, v longtext, address inet6);
      INSERT INTO t VALUES (1, repeat('é"😀', 500000), '::1'), (2, '"', NULL)`);
    await out.run();
    const back = new Route(out.target, await database());
    await back.run();
    const contents = 'SELECT id, md5(v), address FROM t ORDER BY id';
    expect(await back.target.sql(contents)).toEqual(await out.source.sql(contents));
  });
});
