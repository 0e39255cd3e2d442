import { Button, Group, Kbd, Text, Title } from '@mantine/core';
import { PlugIcon, TrashIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { errorAt, useForm } from '../forms/draft';
import { sentence } from '../ui/format';
import { useCanvas } from './canvas-context';
import { ColumnDetails, Lineage } from './column-details';
import { givesColumns, nodeAt, remove } from './model/actions';
import { labelOfNode } from './node-card';
import { NodeDetails } from './node-details';

const KEYS = [
  { key: 'Tab', effect: 'and the arrow keys move among nodes and columns' },
  { key: 'Enter', effect: 'opens the details, and Esc leaves them' },
  { key: 'Space', effect: 'picks a column up, and drops it', edits: true },
  { key: 'Delete', effect: 'removes a node or a column', edits: true },
  { key: 'Ctrl+Z', effect: 'undoes, and Ctrl+Y redoes', edits: true },
];

/** The settings of what is selected. */
export function Details(): ReactNode {
  const canvas = useCanvas();
  const form = useForm();
  const { outline, graph, selection, errors, readOnly } = canvas;
  const node = nodeAt(graph, selection);
  if (!selection || !node) return <Help />;
  const column = node.kind === 'field' ? node.rows[0]?.name : selection.column;
  const isOfOutput = column !== undefined && node.kind !== 'source' && node.kind !== 'field';
  const removal = readOnly ? undefined : remove(outline, graph, selection);
  const inField = node.sqlPath && errorAt(form, node.sqlPath);
  const shown = errors.filter(
    (error) =>
      error.node === node.id && [error.column, undefined].includes(selection.column) && error.message !== inField,
  );
  return (
    <section
      className="canvas-details"
      aria-label="Details"
      onKeyDown={(event) => {
        const closesList = (event.target as Element).matches('[data-expanded], [aria-expanded="true"]');
        if (event.key === 'Escape' && !event.defaultPrevented && !closesList) canvas.focus(selection);
      }}
    >
      <Group className="dock-head" gap={4} wrap="nowrap">
        <Title order={2}>
          {selection.column === undefined || node.kind === 'field' ? labelOfNode(node) : `Column ${column}`}
        </Title>
        {!readOnly && column !== undefined && givesColumns(node) && (
          <Button
            variant="subtle"
            size="compact-xs"
            leftSection={<PlugIcon size={14} />}
            onClick={() => {
              canvas.carry({ node: node.id, column });
              canvas.focus({ node: node.id, column });
            }}
          >
            Connect
          </Button>
        )}
        {removal && (
          <Button
            variant="subtle"
            color="gray"
            c="dimmed"
            size="compact-xs"
            leftSection={<TrashIcon size={14} />}
            onClick={() => canvas.act(removal, 'drawing')}
          >
            Remove
          </Button>
        )}
      </Group>
      {/* A field's editor belongs to one node, and keeps the focus while its column is renamed. */}
      <div key={`${node.owner} ${node.sqlPath} ${isOfOutput}`} className="canvas-details-body fields">
        {isOfOutput && <ColumnDetails path={node.owner} name={column} />}
        {!isOfOutput && (selection.column === undefined || node.kind === 'field') && <NodeDetails node={node} />}
        {shown.map(({ column: of, message }) => (
          <Text key={`${of} ${message}`} className="wide wraps" size="xs" c="var(--bad)">
            {of === undefined || of === column ? sentence(message) : `${of}: ${message}`}
          </Text>
        ))}
        {column !== undefined && <Lineage port={{ node: isOfOutput ? node.owner : node.id, column }} />}
      </div>
    </section>
  );
}

function Help(): ReactNode {
  const { readOnly } = useCanvas();
  return (
    <section className="canvas-details" aria-label="Details">
      <div className="dock-head">
        <Title order={2}>Nothing is selected</Title>
      </div>
      <div className="canvas-details-body">
        <Text c="dimmed" size="xs" mb="sm">
          Select a node to see its settings, or a column to see where its value comes from.
        </Text>
        <dl className="canvas-keys">
          {KEYS.filter(({ edits }) => !(readOnly && edits)).map(({ key, effect }) => (
            <div key={key}>
              <dt>
                <Kbd size="xs">{key}</Kbd>
              </dt>
              <dd>{effect}</dd>
            </div>
          ))}
        </dl>
      </div>
    </section>
  );
}
