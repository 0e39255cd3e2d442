import { CodeIcon, DatabaseIcon, GitMergeIcon, StackIcon, TableIcon, ToolsIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { type Fields, listIn, textIn } from '../forms/paths';
import { count, labelOf, sentence } from '../ui/format';
import { Graph, type GraphEdge, type GraphNode } from '../ui/graph';
import { pathOf } from '../ui/links';
import { type End, endOf, loadOf, targetsOf } from './mapping-ends';

export function MappingDiagram({ mapping }: { mapping: Fields }): ReactNode {
  const nodes: GraphNode[] = [];
  const edges: GraphEdge[] = [];
  const add = (node: Omit<GraphNode, 'id'>, inputs: (string | undefined)[], id = `node ${nodes.length}`): string => {
    nodes.push({ ...node, id });
    for (const input of inputs) if (input) edges.push([input, id]);
    return id;
  };
  const read = (entry: unknown): string => {
    const step = textIn(entry, 'step');
    return step === undefined ? add(sourceNode(endOf(entry)), []) : `step ${step}`;
  };
  const join = ([first, ...others]: Fields[]): string =>
    others.reduce((left, entry) => add(joinNode(entry), [left, read(entry)]), read(first));

  for (const step of listIn(mapping, 'steps')) {
    const title = textIn(step, 'name') ?? 'Step';
    add(
      { title, detail: `Step · ${count(listIn(step, 'columns').length, 'column')}`, icon: StackIcon, tone: 'warn' },
      [join(listIn(step, 'from'))],
      `step ${title}`,
    );
  }
  const entries = listIn(mapping, 'source.from');
  let last = entries.length > 0 ? join(entries) : read(mapping.source);
  const changes = changesOf(mapping);
  if (changes) last = add({ title: 'Columns', detail: changes, icon: ToolsIcon, tone: 'warn' }, [last]);
  for (const target of targetsOf(mapping)) {
    const { connection, table } = target;
    const title = table ?? connection ?? 'No target yet';
    add(
      {
        title,
        detail: [table && connection, labelOf(loadOf(mapping, target))].filter(Boolean).join('\n'),
        icon: DatabaseIcon,
        tone: 'good',
        to: linkOf(target),
      },
      [last],
    );
  }
  return <Graph label="Diagram" nodes={nodes} edges={edges} keepsOrder />;
}

function sourceNode(end: End): Omit<GraphNode, 'id'> {
  const { connection, table, fields } = end;
  const isQuery = fields.query !== undefined;
  const alias = textIn(fields, 'alias');
  return {
    title: table ?? (isQuery ? 'Query' : 'No source yet'),
    detail: joined(connection, alias && `as ${alias}`, fields.filter !== undefined && 'filtered'),
    icon: isQuery ? CodeIcon : TableIcon,
    tone: 'busy',
    to: linkOf(end),
  };
}

function joinNode(entry: Fields): Omit<GraphNode, 'id'> {
  const kind = textIn(entry, 'join') ?? 'inner';
  const title = kind.endsWith('exists') ? labelOf(kind) : `${sentence(kind)} join`;
  return { title, detail: textIn(entry, 'condition'), icon: GitMergeIcon, tone: 'quiet' };
}

function changesOf(mapping: Fields): string {
  const columns = listIn(mapping, 'columns');
  const computed = listIn(mapping, 'computed').length;
  return joined(
    columns.length > 0 && `${columns.length} listed`,
    computed > 0 && `${computed} computed`,
    columns.some(({ aggregate }) => aggregate) && 'grouped',
  );
}

function linkOf({ connection }: End): string | undefined {
  return connection && pathOf('connection', connection);
}

function joined(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(' · ');
}
