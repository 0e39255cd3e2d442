import { IsNull, Not, Or, Equal } from 'typeorm';
import type { Run, RunVerification, Verification } from '#model';
import type { Database } from './database.js';
import { RunEntity } from './entities/run-entity.js';
import { rowCountsIn, runOf } from './run-record.js';

export interface FollowPoint {
  at: Date;
  /** The greatest in the step. */
  lagSeconds: number;
  changesPerSecond: number;
}

export interface LastComparison {
  result: RunVerification['result'];
  differingRows: number;
  finishedAt: Date;
}

/** What a mapping has done over time. */
export class History {
  constructor(private readonly database: Database) {}

  /** The latest runs that have ended, oldest first. Comparisons do not count. */
  async runs(mapping: string, most: number): Promise<Run[]> {
    const where = {
      mapping,
      kind: Or(IsNull(), Equal('follow' as const)),
      isWorkflow: false,
      ofDeleted: false,
      startedAt: Not(IsNull()),
      finishedAt: Not(IsNull()),
    };
    const found = await this.database.use((manager) =>
      manager.find(RunEntity, { where, order: { id: 'DESC' }, take: most }),
    );
    return found.map(runOf).reverse();
  }

  /** The latest comparison of the whole mapping, whether it was scheduled or asked for. */
  async lastComparison(mapping: string): Promise<LastComparison | null> {
    const [found] = await this.database.query<LastComparison>(
      `SELECT result, differing_rows::float8 AS "differingRows", finished_at AS "finishedAt"
       FROM (TABLE _millrace_service_verifications UNION ALL TABLE _millrace_service_comparisons) every
       WHERE mapping = $1 ORDER BY finished_at DESC LIMIT 1`,
      [mapping],
    );
    return found ?? null;
  }

  /** Records a comparison that was asked for. That of one table of a wildcard is not kept. */
  async recordComparison(mapping: string, tables: Verification[]): Promise<void> {
    const worst = (['failed', 'different'] as const).find((wanted) => tables.some(({ status }) => status === wanted));
    const result = worst ?? (tables.some(({ repair }) => repair) ? 'repaired' : 'equal');
    const counts = tables.map(({ rows, repair }) => repair?.found ?? rows);
    await this.database.query(
      `INSERT INTO _millrace_service_comparisons
       SELECT name, $2, $3, now() FROM _millrace_service_mappings WHERE name = $1 FOR KEY SHARE
       ON CONFLICT (mapping) DO UPDATE SET result = $2, differing_rows = $3, finished_at = now()`,
      [mapping, result, counts.reduce((sum, { missing, extra, different }) => sum + missing + extra + different, 0)],
    );
  }

  /** Notes how every followed mapping stands. Of several orchestrators, the first in each `seconds` does so. */
  async sampleFollows(seconds: number): Promise<void> {
    await this.database.query(
      `INSERT INTO _millrace_service_follow_samples
       SELECT mapping, to_timestamp(floor(extract(epoch FROM now()) / $1::float8) * $1::float8),
         greatest(0, extract(epoch FROM now() - coalesce(current_at, created_at))), lease_token, lease_expires_at,
         (counts->>'inserted')::float8 + (counts->>'updated')::float8 + (counts->>'deleted')::float8
       FROM _millrace_service_follows JOIN _millrace_service_mappings stored ON name = mapping,
         LATERAL (SELECT ${rowCountsIn('status')} AS counts) parsed
       FOR KEY SHARE OF stored
       ON CONFLICT DO NOTHING`,
      [seconds],
    );
  }

  /**
   * Sums up the samples of the last `seconds` in steps. A follower counts from its own start, so only two samples of one
   * lease are compared. The lease's end moves with each report, and so gives the time between two counts.
   */
  follow(mapping: string, seconds: number, stepSeconds: number): Promise<FollowPoint[]> {
    return this.database.query(
      `SELECT to_timestamp(floor(extract(epoch FROM at) / $3::float8) * $3::float8) AS at, max(lag_seconds) AS "lagSeconds",
         coalesce(sum(added) FILTER (WHERE goes_on) / nullif(sum(elapsed) FILTER (WHERE goes_on), 0), 0) AS "changesPerSecond"
       FROM (
         SELECT at, lag_seconds, lease_token = lag(lease_token) OVER earlier AS goes_on,
           greatest(0, changes - coalesce(lag(changes) OVER earlier, 0)) AS added,
           extract(epoch FROM lease_expires_at - lag(lease_expires_at) OVER earlier)::float8 AS elapsed
         FROM _millrace_service_follow_samples WHERE mapping = $1 AND at > now() - make_interval(secs => $2)
         WINDOW earlier AS (ORDER BY at)
       ) samples
       GROUP BY 1 ORDER BY 1`,
      [mapping, seconds, stepSeconds],
    );
  }

  async prune(): Promise<void> {
    await this.database.query(`DELETE FROM _millrace_service_follow_samples WHERE at < now() - interval '1 day'`);
  }
}
