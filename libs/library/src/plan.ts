import type { Plugin } from '#connectors/load';
import { MillraceError, type Preview } from '#model';
import { loadProject, planProject } from '#project';
import type { ProjectInput, RunFlags } from '#project/input';
import { NAMES, requireOptions, RUN_FLAGS } from './options.js';

export interface PlanOptions extends RunFlags {
  /** The names of mappings or workflows. By default all mappings are planned. */
  names?: string[];
}

/** What `millrace plan --json` prints: what a run would do with each table. It changes nothing. */
export async function plan<const Plugins extends Plugin = never>(
  project: string | ProjectInput<Plugins>,
  options: PlanOptions = {},
): Promise<Preview[]> {
  requireOptions(options, { ...NAMES, ...RUN_FLAGS });
  const { names = [], ...flags } = options;
  const previews: Preview[] = [];
  for await (const planned of planProject(await loadProject(project), names, flags)) {
    if (planned instanceof MillraceError) throw planned;
    previews.push(planned);
  }
  return previews;
}
