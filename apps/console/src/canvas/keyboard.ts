import type { KeyboardEvent } from 'react';
import type { CanvasState } from './canvas-context';
import { nodeAt, remove } from './model/actions';
import type { Port } from './model/graph';
import type { Box } from './model/layout';
import { ROWS_SHOWN, rowsIn } from './model/row-window';
import { portAt } from './use-canvas-state';

const MOVE_STEP = 24;
const DIRECTIONS: Record<string, [number, number] | undefined> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** Finds the nearest node in a direction. Straying sideways counts for more than the distance ahead. */
function neighbour(boxes: Map<string, Box>, id: string, [dx, dy]: [number, number]): Port | undefined {
  const { x = 0, y = 0 } = boxes.get(id) ?? {};
  const candidates = [...boxes].flatMap(([node, box]) => {
    const [ahead, aside] = [(box.x - x) * dx + (box.y - y) * dy, Math.abs((box.x - x) * dy + (box.y - y) * dx)];
    return ahead > 0 ? { node, distance: ahead + aside * (dx === 0 ? 4 : 0.5) } : [];
  });
  const [nearest] = candidates.sort((a, b) => a.distance - b.distance);
  return nearest && { node: nearest.node };
}

/** Handles a key that is pressed in the drawing. Returns whether the key meant anything. */
export function handleKey(
  { key, target, shiftKey }: KeyboardEvent,
  canvas: CanvasState,
  boxes: Map<string, Box>,
  moveBy: (node: string, x: number, y: number) => void,
): boolean {
  const { outline, graph, carried, windows, readOnly } = canvas;
  const direction = DIRECTIONS[key];
  const port = portAt(target as Element);
  const node = nodeAt(graph, port);
  if (key === 'Escape' && carried) canvas.carry(undefined);
  else if (!port || !node) {
    const [first] = graph.nodes;
    if (!direction || !first) return false;
    canvas.focus({ node: first.id });
  } else {
    const { matching, shown } = rowsIn(node, windows[node.id]);
    const index = matching.findIndex(({ name }) => name === port.column);
    const rowAt = (at: number): Port => ({ node: node.id, column: matching[Math.min(at, matching.length - 1)]?.name });
    if (target instanceof HTMLInputElement) {
      if (!['ArrowDown', 'Enter'].includes(key) || matching.length === 0) return false;
      canvas.focus({ node: node.id, column: shown[0]?.name });
    } else if (direction && shiftKey) moveBy(node.id, direction[0] * MOVE_STEP, direction[1] * MOVE_STEP);
    else if (key === 'ArrowDown' && index < 0 && shown[0]) canvas.focus({ node: node.id, column: shown[0].name });
    else if (key === 'ArrowDown' && index < matching.length - 1) canvas.focus(rowAt(index + 1));
    else if (key === 'ArrowUp' && index >= 0) canvas.focus(rowAt(index - 1));
    else if (direction) canvas.focus(neighbour(boxes, node.id, direction) ?? port);
    else if (key === 'PageDown') canvas.focus(rowAt(index + ROWS_SHOWN));
    else if (key === 'PageUp') canvas.focus(rowAt(Math.max(0, index - ROWS_SHOWN)));
    else if (key === 'Home') canvas.focus({ node: node.id });
    else if (key === 'End') canvas.focus(rowAt(matching.length));
    else if ((key === ' ' || key === 'Enter') && carried) canvas.drop(carried, port);
    else if (key === ' ' && port.column !== undefined && !readOnly) canvas.carry(port);
    else if (key === ' ' || key === 'Enter') {
      canvas.select(port);
      if (key === 'Enter') canvas.focusDetails();
    } else if (key === 'Delete' || key === 'Backspace') canvas.act(remove(outline, graph, port), 'drawing');
    else return false;
  }
  return true;
}
