import { Background, type Edge, ReactFlow, useReactFlow, useViewportStore } from '@xyflow/react';
import {
  type FocusEvent,
  type ReactNode,
  type Ref,
  useEffect,
  useEffectEvent,
  useImperativeHandle,
  useMemo,
  useRef,
  useState,
} from 'react';
import { type CanvasState, useCanvas } from './canvas-context';
import { handleKey } from './keyboard';
import { type GraphNode, keyOf, type Port } from './model/graph';
import { type Box, layOut } from './model/layout';
import { rowsIn } from './model/row-window';
import { type CardNode, labelOfNode, NodeCard } from './node-card';
import { handlesOf, type NodeParts, sizeOf } from './node-shape';
import { MARGIN, viewportFor } from './model/viewport';
import { portAt } from './use-canvas-state';

const NODE_TYPES = { card: NodeCard };
const DROP_LABELS: Partial<Record<GraphNode['kind'], string>> = {
  target: 'Drop a column to add it',
  step: 'Drop a column to add it',
  aggregate: 'Drop a column to aggregate it',
};
/** Below this, names cannot be read, so a large drawing is panned rather than shrunk further. */
const LEAST_READABLE_ZOOM = 0.62;
const MIN_ZOOM = 0.15;

/** The buttons for these are in the toolbar, where they cover no node. */
export interface DrawingView {
  zoomIn(): void;
  zoomOut(): void;
  tidyUp(): void;
}

type Moves = Record<string, { x: number; y: number } | undefined>;

/** Links between columns that are out of view fall together into one line. */
function edgesOf({ graph, windows, lineage, selection }: CanvasState, boxes: Map<string, Box>): Edge[] {
  const slots = new Map(
    graph.nodes.flatMap((node) =>
      rowsIn(node, windows[node.id]).shown.map(
        ({ name }, slot) => [keyOf({ node: node.id, column: name }), String(slot)] as const,
      ),
    ),
  );
  const handleOf = (port: Port): string => (port.column === undefined ? 'head' : (slots.get(keyOf(port)) ?? 'pager'));
  const leftOf = ({ node }: Port): number => boxes.get(node)?.x ?? 0;
  const edges = new Map<string, Edge>();
  for (const link of graph.links) {
    const isBackwards = link.kind !== 'value' && leftOf(link.to) < leftOf(link.from);
    const [from, to] = isBackwards ? [link.to, link.from] : [link.from, link.to];
    const ends = { source: from.node, sourceHandle: handleOf(from), target: to.node, targetHandle: handleOf(to) };
    const id = [...Object.values(ends), link.kind].join('-');
    const isTraced = lineage.links.has(link);
    const look = isTraced ? 'traced' : selection?.column === undefined ? '' : 'faint';
    if (isTraced || !edges.has(id))
      edges.set(id, {
        id,
        ...ends,
        className: `link-${link.kind} ${look}`,
        data: { port: link.to },
        domAttributes: { 'aria-hidden': true },
      });
  }
  return [...edges.values()];
}

/** The nodes and their lines. Its children lie over them. */
export function Drawing({ ref, children }: { ref: Ref<DrawingView>; children: ReactNode }): ReactNode {
  const canvas = useCanvas();
  const { outline, graph, errors, readOnly } = canvas;
  const flow = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  const dragged = useRef<Port>(undefined);
  const [moves, setMoves] = useState<Moves>({});
  const wrong = [...new Set(errors.map(({ node }) => node))].join();

  const { nodes, boxes, placed } = useMemo(() => {
    const partsOf = ({ id, kind }: GraphNode): NodeParts => ({
      dropLabel: readOnly ? undefined : DROP_LABELS[kind],
      hasError: wrong.split(',').includes(id),
    });
    const laidOut = layOut(outline, graph, (node) => sizeOf(node, partsOf(node)));
    const moved = new Map(
      [...laidOut].map(([id, box]) => [id, { ...box, x: box.x + (moves[id]?.x ?? 0), y: box.y + (moves[id]?.y ?? 0) }]),
    );
    const linked = new Set(
      graph.links.flatMap(({ from, to, kind }) => (kind === 'value' ? [keyOf(from), keyOf(to)] : [])),
    );
    const cards = graph.nodes.map((node): CardNode => {
      const { x, y, ...size } = moved.get(node.id) as Box;
      return {
        ...{ id: node.id, type: 'card', position: { x, y }, ...size, measured: size },
        ...{ handles: handlesOf(node, size.width), dragHandle: '.node-head' },
        ...{ ariaRole: 'group', ariaLabel: labelOfNode(node), data: { node, parts: partsOf(node), linked } },
      };
    });
    return { nodes: cards, boxes: moved, placed: laidOut };
  }, [outline, graph, moves, wrong, readOnly]);

  const fit = (leastZoom: number, among = boxes): void => {
    const { clientWidth: width = 0, clientHeight: height = 0 } = frame.current ?? {};
    const kept = among.get(canvas.selection?.node ?? '');
    if (among.size > 0) void flow.setViewport(viewportFor([...among.values()], { width, height }, leastZoom, kept));
  };
  const fitReadably = useEffectEvent(() => fit(LEAST_READABLE_ZOOM));
  const shape = graph.nodes.map(({ id, rows }) => `${id} ${rows.length > 0}`).join();
  const described = Object.keys(outline.facts.tables).length;
  const { viewportInitialized } = flow;
  const room = useViewportStore(({ width }) => width);
  useEffect(() => fitReadably(), [shape, described, room, viewportInitialized]);

  /** Pans as little as it takes to show what the keyboard has reached. */
  const showFocused = ({ target }: FocusEvent): void => {
    const view = frame.current?.getBoundingClientRect();
    if (!view || !portAt(target) || !target.matches(':focus-visible')) return;
    target.closest('.react-flow')?.scrollTo(0, 0);
    const { left, right, top, bottom } = target.getBoundingClientRect();
    const shift = (before: number, after: number): number =>
      before < 0 ? MARGIN - before : after < 0 ? after - MARGIN : 0;
    const { x, y, zoom } = flow.getViewport();
    void flow.setViewport({
      zoom,
      x: x + shift(left - view.left, view.right - right),
      y: y + shift(top - view.top, view.bottom - bottom),
    });
  };
  const moveBy = (id: string, x: number, y: number): void =>
    setMoves({ ...moves, [id]: { x: (moves[id]?.x ?? 0) + x, y: (moves[id]?.y ?? 0) + y } });
  useImperativeHandle(ref, () => ({
    zoomIn: () => void flow.zoomIn(),
    zoomOut: () => void flow.zoomOut(),
    tidyUp() {
      setMoves({});
      fit(MIN_ZOOM, placed);
    },
  }));

  return (
    <div
      ref={frame}
      className="canvas-drawing"
      tabIndex={-1}
      data-carrying={canvas.carried ? true : undefined}
      onFocus={showFocused}
      onKeyDown={(event) => {
        const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey;
        if (isPlain && handleKey(event, canvas, boxes, moveBy)) event.preventDefault();
      }}
    >
      <ReactFlow<CardNode>
        aria-label="Drawing"
        nodes={nodes}
        edges={edgesOf(canvas, boxes)}
        nodeTypes={NODE_TYPES}
        minZoom={MIN_ZOOM}
        maxZoom={1.6}
        // The wheel scrolls the page, and zooms only with Ctrl. The keyboard is handled here, since it works on columns.
        {...{ preventScrolling: false, zoomOnScroll: false, zoomOnDoubleClick: false, disableKeyboardA11y: true }}
        {...{ nodesFocusable: false, edgesFocusable: false, elementsSelectable: false, deleteKeyCode: null }}
        {...{ panActivationKeyCode: null, selectionKeyCode: null, multiSelectionKeyCode: null }}
        // A line may end anywhere on a row or a node, so its end is looked up when it is let go.
        {...{ connectOnClick: false, connectionRadius: 0, connectionDragThreshold: 4, nodeDragThreshold: 4 }}
        isValidConnection={() => false}
        onConnectStart={(_, { nodeId, handleId }) => {
          const node = graph.nodes.find(({ id }) => id === nodeId);
          const row = node && rowsIn(node, canvas.windows[node.id]).shown[Number(handleId)];
          dragged.current = node && { node: node.id, column: row?.name };
          canvas.carry(dragged.current);
        }}
        onConnectEnd={(event) => {
          const { clientX, clientY } = 'changedTouches' in event ? (event.changedTouches[0] as Touch) : event;
          if (dragged.current) canvas.drop(dragged.current, portAt(document.elementFromPoint(clientX, clientY)));
        }}
        onNodeDrag={(_, { id, position }) => {
          const { x = 0, y = 0 } = placed.get(id) ?? {};
          setMoves((before) => ({ ...before, [id]: { x: position.x - x, y: position.y - y } }));
        }}
        onEdgeClick={(_, { data }) => canvas.select(data?.port as Port)}
        onPaneClick={() => (canvas.carried ? canvas.carry(undefined) : canvas.select(undefined))}
      >
        <Background gap={16} color="var(--edge)" size={0.8} />
      </ReactFlow>
      {children}
    </div>
  );
}
