import {
  carriesStructure,
  type ConfigProblem,
  type Connection,
  connectorOf,
  type Connector,
  type ConnectorRegistry,
  copyOfEntry,
  entriesOf,
  isTransformed,
  type MappingInput,
} from '#model';
import { ConnectionFacts } from './connection-facts.js';

/** Finds what one destination, with any overrides merged, asks that its sources or its target cannot do. */
export function checkPair(
  mapping: MappingInput,
  connections: Record<string, Connection>,
  registry: ConnectorRegistry,
): ConfigProblem[] {
  const to = connections[mapping.target.connection];
  const origin = connections[mapping.source.connection];
  const target = connectorOf(registry, to)?.target;
  const ofSource = (copy: MappingInput): ConfigProblem[] => {
    const from = connections[copy.source.connection];
    const source = connectorOf(registry, from)?.source;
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
    ...((to && target?.refusals?.(mapping, to, origin?.type === to.type ? origin : undefined)) ?? []),
    ...(target?.capabilities.writesFiles ? [] : settingsOfFileTargets(mapping)),
    ...structureProblems(mapping, connections, registry),
  ];
}

function structureProblems(
  mapping: MappingInput,
  connections: Record<string, Connection>,
  registry: ConnectorRegistry,
): ConfigProblem[] {
  if (!carriesStructure(mapping)) return [];
  const refusal = (message: string): ConfigProblem[] => [
    { path: ['target', 'structure'], message: `${message}; use structure: columns` },
  ];
  const { source, target } = mapping;
  if (source.query !== undefined || isTransformed(mapping))
    return refusal('full needs a plain copy of a table into one target, and no query, join or transformation');
  if (mapping.options?.disableTargetDdl) return refusal('full cannot go with options.disableTargetDdl');
  if (new ConnectionFacts(registry, connections).canCarryStructure(source.connection, target.connection)) return [];
  const typesThat = (can: (connector: Connector) => unknown): string => {
    const types = Object.entries(registry).flatMap(([type, one]) => (can(one) ? type : []));
    return new Intl.ListFormat('en', { type: 'disjunction' }).format(types.sort());
  };
  const sources = typesThat((one) => one.source?.describesStructure);
  const targets = typesThat((one) => one.target?.buildsStructure);
  const [from, to] = [source, target].map(({ connection }) => connections[connection]?.type);
  return refusal(`full works from ${sources} to ${targets}, and not from ${from} to ${to}`);
}

function settingsOfFileTargets({ target, columns = [] }: MappingInput): ConfigProblem[] {
  const layout = columns.flatMap((column, index) =>
    (['title', 'width'] as const).flatMap((field) => (column[field] ? [['columns', index, field]] : [])),
  );
  const paths = [...(target.file ? [['target', 'file']] : []), ...layout];
  return paths.map((path) => ({ path, message: 'applies only when the target is a file connection' }));
}
