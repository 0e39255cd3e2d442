import type { Logger } from 'pino';
import { withTimeLimit } from '../time-limit.js';

const CHECK_LIMIT_MS = 2_000;

export interface ReadinessReport {
  status: 'ready' | 'unavailable' | 'draining';
  checks: Record<string, 'ok' | 'failed'>;
}

/** Whether this process can do its work now. */
export class Readiness {
  private readonly checks = new Map<string, () => Promise<unknown>>();
  private readonly drained = new AbortController();

  constructor(private readonly log: Logger) {}

  /** A signal that aborts when the process begins to stop. */
  get draining(): AbortSignal {
    return this.drained.signal;
  }

  dependOn(name: string, check: () => Promise<unknown>): void {
    this.checks.set(name, check);
  }

  drain(): void {
    this.drained.abort();
  }

  async report(): Promise<ReadinessReport> {
    if (this.draining.aborted) return { status: 'draining', checks: {} };
    const results = await Promise.all(
      [...this.checks].map(async ([name, check]) => [name, await this.run(name, check)] as const),
    );
    const status = results.every(([, result]) => result === 'ok') ? 'ready' : 'unavailable';
    return { status, checks: Object.fromEntries(results) };
  }

  private async run(name: string, check: () => Promise<unknown>): Promise<'ok' | 'failed'> {
    try {
      await withTimeLimit(CHECK_LIMIT_MS, check());
      return 'ok';
    } catch (error) {
      // The cause goes to the log only, since anyone may ask for the report.
      this.log.warn({ check: name, error }, 'not ready');
      return 'failed';
    }
  }
}
