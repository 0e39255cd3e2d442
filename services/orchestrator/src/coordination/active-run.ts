import type { Logger } from 'pino';
import type { JointOutcome, Leftovers } from '#engine';
import type { ClaimedRun, HeldOptions, RunEnding } from '#metadata';
import { type RunOptions, type RunProgress, withHeldOptions } from '#model';
import { type Span, type SpanAttributes, type Telemetry, traceField } from '#platform';

/** What this process knows of a run that it coordinates, between two heartbeats. */
export class ActiveRun {
  readonly id: string;
  readonly log: Logger;
  readonly span: Span;
  readonly cancel = new AbortController();
  progress?: RunProgress;
  storedProgress?: RunProgress;
  leftovers?: Leftovers;
  /** Whether workers must treat the run as cancelled, as after a timeout. */
  jobsMustStop = false;
  private used?: HeldOptions;

  constructor(
    readonly claimed: ClaimedRun,
    { log, tracer }: Telemetry,
  ) {
    const { id, mapping, traceparent: parent } = claimed;
    const attributes = { 'millrace.run.id': id, 'millrace.mapping': mapping };
    this.id = id;
    this.span = tracer.start(`run ${mapping}`, { kind: 'internal', parent, attributes });
    this.log = log.child({ runId: id, mapping, ...traceField(this.span) });
  }

  get ending(): RunEnding {
    return { progress: this.progress, leftovers: this.leftovers, used: this.used };
  }

  withHeld(asked: RunOptions = {}): RunOptions {
    const { held } = this.claimed;
    if (held && !asked.range) this.used = held;
    return withHeldOptions(asked, held?.options);
  }

  recordWait(waitingFor: string | null): void {
    if (waitingFor !== null) this.log.warn({ waitingFor }, 'run waiting');
    this.progress &&= { ...this.progress, waitingFor: waitingFor ?? undefined };
  }

  recordEnd({ status, rows, error }: JointOutcome): void {
    const counts = Object.entries(rows).map(([outcome, count]) => [`millrace.rows.${outcome}`, count] as const);
    const attributes: SpanAttributes = { 'millrace.outcome': status, ...Object.fromEntries(counts) };
    this.span.end(attributes, status === 'failed' ? error?.code : undefined);
    this.log[status === 'failed' ? 'error' : 'info']({ rows, cause: error }, `run ${status}`);
  }
}
