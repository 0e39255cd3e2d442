import type { EntityManager } from 'typeorm';
import { writtenNamesOf } from '#engine';
import type { Database } from './database.js';
import type { RunEntity } from './entities/run-entity.js';
import { timeOfWatermark } from './watermark-time.js';

export interface MappingFreshness {
  mapping: string;
  /** Whether a run has failed since the last success. */
  failed: boolean;
  /** The time of the last success, in seconds since 1970. */
  succeededAt: number | null;
  /** The age of the watermark, or null if the watermark is not a time. */
  lagSeconds: number | null;
}

/** Records how up to date each mapping is. A record outlives the mapping's runs, and is deleted with the mapping. */
export class Freshness {
  constructor(private readonly database: Database) {}

  /**
   * A followed mapping is as fresh as its follower says, since its batches are not runs. One that has been cut over is
   * left out, since it is not meant to run again.
   */
  all(): Promise<MappingFreshness[]> {
    return this.database.query(
      `SELECT mapping, failed, extract(epoch FROM succeeded_at)::float8 AS "succeededAt",
         extract(epoch FROM now() - watermark_at)::float8 AS "lagSeconds"
       FROM _millrace_service_freshness WHERE written NOT IN (SELECT mapping FROM _millrace_service_follows)
         AND written NOT IN (SELECT mapping FROM _millrace_service_copies WHERE cut_over_at IS NOT NULL)
       UNION ALL
       SELECT mapping COLLATE "default", failing, extract(epoch FROM current_at)::float8, NULL FROM _millrace_service_follows`,
    );
  }

  /** Records a watermark that a user has set or reset. */
  async moveWatermark(mapping: string, watermark: string | null): Promise<void> {
    const sql = 'UPDATE _millrace_service_freshness SET watermark_at = $2 WHERE mapping = $1';
    await this.database.query(sql, [mapping, timeOfWatermark(watermark)?.toISOString()]);
  }
}

/** Updates the mapping's freshness. Call it in the transaction that ends the run. */
export async function recordFreshness(manager: EntityManager, run: RunEntity): Promise<void> {
  const { id, mapping, status, outcome } = run;
  if (run.isWorkflow || status === 'cancelled') return;
  const failed = status === 'failed';
  // With the row lock, a mapping that is being deleted yields no row. Without it, the insert would violate the foreign
  // key.
  await manager.query(
    `INSERT INTO _millrace_service_freshness AS stored
     SELECT $1, name, $3, $4, CASE WHEN NOT $4 THEN now() END, $5 FROM _millrace_service_mappings
     WHERE name = ANY ($2) ORDER BY length(name) DESC LIMIT 1 FOR KEY SHARE
     ON CONFLICT (mapping) DO UPDATE SET written = excluded.written, run_id = $3, failed = $4,
       succeeded_at = coalesce(excluded.succeeded_at, stored.succeeded_at),
       watermark_at = CASE WHEN $4 THEN stored.watermark_at ELSE excluded.watermark_at END`,
    [mapping, writtenNamesOf(mapping), id, failed, timeOfWatermark(outcome?.watermark ?? null)?.toISOString()],
  );
  // A wildcard's run that failed before it listed its tables does not show which tables still match.
  if (run.isParent || !failed) await forgetOtherTables(manager, run);
}

/**
 * Deletes the records of tables that a wildcard no longer matches, which would otherwise look stale for ever. Run ids
 * sort by time, so the records of later runs are kept.
 */
async function forgetOtherTables(manager: EntityManager, { id, mapping }: RunEntity): Promise<void> {
  await manager.query(
    `DELETE FROM _millrace_service_freshness WHERE written = $1 AND run_id < $2
       AND mapping NOT IN (SELECT mapping FROM _millrace_service_runs WHERE parent_id = $2)`,
    [mapping, id],
  );
}
