import type { FollowStatus } from '#model';
import type { ReportOptions } from './run-report.js';
import { count, plain, printWarning } from './terminal.js';

const REPORT_MS = 10_000;
/** While nothing happens, a line is printed only this often. */
const IDLE_REPORT_MS = 600_000;
const WORRYING_LAG_SECONDS = 60;

/** Prints how followed mappings are doing: when their state changes, and every ten seconds while they are busy. */
export class FollowReport {
  private readonly printed = new Map<string, { status: FollowStatus; at: number }>();
  private readonly latest = new Map<string, FollowStatus>();

  constructor(private readonly options: ReportOptions) {}

  /** Returns whether the status is worth printing. */
  take(status: FollowStatus): boolean {
    this.latest.set(status.mapping, status);
    const last = this.printed.get(status.mapping);
    if (last?.status.state !== status.state) return true;
    const isIdle = status.state === 'following' && status.lastCommitAt === last.status.lastCommitAt;
    return Date.now() - last.at >= (isIdle && !this.options.json && !isBehind(status) ? IDLE_REPORT_MS : REPORT_MS);
  }

  print(status: FollowStatus): void {
    this.printed.set(status.mapping, { status, at: Date.now() });
    if (this.options.json) console.log(JSON.stringify(status));
    else console.log(plain(`${status.mapping}: ${describe(status)}`));
    if (status.state === 'retrying' && isBehind(status) && status.lagBytes) {
      printWarning(`${status.mapping}: the source must keep ${size(status.lagBytes)} of log until the target has it`);
    }
  }

  forget(mapping: string): void {
    this.latest.delete(mapping);
  }

  printLatest(): void {
    for (const status of this.latest.values()) this.print(status);
  }
}

function isBehind({ lagSeconds }: FollowStatus): boolean {
  return lagSeconds > WORRYING_LAG_SECONDS;
}

function describe({ state, tables, lagSeconds, lagBytes, rows, batches, watermark }: FollowStatus): string {
  const lag = `lag ${lagSeconds.toFixed(1)} s${lagBytes === null ? '' : `, ${size(lagBytes)}`}`;
  const loaded = `${count(rows.read, 'row')} read${batches > 0 ? `, ${count(batches)} ${batches === 1 ? 'batch' : 'batches'}` : ''}`;
  const parts = [`${state}, ${count(tables, 'table')}`, lag, loaded];
  return [...parts, ...(watermark === null ? [] : [`watermark ${watermark}`])].join('; ');
}

function size(bytes: number): string {
  if (bytes < 1e6) return `${Math.round(bytes / 1e3)} kB`;
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}
