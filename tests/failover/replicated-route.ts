import { waitFor } from '#testing';
import { DATABASES } from '../support/databases.js';
import { postgresRows } from '../support/harness/create-postgres.js';
import { Route } from '../support/route.js';
import type { ReplicatedServer } from '../support/servers/replicated-server.js';
import type { Database } from '../support/test-database.js';

export type ReplicatedRoute = Route<Database & { url: string }>;

/** A route from a new database of the server, with these tables, into the shared PostgreSQL. */
export async function routeFrom(server: ReplicatedServer, tables: string): Promise<ReplicatedRoute> {
  const route = new Route(await server.createDatabase(), await DATABASES.postgres());
  await route.source.sql(tables);
  return route;
}

/** Waits until the standby has a lasting copy of every slot. It gets one only once `advance` has moved the slot. */
export async function waitForSlotCopies(server: ReplicatedServer, advance: () => Promise<unknown>): Promise<void> {
  const slots = "SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'logical' AND NOT temporary ORDER BY 1";
  await waitFor(
    'the standby to copy the slots',
    async () => {
      // The server does both by itself, but only every 15 to 30 seconds.
      await postgresRows(server.primary.url, 'SELECT pg_log_standby_snapshot()');
      await advance();
      await postgresRows(server.replicaUrl, 'SELECT pg_reload_conf()');
      const [originals, copies] = [
        await postgresRows(server.primary.url, slots),
        await postgresRows(server.replicaUrl, slots),
      ];
      return originals.length > 0 && originals.join() === copies.join();
    },
    120_000,
  );
}
