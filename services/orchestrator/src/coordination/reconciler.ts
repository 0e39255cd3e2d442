import { Inject, Injectable } from '@nestjs/common';
import { RunLeases } from '#metadata';
import { Telemetry, Ticker, waitAtMost } from '#platform';
import { type OrchestratorSettings, SETTINGS } from '../tokens.js';
import { ActiveLease } from './active-lease.js';
import { MOST_TAKEOVERS, RunCoordinator } from './run-coordinator.js';

const POLL_INTERVAL_MS = 1_000;
const HAND_OVER_LIMIT_MS = 5_000;

/** Sees to it that every unfinished run has a coordinator: new runs, and those whose orchestrator stopped or died. */
@Injectable()
export class Reconciler {
  private readonly coordinating = new Map<string, { run: ActiveLease; done: Promise<void> }>();
  private readonly ticker: Ticker;
  private stopping = false;

  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly leases: RunLeases,
    private readonly coordinator: RunCoordinator,
    private readonly telemetry: Telemetry,
  ) {
    this.ticker = new Ticker(
      POLL_INTERVAL_MS,
      () => this.claimRuns(),
      (error) => telemetry.log.warn({ error }, 'cannot look for runs'),
    );
  }

  start(): void {
    this.ticker.start();
  }

  wake(): void {
    this.ticker.wake();
  }

  /** Hands every run over to another orchestrator, or to this one's next start. */
  async stop(): Promise<void> {
    this.stopping = true;
    await this.ticker.stop();
    await Promise.all(
      [...this.coordinating.values()].map(async ({ run, done }) => {
        run.giveUp('the orchestrator is stopping');
        await waitAtMost(HAND_OVER_LIMIT_MS, done);
        await run.release();
      }),
    );
  }

  private async claimRuns(): Promise<void> {
    const { MILLRACE_MAX_RUNS, MILLRACE_LEASE_SECONDS } = this.settings;
    const { inTurn } = this.coordinator;
    // Each step of a workflow counts towards the limit, so one claimed run can reach it alone.
    const load = (): number => Math.max(this.coordinating.size, inTurn.activeCount + inTurn.pendingCount);
    while (!this.stopping && load() < MILLRACE_MAX_RUNS) {
      // A process takes only one run that is on its last takeover. If several runs lost their orchestrators together,
      // only the one that causes the crashes then fails.
      const hasSuspect = [...this.coordinating.values()].some(
        ({ run }) => run.lease.claimed.takeovers >= MOST_TAKEOVERS,
      );
      const mostTakeovers = hasSuspect ? MOST_TAKEOVERS - 1 : undefined;
      const lease = await this.leases.claim(MILLRACE_LEASE_SECONDS, [...this.coordinating.keys()], mostTakeovers);
      if (!lease) return;
      const run = new ActiveLease(lease, this.telemetry.log);
      const done = this.coordinator.coordinate(run).finally(() => {
        this.coordinating.delete(lease.runId);
        this.wake();
      });
      this.coordinating.set(lease.runId, { run, done });
    }
  }
}
