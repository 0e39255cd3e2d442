import type { Graph, GraphNode, Port, Row } from './graph';

/** A node shows this many columns at once, so that a wide table costs no more room or time than a narrow one. */
export const ROWS_SHOWN = 12;

/** Which of its columns a node shows. */
export interface RowWindow {
  search: string;
  first: number;
}

type Windows = Record<string, RowWindow | undefined>;

export function isPaged({ rows }: GraphNode): boolean {
  return rows.length > ROWS_SHOWN;
}

export function rowsIn(node: GraphNode, window?: RowWindow): { matching: Row[]; shown: Row[]; first: number } {
  const search = (isPaged(node) && window?.search.trim().toLowerCase()) || '';
  const matching = node.rows.filter(({ name }) => name.toLowerCase().includes(search));
  const first = Math.max(0, Math.min(window?.first ?? 0, matching.length - ROWS_SHOWN));
  return { matching, first, shown: matching.slice(first, first + ROWS_SHOWN) };
}

/** Moves the windows as little as it takes to show these columns. Of several in one node, the last is sure to show. */
export function revealing({ nodes }: Graph, windows: Windows, ports: Port[]): Windows {
  return ports.reduce((result, { node: id, column }) => {
    const node = nodes.find((one) => one.id === id);
    if (!node || !isPaged(node) || column === undefined) return result;
    const isFound = rowsIn(node, result[id]).matching.some(({ name }) => name === column);
    const window = { search: (isFound && result[id]?.search) || '', first: result[id]?.first ?? 0 };
    const { matching, first } = rowsIn(node, window);
    const index = matching.findIndex(({ name }) => name === column);
    if (index < 0) return result;
    return { ...result, [id]: { ...window, first: Math.min(index, Math.max(first, index - ROWS_SHOWN + 1)) } };
  }, windows);
}
