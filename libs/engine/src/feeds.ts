import {
  changeFeedOf,
  destinationsOf,
  type DroppedFeed,
  type FeedName,
  feedUseOf,
  type Mapping,
  MillraceError,
  type ReadPlan,
  type State,
  type TargetInspection,
} from '#model';
import { type Connections, targetIdOf } from './connections.js';
import { newFeedOf, ownFeedOf } from './planning/feed-owner.js';

/**
 * Acknowledges reads that every target has committed. An error is only a warning, since the next run makes up for it.
 */
export async function acknowledgeReads(reads: ReadPlan[], connections: Connections): Promise<string[]> {
  const warnings: string[] = [];
  const receipted = reads.filter(({ receipt }) => receipt !== undefined);
  for (const connection of new Set(receipted.map((read) => read.connection))) {
    const receipts = receipted.flatMap((read) => (read.connection === connection ? [read.receipt ?? null] : []));
    try {
      await connections.withSource(connection, async (source) => source.acknowledge?.(receipts));
    } catch (error) {
      warnings.push(`the source keeps this run's changes until the next run: ${MillraceError.from(error).message}`);
    }
  }
  return warnings;
}

/** Removes what the source keeps for one table of a mapping with one target. What it keeps for other targets stays. */
export async function dropFeedsOfTable(
  mapping: Mapping,
  target: TargetInspection,
  connections: Connections,
): Promise<void> {
  const state = target.states.find((candidate) => candidate.mapping === mapping.name);
  const drop = (connection: string, feed: DroppedFeed): Promise<void> =>
    connections.withSource(connection, async (source) => source.dropFeed?.(feed));
  // The mapping may have another source or load by now.
  const connection =
    connections.namesFor('source').find((name) => name === state?.feed?.connection) ?? mapping.source.connection;
  if (state && (state.feed ?? state.position?.kind === 'log') && connections.hasSlots(connection)) {
    const id = target.id ?? (await connections.withTarget(mapping.target.connection, targetIdOf, 'read'));
    const recorded = droppableFeedOf(state, id, mapping.wildcard);
    if (recorded) await drop(connection, state.feed ? recorded : { ...mapping.cdc, ...recorded });
  }
  // A first run that failed has made a slot, and recorded nothing.
  const isTaken = target.states.some((other) => other !== state && other.feed?.reader === mapping.name);
  if (target.id !== undefined && !isTaken) await drop(mapping.source.connection, newFeedOf(mapping, target.id));
}

/**
 * Returns the feed to drop for a state. State format 1 does not record a slot's target, so a slot that has moved past
 * this state's position is taken to be another target's.
 */
export function droppableFeedOf(state: State, targetId: string, wildcard?: string): DroppedFeed | undefined {
  const feed = ownFeedOf(state, targetId, wildcard);
  return feed && { ...feed, unlessPast: state.feed ? undefined : (state.position?.watermark ?? undefined) };
}

/**
 * Returns the most bytes of log that the source keeps for any slot of the mapping, or null if it has none. The lag
 * matters most while the target is down, so `recordedFeeds` is called only if no slot has the mapping's name.
 */
export async function measureFeedLag(
  mapping: Mapping,
  connections: Connections,
  recordedFeeds: () => Promise<FeedName[]> = () => Promise.resolve([]),
): Promise<number | null> {
  const lagOf = (feeds: FeedName[]): Promise<number | null> =>
    connections.withSource(mapping.source.connection, async (source) => {
      const slots = (await source.slots?.()) ?? [];
      const lags: number[] = [];
      for (const feed of feeds) {
        const own = await source.slotName?.(feed);
        const matching = slots.filter(({ name }) => name === own || (!feed.slot && name.startsWith(`${own}_`)));
        lags.push(...matching.map(({ lagBytes }) => lagBytes));
      }
      return lags.length === 0 ? null : Math.max(...lags);
    });
  const named = feedsOf(mapping, connections);
  if (named.length === 0) return null;
  const lag = await lagOf(named);
  const recorded = lag === null ? await recordedFeeds() : [];
  return recorded.length === 0 ? lag : lagOf(recorded);
}

/** Returns all feeds of a mapping. A wildcard's overrides may name other slots, or be the only readers of the log. */
export function feedsOf(mapping: Mapping, connections: Connections): FeedName[] {
  const { name, cdc, overrides = [] } = mapping;
  const overridden = overrides
    .filter(
      (override) => override.cdc ?? changeFeedOf({ ...mapping, load: override.load, scd: override.scd }) === 'cdc',
    )
    .map((override) => ({ ...cdc, ...override.cdc, name }));
  const feeds = [destinationsOf(mapping).map(feedUseOf).find(Boolean) ?? [], overridden].flat();
  return feeds.length > 0 && connections.hasSlots(mapping.source.connection) ? feeds : [];
}
