import { connectors } from '#connectors';
import { coordinateRuns, expandMapping, LocalHost, newRunId } from '#engine';
import { itemAt, type Mapping, type Run, type RunOptions } from '#model';
import { openStaging } from '#staging';
import { tempFolder } from '#testing';
import type { Route, Settings } from './route.js';

/** A mapping for each table of a wildcard, by default `*`. */
export function tablesOf(route: Route, { source, target, ...settings }: Settings = {}): Promise<Mapping[]> {
  const wildcard = route.mapping({
    ...settings,
    source: { table: '*', ...source },
    target: { table: '{table}', ...target },
  });
  return expandMapping(wildcard, route.connections);
}

/** Runs the mappings as one set, and gives the run of each. */
export async function attemptTogether(route: Route, mappings: Mapping[], options?: RunOptions): Promise<Run[]> {
  const runs: Run[] = [];
  const control = { cancel: new AbortController().signal, onProgress: () => undefined, onRetry: () => undefined };
  const host = new LocalHost(
    { connectors, staging: await openStaging(await tempFolder()), concurrency: 4, lockPatienceMs: 30_000 },
    {
      controlOf: () => Promise.resolve(control),
      onEnded: (run, mapping) => void (runs[mappings.indexOf(mapping)] = run),
    },
  );
  const begun = await host.begin(
    mappings.map((mapping) => ({ id: newRunId(), mapping, connections: route.configs, options })),
  );
  const endings = coordinateRuns(begun, host.environment);
  await Promise.all(endings.map(async (ending, index) => itemAt(begun, index).end(await ending)));
  return runs;
}

/** The same, but a run that does not succeed fails the test. */
export async function loadTogether(route: Route, mappings: Mapping[], options?: RunOptions): Promise<Run[]> {
  const runs = await attemptTogether(route, mappings, options);
  const errors = runs.flatMap(({ mapping, error }) => (error ? `${mapping}: ${error.code}: ${error.message}` : []));
  if (errors.length > 0) throw new Error(errors.join('\n'));
  return runs;
}
