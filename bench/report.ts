import type { Timing } from './race.js';

const tables = new Map<string, Record<string, string>[]>();

export function addRow(table: string, row: Record<string, string>): void {
  tables.set(table, [...(tables.get(table) ?? []), row]);
  // A benchmark that is stopped early prints no report.
  process.stdout.write(`${table}: ${Object.values(row).join(' | ')}\n`);
}

export function showSeconds({ seconds, all }: Timing): string {
  const range = all.length > 1 ? ` (${Math.min(...all).toFixed(2)}–${Math.max(...all).toFixed(2)})` : '';
  return seconds.toFixed(2) + range;
}

export function times(ratio: number): string {
  return `${ratio.toFixed(2)}×`;
}

/** `allowance` is taken off Millrace's time before the two are compared. */
export function addRoute(route: string, rows: number, [own, baseline]: [Timing, Timing], allowance = 0): void {
  addRow('Routes', {
    Route: route,
    'Millrace, s': showSeconds(own),
    'Baseline, s': showSeconds(baseline),
    Ratio: times((own.seconds - allowance) / baseline.seconds),
    'Rows a second': Math.round(rows / own.seconds).toLocaleString('en'),
    'Peak MB': String(own.peakMb),
  });
}

/** As Markdown, for docs/performance.md. */
export function printReport(): void {
  for (const [title, rows] of tables) {
    const header = Object.keys(rows[0] ?? {});
    const lines = [header, header.map(() => '---'), ...rows.map((row) => Object.values(row))];
    process.stdout.write(`\n${title}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |\n`).join('')}`);
  }
}
