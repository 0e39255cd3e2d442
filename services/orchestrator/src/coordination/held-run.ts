import type { Logger } from 'pino';
import type { Leftovers, JointOutcome } from '#engine';
import type { HeldOptions, LeasedRun, RunLease } from '#metadata';
import { MillraceError, type Plan, type RunOptions, type RunProgress, withHeldOptions } from '#model';
import { type Span, type Telemetry, Ticker, traceField } from '#platform';

const SLOWEST_HEARTBEAT_MS = 500;

/** A run whose lease this process holds. A heartbeat renews the lease, stores progress and learns of a cancel. */
export class HeldRun {
  readonly id: string;
  readonly log: Logger;
  readonly span: Span;
  readonly cancel = new AbortController();
  readonly handOver = new AbortController();
  progress?: RunProgress;
  leftovers?: Leftovers;
  private used?: HeldOptions;
  private jobsMustStop = false;
  private storedProgress?: RunProgress;
  private renewedAt = Date.now();
  private readonly heartbeat: Ticker;

  constructor(
    readonly lease: RunLease,
    { log, tracer }: Telemetry,
  ) {
    this.id = lease.runId;
    const { mapping, traceparent: parent } = lease.claimed;
    const attributes = { 'millrace.run.id': this.id, 'millrace.mapping': mapping };
    this.span = tracer.start(`run ${mapping}`, { kind: 'internal', parent, attributes });
    this.log = log.child({ runId: this.id, mapping, ...traceField(this.span) });
    const leaseMs = lease.seconds * 1000;
    this.heartbeat = new Ticker(
      Math.min(SLOWEST_HEARTBEAT_MS, leaseMs / 4),
      () => this.renew(),
      (error) => {
        this.log.warn({ error }, 'cannot renew the lease');
        if (Date.now() - this.renewedAt > leaseMs) this.giveUp('the lease has expired');
      },
    );
    this.heartbeat.start();
  }

  giveUp(reason: string): void {
    this.handOver.abort(new MillraceError('worker_lost', reason));
  }

  withHeld(asked: RunOptions = {}): RunOptions {
    const { held } = this.lease.claimed;
    if (held && !asked.range) this.used = held;
    return withHeldOptions(asked, held?.options);
  }

  noteWait(waitingFor: string | null): void {
    if (waitingFor !== null) this.log.warn({ waitingFor }, 'run waiting');
    this.progress &&= { ...this.progress, waitingFor: waitingFor ?? undefined };
  }

  stopJobs(): void {
    this.jobsMustStop = true;
    this.heartbeat.wake();
  }

  async savePlan(plan: Plan): Promise<void> {
    try {
      this.learn(await this.lease.savePlan(plan));
      this.span.note('planned');
    } catch (error) {
      // A passing fault of the metadata database is none of the run, which starts again once that is back.
      if (MillraceError.from(error).remedy === 'retry') this.handOver.abort(error);
      throw error;
    }
    this.handOver.signal.throwIfAborted();
  }

  async finish(outcome: JointOutcome): Promise<LeasedRun | null> {
    await this.heartbeat.stop();
    return this.lease.finish(outcome, { progress: this.progress, leftovers: this.leftovers, used: this.used });
  }

  /** Lets another coordinator claim the run at once. If this fails, one does when the lease expires. */
  async release(): Promise<void> {
    await this.heartbeat.stop();
    await this.lease.release().catch((error: unknown) => this.log.warn({ error }, 'cannot release the lease'));
  }

  private async renew(): Promise<void> {
    const { progress } = this;
    this.learn(await this.lease.renew(progress === this.storedProgress ? undefined : progress, this.jobsMustStop));
    this.storedProgress = progress;
    this.renewedAt = Date.now();
  }

  private learn(run: LeasedRun | null): void {
    if (!run) this.giveUp('another orchestrator has taken the run over');
    else if (run.cancelRequested) this.cancel.abort();
  }
}
