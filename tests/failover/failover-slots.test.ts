import { expect, test } from 'vitest';
import { waitFor } from '#testing';
import { after, CDC } from '../support/cdc.js';
import { counts } from '../support/route.js';
import { STANDBY_SLOT } from '../support/servers/postgres-replication.js';
import { ReplicatedServer } from '../support/servers/replicated-server.js';
import { routeFrom } from './replicated-route.js';

const SLOT = "pg_replication_slots WHERE slot_type = 'logical' AND NOT temporary";

test('a slot becomes a failover slot, and no setting of synchronized_standby_slots makes a run wait', async () => {
  const server = await ReplicatedServer.start('postgres18');
  const route = await routeFrom(server, 'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0)');
  const { sql } = route.source;
  const synchronizeWith = async (slots: string): Promise<void> => {
    await sql(`ALTER SYSTEM SET synchronized_standby_slots = '${slots}'`);
    await sql('SELECT pg_reload_conf()');
    await waitFor('the setting', async () => (await sql('SHOW synchronized_standby_slots')).join() === slots);
  };
  /** Loads one change, and tells what became of the slot. */
  const slotAfterRun = async (): Promise<{ failover: boolean; hasMoved: boolean }> => {
    const [[before]] = await sql('UPDATE t SET v = v + 1; SELECT pg_current_wal_insert_lsn()');
    expect(await route.run(CDC)).toMatchObject({ rows: counts({ read: 1, updated: 1 }), warnings: [] });
    const [[failover, hasMoved]] = await sql(`SELECT failover, confirmed_flush_lsn > '${before}' FROM ${SLOT}`);
    return { failover: failover === 't', hasMoved: hasMoved === 't' };
  };

  await route.run(CDC);
  // A copy is an ordinary slot, like one from before PostgreSQL 17.
  const [[name, failover]] = await sql(`SELECT slot_name, failover FROM ${SLOT}`);
  expect(failover).toBe('t');
  await sql(`SELECT pg_copy_logical_replication_slot('${name}', 'kept', true); SELECT pg_drop_replication_slot('${name}');
    SELECT pg_copy_logical_replication_slot('kept', '${name}', false)`);
  expect(await sql(`SELECT failover FROM ${SLOT}`)).toEqual([['f']]);
  expect(await slotAfterRun()).toEqual({ failover: true, hasMoved: true });

  await synchronizeWith(STANDBY_SLOT);
  server.cutOffReplica();
  expect(await slotAfterRun()).toEqual({ failover: true, hasMoved: false });

  // A promoted standby often keeps a setting that names a slot which it does not have.
  await synchronizeWith('gone');
  expect(await slotAfterRun()).toEqual({ failover: false, hasMoved: true });

  await synchronizeWith(STANDBY_SLOT);
  server.reconnectReplica();
  await server.catchUp();
  await waitFor('the slot to move', async () => Object.values(await slotAfterRun()).every(Boolean));
  expect(await after(route, 'DELETE FROM t')).toEqual(counts({ read: 1, deleted: 1 }));
});
