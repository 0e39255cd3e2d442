import { randomUUID } from 'node:crypto';
import {
  type FollowLease,
  type FollowRenewal,
  type FollowReport,
  type FollowStore,
  type FollowWorker,
  newRunId,
  outcomeOfRuns,
  type RecordedRun,
  runOf,
} from '#engine';
import { itemAt, type Mapping } from '#model';
import type { Database } from './database.js';
import { RunEntity, UNFINISHED } from './entities/run-entity.js';
import { announceEnd } from './run-endings.js';
import { subjectOfRun } from './run-record.js';
import type { SecretBox } from './secret-box.js';

const IS_WANTED = `NOT follow.paused AND NOT EXISTS (
  SELECT FROM _millrace_service_follow_stops WHERE follow.mapping = ANY (mappings) AND expires_at > now())
  AND NOT EXISTS (SELECT FROM _millrace_service_renames WHERE old_name = follow.mapping)`;

const RENEW = `
  WITH present AS (
    INSERT INTO _millrace_service_follow_workers VALUES ($1, now() + make_interval(secs => $2))
    ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at
  ), counted AS (
    INSERT INTO _millrace_service_follow_rows AS stored
    SELECT to_timestamp(floor(extract(epoch FROM now()) / 3600) * 3600), $3::bigint WHERE $3::bigint > 0
    ON CONFLICT (hour) DO UPDATE SET rows = stored.rows + excluded.rows
  ), renewed AS (
    UPDATE _millrace_service_follows follow
    SET lease_expires_at = now() + make_interval(secs => $2), failing = report.failing,
      status = coalesce(report.status::json, follow.status),
      current_at = coalesce(now() - make_interval(secs => report.age), current_at)
    FROM unnest($4::uuid[], $5::text[], $6::boolean[], $7::float8[]) AS report (token, status, failing, age)
    WHERE lease_token = report.token
    RETURNING token, revision, ${IS_WANTED} AS "isWanted"
  )
  SELECT (SELECT coalesce(json_agg(renewed), '[]') FROM renewed) AS leases,
    ceil((SELECT count(*) FROM _millrace_service_follows WHERE NOT paused)::float8
      / (SELECT 1 + count(*) FROM _millrace_service_follow_workers WHERE id <> $1 AND expires_at > now())) AS share`;

// A run that was started while the mapping was paused, or before it was followed, may end first.
const CLAIM = `
  UPDATE _millrace_service_follows
  SET worker = $1, lease_token = $2, lease_expires_at = now() + make_interval(secs => $3)
  WHERE mapping = (
    SELECT mapping FROM _millrace_service_follows follow
    WHERE (lease_expires_at IS NULL OR lease_expires_at < now()) AND mapping <> ALL ($4) AND ${IS_WANTED}
      AND NOT EXISTS (
        SELECT FROM _millrace_service_runs run WHERE run.status = ANY ($5) AND kind IS DISTINCT FROM 'verify'
          AND (run.mapping = follow.mapping OR starts_with(run.mapping, follow.mapping || '.')
            AND run.mapping NOT IN (SELECT name FROM _millrace_service_mappings)))
    ORDER BY mapping LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
  RETURNING mapping, lease_token AS token, revision, failing AS "isFailing"`;

/** Hands each followed mapping to one worker at a time. All times are those of the database's clock. */
export class FollowLeases implements FollowStore {
  constructor(
    private readonly database: Database,
    private readonly box: SecretBox,
  ) {}

  async renew({ id, leaseSeconds }: FollowWorker, reports: FollowReport[]): Promise<FollowRenewal> {
    const renewal = await this.database.query<FollowRenewal>(RENEW, [
      id,
      leaseSeconds,
      reports.reduce((sum, { newRows }) => sum + newRows, 0),
      reports.map(({ token }) => token),
      reports.map(({ status }) => status && JSON.stringify(status)),
      reports.map(({ isFailing }) => isFailing),
      reports.map(({ secondsSinceCurrent }) => secondsSinceCurrent),
    ]);
    return itemAt(renewal, 0);
  }

  async claim({ name, leaseSeconds }: FollowWorker, except: string[]): Promise<FollowLease | null> {
    const [lease] = await this.database.query<FollowLease>(CLAIM, [
      name,
      randomUUID(),
      leaseSeconds,
      except,
      UNFINISHED,
    ]);
    return lease ?? null;
  }

  async release({ token }: FollowLease): Promise<void> {
    await this.database.query(
      'UPDATE _millrace_service_follows SET worker = NULL, lease_token = NULL, lease_expires_at = NULL WHERE lease_token = $1',
      [token],
    );
  }

  async leave({ id }: FollowWorker): Promise<void> {
    await this.database.query('DELETE FROM _millrace_service_follow_workers WHERE id = $1', [id]);
  }

  /** Expires all leases at once. Only a process that knows it is the sole user of the metadata may call this. */
  async expireAll(): Promise<void> {
    await this.database.query('UPDATE _millrace_service_follows SET lease_expires_at = NULL');
    await this.database.query('DELETE FROM _millrace_service_follow_workers');
  }

  record({ token }: FollowLease, followed: Mapping, runs: RecordedRun[]): Promise<void> {
    return this.database.transaction(async (manager) => {
      const sql = 'SELECT FROM _millrace_service_follows WHERE lease_token = $1';
      if ((await manager.query<unknown[]>(sql, [token])).length === 0) return;
      // An earlier call may have committed, and lost its reply.
      if (await manager.existsBy(RunEntity, { id: itemAt(runs, 0).run.id })) return;
      const tables = runs.filter(({ run }) => run.mapping !== followed.name);
      const roots = runs.filter((one) => !tables.includes(one)).map((one) => this.entityOf(one));
      const parent = tables.length > 0 ? { ...this.entityOf(parentOf(followed, tables)), isParent: true } : undefined;
      const children = tables.map((one) => ({ ...this.entityOf(one), parentId: parent?.id }));
      const entities = [...(parent ? [parent] : []), ...children, ...roots];
      for (const entity of entities) await manager.insert(RunEntity, entity);
      for (const { id } of entities) await announceEnd(manager, id);
    });
  }

  /** The connections are left out of the specification, since a retry takes them as they are by then. */
  private entityOf({ run, mapping }: RecordedRun): Partial<RunEntity> & { id: string } {
    const { id, status, rows, watermark, warnings, error, cleared, startedAt, finishedAt } = run;
    return {
      id,
      mapping: run.mapping,
      kind: 'follow',
      status,
      sealedSpec: this.box.seal(subjectOfRun(id), { id, mapping, connections: {} }),
      outcome: { rows, watermark, warnings, error, cleared },
      startedAt: startedAt === null ? null : new Date(startedAt),
      finishedAt: finishedAt === null ? new Date() : new Date(finishedAt),
    };
  }
}

function parentOf(mapping: Mapping, tables: RecordedRun[]): RecordedRun {
  const children = tables.map(({ run }) => run);
  const [startedAt = null] = children.flatMap((child) => child.startedAt ?? []).sort();
  return { mapping, run: runOf(newRunId(), mapping.name, outcomeOfRuns(children), startedAt) };
}
