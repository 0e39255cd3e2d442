import { Any } from 'typeorm';
import type { Run } from '#model';
import type { Database } from './database.js';
import { RunEntity, UNFINISHED } from './entities/run-entity.js';
import { runOf } from './run-record.js';

export interface MappingSummary {
  name: string;
  lastRunId: string | null;
  isUnfinished: boolean;
  /** Whether a run has failed since the last success. */
  failed: boolean;
  /** The latest run that has failed since then. */
  failedRunId: string | null;
  succeededAt: Date | null;
  isCutOver: boolean;
}

export interface Interval {
  from: Date;
  rows: number;
  succeeded: number;
  failed: number;
}

/** Queries that summarize many runs, for the overview and the list of mappings. */
export class Activity {
  constructor(private readonly database: Database) {}

  /** Summarizes the runs of every stored mapping, or only those of the named one. Comparisons do not count. */
  summaries(name?: string): Promise<MappingSummary[]> {
    return this.database.query(
      `SELECT m.name, last.id AS "lastRunId",
         m.name COLLATE "default" IN (
           SELECT mapping FROM _millrace_service_runs WHERE status = ANY ($2) AND kind IS DISTINCT FROM 'verify') AS "isUnfinished",
         coalesce(f.failed, false) AS failed, CASE WHEN f.failed THEN f.run_id END AS "failedRunId",
         f.succeeded_at AS "succeededAt",
         m.name IN (SELECT mapping FROM _millrace_service_copies WHERE cut_over_at IS NOT NULL) AS "isCutOver"
       FROM _millrace_service_mappings m
       LEFT JOIN _millrace_service_freshness f ON f.mapping = m.name COLLATE "default"
       LEFT JOIN LATERAL (
         SELECT id FROM _millrace_service_runs
         WHERE mapping = m.name COLLATE "default" AND NOT is_workflow AND NOT of_deleted AND kind IS DISTINCT FROM 'verify'
         ORDER BY id DESC LIMIT 1
       ) last ON true
       WHERE $1::text IS NULL OR m.name = $1`,
      [name, UNFINISHED],
    );
  }

  async runs(ids: string[]): Promise<Run[]> {
    return (await this.database.use((manager) => manager.findBy(RunEntity, { id: Any(ids) }))).map(runOf);
  }

  /**
   * The runs that ended in each of the last intervals, oldest first. A run with children counts as one. The rows of
   * followed mappings are counted apart from their runs, since most arrive in batches.
   */
  intervals(count: number, seconds: number): Promise<Interval[]> {
    // The row count is found with a regular expression, because PostgreSQL's JSON operators fail on an outcome whose
    // error message contains a NUL.
    return this.database.query(
      `SELECT to_timestamp(start) AS "from",
         coalesce(sum(substring(outcome::text FROM '"read":(\\d+)')::float8) FILTER (WHERE kind IS DISTINCT FROM 'follow'), 0)
           + (SELECT coalesce(sum(rows), 0)::float8 FROM _millrace_service_follow_rows
              WHERE hour >= to_timestamp(start) AND hour < to_timestamp(start + $2::int)) AS rows,
         count(*) FILTER (WHERE status = 'succeeded')::int AS succeeded,
         count(*) FILTER (WHERE status = 'failed')::int AS failed
       FROM (
         SELECT (floor(extract(epoch FROM now()) / $2::int) - back) * $2::int AS start
         FROM generate_series(0, $1::int - 1) back
       ) intervals
       LEFT JOIN _millrace_service_runs ON parent_id IS NULL
         AND finished_at >= to_timestamp(start) AND finished_at < to_timestamp(start + $2::int)
       GROUP BY start ORDER BY start`,
      [count, seconds],
    );
  }
}
