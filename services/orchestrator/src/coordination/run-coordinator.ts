import { Inject, Injectable } from '@nestjs/common';
import pLimit, { type LimitFunction } from 'p-limit';
import {
  type BegunRun,
  type Dispatcher,
  type JointOutcome,
  membersOf,
  outcomeOfError,
  type RunHost,
  type RunSpec,
  runTree,
} from '#engine';
import { type Rename, Renames, RunAdmissions, RunRecords } from '#metadata';
import { type ConnectorRegistry, isWildcard, type Mapping, MillraceError, type Plan, runCancelled } from '#model';
import { Telemetry, withTimeLimit } from '#platform';
import type { StagingStore } from '#staging';
import { FollowsService } from '../follows/follows.service.js';
import { StoredProject } from '../mappings/stored-project.js';
import { whyBlocked } from '../runs/blocked-problem.js';
import { CONNECTORS, DISPATCHER, type OrchestratorSettings, SETTINGS, STAGING } from '../tokens.js';
import { coordinateVerification } from '../verify/verify-run.js';
import type { ActiveLease } from './active-lease.js';
import { ActiveRun } from './active-run.js';
import { RunMetrics } from './run-metrics.js';
import { withStepTimes } from './step-times.js';

// The wait is long enough for another loader to finish with a DuckDB file.
const LOCK_PATIENCE_MS = 10 * 60_000;

/** If the search for abandoned slots takes longer than this, a later run reports its result. */
const SLOT_SEARCH_MS = 3_000;

/** Takeovers are limited because a run may itself be what kills its orchestrators. `options.retries` can allow more. */
export const MOST_TAKEOVERS = 2;

/** Takes a claimed run and its children through the engine, and records in the metadata how each ended. */
@Injectable()
export class RunCoordinator {
  readonly inTurn: LimitFunction;

  constructor(
    @Inject(CONNECTORS) private readonly connectors: ConnectorRegistry,
    @Inject(STAGING) private readonly staging: StagingStore,
    @Inject(DISPATCHER) private readonly dispatcher: Dispatcher,
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly admissions: RunAdmissions,
    private readonly records: RunRecords,
    private readonly renames: Renames,
    private readonly metrics: RunMetrics,
    private readonly project: StoredProject,
    private readonly follows: FollowsService,
    private readonly telemetry: Telemetry,
  ) {
    this.inTurn = pLimit(settings.MILLRACE_MAX_RUNS);
  }

  /**
   * Never rejects. A run whose end cannot be recorded is left to the next coordinator, which asks the target for the
   * outcome.
   */
  async coordinate(active: ActiveLease): Promise<void> {
    const { lease, handOver } = active;
    try {
      // A parent is not over if one of its children was retried meanwhile.
      while (!lease.isOver) {
        handOver.signal.throwIfAborted();
        const [tree, host] = [await this.records.tree(lease.runId), this.hostFor(active)];
        await ('kind' in tree.spec ? this.verify(tree.spec, host) : runTree(tree, host));
      }
    } catch (thrown) {
      const error = MillraceError.from(thrown);
      for (const run of active.runs.values()) run.span.end({ 'millrace.outcome': 'handed over' });
      // A run that no coordinator could start, such as one whose record is damaged, must not be claimed for ever.
      const isHopeless = !handOver.signal.aborted && error.remedy === 'stop';
      if (isHopeless) await lease.skip(lease.runId, outcomeOfError(error)).catch(() => undefined);
      const log = this.telemetry.log.child({ runId: lease.runId, mapping: lease.claimed.mapping });
      if (isHopeless) log.error({ cause: error }, 'run failed');
      else log.info({ error }, 'run handed over');
    }
    await active.release();
  }

  private async verify(spec: RunSpec, host: RunHost): Promise<void> {
    for (const run of await host.begin([spec])) {
      await run.end(await coordinateVerification(run, host.environment, this.follows));
    }
  }

  private hostFor(active: ActiveLease): RunHost {
    const { connectors, staging, inTurn, records } = this;
    const { lease } = active;
    const dispatch: Dispatcher['dispatch'] = (job, control) =>
      this.dispatcher.dispatch<typeof job>(
        { ...job, traceparent: active.runs.get(job.runId)?.span.traceparent },
        control,
      );
    return {
      environment: { connectors, staging, dispatcher: { dispatch }, lockPatienceMs: LOCK_PATIENCE_MS },
      inTurn,
      begin: async (specs) => {
        active.handOver.signal.throwIfAborted();
        const claimed = await active.write(lease.start(specs.map(({ id }) => id)));
        const renames = await active.write(this.renames.from([...new Set(specs.flatMap(storedNamesOf))]));
        const begun: BegunRun[] = [];
        for (const spec of specs) {
          const claimedRun = claimed.get(spec.id);
          if (!claimedRun) continue;
          const run = await this.begin(spec, new ActiveRun(claimedRun, this.telemetry), active, specs.length > 1);
          const rename = renames.find(({ from }) => storedNamesOf(spec).includes(from));
          begun.push(rename ? { ...run, control: { ...run.control, failWith: renamedError(rename) } } : run);
        }
        return begun;
      },
      skip: async ({ spec }, error) => void (await active.write(lease.skip(spec.id, outcomeOfError(error)))),
      endParent: async ({ spec }) => void (await active.write(lease.endParent(spec.id))),
      statusOf: (id) => active.write(records.status(id)),
    };
  }

  private async begin(spec: RunSpec, run: ActiveRun, active: ActiveLease, isInSet: boolean): Promise<BegunRun> {
    const { claimed } = run;
    active.runs.set(run.id, run);
    if (claimed.cancelRequested) run.cancel.abort();
    const storedPlan = claimed.hasPlan ? await this.records.plan(run.id) : null;
    const isChecked = storedPlan !== null || isWildcard(spec.mapping);
    if (!isWildcard(spec.mapping)) run.log.info(storedPlan ? 'run taken over' : 'run started');
    // Options that are held for one mapping must not empty the targets of the mappings that run with it, nor be used up
    // by a comparison.
    const ignoresHeld = spec.together !== undefined || spec.kind === 'verify' || isWildcard(spec.mapping);
    return {
      spec: ignoresHeld ? spec : { ...spec, options: run.withHeld(spec.options) },
      control: {
        storedPlan,
        failWith: tooManyTakeovers(run, spec) ?? (isChecked ? undefined : await this.project.refusalOf(spec)),
        savePlan: (plan) => this.savePlan(plan, run, active),
        cancel: run.cancel.signal,
        handOver: active.handOver.signal,
        // The timeout of a run in a set starts now, because its time so far was mostly spent waiting for other tables.
        elapsedMs: isInSet ? 0 : claimed.secondsSinceStart * 1000,
        onTimeOut: () => {
          run.jobsMustStop = true;
          active.beatNow();
        },
        keepsChunks: this.settings.MILLRACE_RESUME_SECONDS > 0,
        onLeftovers: (leftovers) => (run.leftovers = leftovers),
        onProgress: (progress) => (run.progress = withStepTimes(progress, run.progress, new Date())),
        onRetry: (error) => this.recordRetry(run, error),
        onWait: (what) => run.recordWait(what),
      },
      end: (outcome) => this.end(outcome, spec.mapping, run, active),
      addTables: async (tables) => {
        const { traceparent } = run.span;
        const children = tables.map((table) => ({ spec: { ...spec, ...table }, traceparent }));
        const answer = await this.admissions.addChildren(run.id, active.lease, children);
        if (answer === 'stopped') throw runCancelled();
        if (answer !== 'added') throw new MillraceError('busy', whyBlocked(answer));
        active.runs.delete(run.id);
        run.span.end({ 'millrace.outcome': 'listed' });
      },
    };
  }

  private async savePlan(plan: Plan, run: ActiveRun, active: ActiveLease): Promise<void> {
    const saved = await active.lease.savePlan(plan).catch((error: unknown) => {
      // A temporary error of the metadata database must not fail the run, which is handed over and starts again later.
      if (MillraceError.from(error).remedy === 'retry') active.handOver.abort(error);
      throw error;
    });
    if (!saved) active.giveUp('another orchestrator has taken the run over');
    else if (saved.cancelRequested) run.cancel.abort();
    active.handOver.signal.throwIfAborted();
    run.span.note('planned');
  }

  private async end(ended: JointOutcome, mapping: Mapping, run: ActiveRun, active: ActiveLease): Promise<void> {
    // The rows are committed, so nothing may fail the run now.
    const abandoned =
      ended.status === 'succeeded'
        ? await withTimeLimit(SLOT_SEARCH_MS, this.project.slotWarningsOf(mapping)).catch(() => [])
        : [];
    const outcome = { ...ended, warnings: [...ended.warnings, ...abandoned] };
    const { secondsSinceStart } = await active.write(active.lease.finish(run.id, outcome, run.ending));
    active.runs.delete(run.id);
    for (const one of [outcome, ...(outcome.together ?? [])]) this.metrics.ended(one, secondsSinceStart);
    run.recordEnd(outcome);
  }

  private recordRetry(run: ActiveRun, error: MillraceError): void {
    this.metrics.retried(error);
    run.span.note('trying again', { 'error.type': error.code });
    run.log.warn({ error }, 'trying again');
  }
}

function tooManyTakeovers({ claimed: { takeovers } }: ActiveRun, { mapping }: RunSpec): MillraceError | undefined {
  if (takeovers <= Math.max(MOST_TAKEOVERS, mapping.options?.retries ?? 0)) return undefined;
  return new MillraceError(
    'worker_lost',
    `${takeovers} processes died or froze while they coordinated this run, so it may be what ended them; ` +
      'see their logs, and then retry the run',
  );
}

function storedNamesOf(spec: RunSpec): string[] {
  return membersOf(spec).map(({ mapping }) => mapping.wildcard ?? mapping.name);
}

/** The old name has no state any more, or only a part of it, so a run under it could load rows again. */
function renamedError({ from, to, isDone }: Rename): MillraceError {
  return new MillraceError(
    'invalid_config',
    isDone
      ? `mapping "${from}" has been renamed to "${to}"; start a run of that`
      : `mapping "${from}" is being renamed to "${to}"; if that was cut short, repeat the rename`,
  );
}
