import { itemAt, type Plan, type Run } from '#model';
import { Connections } from './connections.js';
import { coordinateRun, type RunControl, type RunEnvironment } from './coordination/coordinate-run.js';
import { destinationsOfRun, membersOf, newRunId, type RunSpec, type RunStore } from './run-spec.js';
import { executeJob } from './steps/execute-job.js';
import { InProcessDispatcher } from './steps/in-process-dispatcher.js';

export interface LocalEnvironment extends Omit<RunEnvironment, 'dispatcher'> {
  /** Most extracts, and most ingests, at once. */
  concurrency: number;
}

type LocalControl = Pick<RunControl, 'amendPlan' | 'cancel' | 'onProgress' | 'onRetry' | 'onWait'>;

/** Runs a mapping in this process, with its plan in memory. */
export async function runLocally(
  definition: Omit<RunSpec, 'id'>,
  environment: LocalEnvironment,
  control: LocalControl,
): Promise<Run> {
  return itemAt(await runTogether(definition, environment, control), 0);
}

/** The same, with a run for each mapping that commits `together` with it. */
export async function runTogether(
  definition: Omit<RunSpec, 'id'>,
  environment: LocalEnvironment,
  control: LocalControl,
): Promise<Run[]> {
  const spec = { ...definition, id: newRunId() };
  const startedAt = new Date().toISOString();
  let plan: Plan | null = null;
  const runs: RunStore = { spec: () => Promise.resolve(spec), plan: () => Promise.resolve(plan) };
  const dispatcher = new InProcessDispatcher(
    (job, jobControl) => executeJob(job, { ...environment, runs }, jobControl),
    environment.concurrency,
  );
  const savePlan = (made: Plan): Promise<void> => {
    plan = made;
    return Promise.resolve();
  };
  const connections = new Connections(environment.connectors, spec.connections);
  const targets = new Set(destinationsOfRun(spec).map(({ target }) => target.connection));
  const ends = await Promise.all([...targets].map((name) => connections.expectRun(name)));
  const { together = [], ...own } = await coordinateRun(
    spec,
    { ...environment, dispatcher },
    { ...control, storedPlan: null, savePlan },
  ).finally(() => Promise.all(ends.map(async (end) => end?.())));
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
