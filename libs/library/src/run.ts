import { z } from 'zod';
import type { Plugin } from '#connectors/load';
import type { Run } from '#model';
import { loadProject, runProject } from '#project';
import type { ProjectInput, RunFlags } from '#project/input';
import { NAMES, requireOptions, RUN_FLAGS, SIGNAL } from './options.js';

export interface RunOptions extends RunFlags {
  /** The names of mappings or workflows. By default all mappings run. */
  names?: string[];
  /** How many mappings or tables run at once, as with `--concurrency`. */
  concurrency?: number;
  signal?: AbortSignal;
}

/** What `millrace run --json` prints: a result for each table. A run that fails says so in its `status`. */
export async function run<const Plugins extends Plugin = never>(
  project: string | ProjectInput<Plugins>,
  options: RunOptions = {},
): Promise<Run[]> {
  requireOptions(options, { ...NAMES, ...SIGNAL, ...RUN_FLAGS, concurrency: z.int().min(1).optional() });
  const { names = [], signal = new AbortController().signal, ...settings } = options;
  const runs: Run[] = [];
  await runProject(
    await loadProject(project),
    names,
    { ...settings, cancel: signal },
    { onEnded: (ended) => runs.push(ended) },
  );
  return runs;
}
