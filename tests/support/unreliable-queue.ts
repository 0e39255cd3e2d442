import { connectors } from '#connectors';
import {
  coordinateRuns,
  type Dispatcher,
  executeJob,
  type Job,
  newRunId,
  type RunControl,
  type RunOutcome,
} from '#engine';
import { itemAt, type Plan } from '#model';
import { openStaging } from '#staging';
import { tempFolder } from '#testing';
import type { Route, Settings } from './route.js';

export interface Delivery {
  job: Job;
  /** Does the job for real, each time that it is called. */
  deliver(signal?: AbortSignal): Promise<unknown>;
  stagingFolder: string;
}

/** Runs a mapping with the test in the place of the queue, which may repeat, delay or lose any job or reply. */
export async function runThrough(
  route: Route,
  settings: Settings,
  queue: (delivery: Delivery) => Promise<unknown>,
  cancel: AbortSignal = new AbortController().signal,
): Promise<RunOutcome & { plans: Plan[] }> {
  const spec = { id: newRunId(), ...route.definition(settings) };
  const stagingFolder = await tempFolder();
  const staging = await openStaging(stagingFolder);
  const plans: Plan[] = [];
  const dispatcher = {
    dispatch(job: Job, { onProgress }) {
      // As a worker that has looked its plan up, and that nothing aborts.
      const plan = plans.at(-1) ?? null;
      const runs = { spec: async () => spec, plan: async () => plan };
      const deliver = (signal = new AbortController().signal) =>
        executeJob(job, { connectors, staging, runs, concurrency: 4 }, { signal, onProgress });
      return queue({ job, deliver, stagingFolder });
    },
  } as Dispatcher;
  const control: RunControl = {
    storedPlan: null,
    savePlan: async (plan) => void plans.push(JSON.parse(JSON.stringify(plan))),
    cancel,
    onProgress: () => undefined,
    onRetry: () => undefined,
  };
  const environment = { connectors, staging, dispatcher, lockPatienceMs: 30_000 };
  const outcome = await itemAt(coordinateRuns([{ spec, control }], environment), 0);
  return { ...outcome, plans };
}
