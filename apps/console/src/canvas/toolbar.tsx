import { ActionIcon, Button, Group, Tooltip } from '@mantine/core';
import {
  type Icon,
  MaximizeIcon,
  MinimizeIcon,
  RedoIcon,
  ScreenFullIcon,
  SidebarCollapseIcon,
  SidebarExpandIcon,
  UndoIcon,
  ZapIcon,
  ZoomInIcon,
  ZoomOutIcon,
} from '@primer/octicons-react';
import { type ReactNode, type RefObject, use } from 'react';
import { UndoContext } from '../mappings/use-history';
import { useCanvas } from './canvas-context';
import type { DrawingView } from './drawing';
import { type Addition, additions } from './model/actions';
import { NODE_ICONS } from './node-card';

const BUTTONS: [Addition, label: string, Icon, hint: string][] = [
  ['filter', 'Filter', NODE_ICONS.filter, 'Filters the selected source or target, or else the joined rows'],
  ['expression', 'Expression', NODE_ICONS.field, 'Computes a value that can be mapped like a column'],
  ['aggregate', 'Aggregate', NODE_ICONS.aggregate, 'Sums or counts the selected column, or else counts the rows'],
  ['step', 'Step', NODE_ICONS.step, 'Puts an intermediate result after the selected source'],
  ['by name', 'Map by name', ZapIcon, 'Maps every column that has a partner of its name'],
];

interface ToolbarProps {
  view: RefObject<DrawingView | null>;
  palette: [isOpen: boolean, toggle: () => void];
  expansion: [isExpanded: boolean, toggle: () => void];
}

export function Toolbar({
  view,
  palette: [isOpen, togglePalette],
  expansion: [isExpanded, toggleExpanded],
}: ToolbarProps): ReactNode {
  const { outline, graph, selection, readOnly, act } = useCanvas();
  const { undo, redo } = use(UndoContext);
  const possible = additions(outline, graph, selection);
  // A button that is switched off keeps the focus, which a disabled one would lose after its last use.
  const unless = (action: unknown): object => (action ? {} : { 'data-disabled': true, 'aria-disabled': true });
  const tool = (label: string, Icon: Icon, onClick?: () => void): ReactNode => (
    <Tooltip label={label}>
      <ActionIcon variant="subtle" color="gray" size={30} aria-label={label} onClick={onClick} {...unless(onClick)}>
        <Icon />
      </ActionIcon>
    </Tooltip>
  );
  const onView = (action: keyof DrawingView): (() => void) | undefined =>
    graph.nodes.length > 0 ? () => view.current?.[action]() : undefined;
  return (
    <Group className="canvas-toolbar" gap={6} role="group" aria-label="Tools">
      {!readOnly && (
        <>
          <Button
            variant={isOpen ? 'light' : 'default'}
            size="xs"
            aria-expanded={isOpen}
            leftSection={isOpen ? <SidebarExpandIcon /> : <SidebarCollapseIcon />}
            onClick={togglePalette}
          >
            Tables
          </Button>
          {BUTTONS.map(([addition, label, Icon, hint]) => (
            <Tooltip key={addition} label={hint}>
              <Button
                variant="default"
                size="xs"
                leftSection={<Icon />}
                onClick={() => act(possible[addition], addition === 'by name' ? undefined : 'details')}
                {...unless(possible[addition])}
              >
                {label}
              </Button>
            </Tooltip>
          ))}
        </>
      )}
      <Group gap={2} ml="auto">
        {!readOnly && tool('Undo', UndoIcon, undo)}
        {!readOnly && tool('Redo', RedoIcon, redo)}
        {tool('Zoom out', ZoomOutIcon, onView('zoomOut'))}
        {tool('Zoom in', ZoomInIcon, onView('zoomIn'))}
        {tool('Tidy up and show all', ScreenFullIcon, onView('tidyUp'))}
        {isExpanded
          ? tool('Leave the full window', MinimizeIcon, toggleExpanded)
          : tool('Use the full window', MaximizeIcon, toggleExpanded)}
      </Group>
    </Group>
  );
}
