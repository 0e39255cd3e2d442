import { createHash } from 'node:crypto';
import {
  changeFeedOf,
  destinationsOf,
  type FeedRecord,
  feedUseOf,
  itemAt,
  type Mapping,
  showTableName,
  type State,
  type TargetInspection,
  targetTableOf,
} from '#model';

/** How many characters of a target's id end the names of its slots. */
const TARGET_ID_LENGTH = 6;

/**
 * Gives the mapping the names of the slot and publication that its targets read, or that a first run makes for them.
 */
export function withFeed(mapping: Mapping, inspections: TargetInspection[]): Mapping {
  const reading = destinationsOf(mapping).flatMap((destination, index) => {
    const { id, states } = itemAt(inspections, index);
    const state = states.find((candidate) => candidate.mapping === mapping.name);
    return id === undefined ? [] : [{ destination, id, feed: state && ownFeedOf(state, id, mapping.wildcard) }];
  });
  const [first] = reading;
  if (!first) return mapping;
  const { name, reader, suffix } = reading.find(({ feed }) => feed)?.feed ?? newFeedOf(first.destination, first.id);
  return { ...mapping, feed: { name, reader, suffix } };
}

/** The feed that a first run makes. The tables of a wildcard share its slot. */
export function newFeedOf(mapping: Mapping, targetId: string): FeedRecord {
  const { name, wildcard, cdc, source } = mapping;
  // The suffix covers the table, so that a new mapping can take a name under which a renamed one still has its slot.
  const table =
    wildcard === undefined
      ? showTableName(targetTableOf(mapping)).toLowerCase()
      : ((mapping.wildcardSchema ?? targetTableOf(mapping).schema)?.toLowerCase() ?? '');
  const suffix = createHash('sha256').update(table).digest('hex').slice(0, 4) + targetId.slice(0, TARGET_ID_LENGTH);
  return { ...cdc, name: wildcard ?? name, reader: name, suffix, connection: source.connection, target: targetId };
}

export function isSlotOfTarget(slot: string, targetId: string): boolean {
  return new RegExp(`^millrace_.*_[\\da-f]{12}_[\\da-f]{4}${targetId.slice(0, TARGET_ID_LENGTH)}$`).test(slot);
}

/**
 * Returns the feed that this target reads. State format 1 records none, and its slot is named only after the mapping or
 * its wildcard.
 */
export function ownFeedOf(
  { feed, position, mapping }: State,
  targetId: string,
  wildcard?: string,
): FeedRecord | undefined {
  if (feed) return feed.target === targetId ? feed : undefined;
  return position?.kind === 'log' ? { name: wildcard ?? mapping, reader: mapping, target: targetId } : undefined;
}

/** Returns the feed to record in a destination's state. The mapping must have passed through `withFeed`. */
export function feedRecordOf(mapping: Mapping, { id }: TargetInspection): FeedRecord | undefined {
  const feed = feedUseOf(mapping);
  return feed && id !== undefined ? { ...feed, connection: mapping.source.connection, target: id } : undefined;
}

/**
 * Says why a copied target must reload. Reading on in the original's slot would take changes away from the original.
 */
export function reloadForCopy(
  mapping: Mapping,
  { id }: TargetInspection,
  { feed, position }: State,
): string | undefined {
  const isCopy = changeFeedOf(mapping) === 'cdc' && position && feed && id !== undefined && feed.target !== id;
  if (!isCopy || mapping.cdc?.slot !== undefined) return undefined;
  return (
    'this target was copied or moved, and gets a slot of its own ' +
    '(if the original is gone, drop its slot, which "millrace state list" shows)'
  );
}
