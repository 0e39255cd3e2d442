import { randomBytes } from 'node:crypto';
import { itemAt, MillraceError } from '#model';
import { Connections } from '../connections.js';
import { acknowledgeReads } from '../feeds.js';
import type { RunSpec } from '../run-spec.js';
import type { Dispatcher, Job, JobControl, StepResults } from '../steps/job.js';
import { loadsInBundle, plansInBundle } from './bundling-rules.js';
import { connectedSets } from './connected-sets.js';
import { JoinedRuns } from './joined-runs.js';
import { JointExtraction } from './joint-extraction.js';
import type { ControlledRun, RunEnvironment } from './run-control.js';
import type { JointOutcome } from './run-results.js';
import { SetStructure } from './set-structure.js';
import { SourceInstant } from './source-instant.js';
import { TableRun } from './table-run.js';
import { Turns } from './turns.js';
import { waitForAll } from './wait-for-all.js';

export const DEFAULT_TABLES_AT_ONCE = 4;

/**
 * The one implementation of a run. The runs of a set, such as the tables of a wildcard, read each source at one
 * instant, and those whose tables are joined commit together. Where the steps happen is up to the dispatcher.
 * Each run has its own promise, which settles when that run has ended.
 */
export function coordinateRuns(
  runs: ControlledRun[],
  environment: RunEnvironment,
  tablesAtOnce = DEFAULT_TABLES_AT_ONCE,
): Promise<JointOutcome>[] {
  const turns = new Turns(tablesAtOnce, environment.dispatcher, environment.connectors);
  return new Coordinator(runs, { ...environment, dispatcher: turns }, turns).start();
}

class Coordinator {
  private readonly handOver: AbortSignal;
  private readonly runs: TableRun[];
  private readonly configs: RunSpec['connections'] = {};
  /** The runs that have not ended, each with the function that resolves its promise. */
  private readonly open = new Map<TableRun, (outcome: JointOutcome) => void>();
  private readonly swept = new Set<string>();
  private readonly structure = new SetStructure();
  /** The runs that only wait for their structure, each with the function that ends it. */
  private readonly unbuilt = new Map<TableRun, () => Promise<void>>();

  constructor(
    runs: ControlledRun[],
    private readonly environment: RunEnvironment,
    private readonly turns: Turns,
  ) {
    this.handOver = AbortSignal.any([...new Set(runs.flatMap(({ control }) => control.handOver ?? []))]);
    this.runs = runs.map((run) => new TableRun(run, environment, this.handOver));
    for (const { spec } of runs) Object.assign(this.configs, spec.connections);
  }

  start(): Promise<JointOutcome>[] {
    const endings = this.runs.map((run) => new Promise<JointOutcome>((end) => this.open.set(run, end)));
    const attemptAll = async (): Promise<void> => {
      while (this.open.size > 0) await this.attempt([...this.open.keys()]);
      await this.structure.afterRows(this.runs.filter((run) => this.unbuilt.has(run)));
      if (this.unbuilt.size > 0) this.handOver.throwIfAborted();
      await this.turns.forEach([...this.unbuilt.values()], (end) => end());
    };
    // In a set, the time in which a run waits for the others does not count towards its timeout.
    const all = this.runs.length === 1 ? itemAt(this.runs, 0).clock.during(attemptAll) : attemptAll();
    return endings.map((ending) => Promise.race([ending, all.then(() => ending)]));
  }

  private async attempt(runs: TableRun[]): Promise<void> {
    const planId = randomBytes(4).toString('hex');
    const resumes = runs.some(({ plan, isActive }) => plan && isActive);
    const begin = (run: TableRun): Promise<void> =>
      run.begin(resumes ? undefined : { planId, sharesInstant: this.runs.length > 1 });
    const { connectors } = this.environment;
    await this.turns.forEach(runs, begin, (run) => (plansInBundle(run, connectors) ? run : undefined));
    // A plan holds only for the target that it saw.
    if (!resumes) await this.turns.forEach(await this.structure.beforeRows(runs), begin);
    const active = runs.filter(({ isActive }) => isActive);
    // Stored plans can be resumed only all together, since they were made for one instant.
    if (resumes && !active.every((run) => run.canResume && run.plan?.id === active[0]?.plan?.id)) {
      const cause = new MillraceError('plan_outdated', 'the state has changed since the plan');
      const stored = active.filter(({ plan }) => plan);
      for (const run of stored) run.failure = cause;
      return this.turns.forEach(stored, (run) => this.conclude(run, true));
    }
    if (runs.some(({ isActive }) => isActive)) await this.turns.forEach(runs, (run) => run.findJoins());
    const groups = JoinedRuns.among(runs, this.environment);
    const instants = SourceInstant.among(
      active.filter(({ isActive }) => isActive),
      (signal) => this.connections(signal),
    );
    try {
      if (!resumes) {
        for (const instant of instants) await instant.fix();
        await this.turns.forEach(active, (run) => run.savePlan());
      }
      await this.loadAll(groups, instants);
    } finally {
      for (const instant of instants) await instant.release();
    }
  }

  private async loadAll(groups: JoinedRuns[], instants: SourceInstant[]): Promise<void> {
    const members = instants.map(({ runs }) => new Set(runs));
    const instantsOf = ({ runs }: JoinedRuns): string[] =>
      members.flatMap((set, index) => (runs.some((run) => set.has(run)) ? String(index) : []));
    const extractions = instants.flatMap(({ jointReads }) =>
      jointReads.length > 0 ? new JointExtraction(jointReads) : [],
    );
    const transfer = async (run: TableRun, commitsAlone = this.runs.length === 1): Promise<void> => {
      const onExtracted = async (): Promise<void> => {
        for (const instant of instants) await instant.noteExtracted(run);
      };
      await run.transfer(withJointExtractions(run, extractions), onExtracted, commitsAlone);
      await onExtracted();
    };
    const loads = connectedSets(groups, instantsOf).map((sharing) => this.load(sharing, transfer, extractions));
    await waitForAll(loads).finally(() => Promise.all(extractions.map((extraction) => extraction.stop())));
  }

  /**
   * Loads groups that share an instant. None commits before all are in their work tables, since until then a new plan
   * may be needed, which has a new instant. The exception is a new table that may commit early.
   */
  private async load(
    groups: JoinedRuns[],
    transfer: (run: TableRun, commitsAlone?: boolean) => Promise<void>,
    extractions: JointExtraction[],
  ): Promise<void> {
    const concluded = new Set<JoinedRuns>();
    const toAcknowledge: TableRun[] = [];
    const sweepers: TableRun[] = [];
    const sharingRun = (run: TableRun): TableRun | undefined =>
      loadsInBundle(run, this.environment.connectors) ? run : undefined;
    // A sweep among bundles would drop their work tables one by one, so it waits until they have ended.
    const conclude = async (run: TableRun, replans: boolean): Promise<void> => {
      if (this.turns.isBundled(run) && run.results.areComplete && this.isFirstInSchema(run)) sweepers.push(run);
      else await this.conclude(run, replans, toAcknowledge);
    };
    // The commit keeps the transfer's turn, or it would wait behind the transfers of all other tables.
    const commitEarly = async (group: JoinedRuns, run: TableRun): Promise<void> => {
      await transfer(run, true);
      if ((await group.decide()) === 'continue') await group.apply(this.connections());
      if ((await group.decide()) !== 'continue') return;
      concluded.add(group);
      await conclude(run, false);
    };
    const decisions = await Promise.all(
      groups.map(async (group) => {
        const move = (run: TableRun): Promise<void> => (group.commitsEarly ? commitEarly(group, run) : transfer(run));
        await this.turns.forEach(group.runs, move, sharingRun);
        const decision = await group.decide();
        // A joint extraction may still be writing to the staging folders of a run that has failed.
        if (decision === 'fail' && extractions.length === 0) {
          concluded.add(group);
          await this.turns.forEach(group.runs, (run) => this.conclude(run, false));
        }
        return decision;
      }),
    );
    const cause = groups[decisions.indexOf('replan')]?.runs[0]?.failure;
    await this.turns.forEach(
      groups.filter((group) => !concluded.has(group)),
      async (group) => {
        if ((cause ? group.replan(cause) : await group.decide()) === 'continue') await group.apply(this.connections());
        const replans = (await group.decide()) === 'replan';
        for (const run of group.runs) await conclude(run, replans);
      },
      ({ runs }) => (runs.length === 1 ? sharingRun(itemAt(runs, 0)) : undefined),
    );
    await this.turns.forEach(sweepers, (run) => this.conclude(run, false, toAcknowledge, true));
    await this.acknowledge(toAcknowledge);
  }

  /**
   * Ends the run, or readies it for the next attempt. A run that has read a log is added to `toAcknowledge`, and ends
   * later.
   */
  private async conclude(run: TableRun, replans: boolean, toAcknowledge?: TableRun[], sweeps = false): Promise<void> {
    this.handOver.throwIfAborted();
    // The last runs sweep too, since a search for unregistered work tables is put off while there are many.
    const isAmongLast = run.hasWorkTables && this.open.size <= this.turns.atOnce && !this.turns.isBundled(run);
    await run.closePlan(this.isFirstInSchema(run) || isAmongLast || sweeps);
    this.handOver.throwIfAborted();
    if (replans && run.failure?.remedy === 'replan') {
      run.control.onRetry(run.failure);
      await run.discardPlan();
    } else if (toAcknowledge && run.results.areComplete && run.plan?.reads.some(({ receipt }) => receipt)) {
      toAcknowledge.push(run);
    } else await this.end(run);
  }

  /**
   * Whether this is the first run to end in one of its schemas. That one sweeps what earlier runs left, even if it is
   * idle.
   */
  private isFirstInSchema({ plan }: TableRun): boolean {
    const { size } = this.swept;
    for (const { connection, loads } of plan?.commits ?? []) {
      for (const { stateKey } of loads) this.swept.add(JSON.stringify([connection, stateKey.table.schema]));
    }
    return this.swept.size > size;
  }

  /** Acknowledges all runs at once and then ends them, since a slot advances only as far as its slowest reader. */
  private async acknowledge(runs: TableRun[]): Promise<void> {
    const reads = runs.flatMap(({ plan }) => plan?.reads ?? []);
    const stopped = AbortSignal.any([this.handOver, ...runs.slice(0, 1).map(({ control }) => control.cancel)]);
    const warnings = await acknowledgeReads(reads, this.connections(stopped));
    await this.turns.forEach(runs, (run) => this.end(run, warnings));
  }

  private async end(run: TableRun, warnings: string[] = []): Promise<void> {
    const resolve = this.open.get(run);
    const end = async (): Promise<void> => {
      const outcome = await run.end();
      resolve?.({ ...outcome, warnings: [...outcome.warnings, ...warnings] });
    };
    if (this.structure.awaitsBuild(run)) {
      this.unbuilt.set(run, end);
      await run.removeCommittedChunks();
    } else await end();
    this.open.delete(run);
  }

  private connections(signal?: AbortSignal): Connections {
    return new Connections(this.environment.connectors, this.configs, signal);
  }
}

/** Wraps the run's dispatcher, so that an extract that is part of a joint extraction goes to that instead. */
function withJointExtractions(run: TableRun, extractions: JointExtraction[]): Dispatcher {
  return {
    dispatch<J extends Job>(job: J, control: JobControl): Promise<StepResults[J['step']]> {
      for (const extraction of job.step === 'extract' ? extractions : []) {
        const place = extraction.reads.findIndex(
          (read) => read.run === run && 'read' in job && read.index === job.read,
        );
        if (place >= 0) return extraction.extract(place, control) as Promise<StepResults[J['step']]>;
      }
      return run.dispatcher.dispatch(job, control);
    },
  };
}
