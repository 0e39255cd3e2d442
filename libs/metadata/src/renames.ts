import type { EntityManager } from 'typeorm';
import type { Database } from './database.js';

export interface Rename {
  from: string;
  to: string;
  /** False while the mapping's state is being moved in its targets, and after that was cut short. */
  isDone: boolean;
}

const RENAME = 'old_name AS "from", new_name AS "to", is_done AS "isDone"';

/**
 * The renames of mappings. A record keeps runs and followers from starting under the old name, which has no state any
 * more. It stays until a mapping takes that name again.
 */
export class Renames {
  constructor(private readonly database: Database) {}

  from(names: string[]): Promise<Rename[]> {
    return this.database.query(`SELECT ${RENAME} FROM _millrace_service_renames WHERE old_name = ANY ($1)`, [names]);
  }

  /** Records that a rename begins. Returns false, and changes nothing, if one of this mapping has already begun. */
  async begin(from: string, to: string): Promise<boolean> {
    const sql = 'INSERT INTO _millrace_service_renames VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1';
    return (await this.database.query(sql, [from, to])).length > 0;
  }

  /** Gives up a rename that has moved no state. */
  async abandon(from: string): Promise<void> {
    await this.database.query('DELETE FROM _millrace_service_renames WHERE old_name = $1 AND NOT is_done', [from]);
  }
}

/** Call it when a mapping or a workflow is made, so that it inherits nothing from an earlier one of its name. */
export async function takeName(manager: EntityManager, name: string): Promise<void> {
  await manager.query(
    `WITH forgotten AS (DELETE FROM _millrace_service_renames WHERE old_name = $1)
     UPDATE _millrace_service_runs SET of_deleted = true WHERE mapping = $1 AND NOT of_deleted`,
    [name],
  );
}

/**
 * Gives the new name to all that is recorded of a mapping or a workflow. Call it while both names are stored.
 * `hasTables` is set for a wildcard, whose tables are recorded as `name.table`.
 */
export async function moveRecords(manager: EntityManager, from: string, to: string, hasTables: boolean): Promise<void> {
  const run = (sql: string): Promise<unknown> => manager.query(sql, [from, to]);
  const renamed = '$2::text || substr(mapping, length($1::text) + 1)';
  // Another mapping may be named like a table of the wildcard.
  const isOfTable = `starts_with(mapping, $1 || '.') AND NOT EXISTS (
    SELECT FROM _millrace_service_mappings other
    WHERE starts_with(other.name, $1 || '.') AND starts_with(mapping || '.', other.name || '.'))`;
  const isOwn = `(mapping = $1 ${hasTables ? `OR ${isOfTable}` : ''}) AND NOT of_deleted AND finished_at IS NOT NULL`;
  await run(`UPDATE _millrace_service_runs SET idempotency_key = NULL
    WHERE idempotency_key IS NOT NULL AND mapping IN (SELECT ${renamed} FROM _millrace_service_runs WHERE ${isOwn})`);
  await run(`UPDATE _millrace_service_runs SET mapping = ${renamed}, ran_as = nullif(coalesce(ran_as, mapping), ${renamed})
    WHERE ${isOwn}`);
  for (const table of ['freshness', 'next_runs']) {
    await run(`DELETE FROM _millrace_service_${table}
      WHERE mapping IN (SELECT ${renamed} FROM _millrace_service_${table} WHERE written = $1)`);
    await run(`UPDATE _millrace_service_${table} SET mapping = ${renamed}, written = $2 WHERE written = $1`);
  }
  // Saving under the new name has made schedules and a follower's record, which know of no pause and no missed time.
  for (const [table, column] of [
    ['schedules', 'name'],
    ['told', 'name'],
    ['deliveries', 'name'],
    ['follows', 'mapping'],
    ['verifications', 'mapping'],
    ['comparisons', 'mapping'],
    ['copies', 'mapping'],
    ['follow_samples', 'mapping'],
  ]) {
    await manager.query(`DELETE FROM _millrace_service_${table} WHERE ${column} = $1`, [to]);
    await run(`UPDATE _millrace_service_${table} SET ${column} = $2 WHERE ${column} = $1`);
  }
  await run('UPDATE _millrace_service_renames SET is_done = true WHERE old_name = $1 AND new_name = $2');
}
