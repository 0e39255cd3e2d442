import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type FollowListener, followMapping, refuseConflicts, TargetTables } from '#engine';
import { followIntervalMs, MillraceError, runnable } from '#model';
import { connectionsOf, type LoadedProject } from './load-project.js';
import { withLocalEnvironment } from './local-environment.js';
import { runOptionsOf } from './run-options.js';
import { type ProjectRunSettings, runProject, type RunWatcher } from './run-project.js';
import { chooseWork, selectMapping } from './select-mappings.js';

export interface FollowWatcher extends RunWatcher, Pick<FollowListener, 'onStatus' | 'onWarning'> {
  /** Called for a fault outside a run, which is retried. */
  onError(mapping: string, error: MillraceError): void;
}

/** Keeps the named mappings current until it is cancelled. A workflow is run again after each interval. */
export async function followProject(
  project: LoadedProject,
  names: string[],
  settings: ProjectRunSettings,
  watcher: FollowWatcher,
): Promise<void> {
  if (Object.values(runOptionsOf(settings)).some(Boolean)) {
    const problem = '--truncate-target, --recreate-target, --from and --to are for one run';
    throw new MillraceError('invalid_config', `${problem}; run with them first, and then with --follow`);
  }
  const { cancel } = settings;
  setMaxListeners(0, cancel);
  const work = chooseWork(project, names);
  const mappings = await Promise.all(
    work.flatMap((one) => {
      if (!('written' in one)) return [];
      return one.name === one.written.name ? Promise.resolve(runnable(one.written)) : selectMapping(project, one.name);
    }),
  );
  const repeat = async (workflow: string): Promise<void> => {
    do {
      await runProject(project, [workflow], settings, watcher).catch((error: unknown) =>
        watcher.onError(workflow, MillraceError.from(error)),
      );
    } while (await sleep(followIntervalMs(undefined), true, { signal: cancel }).catch(() => false));
  };
  const tables = new TargetTables(project.mappings, connectionsOf(project, cancel));
  await withLocalEnvironment(project, (environment) =>
    Promise.all([
      ...work.flatMap((one) => ('written' in one ? [] : repeat(one.name))),
      ...mappings.map((mapping) =>
        followMapping({ mapping, connections: project.connections }, environment, {
          stop: cancel,
          onStatus: (status) => watcher.onStatus(status),
          onWarning: (name, text) => watcher.onWarning(name, text),
          onRun: (run) => watcher.onEnded(run, false),
          onError: (error) => watcher.onError(mapping.name, error),
          checkTable: (table) => refuseConflicts(table, tables),
          progressOf: ({ mapping: { name } }) => ({ onProgress: (progress) => watcher.onProgress?.(name, progress) }),
        }),
      ),
    ]),
  );
}
