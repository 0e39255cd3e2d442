import {
  changeFeedOf,
  destinationsOf,
  type FeedName,
  feedUseOf,
  isWildcard,
  type Mapping,
  MillraceError,
  type Plan,
} from '#model';
import type { Connections } from './connections.js';

/** For a plan whose commits are all done. A fault is only a warning, since the next run makes up for it. */
export async function acknowledgeReads({ reads }: Plan, connections: Connections): Promise<string[]> {
  const warnings: string[] = [];
  for (const { connection, receipt } of reads) {
    if (receipt === undefined) continue;
    try {
      await connections.withSource(connection, async (source) => source.acknowledge?.(receipt));
    } catch (error) {
      warnings.push(`the source keeps this run's changes until the next run: ${MillraceError.from(error).message}`);
    }
  }
  return warnings;
}

/** Removes what the source keeps for one table's mapping, or for all tables of a wildcard. */
export async function dropFeeds(mapping: Mapping, connections: Connections): Promise<void> {
  const reader = isWildcard(mapping) ? undefined : mapping.name;
  for (const feed of slotsOf(mapping, connections)) {
    await connections.withSource(mapping.source.connection, async (source) => source.dropFeed?.({ ...feed, reader }));
  }
}

/** The most bytes of log that the source keeps for a slot of the mapping. Null if it has none. */
export async function measureFeedLag(mapping: Mapping, connections: Connections): Promise<number | null> {
  const lags: number[] = [];
  for (const feed of slotsOf(mapping, connections)) {
    const lag = await connections.withSource(mapping.source.connection, async (source) => source.feedLag?.(feed));
    if (typeof lag === 'number') lags.push(lag);
  }
  return lags.length === 0 ? null : Math.max(...lags);
}

/** A wildcard's overrides may name other slots, or be all that reads the log. */
function slotsOf(mapping: Mapping, connections: Connections): FeedName[] {
  const { name, cdc, overrides = [] } = mapping;
  const overridden = overrides
    .filter(
      (override) => override.cdc ?? changeFeedOf({ ...mapping, load: override.load, scd: override.scd }) === 'cdc',
    )
    .map((override) => ({ ...cdc, ...override.cdc, name }));
  const feeds = [destinationsOf(mapping).map(feedUseOf).find(Boolean) ?? [], overridden].flat();
  return feeds.length > 0 && connections.hasSlots(mapping.source.connection) ? feeds : [];
}
