import { Injectable } from '@nestjs/common';
import { RunRecords } from '#metadata';
import { Readiness, Ticker } from '#platform';

const LOOK_EVERY_MS = 50;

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
export class WaitingRoom {
  private readonly waiters = new Set<Waiter>();
  private readonly ticker = new Ticker(
    LOOK_EVERY_MS,
    () => this.look(),
    (error) => this.dismiss([...this.waiters], (waiter) => waiter.reject(error)),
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

  private async look(): Promise<void> {
    const waiters = [...this.waiters];
    const unfinished = new Set(await this.records.unfinishedAmong(waiters.map(({ runId }) => runId)));
    const stays = ({ runId, clientWaits }: Waiter): boolean =>
      unfinished.has(runId) && clientWaits() && !this.readiness.draining.aborted;
    this.dismiss(
      waiters.filter((waiter) => !stays(waiter)),
      (waiter) => waiter.resolve(),
    );
  }

  private dismiss(leaving: Waiter[], tell: (waiter: Waiter) => void): void {
    for (const waiter of leaving) {
      this.waiters.delete(waiter);
      tell(waiter);
    }
    if (this.waiters.size === 0) void this.ticker.stop();
  }
}
