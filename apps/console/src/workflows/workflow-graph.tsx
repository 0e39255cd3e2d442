import { ArrowSwitchIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import type { Run } from '../api/types';
import { count } from '../ui/format';
import { Graph, type GraphEdge, type GraphNode } from '../ui/graph';
import { pathOf } from '../ui/links';
import { LOOKS, statusLabel, statusOfRun } from '../ui/status';

interface Step {
  name: string;
  needs?: string[];
}

/** Draws a workflow. Each step links to its run if it has one, and otherwise to its mapping. */
export function WorkflowGraph({ steps, runs = [] }: { steps: Step[]; runs?: Run[] }): ReactNode {
  const nodes = steps.map(({ name }): GraphNode => {
    const run = runs.find(({ mapping, ranAs = mapping }) => ranAs === name);
    if (!run) return { id: name, title: name, icon: ArrowSwitchIcon, tone: 'busy', to: pathOf('mapping', name) };
    const { icon, tone } = LOOKS[statusOfRun(run)];
    const detail = run.status === 'succeeded' ? `${count(run.rows.read, 'row')} read` : statusLabel(statusOfRun(run));
    return { id: name, title: name, detail, icon, tone, to: pathOf('run', run.id) };
  });
  const edges = steps.flatMap(({ name, needs = [] }) => needs.map((need): GraphEdge => [need, name]));
  return <Graph label="Graph" nodes={nodes} edges={edges} />;
}
