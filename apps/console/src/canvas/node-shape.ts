import { type NodeHandle, Position } from '@xyflow/react';
import type { GraphNode } from './model/graph';
import { isPaged, ROWS_SHOWN } from './model/row-window';

// The sizes of a node's parts in pixels. They are fixed, so that lines are placed without measuring the page.
export const SIZES = { head: 46, search: 34, row: 24, pager: 28, sql: 44, drop: 32, error: 44, padding: 4 };
const BORDER = 1;

/** The parts that a node has besides its head and its columns. */
export interface NodeParts {
  dropLabel?: string;
  hasError: boolean;
}

export function sizeOf(node: GraphNode, { dropLabel, hasError }: NodeParts): { width: number; height: number } {
  const rows = Math.min(node.rows.length, ROWS_SHOWN);
  const heights = [
    SIZES.head + 2 * BORDER,
    rows > 0 && rows * SIZES.row + 2 * SIZES.padding,
    isPaged(node) && SIZES.search + SIZES.pager,
    node.sqlPath !== undefined && SIZES.sql,
    dropLabel !== undefined && SIZES.drop,
    hasError && SIZES.error,
  ];
  return {
    width: node.sqlPath === undefined ? 216 : 184,
    height: heights.reduce<number>((sum, one) => sum + (one || 0), 0),
  };
}

/** Lines end at the `head`, at the number of a row that is shown, or at the `pager` for one that is not. */
export function handlesOf(node: GraphNode, width: number): NodeHandle[] {
  const top = BORDER + SIZES.head + (isPaged(node) ? SIZES.search : 0) + SIZES.padding;
  const rows = Math.min(node.rows.length, ROWS_SHOWN);
  const places: [string, number][] = [
    ['head', BORDER + SIZES.head / 2],
    ['pager', top + rows * SIZES.row + SIZES.padding + SIZES.pager / 2],
    ...Array.from({ length: rows }, (_, slot): [string, number] => [String(slot), top + (slot + 0.5) * SIZES.row]),
  ];
  return places.flatMap(([id, y]): NodeHandle[] => [
    { id, type: 'target', position: Position.Left, x: 0, y: y - 0.5 },
    { id, type: 'source', position: Position.Right, x: width - 1, y: y - 0.5 },
  ]);
}
