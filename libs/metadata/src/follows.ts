import type { EntityManager } from 'typeorm';
import { followIntervalMs, type FollowStatus, type WrittenMapping } from '#model';
import type { Database } from './database.js';

export interface FollowRecord {
  mapping: string;
  paused: boolean;
  /** The worker that has a valid lease, if one has. */
  worker: string | null;
  /** The latest report, which may be that of an earlier follower. */
  status: FollowStatus | null;
  /** Whether a failure has been recorded, and has not ended since. */
  isFailing: boolean;
  /** When the target was last known to be current. */
  currentAt: Date | null;
  /** The time since then, or else since following was switched on. It grows whether or not anyone reports. */
  lagSeconds: number;
  intervalSeconds: number;
}

/** The mappings that have `follow`, as the API sees them. What a worker writes goes through `FollowLeases`. */
export class Follows {
  constructor(private readonly database: Database) {}

  /** Lists all followed mappings, or those among the names. */
  list(names?: string[]): Promise<FollowRecord[]> {
    return this.database.query(
      `SELECT mapping, paused, CASE WHEN lease_expires_at > now() THEN worker END AS worker, status,
         failing AS "isFailing", current_at AS "currentAt", interval_seconds AS "intervalSeconds",
         greatest(0, extract(epoch FROM now() - coalesce(current_at, created_at)))::float8 AS "lagSeconds"
       FROM _millrace_service_follows WHERE $1::text[] IS NULL OR mapping = ANY ($1) ORDER BY mapping`,
      [names],
    );
  }

  async setPaused(mapping: string, paused: boolean): Promise<void> {
    await this.database.query('UPDATE _millrace_service_follows SET paused = $2 WHERE mapping = $1', [mapping, paused]);
  }

  /**
   * Keeps the mappings from being followed for `seconds`. A request with the same id extends that. It lapses by itself,
   * so that an orchestrator that dies cannot leave a mapping stopped.
   */
  async requestStop(id: string, mappings: string[], seconds: number): Promise<void> {
    await this.database.query(
      `INSERT INTO _millrace_service_follow_stops VALUES ($1, $2, now() + make_interval(secs => $3))
       ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at`,
      [id, mappings, seconds],
    );
    // A claim checks for requests in a snapshot that may be older than this one. It has locked its row by then, so this
    // waits until its lease can be seen.
    await this.database.query('SELECT FROM _millrace_service_follows WHERE mapping = ANY ($1) FOR SHARE', [mappings]);
  }

  async withdrawStop(id: string): Promise<void> {
    await this.database.query('DELETE FROM _millrace_service_follow_stops WHERE id = $1 OR expires_at < now()', [id]);
  }

  async leaseTokens(): Promise<string[]> {
    const sql = 'SELECT lease_token AS token FROM _millrace_service_follows WHERE lease_token IS NOT NULL';
    return (await this.database.query<{ token: string }>(sql)).map(({ token }) => token);
  }

  /** Deletes the records of dead workers, and the counts of rows that are older than the overview's longest period. */
  async prune(): Promise<void> {
    await this.database.query('DELETE FROM _millrace_service_follow_workers WHERE expires_at < now()');
    await this.database.query(`DELETE FROM _millrace_service_follow_rows WHERE hour < now() - interval '32 days'`);
  }
}

/** Call it in the transaction that saves the mapping. A mapping that stays followed keeps its pause and its lag. */
export async function saveFollow(manager: EntityManager, { name, follow }: WrittenMapping): Promise<void> {
  if (follow) {
    await manager.query(
      `INSERT INTO _millrace_service_follows AS stored (mapping, interval_seconds) VALUES ($1, $2)
       ON CONFLICT (mapping) DO UPDATE SET revision = stored.revision + 1, interval_seconds = $2`,
      [name, followIntervalMs(follow) / 1000],
    );
    return;
  }
  // Batches are not runs, so without this the mapping would seem to have last succeeded at its first load.
  await manager.query(
    `WITH ended AS (DELETE FROM _millrace_service_follows WHERE mapping = $1 RETURNING current_at)
     UPDATE _millrace_service_freshness SET succeeded_at = greatest(succeeded_at, current_at), watermark_at = NULL
     FROM ended WHERE written = $1`,
    [name],
  );
}

/** Tells the followers that use this connection to look at it again. */
export async function reviseFollowsUsing(manager: EntityManager, connection: string): Promise<void> {
  await manager.query(
    `UPDATE _millrace_service_follows SET revision = revision + 1
     WHERE mapping IN (SELECT name FROM _millrace_service_mappings WHERE $1 = ANY (connections))`,
    [connection],
  );
}
