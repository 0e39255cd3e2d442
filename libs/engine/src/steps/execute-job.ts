import { type ConnectorRegistry, itemAt, type Mapping, MillraceError } from '#model';
import type { StagingStore } from '#staging';
import { Connections } from '../connections.js';
import { destinationsOfRun, type RunStore } from '../run-spec.js';
import type { Job, JobControl, Step, StepResults } from './job.js';
import { PlanSteps } from './plan-steps.js';

export interface StepEnvironment {
  connectors: ConnectorRegistry;
  staging: StagingStore;
  runs: RunStore;
  /** How many jobs the worker does at once. */
  concurrency: number;
}

/** In this process. */
let following = 0;

/** Does one job. Any job may be repeated, late or at the same time as itself, without changing the outcome. */
export async function executeJob(
  job: Job,
  { connectors, staging, runs, concurrency }: StepEnvironment,
  control: JobControl,
): Promise<StepResults[Step]> {
  control.signal.throwIfAborted();
  const spec = await runs.spec(job.runId);
  const destinations = destinationsOfRun(spec);
  const connections = new Connections(connectors, spec.connections, control.signal);
  if (job.step === 'inspect') {
    const mapping = itemAt(destinations, job.destination ?? 0);
    return blaming(
      spec.together && mapping,
      connections.inspectTarget(mapping, job.runId, spec.together !== undefined),
    );
  }
  const plan = await runs.plan(job.runId);
  if (plan?.id !== job.planId) throw new MillraceError('plan_outdated', 'the run has been planned again');
  const steps = new PlanSteps(plan, destinations, connections, staging, (volume) => {
    connections.noteProgress();
    control.onProgress?.(volume);
  });
  const ownerOf = (read: number): Mapping | undefined => {
    const { destination, derived } = itemAt(plan.reads, read);
    return spec.together && destinations[destination ?? derived?.landing.destination ?? 0];
  };
  switch (job.step) {
    case 'extract':
      return blaming(ownerOf(job.read), steps.extract(job.read, job.partition));
    case 'transform':
      return blaming(ownerOf(job.read), steps.transform(job.read));
    case 'ingest':
      return blaming(ownerOf(job.read), steps.ingest(job.commit, job.read, job.partition));
    case 'follow':
      // It lasts as long as an extract and may hold a session meanwhile, so it never takes the last of either.
      if (following >= concurrency - 1 || connections.isLimited(itemAt(plan.commits, job.commit).connection))
        return null;
      following++;
      return steps.follow(job.commit, job.read, job.partition, control.signal).finally(() => following--);
    default:
      return steps[job.step](job.commit);
  }
}

/** Where a run loads several mappings, a fault names the one that it belongs to. */
function blaming<T>(mapping: Mapping | undefined, work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    throw mapping && error instanceof MillraceError ? error.of(mapping.name) : error;
  });
}
