import type { PartitionProgress, RunProgress } from '#model';
import { count, plain, styled } from './terminal.js';

/** `rows` is set for a parent run, which has no partitions of its own. */
type Shown = RunProgress & { rows?: number };

export interface LiveProgress {
  update(mapping: string, progress: Shown): void;
  remove(mapping: string): void;
  /** Prints something above the display. */
  interrupt(print: () => void): void;
  stop(): void;
}

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const MOST_LINES = 18;
const LABEL_WIDTH = 36;

const STATUS_STYLES = {
  queued: 'dim',
  extracting: 'cyan',
  extracted: 'cyan',
  loading: 'blue',
  loaded: 'green',
  failed: 'red',
} as const;

/** A line for each run and its partitions, redrawn on standard error. Anywhere but on a terminal it shows nothing. */
export async function showProgress(): Promise<LiveProgress> {
  const shown = new Map<string, { progress: Shown; started: number }>();
  // Hiding the cursor would install signal handlers that end the process before a run can clean up.
  const draw = process.stderr.isTTY
    ? (await import('log-update')).createLogUpdate(process.stderr, { showCursor: true })
    : undefined;
  const redraw = (): void => {
    if (shown.size === 0) return;
    const room = Math.max(0, Math.floor(MOST_LINES / shown.size) - 2);
    const frames = [...shown]
      .slice(0, MOST_LINES)
      .map(([mapping, { progress, started }]) => frame(mapping, progress, Date.now() - started, room));
    if (shown.size > MOST_LINES) frames.push(styled('dim', `and ${shown.size - MOST_LINES} more`));
    draw?.(frames.join('\n'));
  };
  const timer = draw && setInterval(redraw, FRAME_MS);
  return {
    update: (mapping, progress) => shown.set(mapping, { progress, started: shown.get(mapping)?.started ?? Date.now() }),
    remove: (mapping) => shown.delete(mapping),
    interrupt: (print) => {
      draw?.clear();
      print();
    },
    stop: () => {
      clearInterval(timer);
      draw?.clear();
    },
  };
}

function frame(mapping: string, { phase, partitions, rows: total }: Shown, elapsedMs: number, room: number): string {
  const spinner = SPINNER.charAt(Math.floor(elapsedMs / FRAME_MS) % SPINNER.length);
  const rows = total ?? partitions.reduce((sum, partition) => sum + partition.rows, 0);
  const title = `${styled('cyan', spinner)} ${styled('bold', plain(mapping))}  ${phase}  ${count(rows, 'row')}  ${(elapsedMs / 1000).toFixed(1)} s`;
  const unfinished = partitions.filter(({ status }) => status !== 'loaded');
  const shown = (partitions.length > room ? unfinished : partitions).slice(0, room);
  const width = Math.min(LABEL_WIDTH, Math.max(...shown.map(({ label }) => label.length)));
  const lines = [title, ...shown.map((partition) => line(partition, width))];
  if (room > 0 && shown.length < partitions.length) {
    lines.push(styled('dim', `  ${partitions.length - unfinished.length} of ${partitions.length} partitions loaded`));
  }
  return lines.join('\n');
}

function line({ label, status, rows, bytes, loadedRows }: PartitionProgress, width: number): string {
  const name = plain(label).replace(/\s+/g, ' ').slice(0, width).padEnd(width);
  const volume = `${count(rows).padStart(11)} rows ${(bytes / 1e6).toFixed(1).padStart(8)} MB`;
  const share = status === 'loading' ? ` ${Math.floor((100 * loadedRows) / rows)}%` : '';
  return `  ${name} ${volume}  ${styled(STATUS_STYLES[status], status + share)}`;
}
