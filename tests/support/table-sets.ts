import { connectors } from '#connectors';
import {
  coordinateRuns,
  type Dispatcher,
  expandMapping,
  type Job,
  type LocalEnvironment,
  LocalHost,
  newRunId,
  runAllLocally,
} from '#engine';
import { itemAt, type Mapping, type Run, type RunOptions } from '#model';
import { openStaging } from '#staging';
import { tempFolder } from '#testing';
import type { Route, Settings } from './route.js';

const CONTROL = { cancel: new AbortController().signal, onProgress: () => undefined, onRetry: () => undefined };

async function environment(): Promise<LocalEnvironment> {
  return { connectors, staging: await openStaging(await tempFolder()), concurrency: 4, lockPatienceMs: 30_000 };
}

/** A mapping for each table of a wildcard, by default `*`. */
export function tablesOf(route: Route, { source, target, ...settings }: Settings = {}): Promise<Mapping[]> {
  const wildcard = route.mapping({
    ...settings,
    source: { table: '*', ...source },
    target: { table: '{table}', ...target },
  });
  return expandMapping(wildcard, route.connections);
}

/** Stands between the coordinator and the workers. */
export type Interceptor = (job: Job, deliver: () => Promise<unknown>) => Promise<unknown>;

/** Runs the mappings as one set, and gives the run of each. */
export async function attemptTogether(
  route: Route,
  mappings: Mapping[],
  options?: RunOptions,
  intercept: Interceptor = (_, deliver) => deliver(),
): Promise<Run[]> {
  const runs: Run[] = [];
  const host = new LocalHost(await environment(), {
    controlOf: () => Promise.resolve(CONTROL),
    onEnded: (run, mapping) => void (runs[mappings.indexOf(mapping)] = run),
  });
  const begun = await host.begin(
    mappings.map((mapping) => ({ id: newRunId(), mapping, connections: route.configs, options })),
  );
  const dispatch = ((job, control) =>
    intercept(job, () => host.environment.dispatcher.dispatch(job, control))) as Dispatcher['dispatch'];
  const endings = coordinateRuns(begun, { ...host.environment, dispatcher: { dispatch } });
  await Promise.all(endings.map(async (ending, index) => itemAt(begun, index).end(await ending)));
  return runs;
}

/** Runs the mappings in this order and in one transaction, as an atomic workflow does. */
export async function attemptAtomically(route: Route, mappings: Mapping[]): Promise<Run[]> {
  const together = mappings.slice(1).map((mapping) => ({ id: newRunId(), mapping }));
  return runAllLocally(
    { mapping: itemAt(mappings, 0), together, connections: route.configs },
    await environment(),
    CONTROL,
  );
}

/** The same as `attemptTogether`, but a run that does not succeed fails the test. */
export async function loadTogether(route: Route, mappings: Mapping[], options?: RunOptions): Promise<Run[]> {
  const runs = await attemptTogether(route, mappings, options);
  const errors = runs.flatMap(({ mapping, error }) => (error ? `${mapping}: ${error.code}: ${error.message}` : []));
  if (errors.length > 0) throw new Error(errors.join('\n'));
  return runs;
}
