import { randomUUID } from 'node:crypto';
import type { EntityManager } from 'typeorm';
import type { Database } from './database.js';
import type { HeldOptions, NextRunOptions } from './entities/run-entity.js';

export interface HeldRun {
  mapping: string;
  /** The name of the stored mapping, which for a table of a wildcard is the wildcard's. */
  written: string;
  options: NextRunOptions;
}

/** Options that wait for the next run of a mapping. */
export class NextRuns {
  constructor(private readonly database: Database) {}

  all(): Promise<HeldRun[]> {
    return this.database.query(
      `SELECT mapping, written, held -> 'options' AS options FROM _millrace_service_next_runs ORDER BY mapping`,
    );
  }

  async find(mapping: string): Promise<NextRunOptions | null> {
    return (await this.database.use((manager) => findHeld(manager, mapping)))?.options ?? null;
  }

  /**
   * Holds options for the mapping's next run, until the stored mapping `written` is deleted. For a table of a wildcard,
   * `written` is the wildcard's name.
   */
  async hold(mapping: string, written: string, options: NextRunOptions): Promise<void> {
    await this.database.query(
      `INSERT INTO _millrace_service_next_runs SELECT $1, name, $3 FROM _millrace_service_mappings WHERE name = $2
       ON CONFLICT (mapping) DO UPDATE SET written = excluded.written, held = excluded.held`,
      [mapping, written, JSON.stringify({ id: randomUUID(), options } satisfies HeldOptions)],
    );
  }

  async clear(mapping: string): Promise<void> {
    await this.database.query('DELETE FROM _millrace_service_next_runs WHERE mapping = $1', [mapping]);
  }
}

export async function findHeld(manager: EntityManager, mapping: string): Promise<HeldOptions | null> {
  const sql = 'SELECT held FROM _millrace_service_next_runs WHERE mapping = $1';
  return (await manager.query<{ held: HeldOptions }[]>(sql, [mapping]))[0]?.held ?? null;
}

export async function clearHeld(manager: EntityManager, { id }: HeldOptions): Promise<void> {
  await manager.query(`DELETE FROM _millrace_service_next_runs WHERE held ->> 'id' = $1`, [id]);
}
