import { Any, type EntityManager, In, type QueryDeepPartialEntity } from 'typeorm';
import type { JointOutcome, Leftovers, RunOutcome } from '#engine';
import type { Plan, RunProgress } from '#model';
import type { Database } from './database.js';
import { type HeldOptions, RunEntity, UNFINISHED } from './entities/run-entity.js';
import { clearHeld } from './next-runs.js';
import { announceEnd, endParent, endRuns, findSubtree } from './run-endings.js';

type RunChange = QueryDeepPartialEntity<RunEntity>;

/** The state of a run that each write under a lease returns. */
export interface LeasedRun {
  cancelRequested: boolean;
  secondsSinceStart: number;
}

/** The state of a run at the moment its coordinator claimed it. */
export interface ClaimedRun extends LeasedRun {
  id: string;
  mapping: string;
  traceparent: string | null;
  held: HeldOptions | null;
  hasPlan: boolean;
  /** How many coordinators died or froze while they had the run. */
  takeovers: number;
}

export interface RunEnding {
  progress?: RunProgress;
  leftovers?: Leftovers;
  /** The held options that the run applied. They are cleared if it succeeds. */
  used?: HeldOptions;
}

export interface RunUpdate {
  id: string;
  progress?: RunProgress;
  /** Makes workers treat the run as cancelled. */
  stopJobs: boolean;
}

const NO_LEASE = { leaseToken: null, leaseExpiresAt: null };

/** Expiry uses the database's clock, which is the only one that all orchestrators share. */
export const EXPIRY = 'now() + make_interval(secs => :seconds)';
export const TAKEOVERS = 'takeovers + (lease_token IS NOT NULL)::int';

const LEASED = `cancel_requested AS "cancelRequested", extract(epoch FROM now() - started_at)::float8 AS "secondsSinceStart"`;
export const CLAIMED = `id, mapping, traceparent, held, takeovers, plan_id IS NOT NULL AS "hasPlan", ${LEASED}`;

/**
 * Returns the change that marks a run as running under a lease. A run that has already begun, or that resumes a plan,
 * keeps the held options it began with.
 */
export function startedUnder(leaseToken: string): RunChange {
  return {
    status: 'running',
    leaseToken,
    held: () => `CASE WHEN status = 'queued' AND plan_id IS NULL
      THEN (SELECT next.held FROM _millrace_service_next_runs next WHERE next.mapping = _millrace_service_runs.mapping)
      ELSE held END`,
    takeovers: () => TAKEOVERS,
    startedAt: () => 'coalesce(started_at, now())',
  };
}

/**
 * The right to write to one root run and its descendants. Every write is fenced: once another coordinator has claimed
 * the run, the write changes nothing and returns null.
 */
export class RunLease {
  readonly runId: string;
  /** Whether the run has ended. */
  isOver = false;

  constructor(
    private readonly database: Database,
    readonly claimed: ClaimedRun,
    readonly token: string,
    readonly seconds: number,
  ) {
    this.runId = claimed.id;
  }

  /** Marks the unfinished runs among `ids` as running under this lease, and returns them by id. */
  async start(ids: string[]): Promise<Map<string, ClaimedRun> | null> {
    if (ids.includes(this.runId)) return new Map([[this.runId, this.claimed]]);
    return this.fenced(async (manager) => {
      const { raw } = (await manager
        .createQueryBuilder()
        .update(RunEntity)
        .set(startedUnder(this.token))
        .where({ id: Any(ids), status: In(UNFINISHED) })
        .returning(CLAIMED)
        .execute()) as { raw: ClaimedRun[] };
      return new Map(raw.map((run) => [run.id, run]));
    });
  }

  /** Extends the lease and stores the updates. Returns the runs whose update was stored, and the runs to cancel. */
  async renew(updates: RunUpdate[]): Promise<{ written: Set<string>; cancelled: Set<string> } | null> {
    const { runId, database } = this;
    const rootUpdate = updates.find(({ id }) => id === runId);
    const change = {
      ...(rootUpdate?.progress && { progress: rootUpdate.progress }),
      ...(rootUpdate?.stopJobs && { cancelRequested: true }),
    };
    const run = await database.use((manager) =>
      this.write(manager, runId, { leaseExpiresAt: () => EXPIRY, ...change }),
    );
    if (!run) return null;
    const renewal = { written: new Set([runId]), cancelled: new Set(run.cancelRequested ? [runId] : []) };
    const children = updates.filter((one) => one !== rootUpdate);
    if (children.length === 0) return renewal;
    const changed = children.filter(({ progress, stopJobs }) => progress ?? stopJobs);
    // Rows that a cancel request has locked are skipped until the next renewal, since waiting for them could deadlock.
    const found = await database.query<{ id: string; isWritten: boolean }>(
      `WITH free AS (SELECT id FROM _millrace_service_runs WHERE id = ANY ($1) AND lease_token = $2 FOR UPDATE SKIP LOCKED),
       written AS (
         UPDATE _millrace_service_runs run
         SET progress = coalesce(news.progress::json, run.progress), cancel_requested = run.cancel_requested OR news.stop
         FROM unnest($1::uuid[], $3::text[], $4::boolean[]) AS news (id, progress, stop) JOIN free USING (id)
         WHERE run.id = news.id RETURNING run.id)
       SELECT id, true AS "isWritten" FROM written
       UNION ALL SELECT id, false FROM _millrace_service_runs WHERE id = ANY ($5) AND cancel_requested`,
      [
        changed.map(({ id }) => id),
        this.token,
        changed.map(({ progress }) => (progress ? JSON.stringify(progress) : null)),
        changed.map(({ stopJobs }) => stopJobs),
        children.map(({ id }) => id),
      ],
    );
    for (const { id, isWritten } of found) (isWritten ? renewal.written : renewal.cancelled).add(id);
    return renewal;
  }

  savePlan(plan: Plan): Promise<LeasedRun | null> {
    return this.database.use((manager) => this.write(manager, plan.runId, { plan, planId: plan.id }));
  }

  async finish(
    runId: string,
    { status, together = [], ...outcome }: JointOutcome,
    { progress, leftovers, used }: RunEnding,
  ): Promise<LeasedRun | null> {
    const change: RunChange = {
      status,
      outcome,
      finishedAt: () => 'now()',
      resumable: leftovers?.chunks ?? false,
      sweepAt: leftovers?.workTables ? () => 'now()' : null,
      // A retry of the run counts its takeovers from zero.
      takeovers: 0,
      ...NO_LEASE,
      ...(progress && { progress }),
    };
    const finished = await this.database.transaction(async (manager) => {
      const run = await this.write(manager, runId, change);
      if (!run) return null;
      if (used && status === 'succeeded') await clearHeld(manager, used);
      await announceEnd(manager, runId);
      for (const { id, ...ended } of together) {
        // This also overwrites a run that was cancelled meanwhile, because only the target knows whether it committed.
        await manager.update(
          RunEntity,
          { id },
          { startedAt: () => `now() - make_interval(secs => ${run.secondsSinceStart})` },
        );
        await endRuns(manager, { id }, ended);
      }
      return run;
    });
    this.isOver ||= runId === this.runId;
    return finished;
  }

  /** Ends the run and its descendants with this outcome, except those that have already ended. */
  skip(id: string, outcome: RunOutcome): Promise<boolean | null> {
    return this.fenced(async (manager) => {
      const subtree = { id: Any(await findSubtree(manager, [id])), status: In(UNFINISHED) };
      await manager.update(RunEntity, subtree, NO_LEASE);
      await endRuns(manager, subtree, outcome);
      return true;
    });
  }

  /** Ends a parent run, unless one of its children has been retried and is unfinished again. */
  async endParent(id: string): Promise<true | null> {
    const hasEndedNow = await this.fenced(async (manager) => {
      if (!(await endParent(manager, id))) return false;
      await manager.update(RunEntity, { id }, { ...NO_LEASE, takeovers: 0 });
      return true;
    });
    this.isOver ||= hasEndedNow === true && id === this.runId;
    return hasEndedNow === null ? null : true;
  }

  async release(): Promise<void> {
    if (this.isOver) return;
    const leased = { leaseToken: this.token, status: In(UNFINISHED) };
    await this.database.exclusively('admission', (manager) => manager.update(RunEntity, leased, NO_LEASE));
  }

  /**
   * Runs the action if the lease is still valid. It takes the admission lock, because admissions and cancel requests
   * also write to several runs.
   */
  private fenced<T>(action: (manager: EntityManager) => Promise<T>): Promise<T | null> {
    return this.database.exclusively('admission', async (manager) =>
      (await this.write(manager, this.runId, { leaseExpiresAt: () => EXPIRY })) ? action(manager) : null,
    );
  }

  private async write(manager: EntityManager, id: string, change: RunChange): Promise<LeasedRun | null> {
    const written = await manager
      .createQueryBuilder()
      .update(RunEntity)
      .set(change)
      .where({ id, leaseToken: this.token })
      .setParameter('seconds', this.seconds)
      .returning(LEASED)
      .execute();
    return (written.raw as LeasedRun[])[0] ?? null;
  }
}
