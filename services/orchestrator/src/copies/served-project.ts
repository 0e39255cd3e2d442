import type { Connection, ConnectorRegistry, WrittenMapping } from '#model';
import type { LoadedProject } from '#project';

/** Makes the project of one mapping, for the rules that the command line applies to a project file. */
export function projectOf(
  mapping: WrittenMapping,
  connections: Record<string, Connection>,
  connectors: ConnectorRegistry,
): LoadedProject {
  return { mappings: [mapping], workflows: [], connections, connectors, plugins: [], folder: '' };
}
