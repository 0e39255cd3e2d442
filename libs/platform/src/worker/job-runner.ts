import { Counter, Gauge, Histogram } from 'prom-client';
import {
  executeJob,
  type Job,
  type JobControl,
  roleOf,
  type Step,
  type StepEnvironment,
  type StepResults,
  STEPS,
} from '#engine';
import { MillraceError } from '#model';
import { DURATION_BUCKETS, type Telemetry } from '../telemetry.js';
import { type SpanAttributes, traceField } from '../tracing/tracer.js';
import { compareTables, type VerifyJob } from './verify-job.js';

/** The coordinator adds the run's `traceparent`, so that the job's span becomes a child of the run's span. */
type TracedJob = Job & { traceparent?: string };

const OUTCOMES = ['succeeded', 'failed', 'aborted'] as const;
const MOVING_STEPS: Step[] = ['extract', 'ingest', 'transform'];

/** Runs jobs, and records each in the log, the metrics and the trace. */
export class JobRunner {
  private readonly active: Gauge;
  private readonly ended: Counter<'step' | 'outcome'>;
  private readonly duration: Histogram<'step'>;
  private readonly rows: Counter<'step'>;
  private readonly bytes: Counter<'step'>;

  constructor(
    private readonly environment: StepEnvironment,
    private readonly telemetry: Telemetry,
  ) {
    const registers = [telemetry.registry];
    const byStep = { labelNames: ['step' as const], registers };
    this.active = new Gauge({ name: 'millrace_jobs_active', help: 'Jobs that this process is doing', registers });
    this.ended = new Counter({
      name: 'millrace_jobs_total',
      help: 'Jobs that ended in this process',
      labelNames: ['step', 'outcome'],
      registers,
    });
    this.duration = new Histogram({
      name: 'millrace_job_duration_seconds',
      help: 'How long jobs took',
      buckets: DURATION_BUCKETS,
      ...byStep,
    });
    this.rows = new Counter({ name: 'millrace_moved_rows_total', help: 'Rows extracted or ingested', ...byStep });
    this.bytes = new Counter({ name: 'millrace_moved_bytes_total', help: 'Bytes extracted or ingested', ...byStep });
    for (const step of STEPS) {
      if (step === 'bundle' || ['serve', roleOf({ step })].includes(telemetry.role)) this.startAtZero(step);
    }
  }

  async run({ traceparent, ...job }: TracedJob, control: JobControl): Promise<StepResults[Step]> {
    const { log, tracer } = this.telemetry;
    const { step } = job;
    const stopTimer = this.duration.startTimer({ step });
    const span = tracer.start(step, { kind: 'consumer', parent: traceparent, attributes: attributesOf(job) });
    const account = (outcome: (typeof OUTCOMES)[number], moved?: SpanAttributes, error?: MillraceError): void => {
      this.active.dec();
      this.ended.inc({ step, outcome });
      span.end({ 'millrace.outcome': outcome, ...moved }, outcome === 'failed' ? error?.code : undefined);
      const details = {
        ...job,
        request: undefined,
        others: undefined,
        tables: undefined,
        jobs: 'jobs' in job ? job.jobs.map((one) => ({ step: one.step, runId: one.runId })) : undefined,
        ...traceField(span),
        seconds: Number(stopTimer().toFixed(3)),
        ...(error && { error }),
      };
      log[outcome === 'failed' ? 'warn' : 'info'](details, `job ${outcome}`);
    };
    this.active.inc();
    try {
      const result = await this.execute(job, control);
      if (job.step === 'bundle' && Array.isArray(result)) {
        for (const [index, one] of job.jobs.entries()) this.countMoved(one.step, result[index] as StepResults[Step]);
      }
      account('succeeded', this.countMoved(step === 'early_ingest' ? 'ingest' : step, result));
      return result;
    } catch (error) {
      account(control.signal.aborted ? 'aborted' : 'failed', undefined, MillraceError.from(error));
      throw error;
    }
  }

  private async execute(job: Job | VerifyJob, control: JobControl): Promise<StepResults[Step]> {
    if (job.step !== 'verify') return executeJob(job, this.environment, control);
    const { runs, connectors } = this.environment;
    const tables: unknown = await compareTables(await runs.spec(job.runId), job.repair, connectors, control.signal);
    return tables as StepResults[Step];
  }

  private countMoved(step: Step, result: StepResults[Step]): SpanAttributes | undefined {
    if (!result || !('bytes' in result)) return undefined;
    this.rows.inc({ step }, result.rows);
    this.bytes.inc({ step }, result.bytes);
    return { 'millrace.rows': result.rows, 'millrace.bytes': result.bytes };
  }

  /** Starts each series at zero, because Prometheus sees no increase in a series that first appears with a count. */
  private startAtZero(step: Step): void {
    this.duration.zero({ step });
    for (const outcome of OUTCOMES) this.ended.inc({ step, outcome }, 0);
    if (MOVING_STEPS.includes(step)) for (const moved of [this.rows, this.bytes]) moved.inc({ step }, 0);
  }
}

function attributesOf(job: Job): SpanAttributes {
  return { 'millrace.run.id': job.runId, ...('partition' in job && { 'millrace.partition': job.partition }) };
}
