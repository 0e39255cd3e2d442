import { Inject, Injectable } from '@nestjs/common';
import {
  Connections,
  coordinateRun,
  type Dispatcher,
  expandMapping,
  type JointOutcome,
  newRunId,
  outcomeOfFault,
  retriesOf,
  retrying,
  type RunEnvironment,
  type RunOutcome,
  type RunSpec,
} from '#engine';
import { RunAdmissions, RunRecords } from '#metadata';
import { type ConnectorRegistry, isWildcard, MillraceError, runCancelled } from '#model';
import { type SpanAttributes, withTimeLimit } from '#platform';
import type { StagingStore } from '#staging';
import { StoredProject } from '../mappings/stored-project.js';
import { whyBlocked } from '../runs/blocked-problem.js';
import { CONNECTORS, DISPATCHER, type OrchestratorSettings, SETTINGS, STAGING } from '../tokens.js';
import type { HeldRun } from './held-run.js';
import { RunMetrics } from './run-metrics.js';
import { withStepTimes } from './step-times.js';

// Long enough for another loader's turn at a DuckDB file.
const LOCK_PATIENCE_MS = 10 * 60_000;

/** A search for abandoned slots that takes longer shows its answer in a later run. */
const SLOT_SEARCH_MS = 3_000;

/** A run may itself be what kills its orchestrators. `options.retries` can allow more. */
export const MOST_TAKEOVERS = 2;

/** Takes a claimed run through the engine, and records how it ended. */
@Injectable()
export class RunCoordinator {
  private readonly environment: RunEnvironment;

  constructor(
    @Inject(CONNECTORS) connectors: ConnectorRegistry,
    @Inject(STAGING) staging: StagingStore,
    @Inject(DISPATCHER) dispatcher: Dispatcher,
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly admissions: RunAdmissions,
    private readonly records: RunRecords,
    private readonly metrics: RunMetrics,
    private readonly project: StoredProject,
  ) {
    this.environment = { connectors, staging, dispatcher, lockPatienceMs: LOCK_PATIENCE_MS };
  }

  /** Never rejects: a run whose end cannot be recorded is left for the next coordinator, who asks the target. */
  async coordinate(run: HeldRun): Promise<void> {
    try {
      const outcome = await this.carryOut(run).catch((error: unknown): JointOutcome => failedToStart(run, error));
      if (!outcome) {
        run.span.end({ 'millrace.outcome': 'listed' });
        return await run.release();
      }
      const recorded = await run.finish(outcome);
      if (!recorded) throw new MillraceError('worker_lost', 'another orchestrator has taken the run over');
      for (const ended of [outcome, ...(outcome.together ?? [])]) this.metrics.ended(ended, recorded.secondsSinceStart);
      const { status, rows, error } = outcome;
      run.span.end(attributesOf(outcome), status === 'failed' ? error?.code : undefined);
      run.log[status === 'failed' ? 'error' : 'info']({ rows, cause: error }, `run ${status}`);
    } catch (error) {
      run.span.end({ 'millrace.outcome': 'handed over' });
      run.log.info({ error }, 'run handed over');
      await run.release();
    }
  }

  /** Null if the run goes on as a parent. */
  private async carryOut(run: HeldRun): Promise<JointOutcome | null> {
    const spec = await this.records.spec(run.id);
    const failWith = tooManyTakeovers(run, spec);
    if (isWildcard(spec.mapping)) return failWith ? outcomeOfFault(failWith) : this.listTables(run, spec);
    const storedPlan = await this.records.plan(run.id);
    run.log.info(storedPlan ? 'run taken over' : 'run started');
    // What is held for one mapping must not empty the targets of the others.
    const options = spec.together ? spec.options : run.withHeld(spec.options);
    const outcome = await coordinateRun({ ...spec, options }, this.environmentOf(run), {
      storedPlan,
      failWith: failWith ?? (storedPlan ? undefined : await this.project.refusalOf(spec)),
      savePlan: (plan) => run.savePlan(plan),
      cancel: run.cancel.signal,
      handOver: run.handOver.signal,
      elapsedMs: run.lease.claimed.secondsSinceStart * 1000,
      onTimeOut: () => run.stopJobs(),
      keepsChunks: this.settings.MILLRACE_RESUME_SECONDS > 0,
      onLeftovers: (leftovers) => (run.leftovers = leftovers),
      onProgress: (progress) => (run.progress = withStepTimes(progress, run.progress, new Date())),
      onRetry: (error) => this.noteRetry(run, error),
      onWait: (what) => run.noteWait(what),
    });
    if (outcome.status !== 'succeeded') return outcome;
    // The rows are committed, so nothing may fail the run now.
    const abandoned = await withTimeLimit(SLOT_SEARCH_MS, this.project.slotWarningsOf(spec.mapping)).catch(() => []);
    return { ...outcome, warnings: [...outcome.warnings, ...abandoned] };
  }

  private environmentOf({ span: { traceparent } }: HeldRun): RunEnvironment {
    const dispatch: Dispatcher['dispatch'] = (job, control) =>
      this.environment.dispatcher.dispatch<typeof job>({ ...job, traceparent }, control);
    return { ...this.environment, dispatcher: { dispatch } };
  }

  /** Queues a run for each table of a wildcard, once none of them has another. */
  private async listTables(run: HeldRun, spec: RunSpec): Promise<RunOutcome | null> {
    const { connectors, lockPatienceMs } = this.environment;
    const signal = AbortSignal.any([run.cancel.signal, run.handOver.signal]);
    const addChildren = async (): Promise<void> => {
      const mappings = await expandMapping(spec.mapping, new Connections(connectors, spec.connections, signal));
      const { traceparent } = run.span;
      const children = mappings.map((mapping) => ({ spec: { ...spec, id: newRunId(), mapping }, traceparent }));
      const answer = await this.admissions.addChildren(run.lease, children);
      if (answer === 'unwanted') throw runCancelled();
      if (answer !== 'added') throw new MillraceError('busy', whyBlocked(answer));
    };
    const retries = retriesOf(spec.mapping);
    try {
      await retrying(addChildren, { retries, lockPatienceMs, signal, onRetry: (error) => this.noteRetry(run, error) });
      return null;
    } catch (error) {
      run.handOver.signal.throwIfAborted();
      return outcomeOfFault(run.cancel.signal.aborted ? runCancelled() : MillraceError.from(error));
    }
  }

  private noteRetry(run: HeldRun, error: MillraceError): void {
    this.metrics.retried(error);
    run.span.note('trying again', { 'error.type': error.code });
    run.log.warn({ error }, 'trying again');
  }
}

function tooManyTakeovers({ lease }: HeldRun, { mapping }: RunSpec): MillraceError | undefined {
  const { takeovers } = lease.claimed;
  if (takeovers <= Math.max(MOST_TAKEOVERS, mapping.options?.retries ?? 0)) return undefined;
  return new MillraceError(
    'worker_lost',
    `${takeovers} processes died or froze while they coordinated this run, so it may be what ended them, ` +
      'as when planning a file takes more memory than they have; see their logs, and then retry the run',
  );
}

function attributesOf({ status, rows }: RunOutcome): SpanAttributes {
  const counts = Object.entries(rows).map(([outcome, count]) => [`millrace.rows.${outcome}`, count] as const);
  return { 'millrace.outcome': status, ...Object.fromEntries(counts) };
}

/** A run that no coordinator could start, such as one whose record is damaged, must not be claimed for ever. */
function failedToStart(run: HeldRun, thrown: unknown): RunOutcome {
  run.handOver.signal.throwIfAborted();
  const error = MillraceError.from(thrown);
  if (error.remedy !== 'stop') throw error;
  return outcomeOfFault(error);
}
