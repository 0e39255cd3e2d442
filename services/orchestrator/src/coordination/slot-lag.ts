import { Inject, Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { Connections, measureFeedLag } from '#engine';
import { Catalog } from '#metadata';
import { type Connection, type ConnectorRegistry, type Mapping, runnable } from '#model';
import { Telemetry } from '#platform';
import { CONNECTORS } from '../tokens.js';

/** A scrape needs no token, and must not be a way to keep the sources busy. */
const REUSE_MS = 5_000;
/** Less than a scrape waits, so that one slow source does not hide the others. */
const LIMIT_MS = 1_500;
const AT_ONCE = 8;
const PAGE = 1000;

type Sample = { labels: { mapping: string }; value: number };

/** Asks the sources themselves, since a slot's lag grows most when no run is there to report it. */
@Injectable()
export class SlotLag {
  private latest?: { at: number; samples: Promise<Sample[]> };

  constructor(
    private readonly catalog: Catalog,
    @Inject(CONNECTORS) private readonly connectors: ConnectorRegistry,
    telemetry: Telemetry,
  ) {
    telemetry.measure('millrace_slot_lag_bytes', "Log that a source keeps for a mapping's slot", ['mapping'], () => {
      if (!this.latest || Date.now() - this.latest.at > REUSE_MS)
        this.latest = { at: Date.now(), samples: this.read() };
      return this.latest.samples;
    });
  }

  private async read(): Promise<Sample[]> {
    const signal = AbortSignal.timeout(LIMIT_MS);
    const { mappings, configs } = await this.stored();
    const connections = new Connections(this.connectors, configs, signal);
    const samples = await pLimit(AT_ONCE).map(mappings, async (mapping) => {
      const value = await measureFeedLag(mapping, connections).catch(() => null);
      return value === null ? [] : [{ labels: { mapping: mapping.name }, value }];
    });
    return samples.flat();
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
