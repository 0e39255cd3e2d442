import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import pLimit from 'p-limit';
import { measureFeedLag, recordedFeedsOf } from '#engine';
import { Catalog } from '#metadata';
import { type Connection, type FeedName, type Mapping, runnable } from '#model';
import { type Sample, Telemetry, waitAtMost } from '#platform';
import { ConnectionOpener } from '../connections/connection-opener.js';

/**
 * Measurements are reused for this long, because a scrape needs no token and must not be able to keep the sources busy.
 */
const REUSE_MS = 5_000;
/** This is shorter than a scrape's time limit. The answer of a slower source appears in a later scrape. */
const SCRAPE_WAIT_MS = 1_500;
const ANSWER_LIMIT_MS = 30_000;
/** Slot names are read from targets rarely, because opening a target may wake a warehouse or lock a DuckDB file. */
const RECORDED_REUSE_MS = 10 * 60_000;
const AT_ONCE = 8;
const PAGE = 1000;

interface Measurement {
  /** The last measured lag, or null if the mapping has no slot or its source has never answered. */
  bytes: number | null;
  failed: boolean;
  underWay?: Promise<void>;
  /** The slots that the mapping's targets have recorded. A slot keeps its old name when the mapping is renamed. */
  recorded?: { feeds: FeedName[]; at: number };
}

/**
 * Measures the lag of replication slots at their sources, because the lag grows most when no run is there to report it.
 */
@Injectable()
export class SlotLag implements OnModuleDestroy {
  private readonly measurements = new Map<string, Measurement>();
  private readonly limit = pLimit(AT_ONCE);
  private readonly stopping = new AbortController();
  private latest?: { at: number; done: Promise<void> };

  constructor(
    private readonly catalog: Catalog,
    private readonly opener: ConnectionOpener,
    telemetry: Telemetry,
  ) {
    telemetry.measure('millrace_slot_lag_bytes', "Log that a source keeps for a mapping's slot", ['mapping'], () =>
      this.samples(({ bytes }) => bytes),
    );
    telemetry.measure('millrace_slot_lag_unknown', 'Whether the source failed to tell that lag', ['mapping'], () =>
      this.samples(({ bytes, failed }) => (failed ? 1 : bytes === null ? null : 0)),
    );
  }

  onModuleDestroy(): void {
    this.stopping.abort();
  }

  /** The last measured lag of each mapping that has a slot. */
  async bytesByMapping(): Promise<Map<string, number>> {
    return new Map((await this.samples(({ bytes }) => bytes)).map(({ labels, value }) => [labels.mapping, value]));
  }

  private async samples(valueOf: (measurement: Measurement) => number | null): Promise<Sample<'mapping'>[]> {
    if (!this.latest || Date.now() - this.latest.at > REUSE_MS) this.latest = { at: Date.now(), done: this.refresh() };
    await this.latest.done;
    return [...this.measurements].flatMap(([mapping, measurement]) => {
      const value = valueOf(measurement);
      return value === null ? [] : [{ labels: { mapping }, value }];
    });
  }

  private async refresh(): Promise<void> {
    const { mappings, configs } = await this.stored();
    const names = new Set(mappings.map(({ name }) => name));
    for (const name of this.measurements.keys()) if (!names.has(name)) this.measurements.delete(name);
    const underWay = mappings.map((mapping) => {
      const measurement = this.measurements.get(mapping.name) ?? { bytes: null, failed: false };
      this.measurements.set(mapping.name, measurement);
      return (measurement.underWay ??= this.limit(() => this.measure(mapping, configs, measurement)));
    });
    await waitAtMost(SCRAPE_WAIT_MS, Promise.all(underWay));
  }

  /** A failure keeps the last value: a slot that nobody can reach keeps its log, so an alert on it must go on. */
  private async measure(mapping: Mapping, configs: Record<string, Connection>, into: Measurement): Promise<void> {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), ANSWER_LIMIT_MS).unref();
    const signal = AbortSignal.any([this.stopping.signal, late.signal]);
    const connections = this.opener.open(configs, signal);
    const recordedFeeds = async (): Promise<FeedName[]> => {
      if (!into.recorded || Date.now() - into.recorded.at > RECORDED_REUSE_MS) {
        into.recorded = { feeds: await recordedFeedsOf(mapping, connections), at: Date.now() };
      }
      return into.recorded.feeds;
    };
    try {
      into.bytes = await measureFeedLag(mapping, connections, recordedFeeds);
      into.failed = false;
    } catch {
      into.failed = true;
    } finally {
      clearTimeout(timer);
      into.underWay = undefined;
    }
  }

  private stored(): Promise<{ mappings: Mapping[]; configs: Record<string, Connection> }> {
    return this.catalog.read(async (view) => {
      const configs = await view.allConnections();
      const mappings: Mapping[] = [];
      for (let after: string | null | undefined; after !== null;) {
        const { items, next } = await view.mappingPage({ limit: PAGE, after });
        mappings.push(...items.map(runnable));
        after = next;
      }
      return { mappings, configs };
    });
  }
}
