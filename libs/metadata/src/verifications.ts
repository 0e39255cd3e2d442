import type { EntityManager } from 'typeorm';
import type { RunVerification } from '#model';
import type { Database } from './database.js';
import type { RunEntity } from './entities/run-entity.js';

export interface LatestVerification {
  mapping: string;
  result: RunVerification['result'];
  /** The rows that were found missing, extra or different, whether or not they were then repaired. */
  differingRows: number;
  /** In seconds since 1970. */
  finishedAt: number;
}

/** The result of each mapping's latest scheduled comparison. It outlives its run, and goes with the schedule. */
export class Verifications {
  constructor(private readonly database: Database) {}

  all(): Promise<LatestVerification[]> {
    return this.database.query(
      `SELECT mapping, result, differing_rows::float8 AS "differingRows",
         extract(epoch FROM finished_at)::float8 AS "finishedAt"
       FROM _millrace_service_verifications
       WHERE mapping IN (SELECT name FROM _millrace_service_schedules WHERE kind = 'verify')`,
    );
  }
}

/** Call it in the transaction that ends the run. */
export async function recordVerification(manager: EntityManager, run: RunEntity): Promise<void> {
  if (run.status === 'cancelled') return;
  const { result = 'failed', found } = run.outcome?.verification ?? {};
  await manager.query(
    `INSERT INTO _millrace_service_verifications
     SELECT name, $2, $3, now() FROM _millrace_service_mappings WHERE name = $1 FOR KEY SHARE
     ON CONFLICT (mapping) DO UPDATE SET result = $2, differing_rows = $3, finished_at = now()`,
    [run.mapping, result, found ? found.missing + found.extra + found.different : 0],
  );
}
