import { Any, IsNull, Raw } from 'typeorm';
import type { Database } from './database.js';
import { RunEntity } from './entities/run-entity.js';
import { findSubtree } from './run-endings.js';

const DELETED_AT_ONCE = 200;

/** Tracks the cleanup of what ended runs leave behind: their records, chunks kept for a retry, and work tables. */
export class RunCleanup {
  constructor(private readonly database: Database) {}

  /** Deletes a batch of runs that ended more than `days` ago, with their children. Returns false if there were none. */
  deleteOlderThan(days: number): Promise<boolean> {
    // The admission lock keeps a retry from requeuing a run that is being deleted.
    return this.database.exclusively('admission', async (manager) => {
      const old = await manager.find(RunEntity, {
        select: { id: true },
        where: {
          parentId: IsNull(),
          finishedAt: Raw((at) => `${at} < now() - make_interval(days => :days)`, { days }),
        },
        take: DELETED_AT_ONCE,
      });
      if (old.length === 0) return false;
      const ids = old.map(({ id }) => id);
      await manager.delete(RunEntity, { id: Any(await findSubtree(manager, ids)) });
      return true;
    });
  }

  /** Marks the run as not resumable if it failed more than `seconds` ago, so that a retry makes a new plan. */
  async expireResumable(id: string, seconds: number): Promise<void> {
    await this.database.query(
      `UPDATE _millrace_service_runs SET resumable = false
       WHERE id = $1 AND resumable AND finished_at < now() - make_interval(secs => $2)`,
      [id, seconds],
    );
  }

  /**
   * Claims an ended run that could not drop its work tables. If the sweep fails, the run is due again after `seconds`,
   * or once it is twice as old, whichever is later.
   */
  async claimUnswept(seconds: number): Promise<string | null> {
    const [claimed] = await this.database.query<{ id: string }>(
      `UPDATE _millrace_service_runs SET sweep_at = now() + greatest(now() - finished_at, make_interval(secs => $1))
       WHERE id = (SELECT id FROM _millrace_service_runs WHERE sweep_at <= now() AND finished_at IS NOT NULL
                   ORDER BY sweep_at LIMIT 1 FOR UPDATE SKIP LOCKED)
       RETURNING id`,
      [seconds],
    );
    return claimed?.id ?? null;
  }

  async markSwept(id: string, planId: string): Promise<void> {
    await this.database.use((manager) => manager.update(RunEntity, { id, planId }, { sweepAt: null }));
  }
}
