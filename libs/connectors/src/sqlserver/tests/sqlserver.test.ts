import { describe, expect, onTestFinished, test } from 'vitest';
import { SqlServerSession } from '../session.js';
import { DATABASES, SYSTEMS } from '../../../../../tests/support/databases.js';
import { counts, Route } from '../../../../../tests/support/route.js';

describe.skipIf(!SYSTEMS.includes('sqlserver'))('from a real sqlserver', () => {
  async function routeWith(...statements) {
    const route = new Route(await DATABASES.sqlserver(), await DATABASES.postgres());
    const connect = async () => {
      const session = await new SqlServerSession(route.source.connection).open();
      onTestFinished(() => session.close());
      return session;
    };
    const session = await connect();
    for (const sql of ['CREATE TABLE t (id int PRIMARY KEY, v nvarchar(9), rv rowversion)', ...statements])
      await session.execute(sql);
    return { route, session, connect };
  }

  test.each([
    { incremental: { column: 'rv' } },
    {
      source: { query: 'SELECT * FROM t WHERE $incremental_ss_binary(rv)$' },
      incremental: { expression: 'CONVERT(varchar(18), CAST(rv AS binary(8)), 1)' },
    },
  ])('a row version waits for an open transaction: %j', async (settings) => {
    const { route, session, connect } = await routeWith("INSERT INTO t (id, v) VALUES (1, 'a')");
    const late = await connect();
    await late.execute("BEGIN TRANSACTION; INSERT INTO t (id, v) VALUES (2, 'b')");
    await session.execute("INSERT INTO t (id, v) VALUES (3, 'c')");
    const run = () => route.run({ load: 'incremental_insert', ...settings });
    expect(await run()).toMatchObject({ rows: { read: 1 }, watermark: expect.stringMatching(/^0x[\dA-F]{16}$/) });
    await late.execute('COMMIT');
    expect([(await run()).rows.read, (await run()).rows.read]).toEqual([2, 0]);
  });

  test('change tracking gives every kind of change, and stops after a TRUNCATE', async () => {
    const { route, session } = await routeWith(
      'ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON',
      'ALTER TABLE t ENABLE CHANGE_TRACKING',
      "INSERT INTO t (id, v) VALUES (1, 'a'), (2, 'b')",
    );
    const load = 'change_tracking';
    await route.run({ load });
    await session.execute(
      "UPDATE t SET v = 'A' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t (id) VALUES (3)",
    );
    expect((await route.run({ load })).rows).toEqual(counts({ read: 3, inserted: 1, updated: 1, deleted: 1 }));
    await session.execute('INSERT INTO t (id) VALUES (4); TRUNCATE TABLE t');
    expect((await route.attempt({ load })).error.code).toBe('source_changed');
  });
});
