import { destination, type Logger, pino, stdTimeFunctions } from 'pino';
import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { MillraceError } from '#model';
import type { Role } from './settings.js';
import { withTimeLimit } from './time-limit.js';
import { readTraceProtocol } from './tracing/trace-settings.js';
import { NO_TRACER, type Tracer } from './tracing/tracer.js';
import { VERSION } from './version.js';

/** The buckets range from a tenth of a second to about seven hours. */
export const DURATION_BUCKETS = [0.1, 0.5, 2, 10, 30, 120, 600, 1800, 7200, 25_200];

const MEASURE_LIMIT_MS = 2_000;

export interface Sample<Label extends string> {
  labels: Record<Label, string>;
  value: number;
}

/** One process's JSON log, on standard error, its metrics and its spans. */
export class Telemetry {
  readonly log: Logger;
  readonly registry = new Registry();
  tracer: Tracer = NO_TRACER;

  constructor(readonly role: Role) {
    this.log = pino(
      {
        base: { role, pid: process.pid },
        timestamp: stdTimeFunctions.isoTime,
        formatters: { level: (level) => ({ level }) },
        // The raw error is never logged, because drivers attach their commands to it, and those can contain passwords.
        serializers: { error: (error: unknown) => MillraceError.from(error).toJSON() },
      },
      destination({ dest: process.stderr.fd, sync: true }),
    );
    collectDefaultMetrics({ register: this.registry });
    this.measure('millrace_info', 'One for each process', ['role', 'version'], () =>
      Promise.resolve([{ labels: { role, version: VERSION }, value: 1 }]),
    );
  }

  /** Loads OpenTelemetry's SDK only if the settings ask for spans. */
  async startTracing(): Promise<void> {
    const protocol = readTraceProtocol(process.env);
    if (!protocol) return;
    const { OtlpTracer } = await import('./tracing/otlp-tracer.js');
    this.tracer = new OtlpTracer(this.role, protocol, this.log);
  }

  /** A gauge that is read at each scrape. One that cannot be read is left out, since an old value would mislead. */
  measure<Label extends string>(
    name: string,
    help: string,
    labelNames: Label[],
    read: () => Promise<Sample<Label>[]>,
  ): void {
    new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      async collect() {
        const samples = await withTimeLimit(MEASURE_LIMIT_MS, read()).catch(() => []);
        this.reset();
        for (const { labels, value } of samples) this.set(labels, value);
      },
    });
  }

  /** Such a gauge with a series for each mapping, except those whose value is null. */
  measureByMapping<Found extends { mapping: string }>(
    name: string,
    help: string,
    read: () => Promise<Found[]>,
    valueOf: (found: Found) => number | null,
  ): void {
    this.measure(name, help, ['mapping'], async () =>
      (await read()).flatMap((found) => {
        const value = valueOf(found);
        return value === null ? [] : { labels: { mapping: found.mapping }, value };
      }),
    );
  }
}

/** Lets the gauges of one scrape share a query. */
export function sharedByScrape<T>(read: () => Promise<T>): () => Promise<T> {
  let reading: Promise<T> | undefined;
  return () => (reading ??= read().finally(() => (reading = undefined)));
}
