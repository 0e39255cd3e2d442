import type { Box } from './layout';

export const MARGIN = 28;

/**
 * Centres the boxes in the room. If they would have to shrink below `leastZoom`, it shows their top left corner
 * instead, or as near to that as keeps the box `kept` in view.
 */
export function viewportFor(
  boxes: Box[],
  room: Pick<Box, 'width' | 'height'>,
  leastZoom: number,
  kept?: Box,
): { x: number; y: number; zoom: number } {
  const extentOf = (start: 'x' | 'y', length: 'width' | 'height'): [from: number, size: number] => {
    const from = Math.min(...boxes.map((box) => box[start]));
    return [from, Math.max(...boxes.map((box) => box[start] + box[length])) - from];
  };
  const fitting = (start: 'x' | 'y', length: 'width' | 'height'): number =>
    (room[length] - 2 * MARGIN) / extentOf(start, length)[1];
  const zoom = Math.max(leastZoom, Math.min(1, fitting('x', 'width'), fitting('y', 'height')));
  const offset = (start: 'x' | 'y', length: 'width' | 'height'): number => {
    const [from, size] = extentOf(start, length);
    const usual = Math.max(MARGIN, (room[length] - size * zoom) / 2) - from * zoom;
    return kept ? Math.min(usual, room[length] - MARGIN - (kept[start] + kept[length]) * zoom) : usual;
  };
  return { zoom, x: offset('x', 'width'), y: offset('y', 'height') };
}
