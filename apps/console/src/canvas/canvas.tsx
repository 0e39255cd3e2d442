import '@xyflow/react/base.css';
import './canvas.css';
import './nodes.css';
import { Button, Kbd, VisuallyHidden } from '@mantine/core';
import { useDisclosure, useHotkeys } from '@mantine/hooks';
import { WorkflowIcon } from '@primer/octicons-react';
import { ReactFlowProvider } from '@xyflow/react';
import { type DragEvent, type ReactNode, use, useEffect, useRef, useState } from 'react';
import type { Fields, Path } from '../forms/paths';
import { sourcePlace } from '../mappings/model/facts';
import { outlineOf } from '../mappings/model/outline';
import { focusedTextField, UndoContext } from '../mappings/use-history';
import { withTable } from '../mappings/use-outline';
import { Empty } from '../ui/states';
import { CanvasContext } from './canvas-context';
import { Details } from './details';
import { Drawing, type DrawingView } from './drawing';
import { nodeAt, readFrom } from './model/actions';
import { addTarget } from './model/node-edits';
import { Preview } from './preview';
import { type Offer, TablePalette } from './table-palette';
import { Toolbar } from './toolbar';
import { portAt, useCanvasState } from './use-canvas-state';

/** The share of the drawing's width, from the left, in which a dropped table becomes a source. */
const SOURCE_SHARE = 0.6;

/** Shows the draft of a mapping as a drawing, and edits it. */
export function Canvas(): ReactNode {
  const root = useRef<HTMLDivElement>(null);
  const view = useRef<DrawingView>(null);
  const canvas = useCanvasState(root);
  const { outline, graph, selection, carried, readOnly } = canvas;
  const [hasPalette, palette] = useDisclosure(!readOnly && graph.nodes.length === 0);
  const [isExpanded, expansion] = useDisclosure();
  const [offer, setOffer] = useState<Offer>();
  const [zone, setZone] = useState<string>();
  const { undo, redo } = use(UndoContext);
  // While text is being typed, these keys belong to its field.
  const unlessTyping = (action?: () => void) => (event: KeyboardEvent) => {
    if (focusedTextField()) return;
    // The browser would undo in the last field that was typed in, and move the focus there.
    event.preventDefault();
    action?.();
  };
  const options = { preventDefault: false };
  useHotkeys(
    [
      ['mod+Z', unlessTyping(undo), options],
      ['mod+shift+Z', unlessTyping(redo), options],
      ['mod+Y', unlessTyping(redo), options],
    ],
    [],
  );

  const latest = useRef(canvas);
  useEffect(() => {
    latest.current = canvas;
  });
  const add = async (table: Fields, role: 'source' | 'target', into?: Path): Promise<void> => {
    if (role === 'target') {
      const { draft, path } = addTarget(outline, table);
      return canvas.act(() => ({ draft, select: { node: path }, said: 'Added a target' }));
    }
    // The table's columns must be known first, since names that it shares with the others will need their aliases.
    const place = sourcePlace(table);
    const described = place && (await withTable(outline, place).catch(() => undefined));
    const { draft, facts } = latest.current.outline;
    const known = outlineOf(draft, { ...facts, tables: { ...described?.tables, ...facts.tables } });
    latest.current.act(() => readFrom(known, table, into));
  };
  const roleAt = ({ clientX, currentTarget }: DragEvent): 'source' | 'target' => {
    const { left, width } = currentTarget.getBoundingClientRect();
    const [first = 'source', second = first] = offer?.roles ?? [];
    return clientX - left < width * SOURCE_SHARE ? first : second;
  };
  const dropping = offer && {
    onDragOver(event: DragEvent) {
      event.preventDefault();
      setZone(roleAt(event));
    },
    onDrop(event: DragEvent) {
      event.preventDefault();
      const under = nodeAt(graph, portAt(event.target as Element));
      const isInStep = under?.relation.startsWith('steps') && offer.roles.includes('source');
      void add(offer.table, isInStep ? 'source' : roleAt(event), under?.relation);
      setOffer(undefined);
    },
  };
  const relation = nodeAt(graph, selection)?.relation;

  return (
    <CanvasContext value={canvas}>
      <div ref={root} className="panel canvas" data-expanded={isExpanded || undefined}>
        <Toolbar view={view} palette={[hasPalette, palette.toggle]} expansion={[isExpanded, expansion.toggle]} />
        <div className="canvas-main">
          {hasPalette && (
            <TablePalette
              onDrag={setOffer}
              onAdd={(table, role) => void add(table, role, table.step === undefined ? relation : undefined)}
            />
          )}
          <div className="canvas-stage" {...dropping}>
            <ReactFlowProvider>
              <Drawing ref={view}>
                {graph.nodes.length === 0 && !offer && (
                  <div className="canvas-overlay canvas-empty">
                    <Empty icon={WorkflowIcon} title="Draw a mapping">
                      Drag tables in from the list, or click them. Then drag columns onto each other to join and map
                      them.
                    </Empty>
                  </div>
                )}
                {offer && (
                  <div className="canvas-overlay canvas-zones">
                    {offer.roles.map((role) => (
                      <div
                        key={role}
                        data-over={zone === role || undefined}
                        style={{ flex: role === 'source' ? SOURCE_SHARE * 10 : 10 - SOURCE_SHARE * 10 }}
                      >
                        <b>{role === 'source' ? 'Read from it' : 'Load into it'}</b>
                      </div>
                    ))}
                  </div>
                )}
                {carried && (
                  <div className="canvas-hint">
                    <span>
                      Drop <b>{carried.column}</b> on a column or a node, by a click or <Kbd size="xs">Space</Kbd>
                    </span>
                    <Button variant="subtle" size="compact-xs" onClick={() => canvas.carry(undefined)}>
                      Cancel
                    </Button>
                  </div>
                )}
              </Drawing>
            </ReactFlowProvider>
          </div>
        </div>
        <div className="canvas-dock">
          <Details />
          <Preview />
        </div>
        <VisuallyHidden role="status">{canvas.said}</VisuallyHidden>
      </div>
    </CanvasContext>
  );
}
