import { itemAt, type Plan, type Run } from '#model';
import { Connections } from './connections.js';
import { coordinateRuns } from './coordination/coordinate-runs.js';
import type { RunControl, RunEnvironment } from './coordination/run-control.js';
import type { JointOutcome } from './coordination/run-results.js';
import { destinationsOfRun, membersOf, newRunId, type RunSpec, type RunStore } from './run-spec.js';
import { executeJob } from './steps/execute-job.js';
import { InProcessDispatcher } from './steps/in-process-dispatcher.js';

export interface LocalEnvironment extends Omit<RunEnvironment, 'dispatcher'> {
  /** Most extracts, and most ingests, at once. */
  concurrency: number;
}

export type LocalControl = Pick<RunControl, 'amendPlan' | 'cancel' | 'onProgress' | 'onRetry' | 'onWait'>;

export interface LocalRun {
  definition: Omit<RunSpec, 'id'>;
  control: LocalControl;
  /** Gets the run, and one for each mapping that commits `together` with it. */
  onEnded(runs: Run[]): void | Promise<void>;
}

/** Runs a mapping in this process, with its plan in memory. */
export async function runLocally(
  definition: Omit<RunSpec, 'id'>,
  environment: LocalEnvironment,
  control: LocalControl,
): Promise<Run> {
  let runs: Run[] = [];
  await runSetLocally([{ definition, control, onEnded: (ended) => void (runs = ended) }], environment);
  return itemAt(runs, 0);
}

/** The same for a set of runs, such as the tables of a wildcard. */
export async function runSetLocally(
  set: LocalRun[],
  environment: LocalEnvironment,
  tablesAtOnce?: number,
): Promise<void> {
  const startedAt = new Date().toISOString();
  const specs = set.map(({ definition }): RunSpec => ({ ...definition, id: newRunId() }));
  const [specsById, plans] = [new Map(specs.map((spec) => [spec.id, spec])), new Map<string, Plan>()];
  const runs: RunStore = {
    spec: (id) => Promise.resolve(specsById.get(id) as RunSpec),
    plan: (id) => Promise.resolve(plans.get(id) ?? null),
  };
  const dispatcher = new InProcessDispatcher(
    (job, jobControl) => executeJob(job, { ...environment, runs }, jobControl),
    environment.concurrency,
  );
  const savePlan = (plan: Plan): Promise<void> => Promise.resolve(void plans.set(plan.runId, plan));
  const connections = new Connections(environment.connectors, itemAt(specs, 0).connections);
  const targets = new Set(specs.flatMap(destinationsOfRun).map(({ target }) => target.connection));
  const ends = await Promise.all([...targets].map((name) => connections.expectRun(name)));
  const controlled = specs.map((spec, index) => ({
    spec,
    control: { ...itemAt(set, index).control, storedPlan: null, savePlan },
  }));
  const reported = coordinateRuns(controlled, { ...environment, dispatcher }, tablesAtOnce).map(async (ending, index) =>
    itemAt(set, index).onEnded(runsOf(itemAt(specs, index), await ending, startedAt)),
  );
  await Promise.all(reported).finally(() => Promise.all(ends.map(async (end) => end?.())));
}

function runsOf(spec: RunSpec, { together = [], ...own }: JointOutcome, startedAt: string): Run[] {
  const finishedAt = new Date().toISOString();
  return membersOf(spec).map(({ id, mapping }, index) => {
    const { status, rows, cleared, options, watermark, warnings, error } = itemAt([own, ...together], index);
    return {
      id,
      mapping: mapping.name,
      status,
      rows,
      watermark,
      startedAt,
      finishedAt,
      warnings,
      error,
      cleared,
      options,
    };
  });
}
