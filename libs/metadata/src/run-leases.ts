import { randomUUID } from 'node:crypto';
import type { EntityManager, QueryDeepPartialEntity } from 'typeorm';
import type { JointOutcome, Leftovers } from '#engine';
import type { Plan, RunProgress } from '#model';
import type { Database } from './database.js';
import { RunEntity, UNFINISHED } from './entities/run-entity.js';
import { clearHeld, type HeldOptions } from './next-runs.js';
import { announceEnd, endRuns } from './run-endings.js';

type RunChange = QueryDeepPartialEntity<RunEntity>;

/** What a write learns of its run. A write that finds the lease gone changes nothing, and gives null instead. */
export interface LeasedRun {
  cancelRequested: boolean;
  secondsSinceStart: number;
}

/** How a run stood when it was claimed. */
export interface ClaimedRun {
  id: string;
  mapping: string;
  traceparent: string | null;
  held: HeldOptions | null;
  /** How many coordinators it has lost. */
  takeovers: number;
  secondsSinceStart: number;
}

export interface RunEnding {
  progress?: RunProgress;
  leftovers?: Leftovers;
  /** The held options that the run went by. Its success clears them. */
  used?: HeldOptions;
}

export const NO_LEASE = { leaseToken: null, leaseExpiresAt: null };

// By the database's clock, the only one that all orchestrators share.
const expiry = (): string => 'now() + make_interval(secs => :seconds)';

const SECONDS_SINCE_START = 'extract(epoch FROM now() - started_at)::float8 AS "secondsSinceStart"';

// A run that has begun, or that goes on from a plan, keeps what it began with.
const heldAtStart = (): string => `CASE WHEN status = 'queued' AND plan_id IS NULL
  THEN (SELECT next.held FROM _millrace_service_next_runs next WHERE next.mapping = _millrace_service_runs.mapping)
  ELSE held END`;

const TAKEOVERS = 'takeovers + (lease_token IS NOT NULL)::int';

/** Hands each unfinished run to one coordinator at a time. */
export class RunLeases {
  constructor(private readonly database: Database) {}

  /** Takes the oldest run that nobody coordinates, apart from those given and those with more takeovers. */
  async claim(seconds: number, except: string[], mostTakeovers?: number): Promise<RunLease | null> {
    const leaseToken = randomUUID();
    const { raw } = await this.database.use<{ raw: ClaimedRun[] }>((manager) =>
      manager
        .createQueryBuilder()
        .update(RunEntity)
        .set({
          status: 'running',
          leaseToken,
          leaseExpiresAt: expiry,
          held: heldAtStart,
          takeovers: () => TAKEOVERS,
          startedAt: () => 'coalesce(started_at, now())',
        })
        .where(
          `id = (SELECT id FROM _millrace_service_runs
                 WHERE status IN (:...unfinished) AND NOT is_parent AND NOT waiting AND id <> ALL (:except)
                   AND (lease_expires_at IS NULL OR lease_expires_at < now())
                   ${mostTakeovers === undefined ? '' : `AND ${TAKEOVERS} <= :mostTakeovers`}
                 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)`,
          { unfinished: UNFINISHED, except, seconds, mostTakeovers },
        )
        .returning(`id, mapping, traceparent, held, takeovers, ${SECONDS_SINCE_START}`)
        .execute(),
    );
    return raw[0] ? new RunLease(this.database, raw[0], leaseToken, seconds) : null;
  }

  /** For a process that knows that it is the only one, and so need not wait for a dead one's leases to expire. */
  async expireAll(): Promise<void> {
    await this.database.use((manager) => manager.update(RunEntity, { status: 'running' }, { leaseExpiresAt: null }));
  }
}

/** The right to write to one run. Every write is fenced: it has no effect once another coordinator has claimed it. */
export class RunLease {
  readonly runId: string;

  constructor(
    private readonly database: Database,
    readonly claimed: ClaimedRun,
    readonly token: string,
    readonly seconds: number,
  ) {
    this.runId = claimed.id;
  }

  /** With `stopJobs`, workers treat the run as one that was cancelled. */
  renew(progress?: RunProgress, stopJobs = false): Promise<LeasedRun | null> {
    return this.write({
      leaseExpiresAt: expiry,
      ...(progress && { progress }),
      ...(stopJobs && { cancelRequested: true }),
    });
  }

  savePlan(plan: Plan): Promise<LeasedRun | null> {
    return this.write({ plan, planId: plan.id });
  }

  finish(
    { status, together = [], ...outcome }: JointOutcome,
    { progress, leftovers, used }: RunEnding,
  ): Promise<LeasedRun | null> {
    const change: RunChange = {
      status,
      outcome,
      finishedAt: () => 'now()',
      resumable: leftovers?.chunks ?? false,
      sweepAt: leftovers?.workTables ? () => 'now()' : null,
      // A retry begins a new count.
      takeovers: 0,
      ...NO_LEASE,
      ...(progress && { progress }),
    };
    return this.database.transaction(async (manager) => {
      const run = await this.writeWith(manager, change);
      if (!run) return null;
      if (used && status === 'succeeded') await clearHeld(manager, used);
      await announceEnd(manager, this.runId);
      for (const { id, ...ended } of together) {
        // Also one that a cancel has ended meanwhile: only the target knows whether it committed.
        await manager.update(
          RunEntity,
          { id },
          { startedAt: () => `now() - make_interval(secs => ${run.secondsSinceStart})` },
        );
        await endRuns(manager, { id }, ended);
      }
      return run;
    });
  }

  async release(): Promise<void> {
    await this.write(NO_LEASE);
  }

  private write(change: RunChange): Promise<LeasedRun | null> {
    return this.database.use((manager) => this.writeWith(manager, change));
  }

  private async writeWith(manager: EntityManager, change: RunChange): Promise<LeasedRun | null> {
    const written = await manager
      .createQueryBuilder()
      .update(RunEntity)
      .set(change)
      .where({ id: this.runId, leaseToken: this.token })
      .setParameter('seconds', this.seconds)
      .returning(`cancel_requested AS "cancelRequested", ${SECONDS_SINCE_START}`)
      .execute();
    return (written.raw as LeasedRun[])[0] ?? null;
  }
}
