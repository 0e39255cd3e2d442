import { describe, expect, onTestFinished, test } from 'vitest';
import { waitFor } from '#testing';
import { bankTables, openAccounts, writeTransfers } from '../support/bank.js';
import { REALLY_DELETING } from '../support/cdc.js';
import { Follower } from '../support/follower.js';
import { Route } from '../support/route.js';
import { EQUAL, keysOf, verify } from '../support/verify.js';

describe.each([
  { from: 'postgres', to: 'mysql' },
  { from: 'mysql', to: 'postgres' },
] as const)('from $from to $to', ({ from, to }) => {
  test('changes that the log has and the target lacks are pending, and damage beside them is found', async () => {
    const route = await Route.between(from, to);
    await route.source.sql(
      "CREATE TABLE t (id varchar(5) PRIMARY KEY, v int); INSERT INTO t VALUES ('a', 1), ('b', 2), ('c', 3), ('d', 4)",
    );
    await route.run(REALLY_DELETING);
    await route.source.sql("UPDATE t SET v = 0 WHERE id = 'a'; UPDATE t SET id = 'e' WHERE id = 'b'");
    await route.target.sql("UPDATE t SET v = 0 WHERE id = 'c'");
    const found = await verify(route, REALLY_DELETING);
    expect(keysOf(found)).toEqual({ missing: [], extra: [], different: ['c'] });
    expect(found).toMatchObject({ rows: { pending: 3 }, warnings: [] });
  });

  test('a table that is followed under steady writes is equal, and a repair of it gets through', async () => {
    const route = await Route.between(from, to);
    await route.source.sql(`${bankTables()}; ${openAccounts()}; INSERT INTO accounts (id, balance) VALUES (99, 0)`);
    const writer = writeTransfers(route.source.sql);
    onTestFinished(() => writer.stop());
    const settings = { ...REALLY_DELETING, source: { table: 'accounts' }, target: { table: 'accounts' } };
    const follower = await Follower.start(route, settings);
    await waitFor('a few batches', () => (follower.status?.batches ?? 0) > 2);
    expect(await verify(route, settings)).toMatchObject(EQUAL);

    await route.target.sql('UPDATE accounts SET balance = 1 WHERE id = 99');
    const found = { missing: 0, extra: 0, different: 1 };
    expect(await verify(route, settings, 'repair')).toMatchObject({ ...EQUAL, repair: { found } });
    await writer.stop();
    await follower.waitForEqual('SELECT id, balance FROM accounts ORDER BY id');
  });
});
