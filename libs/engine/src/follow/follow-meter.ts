import { type FollowStatus, type Mapping, type MillraceError, NO_ROWS, type RowCounts, totalRows } from '#model';
import type { Connections } from '../connections.js';
import { measureFeedLag } from '../feeds.js';
import type { FollowedTable } from './followed-table.js';

const CURRENT_SECONDS = 2;
const CURRENT_BYTES = 100_000;
const MEASURE_WHILE_CURRENT_MS = 60_000;

/** Counts what a follower has loaded, and works out its lag. */
export class FollowMeter {
  /** The error that keeps the tables from being listed. */
  listingError?: MillraceError;
  private readonly startedAt = Date.now();
  private measuredAt = 0;
  private lagBytes: number | null = null;
  private loaded: Pick<FollowStatus, 'watermark' | 'batches' | 'rows' | 'lastCommitAt'> = {
    watermark: null,
    batches: 0,
    rows: NO_ROWS,
    lastCommitAt: null,
  };

  constructor(
    private readonly mapping: Mapping,
    private readonly connections: Connections,
  ) {}

  add(results: { rows: RowCounts; watermark: string | null }[], kind: 'batch' | 'run'): void {
    const { loaded } = this;
    if (results.length === 0) return;
    this.loaded = {
      watermark: results.at(-1)?.watermark ?? loaded.watermark,
      batches: loaded.batches + (kind === 'batch' ? 1 : 0),
      rows: totalRows([loaded, ...results]),
      lastCommitAt: new Date().toISOString(),
    };
  }

  /** A measurement takes a login, and says little while every table is current. */
  isWorthMeasuring(tables: FollowedTable[]): boolean {
    const { lagSeconds, lagBytes } = this.statusOf(tables);
    const isCurrent = lagSeconds < CURRENT_SECONDS && lagBytes !== null && lagBytes < CURRENT_BYTES;
    return !isCurrent || Date.now() - this.measuredAt > MEASURE_WHILE_CURRENT_MS;
  }

  /** Asks only the source, since the lag matters most while the target is down. */
  async measureLog(tables: FollowedTable[]): Promise<void> {
    const { mapping, connections } = this;
    const watermark = furthestBehind(tables.filter((table) => table.mayStream && table.watermark))?.watermark;
    const measuring = watermark
      ? connections.withSource(mapping.source.connection, async (source) => source.logBytesAfter?.(watermark) ?? null)
      : measureFeedLag(mapping, connections);
    this.measuredAt = Date.now();
    this.lagBytes = await measuring.catch(() => null);
  }

  statusOf(tables: FollowedTable[]): FollowStatus {
    const { mapping, listingError, loaded } = this;
    const errors = [{ mapping, error: listingError }, ...tables].flatMap(({ mapping: { name }, error }) =>
      error ? { ...error.toJSON(), mapping: name } : [],
    );
    const isLoading = tables.length === 0 || tables.some(({ hasBeenCurrent }) => !hasBeenCurrent);
    const behind = furthestBehind(tables);
    return {
      mapping: mapping.name,
      state: errors.length > 0 ? 'retrying' : isLoading ? 'loading' : 'following',
      lagSeconds: Math.max(Date.now() - (behind?.currentAsOf ?? this.startedAt), 0) / 1000,
      lagBytes: this.lagBytes,
      ...loaded,
      watermark: loaded.watermark ?? behind?.watermark ?? null,
      tables: tables.length,
      loading: tables.flatMap((table) => (table.work === 'running' ? table.mapping.name : [])),
      errors,
    };
  }
}

function furthestBehind(tables: FollowedTable[]): FollowedTable | undefined {
  return tables.reduce<FollowedTable | undefined>((a, b) => (a && a.currentAsOf <= b.currentAsOf ? a : b), undefined);
}
