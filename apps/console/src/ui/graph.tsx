import { Graph as Layout, layout } from '@dagrejs/dagre';
import { Box, Text } from '@mantine/core';
import { useElementSize } from '@mantine/hooks';
import type { Icon } from '@primer/octicons-react';
import { type ReactNode, useId, useMemo } from 'react';
import { Link } from 'react-router';
import type { Tone } from './status';

export interface GraphNode {
  id: string;
  title: string;
  detail?: string;
  icon: Icon;
  tone: Tone;
  to?: string;
}

export type GraphEdge = [from: string, to: string];

interface GraphProps {
  label: string;
  nodes: GraphNode[];
  edges: GraphEdge[];
}

interface Point {
  x: number;
  y: number;
}

const BOX = { width: 200, height: 64 };
/** Below this zoom the text is too small to read, so the graph scrolls instead. */
const SMALLEST_ZOOM = 0.7;
const PADDING = 20;

/** Boxes that flow from left to right. An edge with an unknown end is left out. */
export function Graph({ label, nodes, edges }: GraphProps): ReactNode {
  const arrow = useId();
  const indexes = new Map(nodes.map(({ id }, index) => [id, index]));
  const links = edges
    .map((ends) => ends.flatMap((id) => indexes.get(id) ?? []))
    .filter(([from, to]) => to !== undefined && from !== to);
  // The links are memoized as text, so that only a change of shape repeats the layout.
  const shape = JSON.stringify(links);
  const { size, centres, routes } = useMemo(() => place(nodes.length, JSON.parse(shape)), [nodes.length, shape]);
  const { ref, width: room } = useElementSize();
  const zoom = room > 0 ? Math.max(SMALLEST_ZOOM, Math.min(1, (room - 2 * PADDING - 1) / size.width)) : 1;
  return (
    <div ref={ref} className="graph scrolls" style={{ padding: PADDING }} tabIndex={0} role="group" aria-label={label}>
      <div style={{ ...size, zoom }}>
        <svg {...size} aria-hidden>
          <marker id={arrow} viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="0">
            <path d="M0 0 8 4 0 8z" fill="currentColor" />
          </marker>
          {routes.map((route, index) => (
            <path
              key={index}
              d={curveThrough(route)}
              fill="none"
              stroke="currentColor"
              strokeWidth={1.5}
              markerEnd={`url(#${arrow})`}
            />
          ))}
        </svg>
        {nodes.map((node, index) => (
          <NodeBox key={index} node={node} centre={centres[index] as Point} />
        ))}
      </div>
    </div>
  );
}

function NodeBox({
  node: { title, detail, icon: Icon, tone, to },
  centre,
}: {
  node: GraphNode;
  centre: Point;
}): ReactNode {
  const box = {
    style: { ...BOX, left: centre.x - BOX.width / 2, top: centre.y - BOX.height / 2 },
    title: detail ? `${title}\n${detail}` : title,
    children: (
      <>
        <div className="icon-tile" data-tone={tone}>
          <Icon />
        </div>
        <Box miw={0}>
          <Text fw={500} truncate>
            {title}
          </Text>
          {detail && (
            <Text c="dimmed" size="xs" lh={1.3} lineClamp={2} className="wraps">
              {detail}
            </Text>
          )}
        </Box>
      </>
    ),
  };
  return to ? (
    <Link to={to} className="panel graph-node card-link" {...box} />
  ) : (
    <div className="panel graph-node" {...box} />
  );
}

function place(count: number, links: [number, number][]): { size: typeof BOX; centres: Point[]; routes: Point[][] } {
  const graph = new Layout().setGraph({ rankdir: 'LR', nodesep: 16, ranksep: 44 });
  const ids = Array.from({ length: count }, (_, index) => `n${index}`);
  for (const id of ids) graph.setNode(id, { ...BOX });
  for (const [from, to] of links) graph.setEdge(`n${from}`, `n${to}`, {});
  if (count > 0) layout(graph);
  const side = (index: number, sign: number): Point => {
    const { x, y } = graph.node(`n${index}`) as Point;
    return { x: x + (sign * BOX.width) / 2, y };
  };
  const routes = links.map(([from, to]) => {
    // An edge that passes other boxes runs level beside them. Every second point is in such a rank.
    const points = (graph.edge(`n${from}`, `n${to}`).points as Point[]).slice(2, -2).filter((_, at) => at % 2 === 0);
    const passes = points.flatMap(({ x, y }) => [
      { x: x - BOX.width / 2, y },
      { x: x + BOX.width / 2, y },
    ]);
    return [side(from, 1), ...passes, side(to, -1)];
  });
  const { width = 0, height = 0 } = graph.graph();
  return { size: { width, height }, centres: ids.map((id) => graph.node(id) as Point), routes };
}

function curveThrough(points: Point[]): string {
  const parts = points.map(({ x, y }, index) => {
    const before = points[index - 1];
    if (!before) return `M${x} ${y}`;
    const middle = (before.x + x) / 2;
    return `C${middle} ${before.y} ${middle} ${y} ${x} ${y}`;
  });
  return parts.join('');
}
