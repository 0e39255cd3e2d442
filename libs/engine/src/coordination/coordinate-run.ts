import { setMaxListeners } from 'node:events';
import {
  type ConnectorRegistry,
  itemAt,
  messageOf,
  millisecondsOf,
  MillraceError,
  type PartitionProgress,
  type Plan,
  runCancelled,
  type RunProgress,
  type TargetInspection,
} from '#model';
import type { StagingStore } from '#staging';
import { Connections, type Held } from '../connections.js';
import { acknowledgeReads } from '../feeds.js';
import type { MeasuredTarget } from '../planning/column-sizing.js';
import type { Planned } from '../planning/plan-draft.js';
import { planRun } from '../planning/plan-run.js';
import { currentState } from '../planning/starting-state.js';
import type { RunSpec } from '../run-spec.js';
import { removeStagedPlan, removeStagedRun } from '../staging-layout.js';
import type { Dispatcher, Job, JobControl, StepResults } from '../steps/job.js';
import { learnSizes, type MeasuredSizes } from '../values/measured-sizes.js';
import { hasAnswered, isUnknownHost, noteAnswered } from './known-servers.js';
import { isWorthResuming, requireCurrent } from './resuming.js';
import { retrying, type RetryPolicy } from './retry.js';
import { type JointOutcome, RunResults } from './run-results.js';
import { transfer } from './transfer.js';
import { connectionOf, describeWait, Waits } from './waits.js';

export interface RunEnvironment {
  connectors: ConnectorRegistry;
  staging: StagingStore;
  dispatcher: Dispatcher;
  /** How long a step waits for a lock that another process holds, such as that of a DuckDB file. */
  lockPatienceMs: number;
}

export interface RunControl {
  /** The plan that an earlier coordinator of this run stored, to go on with. */
  storedPlan: Plan | null;
  /** Once this resolves, workers must be able to look the plan up. */
  savePlan(plan: Plan): Promise<void>;
  /** Changes each plan that is made, before it is saved. */
  amendPlan?(plan: Plan): Plan;
  /** Ends the run as cancelled, unless it has committed. */
  cancel: AbortSignal;
  /** Stops at once and leaves everything in place for another coordinator. `coordinateRun` rejects with its reason. */
  handOver?: AbortSignal;
  /** How much of `options.timeout` earlier coordinators have used. */
  elapsedMs?: number;
  /** Ends the run with this fault before any new work, unless it has committed. */
  failWith?: MillraceError;
  /** Must make workers in other processes stop the run's jobs, as a cancel does. */
  onTimeOut?(): void;
  /** Whether a run that fails keeps its chunks, where a retry could go on from them. */
  keepsChunks?: boolean;
  /** Told just before the run ends. */
  onLeftovers?(leftovers: Leftovers): void;
  onProgress(progress: RunProgress): void;
  onRetry(error: MillraceError): void;
  /** What a step that shows no progress is waiting for, and null once none is. */
  onWait?(what: string | null): void;
}

export interface Leftovers {
  /** Kept on purpose: a retry may be given the plan as `storedPlan`. */
  chunks: boolean;
  /** The plan's `finish` jobs are still to be done. */
  workTables: boolean;
}

export const DEFAULT_RETRIES = 3;
const CLEAN_UP_TIMEOUT_MS = 15_000;

/** The one implementation of a run. Where its steps happen is up to the dispatcher. */
export function coordinateRun(spec: RunSpec, environment: RunEnvironment, control: RunControl): Promise<JointOutcome> {
  return new Coordinator(spec, environment, control).run();
}

class Coordinator {
  private readonly handOver: AbortSignal;
  private readonly stopped = new AbortController();
  private readonly signal: AbortSignal;
  private readonly retries: number;
  private plan: Plan | null;
  private mayHaveCommitted: boolean;
  private cleanedUp = false;
  private readonly results: RunResults;
  /** By destination. */
  private readonly sizes: MeasuredSizes[] = [];
  private readonly waits = new Waits((what) => this.control.onWait?.(what));

  constructor(
    private readonly spec: RunSpec,
    private readonly environment: RunEnvironment,
    private readonly control: RunControl,
  ) {
    this.handOver = control.handOver ?? new AbortController().signal;
    this.signal = AbortSignal.any([control.cancel, this.stopped.signal, this.handOver]);
    this.retries = spec.mapping.options?.retries ?? DEFAULT_RETRIES;
    this.plan = control.storedPlan;
    this.results = new RunResults(spec);
    this.mayHaveCommitted = control.storedPlan !== null;
  }

  async run(): Promise<JointOutcome> {
    if (this.control.failWith) this.stopWith(this.control.failWith);
    const timer = this.startTimer();
    try {
      return await this.attemptUntilSettled();
    } finally {
      clearTimeout(timer);
    }
  }

  private startTimer(): NodeJS.Timeout | undefined {
    const timeout = this.spec.mapping.options?.timeout;
    if (timeout === undefined) return undefined;
    const expire = (): void =>
      this.stopWith(new MillraceError('timed_out', `the run took longer than its options.timeout of ${timeout}`));
    const left = millisecondsOf(timeout) - (this.control.elapsedMs ?? 0);
    if (left > 0) return setTimeout(expire, left);
    expire();
    return undefined;
  }

  private stopWith(fault: MillraceError): void {
    if (this.signal.aborted) return;
    this.stopped.abort(fault);
    this.control.onTimeOut?.();
  }

  private async attemptUntilSettled(): Promise<JointOutcome> {
    // Taking over loses the earlier coordinator's snapshot, which is no fault of the run.
    let replans = this.plan ? -1 : 0;
    for (;;) {
      let fault = await this.attempt().then(
        () => null,
        (error: unknown) => this.causeOf(error),
      );
      this.handOver.throwIfAborted();
      fault = await this.settle(fault);
      this.handOver.throwIfAborted();
      if (fault?.remedy === 'replan' && ((await this.learnsSizes()) || replans++ < this.retries)) {
        this.control.onRetry(fault);
        if (this.plan) await removeStagedPlan(this.environment.staging, this.plan).catch(() => undefined);
        this.plan = null;
        this.mayHaveCommitted = false;
        continue;
      }
      const leftBehind = this.plan ? await this.tidyStaging(this.plan, fault) : [];
      const outcome = this.results.outcome(fault);
      return this.acknowledge({ ...outcome, warnings: [...outcome.warnings, ...leftBehind] });
    }
  }

  /** A plan that ends because a column must be larger uses up no retry: each such plan makes one larger. */
  private async learnsSizes(): Promise<boolean> {
    return this.plan !== null && learnSizes(this.plan, this.environment.staging, this.sizes).catch(() => false);
  }

  private async acknowledge(outcome: JointOutcome): Promise<JointOutcome> {
    if (!this.plan || !this.results.areWhole) return outcome;
    const connections = new Connections(this.environment.connectors, this.spec.connections, this.signal);
    return { ...outcome, warnings: [...outcome.warnings, ...(await acknowledgeReads(this.plan, connections))] };
  }

  private causeOf(error: unknown): MillraceError {
    if (this.stopped.signal.aborted) return MillraceError.from(this.stopped.signal.reason);
    if (this.control.cancel.aborted) return runCancelled();
    return MillraceError.from(error);
  }

  /** Returns a warning if the source's rows stay in staging against our will. */
  private async tidyStaging(plan: Plan, fault: MillraceError | null): Promise<string[]> {
    const { staging } = this.environment;
    const chunks =
      this.control.keepsChunks === true &&
      fault !== null &&
      (await isWorthResuming(plan, fault, staging).catch(() => false));
    const warnings: string[] = [];
    if (!chunks) {
      await removeStagedRun(staging, this.spec.id).catch((error: unknown) =>
        warnings.push(`the run's staged rows could not be removed: ${messageOf(error)}`),
      );
    }
    this.control.onLeftovers?.({ chunks, workTables: !this.cleanedUp });
    return warnings;
  }

  private async attempt(): Promise<void> {
    const { spec, signal, control, results } = this;
    signal.throwIfAborted();
    const dispatcher = this.retryingDispatcher(true);
    control.onProgress({ phase: 'planning', partitions: [] });
    const targets: TargetInspection[] = [];
    for (const destination of results.destinations.keys()) {
      targets.push(await dispatcher.dispatch({ step: 'inspect', runId: spec.id, destination }, { signal }));
    }
    results.learn(targets);
    if (results.areWhole) return;
    if (this.plan) requireCurrent(this.plan, targets);

    let snapshot: Held<Planned> | undefined;
    let partitions: PartitionProgress[] = [];
    try {
      if (!this.plan) {
        snapshot = await this.makePlan(targets.map((target, index) => ({ ...target, measured: this.sizes[index] })));
        const plan = control.amendPlan?.(snapshot.value.plan) ?? snapshot.value.plan;
        await control.savePlan(plan);
        this.plan = plan;
      }
      await this.forEachCommit('prepare', dispatcher, signal);
      await transfer(this.plan, results.openCommits(this.plan), dispatcher, {
        signal,
        onProgress: (latest) => control.onProgress({ phase: 'transferring', partitions: (partitions = latest) }),
        onExtracted: async () => snapshot?.release(),
      });
    } finally {
      await snapshot?.release();
    }
    control.onProgress({ phase: 'applying', partitions });
    this.mayHaveCommitted = true;
    await this.forEachCommit('apply', dispatcher, signal);
  }

  private async makePlan(targets: MeasuredTarget[]): Promise<Held<Planned>> {
    const { spec, signal } = this;
    const connections = new Connections(this.environment.connectors, spec.connections, signal);
    const { connection } = spec.mapping.source;
    const hasLoaded = currentState(itemAt(this.results.destinations, 0), itemAt(targets, 0)).version > 0;
    const isOutage = (error: MillraceError): boolean =>
      hasAnswered(spec.connections[connection]) || (hasLoaded && !isUnknownHost(error));
    const planned = await this.waits.during(`connection "${connection}" to answer the queries that plan the run`, () =>
      this.retrying(() => planRun(spec, targets, connections), signal, isOutage),
    );
    for (const read of planned.value.plan.reads) noteAnswered(spec.connections[read.connection]);
    return planned;
  }

  /**
   * Closes the plan in the target and cleans up. An apply that failed here may have committed there, or may still be
   * on its way, so after a failure the target has the last word.
   */
  private async settle(fault: MillraceError | null): Promise<MillraceError | null> {
    this.cleanedUp = false;
    if (!fault || !this.mayHaveCommitted) {
      const briefly = AbortSignal.any([this.handOver, AbortSignal.timeout(CLEAN_UP_TIMEOUT_MS)]);
      await this.finish(this.environment.dispatcher, briefly).catch(() => undefined);
      return fault;
    }
    try {
      await this.finish(this.retryingDispatcher(false), this.handOver);
      return this.results.areWhole ? null : fault;
    } catch (error) {
      if (this.results.areWhole) return null;
      const cause = fault.remedy === 'stop' && fault.code !== 'cancelled' ? fault : MillraceError.from(error);
      const doubt =
        'the target could not confirm that nothing was committed; see whether _millrace_ledger, or the manifest of a file, has the run';
      return new MillraceError(cause.code, `${cause.message} (${doubt} ${this.spec.id})`);
    }
  }

  private async finish(dispatcher: Dispatcher, signal: AbortSignal): Promise<void> {
    await this.forEachCommit('finish', dispatcher, signal);
    this.cleanedUp = true;
  }

  private async forEachCommit(
    step: 'prepare' | 'apply' | 'finish',
    dispatcher: Dispatcher,
    signal: AbortSignal,
  ): Promise<void> {
    const { plan, results } = this;
    if (!plan) return;
    for (const commit of step === 'finish' ? plan.commits.keys() : results.openCommits(plan)) {
      const { loads, landsOnly } = itemAt(plan.commits, commit);
      if (landsOnly && step === 'apply') continue;
      const committed = await dispatcher.dispatch({ step, runId: this.spec.id, planId: plan.id, commit }, { signal });
      if (committed && !landsOnly) results.record(loads, committed);
    }
  }

  private retryingDispatcher(outlastsOutages: boolean): Dispatcher {
    return { dispatch: (job, control) => this.dispatch(job, control, outlastsOutages) };
  }

  private async dispatch<J extends Job>(
    job: J,
    control: JobControl,
    outlastsOutages: boolean,
  ): Promise<StepResults[J['step']]> {
    const { signal } = control;
    // Every partition listens to it.
    setMaxListeners(0, signal);
    const connection = connectionOf(job, this.plan, this.results.destinations);
    const config = this.spec.connections[connection];
    // Only an inspection is a run's first contact with its server.
    const isOutage = (): boolean => outlastsOutages && (job.step !== 'inspect' || hasAnswered(config));
    const attempt = (noteProgress?: () => void): Promise<StepResults[J['step']]> => {
      const onProgress: JobControl['onProgress'] = (volume) => {
        noteProgress?.();
        control.onProgress?.(volume);
      };
      return this.retrying(() => this.environment.dispatcher.dispatch(job, { signal, onProgress }), signal, isOutage);
    };
    // A job that follows an extract waits for that extract, which speaks for both.
    const result = await (job.step === 'follow'
      ? attempt()
      : this.waits.during(describeWait(job, connection), attempt));
    if (job.step === 'inspect') noteAnswered(config);
    return result;
  }

  private retrying<T>(action: () => Promise<T>, signal: AbortSignal, isOutage: RetryPolicy['isOutage']): Promise<T> {
    const { lockPatienceMs } = this.environment;
    return retrying(action, {
      retries: this.retries,
      // A number that the user has set is the whole of it.
      isOutage: this.spec.mapping.options?.retries === undefined ? isOutage : undefined,
      lockPatienceMs,
      signal,
      onRetry: (error) => this.control.onRetry(error),
    });
  }
}
