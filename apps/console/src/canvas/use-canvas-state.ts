import { type RefObject, useEffect, useMemo, useState } from 'react';
import { useForm } from '../forms/draft';
import { useDraftCheck } from '../mappings/use-drafts';
import { useOutline } from '../mappings/use-outline';
import type { CanvasState } from './canvas-context';
import { type Action, connect, nodeAt } from './model/actions';
import { graphOf, keyOf, type Link, type Port } from './model/graph';
import { linksThrough } from './model/lineage';
import { placeErrors } from './model/place-errors';
import { revealing } from './model/row-window';

/** Where the focus is to go after the next render. */
type FocusWish = { area: 'drawing'; port?: Port } | { area: 'details' };

export function portAt(element: Element | null): Port | undefined {
  const node = element?.closest<HTMLElement>('[data-node]')?.dataset.node;
  return node === undefined
    ? undefined
    : { node, column: element?.closest<HTMLElement>('[data-column]')?.dataset.column };
}

function moveFocus(root: HTMLElement, wish: FocusWish): boolean {
  const among = (selector: string): HTMLElement[] => [...root.querySelectorAll<HTMLElement>(selector)];
  const isWished = (element: Element): boolean => {
    const port = portAt(element);
    return wish.area === 'drawing' && !!port && !!wish.port && keyOf(port) === keyOf(wish.port);
  };
  const [found] =
    wish.area === 'details'
      ? ['[data-first]', '.cm-content', 'input', 'button'].flatMap((kind) => among(`.canvas-details-body ${kind}`))
      : wish.port
        ? among('[data-stop]').filter(isWished)
        : among('.canvas-drawing');
  found?.focus({ preventScroll: wish.area === 'drawing' });
  return found !== undefined;
}

export function useCanvasState(root: RefObject<HTMLElement | null>): CanvasState & { said: string } {
  const { set, readOnly, errors: refusals } = useForm();
  const outline = useOutline(true);
  const [chosen, setChosen] = useState<Port>();
  const [carried, setCarried] = useState<Port>();
  const [windows, setWindows] = useState<CanvasState['windows']>({});
  const [said, say] = useState('');
  const [wish, setWish] = useState<FocusWish>();

  const graph = useMemo(() => graphOf(outline, chosen?.node), [outline, chosen?.node]);
  const selection = useMemo(() => {
    // A column stays selected when an edit takes away the node of expressions that it was selected in.
    const port =
      chosen && !nodeAt(graph, chosen)
        ? { ...chosen, node: chosen.node.replace(/\.(aggregate|expressions)$/, '') }
        : chosen;
    const node = nodeAt(graph, port);
    return node && (node.rows.some(({ name }) => name === port?.column) ? port : { node: node.id });
  }, [graph, chosen]);
  const lineage = useMemo(() => {
    const links = selection ? linksThrough(graph, selection) : new Set<Link>();
    return { links, ends: [...links].flatMap(({ from, to }) => [from, to]) };
  }, [graph, selection]);
  const [revealedFor, setRevealedFor] = useState(chosen);
  if (revealedFor !== chosen) {
    setRevealedFor(chosen);
    setWindows(revealing(graph, windows, [...lineage.ends, ...(selection ? [selection] : [])]));
  }

  // A saved mapping is checked too, since its tables may have changed.
  const check = useDraftCheck(outline.draft, !readOnly);
  const errors = placeErrors(outline, graph, refusals.length > 0 ? refusals : check.errors);

  useEffect(() => {
    const element = root.current;
    if (!wish || !element || moveFocus(element, wish)) return;
    // React Flow draws a new node or row one render later.
    const frame = requestAnimationFrame(() => moveFocus(element, wish) || moveFocus(element, { area: 'drawing' }));
    return () => cancelAnimationFrame(frame);
  }, [wish, root]);

  const act: CanvasState['act'] = (action: Action | undefined, area) => {
    if (!action || readOnly) return;
    const change = action();
    set('', change.draft);
    setChosen(change.select);
    say(change.said);
    if (area) setWish({ area, port: change.select });
  };
  return {
    ...{ outline, graph, errors, readOnly, selection, carried, windows, said, act },
    lineage: { links: lineage.links, ports: new Set(lineage.ends.map(keyOf)) },
    select: setChosen,
    carry(port) {
      setCarried(port);
      say(port ? `Picked up ${port.column}` : '');
    },
    drop(from, onto) {
      const action = onto && connect(outline, graph, from, onto);
      setCarried(undefined);
      say(onto && keyOf(onto) !== keyOf(from) ? `${from.column} cannot go there` : '');
      act(action);
    },
    setWindow: (node, window) => setWindows({ ...windows, [node]: window }),
    focus(port) {
      setWindows(revealing(graph, windows, port ? [port] : []));
      setWish({ area: 'drawing', port });
    },
    focusDetails: () => setWish({ area: 'details' }),
  };
}
