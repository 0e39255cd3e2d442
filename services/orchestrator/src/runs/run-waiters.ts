import { Injectable } from '@nestjs/common';
import { RunRecords } from '#metadata';
import { Readiness, Ticker } from '#platform';

const POLL_INTERVAL_MS = 50;

interface Waiter {
  runId: string;
  clientWaits: () => boolean;
  resolve(): void;
  reject(error: unknown): void;
}

/**
 * Waits for runs to end. It polls with one query for all waiters, since another orchestrator may be the one that ends a
 * run.
 */
@Injectable()
export class RunWaiters {
  private readonly waiters = new Set<Waiter>();
  private readonly ticker = new Ticker(
    POLL_INTERVAL_MS,
    () => this.poll(),
    (error) => this.release([...this.waiters], (waiter) => waiter.reject(error)),
  );

  constructor(
    private readonly records: RunRecords,
    private readonly readiness: Readiness,
  ) {}

  /** Resolves once the run has ended, the client stops waiting or this process stops. */
  wait(runId: string, clientWaits: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      this.waiters.add({ runId, clientWaits, resolve, reject });
      if (this.waiters.size === 1) this.ticker.start();
    });
  }

  private async poll(): Promise<void> {
    const waiters = [...this.waiters];
    const unfinished = new Set(await this.records.unfinishedAmong(waiters.map(({ runId }) => runId)));
    const stays = ({ runId, clientWaits }: Waiter): boolean =>
      unfinished.has(runId) && clientWaits() && !this.readiness.draining.aborted;
    this.release(
      waiters.filter((waiter) => !stays(waiter)),
      (waiter) => waiter.resolve(),
    );
  }

  private release(leaving: Waiter[], notify: (waiter: Waiter) => void): void {
    for (const waiter of leaving) {
      this.waiters.delete(waiter);
      notify(waiter);
    }
    if (this.waiters.size === 0) void this.ticker.stop();
  }
}
