import { expandMapping, previewRun, refuseConflicts, TargetTables } from '#engine';
import { type Mapping, MillraceError, type Preview } from '#model';
import { connectionsOf, type LoadedProject } from './load-project.js';
import type { RunFlags } from './project-input.js';
import { requireRunOptions, runOptionsOf } from './run-options.js';
import { chooseMappings } from './select-mappings.js';

/**
 * Yields the plan of each named mapping, or the error that prevents it, so that one error does not hide the other
 * plans.
 */
export async function* planProject(
  project: LoadedProject,
  names: string[],
  flags: RunFlags,
): AsyncGenerator<Preview | MillraceError> {
  const options = runOptionsOf(flags);
  const connections = connectionsOf(project);
  const tables = new TargetTables(project.mappings, connections);
  for (const { written, name } of chooseMappings(project, names)) {
    let mappings: Mapping[];
    try {
      mappings = await expandMapping(written, connections, name);
    } catch (error) {
      yield MillraceError.from(error).at(written.name);
      continue;
    }
    requireRunOptions(mappings, options);
    for (const mapping of mappings) {
      yield await refuseConflicts(mapping, tables)
        .then(() => previewRun({ mapping, options }, connections))
        .catch((error: unknown) => MillraceError.from(error).at(mapping.name));
    }
  }
}
