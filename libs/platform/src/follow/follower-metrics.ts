import { Counter, Gauge } from 'prom-client';
import { type FollowStatus, NO_ROWS, type RowCounts } from '#model';
import type { Telemetry } from '../telemetry.js';

/** What the followers of this process have done. */
export class FollowerMetrics {
  readonly active: Gauge;
  private readonly batches: Counter;
  private readonly rows: Counter<'outcome'>;

  constructor({ registry }: Telemetry) {
    const registers = [registry];
    this.active = new Gauge({
      name: 'millrace_followers_active',
      help: 'Mappings that this process follows',
      registers,
    });
    this.batches = new Counter({ name: 'millrace_follow_batches_total', help: 'Batches that committed', registers });
    this.rows = new Counter({
      name: 'millrace_follow_rows_total',
      help: 'Rows of followed mappings, in batches and in runs',
      labelNames: ['outcome'],
      registers,
    });
    // Prometheus sees no increase in a series that first appears with a count.
    for (const outcome of Object.keys(NO_ROWS)) this.rows.inc({ outcome }, 0);
  }

  /** Counts what one follower has done between two of its statuses. */
  count(status: FollowStatus, before: FollowStatus | undefined): void {
    this.batches.inc(status.batches - (before?.batches ?? 0));
    for (const outcome of Object.keys(NO_ROWS) as (keyof RowCounts)[]) {
      this.rows.inc({ outcome }, status.rows[outcome] - (before?.rows[outcome] ?? 0));
    }
  }
}
