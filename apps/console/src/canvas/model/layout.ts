import type { Path } from '../../forms/paths';
import { type Outline, relationAt } from '../../mappings/model/outline';
import type { Graph, GraphNode } from './graph';

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

const LANE_GAP = 64;
const NODE_GAP = 20;
const RELATION_GAP = 48;

/** Joins and filters stand to the left of the sources, so that their lines do not cross those of the values. */
function laneOf({ kind, owner }: GraphNode): number {
  if (kind === 'filter') return owner.startsWith('targets') ? 3 : 0;
  return { join: 0, source: 1, field: 2, expressions: 3, aggregate: 3, step: 4, target: 4 }[kind];
}

/**
 * Places the nodes in lanes from left to right, each step before the relations that read it. Nodes keep the draft's
 * order, so that an edit moves as little as it can.
 */
export function layOut(
  outline: Outline,
  graph: Graph,
  sizeOf: (node: GraphNode) => Pick<Box, 'width' | 'height'>,
): Map<string, Box> {
  const depths = new Map<Path, number>();
  const depthOf = (path: Path): number => {
    if (!depths.has(path)) {
      // A cycle of steps ends here.
      depths.set(path, 0);
      const read = relationAt(outline, path).entries.flatMap(({ step }) =>
        step === undefined ? [] : depthOf(step) + 1,
      );
      depths.set(path, Math.max(0, ...read));
    }
    return depths.get(path) ?? 0;
  };
  const columnOf = (node: GraphNode): number => depthOf(node.relation) * 5 + laneOf(node);
  const lefts = new Map<number, number>();
  let right = 0;
  for (const column of [...new Set(graph.nodes.map(columnOf))].sort((a, b) => a - b)) {
    lefts.set(column, right);
    right +=
      LANE_GAP + Math.max(...graph.nodes.flatMap((node) => (columnOf(node) === column ? sizeOf(node).width : [])));
  }

  const boxes = new Map<string, Box>();
  const bottomsByDepth = new Map<number, number>();
  for (const { path } of outline.relations) {
    const top = bottomsByDepth.get(depthOf(path)) ?? 0;
    const bottoms = new Map<number, number>();
    const nodes = graph.nodes.filter(({ relation }) => relation === path);
    const place = (node: GraphNode, wanted = top): void => {
      const [column, size] = [columnOf(node), sizeOf(node)];
      const y = Math.max(wanted, bottoms.get(column) ?? top);
      boxes.set(node.id, { x: lefts.get(column) ?? 0, y, ...size });
      bottoms.set(column, y + size.height + NODE_GAP);
    };
    for (const node of nodes) if (node.id === node.owner && node.kind !== 'field') place(node);
    for (const node of nodes) if (!boxes.has(node.id)) place(node, wantedTop(node, graph, boxes, sizeOf(node).height));
    bottomsByDepth.set(depthOf(path), Math.max(top, ...bottoms.values()) + RELATION_GAP);
  }
  return boxes;
}

function wantedTop(node: GraphNode, { links }: Graph, boxes: Map<string, Box>, height: number): number | undefined {
  const owner = boxes.get(node.owner);
  if (node.kind === 'join') return owner && owner.y - (height + NODE_GAP) / 2;
  if (node.kind === 'filter' && node.owner.startsWith('targets')) return owner && owner.y - height / 2;
  if (node.kind !== 'field' && node.kind !== 'expressions') return owner?.y;
  // An expression goes below the lines that lead straight from its source to a target.
  const source = boxes.get(links.find(({ to }) => to.node === node.id)?.from.node ?? '');
  return source && source.y + source.height;
}
