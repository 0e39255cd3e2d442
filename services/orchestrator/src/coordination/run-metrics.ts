import { Injectable } from '@nestjs/common';
import { Counter, Histogram } from 'prom-client';
import type { RunOutcome } from '#engine';
import { Freshness, type MappingFreshness, RunRecords } from '#metadata';
import { hasEnded, type MillraceError, NO_ROWS, RETRIED_CODES, runStatusSchema } from '#model';
import { DURATION_BUCKETS, sharedByScrape, Telemetry } from '#platform';

const STATUSES = runStatusSchema.options;

/**
 * The counters cover this process only. The gauges are read from the metadata, so all orchestrators report the same
 * values.
 */
@Injectable()
export class RunMetrics {
  private readonly runs: Counter<'status'>;
  private readonly duration: Histogram<'status'>;
  private readonly rows: Counter<'outcome'>;
  private readonly retries: Counter<'code'>;

  constructor(telemetry: Telemetry, records: RunRecords, freshness: Freshness) {
    const registers = [telemetry.registry];
    const byStatus = { labelNames: ['status' as const], registers };
    this.runs = new Counter({
      name: 'millrace_runs_total',
      help: 'Runs that this process saw to their end',
      ...byStatus,
    });
    this.duration = new Histogram({
      name: 'millrace_run_duration_seconds',
      help: 'How long runs took, from their start',
      buckets: DURATION_BUCKETS,
      ...byStatus,
    });
    this.rows = new Counter({
      name: 'millrace_rows_total',
      help: 'Rows of runs that succeeded',
      labelNames: ['outcome'],
      registers,
    });
    this.retries = new Counter({
      name: 'millrace_retries_total',
      help: 'Steps repeated and runs planned again, by error code',
      labelNames: ['code'],
      registers,
    });
    this.startAtZero();
    measureUnfinished(telemetry, records);
    measureFreshness(telemetry, freshness);
  }

  ended({ status, rows }: RunOutcome, seconds: number): void {
    this.runs.inc({ status });
    this.duration.observe({ status }, seconds);
    for (const [outcome, count] of Object.entries(rows)) this.rows.inc({ outcome }, count);
  }

  retried({ code }: MillraceError): void {
    this.retries.inc({ code });
  }

  /** Starts each series at zero, because Prometheus sees no increase in a series that first appears with a count. */
  private startAtZero(): void {
    for (const status of STATUSES.filter(hasEnded)) {
      this.runs.inc({ status }, 0);
      this.duration.zero({ status });
    }
    for (const outcome of Object.keys(NO_ROWS)) this.rows.inc({ outcome }, 0);
    for (const code of RETRIED_CODES) this.retries.inc({ code }, 0);
  }
}

function measureUnfinished(telemetry: Telemetry, records: RunRecords): void {
  const unfinished = STATUSES.filter((status) => !hasEnded(status));
  telemetry.measure('millrace_runs_unfinished', 'Queued and running runs, over all orchestrators', ['status'], () =>
    Promise.all(unfinished.map(async (status) => ({ labels: { status }, value: await records.count(status) }))),
  );
}

function measureFreshness(telemetry: Telemetry, freshness: Freshness): void {
  const all = sharedByScrape(() => freshness.all());
  const byMapping = (name: string, help: string, valueOf: (found: MappingFreshness) => number | null): void =>
    telemetry.measureByMapping(name, help, all, valueOf);
  byMapping('millrace_last_success_timestamp_seconds', 'When a run last succeeded', ({ succeededAt }) => succeededAt);
  byMapping('millrace_last_run_failed', '1 if a run has failed since the last success', ({ failed }) => Number(failed));
  byMapping('millrace_watermark_lag_seconds', 'The age of a watermark that is a time', ({ lagSeconds }) => lagSeconds);
}
