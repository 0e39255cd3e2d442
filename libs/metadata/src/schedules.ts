import type { EntityManager } from 'typeorm';
import { itemAt, nextTimeOf, type Schedule } from '#model';
import type { Database } from './database.js';
import { UNFINISHED } from './entities/run-entity.js';
import { type Page, pageOf, type PageRequest } from './page.js';

export interface StoredSchedule extends Required<Pick<Schedule, 'cron' | 'timeZone'>> {
  name: string;
  /** A mapping may have two schedules: one for its runs, and one for comparing. */
  kind: 'mapping' | 'workflow' | 'verify';
  /** The earliest time for which no run has been made. */
  dueAt: Date;
  paused: boolean;
}

const SELECT = `SELECT name, kind, cron, time_zone AS "timeZone", due_at AS "dueAt", paused FROM _millrace_service_schedules`;

/** When each mapping and workflow with a schedule is due, by the database's clock. */
export class Schedules {
  constructor(private readonly database: Database) {}

  /** The limit counts names, so that the two schedules of a mapping are on one page. */
  async page({ limit, after = '' }: PageRequest): Promise<Page<StoredSchedule>> {
    const found = await this.database.query<StoredSchedule>(
      `${SELECT} WHERE name IN (SELECT DISTINCT name FROM _millrace_service_schedules WHERE name > $1 ORDER BY name LIMIT $2)
       ORDER BY name, kind`,
      [after, limit + 1],
    );
    const { items: names, next } = pageOf([...new Set(found.map(({ name }) => name))], limit, (name) => name);
    return { items: found.filter(({ name }) => names.includes(name)), next };
  }

  /**
   * Lists the due schedules, longest overdue first, except those whose previous run is unfinished. A followed mapping
   * is not compared while it is paused or in a first load, since a repair would break the pause or restart the load.
   */
  due(): Promise<StoredSchedule[]> {
    return this.database.query(
      `${SELECT} WHERE due_at <= now() AND NOT paused
         AND name NOT IN (SELECT mapping FROM _millrace_service_runs WHERE status = ANY ($1))
         AND name NOT IN (SELECT mapping FROM _millrace_service_follows
           WHERE paused OR current_at IS NULL OR status::text LIKE '%"state":"loading"%')
       ORDER BY due_at, name`,
      [UNFINISHED],
    );
  }

  /** The schedules by which mappings run: their own, and those of their workflows. */
  ofMappings(): Promise<(Schedule & { mapping: string })[]> {
    return this.database.query(
      `SELECT unnest(coalesce(mappings, ARRAY[name])) AS mapping, cron, time_zone AS "timeZone"
       FROM _millrace_service_schedules LEFT JOIN _millrace_service_workflows USING (name) WHERE kind <> 'verify'`,
    );
  }

  /**
   * Pauses or resumes the schedule for runs, or that for comparing, and returns it if there is one. The times that
   * passed during a pause are not made up for.
   */
  setPaused(name: string, isComparison: boolean, paused: boolean): Promise<StoredSchedule | undefined> {
    return this.database.transaction(async (manager) => {
      const where = `WHERE name = $1 AND (kind = 'verify') = $2`;
      const [found] = await manager.query<StoredSchedule[]>(`${SELECT} ${where} FOR UPDATE`, [name, isComparison]);
      if (!found || found.paused === paused) return found;
      const dueAt = paused ? found.dueAt : await nextTime(manager, found);
      const sql = `UPDATE _millrace_service_schedules SET paused = $3, due_at = $4 ${where}`;
      await manager.query(sql, [name, isComparison, paused, dueAt]);
      return { ...found, paused, dueAt };
    });
  }

  /** Moves the schedule to its next future time, unless another process has done so or the schedule has changed. */
  advance(schedule: StoredSchedule): Promise<void> {
    const { name, kind, cron, timeZone, dueAt } = schedule;
    return this.database.use(async (manager) => {
      await manager.query(
        `UPDATE _millrace_service_schedules SET due_at = $6
         WHERE (name, kind, cron, time_zone, due_at) = ($1, $2, $3, $4, $5)`,
        [name, kind, cron, timeZone, dueAt, await nextTime(manager, schedule)],
      );
    });
  }
}

/** Saves or deletes a schedule. An unchanged schedule keeps its due time, even if that has been missed. */
export async function saveSchedule(
  manager: EntityManager,
  kind: StoredSchedule['kind'],
  { name, schedule }: { name: string; schedule?: Schedule },
): Promise<void> {
  if (!schedule) {
    await manager.query('DELETE FROM _millrace_service_schedules WHERE name = $1 AND kind = $2', [name, kind]);
    return;
  }
  await manager.query(
    `INSERT INTO _millrace_service_schedules AS stored VALUES ($1, $2, $3, $4, $5)
     ON CONFLICT (name, kind) DO UPDATE SET cron = $3, time_zone = $4, due_at = $5
     WHERE (stored.cron, stored.time_zone) <> ($3, $4)`,
    [name, kind, schedule.cron, schedule.timeZone ?? 'UTC', await nextTime(manager, schedule)],
  );
}

async function nextTime(manager: EntityManager, schedule: Schedule): Promise<Date> {
  return nextTimeOf(schedule, itemAt(await manager.query<{ now: Date }[]>('SELECT now()'), 0).now);
}
