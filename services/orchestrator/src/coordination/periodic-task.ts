import { type Telemetry, Ticker, waitAtMost } from '#platform';
import type { OrchestratorSettings } from '../tokens.js';

const LEASES_BETWEEN_SWEEPS = 4;
const STOP_LIMIT_MS = 1_000;

export function secondsBetweenSweeps(settings: OrchestratorSettings): number {
  return settings.MILLRACE_LEASE_SECONDS * LEASES_BETWEEN_SWEEPS;
}

/**
 * Background work that every orchestrator repeats. It must be safe to run in several processes at once, and to
 * interrupt.
 */
export abstract class PeriodicTask {
  private readonly ticker: Ticker;
  private readonly stopping = new AbortController();

  constructor(what: string, pauseSeconds: number, { log }: Telemetry) {
    this.ticker = new Ticker(
      pauseSeconds * 1000,
      () => this.runOnce(this.stopping.signal),
      (error) => log.warn({ error }, `cannot ${what}`),
    );
  }

  start(): void {
    this.ticker.start();
  }

  stop(): Promise<void> {
    this.stopping.abort();
    return waitAtMost(
      STOP_LIMIT_MS,
      this.ticker.stop().then(() => this.settle()),
    );
  }

  protected abstract runOnce(stopping: AbortSignal): Promise<void>;

  /** Waits for work that `runOnce` has started and not waited for. */
  protected settle(): Promise<void> {
    return Promise.resolve();
  }
}
