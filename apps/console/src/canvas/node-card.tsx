import {
  AlertFillIcon,
  ChevronDownIcon,
  ChevronUpIcon,
  CodeIcon,
  DatabaseIcon,
  EyeClosedIcon,
  FilterIcon,
  GitMergeIcon,
  type Icon,
  KeyIcon,
  NumberIcon,
  StackIcon,
  TableIcon,
} from '@primer/octicons-react';
import { Handle, type Node, type NodeProps, Position } from '@xyflow/react';
import type { ReactNode } from 'react';
import { textIn } from '../forms/paths';
import { sentence } from '../ui/format';
import { useCanvas } from './canvas-context';
import { connect } from './model/actions';
import { type GraphNode, keyOf, type NodeKind, type Port, type Row } from './model/graph';
import { isPaged, ROWS_SHOWN, rowsIn } from './model/row-window';
import { handlesOf, type NodeParts, SIZES } from './node-shape';

export type CardNode = Node<{ node: GraphNode; parts: NodeParts; linked: Set<string> }, 'card'>;

export const NODE_ICONS: Record<NodeKind, Icon> = {
  source: TableIcon,
  join: GitMergeIcon,
  filter: FilterIcon,
  field: CodeIcon,
  expressions: CodeIcon,
  aggregate: NumberIcon,
  step: StackIcon,
  target: DatabaseIcon,
};

/** Names a node for those who cannot see its icon. */
export function labelOfNode({ kind, title, detail, rows }: GraphNode): string {
  if (kind === 'field') return `Expression ${rows[0]?.name}`;
  if (kind === 'join' || kind === 'filter')
    return [title, detail?.replace(/^\w/, (first) => first.toLowerCase())].filter(Boolean).join(' ');
  return kind === 'aggregate' || kind === 'expressions' ? title : `${sentence(kind)} ${title}`;
}

/** Returns the attributes by which a head or a row is selected, dropped on and styled. */
function useStop(): (port: Port) => Record<string, unknown> & { onClick: () => void } {
  const { outline, graph, selection, lineage, carried, select, drop } = useCanvas();
  return (port) => ({
    'data-stop': true,
    'aria-pressed': selection !== undefined && keyOf(selection) === keyOf(port),
    'data-traced': lineage.ports.has(keyOf(port)) || undefined,
    'data-carried': (carried && keyOf(carried) === keyOf(port)) || undefined,
    'data-accepts': (carried && connect(outline, graph, carried, port) !== undefined) || undefined,
    onClick: () => (carried ? drop(carried, port) : select(port)),
  });
}

export function NodeCard({ data: { node, parts, linked }, width = 0 }: NodeProps<CardNode>): ReactNode {
  const { outline, errors, selection, carried, drop } = useCanvas();
  const stop = useStop();
  const { id, kind, title, detail, sqlPath } = node;
  const Icon = NODE_ICONS[kind];
  const error = errors.find((one) => one.node === id);
  const sql = sqlPath && textIn(outline.draft, sqlPath);
  const message = error && (error.column === undefined ? sentence(error.message) : `${error.column}: ${error.message}`);
  return (
    <div
      className="canvas-node"
      data-node={id}
      data-kind={kind}
      data-selected={selection?.node === id || undefined}
      data-invalid={error ? true : undefined}
    >
      {/* React Flow looks for the ends of lines in the page whenever a node changes its size. */}
      {handlesOf(node, width).map(({ id: slot, type, position, x, y }) => (
        <Handle
          key={`${type} ${slot}`}
          {...{ id: slot, type, position }}
          isConnectable={false}
          className="node-anchor"
          style={{ left: x, top: y }}
        />
      ))}
      <button type="button" className="node-head" style={{ height: SIZES.head }} {...stop({ node: id })}>
        <span className="icon-tile">
          <Icon size={14} />
        </span>
        <span className="node-titles">
          <b title={title}>{title}</b>
          {detail && <small title={detail}>{detail}</small>}
        </span>
      </button>
      {node.rows.length > 0 && <Rows node={node} linked={linked} />}
      {sqlPath && (
        <div className="node-sql mono" style={{ height: SIZES.sql }} onClick={stop({ node: id }).onClick}>
          <span data-empty={sql ? undefined : true}>
            {sql ?? (kind === 'join' ? 'Drag a column onto its partner' : 'No SQL yet')}
          </span>
        </div>
      )}
      {parts.dropLabel && (
        <div
          className="node-drop nodrag"
          style={{ height: SIZES.drop }}
          onClick={() => carried && drop(carried, { node: id })}
        >
          <span>{parts.dropLabel}</span>
        </div>
      )}
      {message && (
        <div className="node-error" style={{ height: SIZES.error }} title={message}>
          <AlertFillIcon size={12} />
          <span>{message}</span>
        </div>
      )}
    </div>
  );
}

function Rows({ node, linked }: { node: GraphNode; linked: Set<string> }): ReactNode {
  const { windows, setWindow } = useCanvas();
  const { search = '' } = windows[node.id] ?? {};
  const { matching, shown, first } = rowsIn(node, windows[node.id]);
  const turnTo = (to: number): void => setWindow(node.id, { search, first: Math.max(0, to) });
  const height = Math.min(node.rows.length, ROWS_SHOWN) * SIZES.row + 2 * SIZES.padding;
  const rows = (
    <div className="node-rows" style={{ height, paddingBlock: SIZES.padding }}>
      {shown.map((row, slot) => (
        <RowButton key={row.name} {...{ node, row, slot, linked }} />
      ))}
    </div>
  );
  if (!isPaged(node)) return rows;
  return (
    <>
      <div className="node-search nodrag" style={{ height: SIZES.search }}>
        <input
          type="search"
          aria-label={`Find a column of ${node.title}`}
          placeholder="Find a column"
          spellCheck={false}
          value={search}
          onChange={(event) => setWindow(node.id, { search: event.target.value, first: 0 })}
        />
      </div>
      {rows}
      <div className="node-pager nodrag" style={{ height: SIZES.pager }}>
        <span>
          {matching.length === 0 ? 'None matches' : `${first + 1}–${first + shown.length} of ${matching.length}`}
        </span>
        <button
          type="button"
          tabIndex={-1}
          aria-label="Earlier columns"
          disabled={first === 0}
          onClick={() => turnTo(first - ROWS_SHOWN)}
        >
          <ChevronUpIcon />
        </button>
        <button
          type="button"
          tabIndex={-1}
          aria-label="Later columns"
          disabled={first + shown.length >= matching.length}
          onClick={() => turnTo(first + ROWS_SHOWN)}
        >
          <ChevronDownIcon />
        </button>
      </div>
    </>
  );
}

function RowButton({
  node,
  row,
  slot,
  linked,
}: {
  node: GraphNode;
  row: Row;
  slot: number;
  linked: Set<string>;
}): ReactNode {
  const { errors, readOnly } = useCanvas();
  const stop = useStop();
  const { name, note, mark, state } = row;
  const port = { node: node.id, column: name };
  const isWrong = errors.some((error) => keyOf(error) === keyOf(port));
  const traits = [mark, state === 'unmapped' ? 'not mapped' : state, isWrong && 'has an error'].filter(Boolean);
  return (
    <Handle
      id={String(slot)}
      type="source"
      position={Position.Right}
      isConnectableStart={!readOnly}
      className="node-row"
      style={{ height: SIZES.row }}
      role="button"
      tabIndex={-1}
      title={[name, note, ...traits].filter(Boolean).join(' · ')}
      aria-description={traits.join(', ')}
      data-column={name}
      data-state={state}
      data-invalid={isWrong || undefined}
      data-linked={linked.has(keyOf(port)) || undefined}
      {...stop(port)}
    >
      <span className="row-name">{name}</span>
      {mark === 'key' && <KeyIcon size={12} />}
      {mark === 'masked' && <EyeClosedIcon size={12} />}
      <small>{state === 'new' ? 'new' : note}</small>
    </Handle>
  );
}
