import { randomUUID } from 'node:crypto';
import type { Database } from './database.js';
import { RunEntity, UNFINISHED } from './entities/run-entity.js';
import { CLAIMED, type ClaimedRun, EXPIRY, RunLease, startedUnder, TAKEOVERS } from './run-lease.js';

/** Hands each unfinished run, with its children, to one coordinator at a time. */
export class RunLeases {
  constructor(private readonly database: Database) {}

  /** Claims the oldest run that has no coordinator, except the runs in `except` and those above `mostTakeovers`. */
  async claim(seconds: number, except: string[], mostTakeovers?: number): Promise<RunLease | null> {
    const leaseToken = randomUUID();
    const { raw } = await this.database.use<{ raw: ClaimedRun[] }>((manager) =>
      manager
        .createQueryBuilder()
        .update(RunEntity)
        .set({ ...startedUnder(leaseToken), leaseExpiresAt: () => EXPIRY })
        .where(
          `id = (SELECT id FROM _millrace_service_runs
                 WHERE status IN (:...unfinished) AND parent_id IS NULL AND id <> ALL (:except)
                   AND (lease_expires_at IS NULL OR lease_expires_at < now())
                   ${mostTakeovers === undefined ? '' : `AND ${TAKEOVERS} <= :mostTakeovers`}
                 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)`,
          { unfinished: UNFINISHED, except, seconds, mostTakeovers },
        )
        .returning(CLAIMED)
        .execute(),
    );
    return raw[0] ? new RunLease(this.database, raw[0], leaseToken, seconds) : null;
  }

  /** Expires all leases at once. Only a process that knows it is the sole orchestrator may call this. */
  async expireAll(): Promise<void> {
    await this.database.use((manager) => manager.update(RunEntity, { status: 'running' }, { leaseExpiresAt: null }));
  }
}
