import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { FollowLease, FollowStore, FollowWorker, LocalEnvironment } from '#engine';
import type { Startup } from '../running-service.js';
import { Ticker } from '../ticker.js';
import { waitAtMost } from '../time-limit.js';
import { type FollowCatalog, FollowDefinitions } from './follow-definitions.js';
import { FollowerMetrics } from './follower-metrics.js';
import { type FollowerContext, LeasedFollower } from './leased-follower.js';

export interface FollowParts extends Omit<LocalEnvironment, 'lockPatienceMs'> {
  store: FollowStore;
  catalog: FollowCatalog;
  leaseSeconds: number;
  drainSeconds: number;
}

const SLOWEST_HEARTBEAT_MS = 1_000;
const LAST_WRITE_LIMIT_MS = 2_000;
const LOCK_PATIENCE_MS = 60_000;

/** Makes this process follow its share of the mappings that have `follow`, until it stops. */
export function startFollowing(parts: FollowParts, { telemetry, readiness, onStop }: Startup): void {
  const { store, catalog, leaseSeconds, drainSeconds, ...environment } = parts;
  const supervisor = new FollowSupervisor(
    { id: randomUUID(), name: `${hostname()}:${process.pid}`, leaseSeconds },
    {
      store,
      definitions: new FollowDefinitions(catalog, parts.connectors),
      environment: { ...environment, lockPatienceMs: LOCK_PATIENCE_MS },
      metrics: new FollowerMetrics(telemetry),
      log: telemetry.log,
      leaseMs: leaseSeconds * 1000,
      drainMs: drainSeconds * 1000,
    },
  );
  supervisor.start();
  // Followers drain at the same time as jobs, so that a shutdown takes no longer for having them.
  readiness.draining.addEventListener('abort', () => void supervisor.stop());
  onStop(() => supervisor.stop());
}

/**
 * Claims followed mappings and renews their leases. It needs only the metadata database, so following goes on without
 * Redis and without an orchestrator.
 */
class FollowSupervisor {
  private readonly followers = new Map<LeasedFollower, Promise<void>>();
  private readonly heartbeat: Ticker;
  private stopped?: Promise<void>;

  constructor(
    private readonly worker: FollowWorker,
    private readonly context: FollowerContext,
  ) {
    this.heartbeat = new Ticker(
      Math.min(SLOWEST_HEARTBEAT_MS, context.leaseMs / 4),
      () => this.beat(),
      (error) => context.log.warn({ error }, 'cannot renew the leases of followed mappings'),
    );
  }

  start(): void {
    this.heartbeat.start();
  }

  stop(): Promise<void> {
    return (this.stopped ??= this.handOver());
  }

  private async handOver(): Promise<void> {
    const stopAll = async (): Promise<void> => {
      for (const follower of this.followers.keys()) follower.stop('the process is stopping');
      await Promise.all(this.followers.values());
    };
    await stopAll();
    await waitAtMost(LAST_WRITE_LIMIT_MS, this.heartbeat.stop());
    // The last heartbeat may have been claiming a mapping.
    await stopAll();
    await waitAtMost(LAST_WRITE_LIMIT_MS, this.context.store.leave(this.worker));
  }

  private async beat(): Promise<void> {
    const share = await this.renew([...this.followers.keys()]);
    const staying = [...this.followers.keys()].filter(({ isStopping }) => !isStopping);
    // A first load is not moved, since it would begin again.
    const movable = staying.findLast(({ status }) => status?.state === 'following' && status.loading.length === 0);
    if (staying.length > share) movable?.stop('another worker has fewer mappings');
    // Claiming stops in time for the next renewal.
    const deadline = performance.now() + this.context.leaseMs / 4;
    for (let count = staying.length; count < share && !this.stopped && performance.now() < deadline; count++) {
      const askedAt = performance.now();
      const own = [...this.followers.keys()].map(({ lease }) => lease.mapping);
      const lease = await this.context.store.claim(this.worker, own);
      if (!lease) return;
      this.follow(lease, askedAt);
    }
  }

  /** Returns this worker's share of the mappings. */
  private async renew(followers: LeasedFollower[]): Promise<number> {
    const askedAt = performance.now();
    const reports = new Map(followers.map((follower) => [follower, follower.report()]));
    const { leases, share } = await this.context.store.renew(this.worker, [...reports.values()]);
    const revisions: Promise<void>[] = [];
    for (const [follower, report] of reports) {
      const lease = leases.find(({ token }) => token === report.token);
      if (!lease) {
        follower.abort('the mapping is no longer followed, or another worker has taken it over');
        continue;
      }
      follower.confirm(report, askedAt);
      if (lease.isWanted) revisions.push(follower.revise(lease.revision));
      else follower.stop('it was paused, or its state is being changed');
    }
    await Promise.all(revisions);
    return share;
  }

  private follow(lease: FollowLease, askedAt: number): void {
    const follower = new LeasedFollower(lease, this.context);
    const release = async (): Promise<void> => {
      // The next heartbeat carries the follower's last report.
      await this.heartbeat.runNow();
      await this.context.store.release(lease);
    };
    const ended = follower
      .follow(askedAt)
      .then(() => waitAtMost(LAST_WRITE_LIMIT_MS, release()))
      .finally(() => this.followers.delete(follower));
    this.followers.set(follower, ended);
  }
}
