import { verifyMapping } from '#engine';
import type { Verification } from '#model';
import type { LoadedProject } from './load-project.js';
import { selectMappings } from './select-mappings.js';

/** Compares one mapping after another. One that differs or fails does not stop the rest. */
export async function* verifyProject(
  project: LoadedProject,
  names: string[],
  { repair, cancel }: { repair?: boolean; cancel: AbortSignal },
): AsyncGenerator<Verification> {
  const { connections, connectors } = project;
  for (const mapping of await selectMappings(project, names)) {
    yield await verifyMapping({ mapping, connections }, { connectors, repair, cancel });
    if (cancel.aborted) return;
  }
}
