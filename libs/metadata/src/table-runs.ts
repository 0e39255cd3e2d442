import { Any } from 'typeorm';
import type { Run, RunProgress, RunStatus } from '#model';
import type { Database } from './database.js';
import { RunEntity } from './entities/run-entity.js';
import { runOf } from './run-record.js';

/** Enough of a run to count, search and sort it. */
export interface RunHead {
  id: string;
  mapping: string;
  status: RunStatus;
}

/** The runs of a wildcard's tables. There may be thousands, so only those of one page are read whole. */
export class TableRuns {
  constructor(private readonly database: Database) {}

  ofParent(parentId: string): Promise<RunHead[]> {
    return this.database.query(
      'SELECT id, mapping, status FROM _millrace_service_runs WHERE parent_id = $1 ORDER BY mapping COLLATE "C"',
      [parentId],
    );
  }

  /**
   * The latest run of each table that was in the wildcard's latest run, or that a follower has loaded since. A follower
   * begins with runs that mostly read nothing, and those do not hide the successful load before them.
   */
  ofWildcard(name: string): Promise<RunHead[]> {
    return this.database.query(
      `WITH parents AS NOT MATERIALIZED (
         SELECT id, kind FROM _millrace_service_runs WHERE mapping = $1 AND is_parent AND NOT is_workflow AND NOT of_deleted
       ), whole AS (
         SELECT id FROM parents WHERE kind IS NULL ORDER BY id DESC LIMIT 1
       ), tables AS (
         SELECT DISTINCT mapping FROM _millrace_service_runs
         WHERE parent_id = ANY (ARRAY(SELECT id FROM parents WHERE id >= ALL (SELECT id FROM whole)))
       )
       SELECT latest.mapping, latest.status, coalesce(CASE WHEN latest.kind = 'follow' THEN (
         SELECT CASE WHEN status = 'succeeded' THEN id END
         FROM (SELECT * FROM _millrace_service_runs WHERE mapping = tables.mapping ORDER BY id DESC LIMIT 10) recent
         WHERE kind IS NULL OR status <> 'succeeded' OR outcome::text NOT LIKE '%"read":0,%' ORDER BY id DESC LIMIT 1
       ) END, latest.id) AS id
       FROM tables, LATERAL (
         SELECT id, mapping, status, kind FROM _millrace_service_runs WHERE mapping = tables.mapping ORDER BY id DESC LIMIT 1
       ) latest
       ORDER BY latest.mapping COLLATE "C"`,
      [name],
    );
  }

  async find(ids: string[]): Promise<{ run: Run; progress: RunProgress | null }[]> {
    const found = await this.database.use((manager) => manager.findBy(RunEntity, { id: Any(ids) }));
    return found.map((entity) => ({ run: runOf(entity), progress: entity.progress }));
  }
}
