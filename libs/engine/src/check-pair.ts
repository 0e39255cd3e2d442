import {
  type ConfigProblem,
  type Connection,
  type Connector,
  type ConnectorRegistry,
  copyOfEntry,
  entriesOf,
  isTransformed,
  type MappingInput,
} from '#model';
import { checkFileTarget } from './check-file-target.js';

/** What one destination, with any overrides merged, asks that a source or its target cannot do. */
export function checkPair(
  mapping: MappingInput,
  connections: Record<string, Connection>,
  registry: ConnectorRegistry,
): ConfigProblem[] {
  const to = connections[mapping.target.connection];
  const target = to && (registry[to.type] as Connector).target;
  const ofSource = (copy: MappingInput): ConfigProblem[] => {
    const from = connections[copy.source.connection];
    const source = from && (registry[from.type] as Connector).source;
    return (from && target && source?.refusals?.(copy, from, target.capabilities)) ?? [];
  };
  const ofEntries = entriesOf(mapping).flatMap(({ entry, path: place }) =>
    ofSource(copyOfEntry(mapping, entry)).map(({ path, message }) => ({
      path: [...place, ...path.slice(path[0] === 'source' ? 1 : 0)],
      message,
    })),
  );
  return [
    ...(mapping.source.from ? ofEntries : ofSource(isTransformed(mapping) ? { ...mapping, columns: [] } : mapping)),
    ...((to && target?.refusals?.(mapping, to)) ?? []),
    ...checkFileTarget(mapping, connections),
  ];
}
