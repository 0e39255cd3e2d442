import { createContext, use } from 'react';
import type { Outline } from '../mappings/model/outline';
import type { Action } from './model/actions';
import type { Graph, Link, Port } from './model/graph';
import type { PlacedError } from './model/place-errors';
import type { RowWindow } from './model/row-window';

/** What the parts of the canvas share. None of it is stored: the draft is all that a mapping has. */
export interface CanvasState {
  outline: Outline;
  graph: Graph;
  errors: PlacedError[];
  readOnly: boolean;
  selection?: Port;
  /** The links that the selection's value or condition runs along, and the keys of their ends. */
  lineage: { links: Set<Link>; ports: Set<string> };
  /** The column that is being dragged, or that was picked up with the keyboard. */
  carried?: Port;
  /** By the ids of the nodes. */
  windows: Record<string, RowWindow | undefined>;
  select: (port: Port | undefined) => void;
  carry: (port: Port | undefined) => void;
  /** Drops the carried column. */
  drop: (from: Port, onto: Port | undefined) => void;
  setWindow: (node: string, window: RowWindow) => void;
  /** Makes an edit. Then the focus goes to what it has selected, in the drawing or in the details, or stays. */
  act: (action: Action | undefined, focus?: 'drawing' | 'details') => void;
  /** Scrolls a column into its node's view, and gives it the focus. Without one, the drawing gets the focus. */
  focus: (port: Port | undefined) => void;
  focusDetails: () => void;
}

export const CanvasContext = createContext<CanvasState | null>(null);

export function useCanvas(): CanvasState {
  const state = use(CanvasContext);
  if (!state) throw new Error('a part of the canvas must be inside the canvas');
  return state;
}
