import type { Connection, ConnectorRegistry, Mapping, Run, RunOptions, Workflow } from '#model';
import { ConnectionFacts } from '../connection-facts.js';
import { type Member, newRunId, type RunSpec } from '../run-spec.js';
import { atomicUnits, type ListedStep } from './atomic-units.js';

export interface WorkflowSpec {
  id: string;
  workflow: Workflow;
  options: RunOptions;
}

/**
 * The runs that one request leads to. The run of a workflow or a wildcard is a parent, which only sums up its children.
 */
export interface RunTree {
  spec: RunSpec | WorkflowSpec;
  /** A wildcard has none until it has listed its tables. */
  children?: RunTree[];
  /** The names of the siblings that must succeed first. */
  needs?: string[];
  /** The trace context of the span that queued the run. Its children share it. */
  traceparent?: string;
}

/** Finds mappings by name, in a project file or on a server. */
export interface MappingResolver {
  /** Returns the mapping, or one for each table that a wildcard matches now. */
  resolve(name: string, options: RunOptions): Promise<{ mappings: Mapping[]; connections: Record<string, Connection> }>;
  /** Returns the mapping without listing a wildcard's tables. */
  unlisted(name: string, options: RunOptions): Promise<Pick<RunSpec, 'mapping' | 'connections'>>;
}

export function nameOfRun({ spec }: RunTree): string {
  return 'workflow' in spec ? spec.workflow.name : spec.mapping.name;
}

/**
 * Builds a workflow's tree. A retry of an atomic workflow passes its `earlier` children, whose ids are kept, and leaves
 * out those that succeeded.
 */
export async function treeOfWorkflow(
  spec: WorkflowSpec,
  resolver: MappingResolver,
  connectors: ConnectorRegistry,
  earlier?: Run[],
): Promise<RunTree> {
  const { workflow, options } = spec;
  if (workflow.atomic) return { spec, children: await atomicSteps(spec, resolver, connectors, earlier) };
  const children: RunTree[] = [];
  // A wildcard lists its tables when its turn comes, since an earlier step may make them.
  for (const { name, needs } of workflow.mappings) {
    children.push({ spec: { id: newRunId(), ...(await resolver.unlisted(name, options)), options }, needs });
  }
  return { spec, children };
}

/**
 * Builds the children of an atomic workflow. The first of the mappings that commit together runs them all, and ends
 * their runs.
 */
async function atomicSteps(
  { id: atomicIn, workflow, options }: WorkflowSpec,
  resolver: MappingResolver,
  connectors: ConnectorRegistry,
  earlier?: Run[],
): Promise<RunTree[]> {
  const connections: Record<string, Connection> = {};
  const steps: ListedStep[] = [];
  const undone = new Map(
    earlier?.flatMap(({ id, mapping, status }) => (status === 'succeeded' ? [] : [[mapping, id]])),
  );
  for (const step of workflow.mappings) {
    const resolved = await resolver.resolve(step.name, options);
    Object.assign(connections, resolved.connections);
    steps.push({ ...step, mappings: resolved.mappings.filter(({ name }) => !earlier || undone.has(name)) });
  }
  return atomicUnits(steps, new ConnectionFacts(connectors, connections)).flatMap(({ name, needs, mappings }) => {
    const [first, ...together] = mappings.map((mapping) => ({ id: undone.get(mapping.name) ?? newRunId(), mapping }));
    const shared = { connections, options, atomicIn };
    return [
      { spec: { ...(first as Member), ...shared, ...(together.length > 0 && { together }) }, needs },
      ...together.map((member) => ({ spec: { ...member, ...shared }, needs: [name] })),
    ];
  });
}
