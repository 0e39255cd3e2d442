import {
  connectionNamesOf,
  contentOf,
  destinationsOf,
  type FeedRecord,
  hasHistory,
  isWildcard,
  type Mapping,
  MillraceError,
  rejectsTableOf,
  resourceNameSchema,
  runnable,
  showTableName,
  suggestion,
  type WrittenMapping,
} from '#model';
import { type Connections, targetIdOf } from './connections.js';
import { findWritten } from './expand-mapping.js';
import { droppableFeedOf, feedsOf } from './feeds.js';
import { RESET } from './mapping-state.js';
import { newFeedOf, ownFeedOf } from './planning/feed-owner.js';
import { stateCommand } from './state-command.js';
import { type FoundState, StateSurvey } from './state-survey.js';

export interface RenamedState {
  from: string;
  to: string;
  connection: string;
  table: string;
  watermark: string | null;
}

interface RenameOptions {
  /** Accepts a mapping that has no state. */
  mayHaveNone?: boolean;
  /** Called before a target is changed. */
  onMove?: () => void;
}

/**
 * Moves the state of a mapping, or of all tables of a wildcard, in every target. It can be repeated if it is
 * interrupted.
 */
export async function renameState(
  mappings: WrittenMapping[],
  connections: Connections,
  from: string,
  to: string,
  { mayHaveNone, onMove }: RenameOptions = {},
): Promise<RenamedState[]> {
  if (!resourceNameSchema.safeParse(to).success)
    throw new MillraceError('invalid_config', `"${to}" cannot be the name of a mapping`);
  const survey = await StateSurvey.of(mappings, connections);
  requireReached(
    survey,
    [from, to].flatMap((name) => findWritten(name, mappings) ?? []),
  );
  const moves = (mayHaveNone ? statesNamed : requireStates)(survey, mappings, from).map((found) => ({
    ...found,
    name: to + found.state.mapping.slice(from.length),
  }));
  for (const { targetId, table, name } of moves) {
    const isTaken = (other: FoundState): boolean =>
      other.targetId === targetId &&
      showTableName(other.table) === showTableName(table) &&
      other.state.mapping === name;
    if (survey.states.some((other) => isTaken(other) && hasHistory(other.state))) {
      throw new MillraceError(
        'invalid_config',
        `mapping "${name}" already has a state of its own for ${showTableName(table)}, so it needs no rename; ` +
          `if "${from}" is no longer in use, let go of its state with ${stateCommand('reset', from)}`,
      );
    }
  }
  for (const { connection, targetId, table, state, slot, name } of moves) {
    // State format 1 names its slot only by the mapping's name, which is about to change.
    const named = ownFeedOf(state, targetId, from);
    const feed = state.feed ?? slot?.feed ?? (named && { ...findWritten(name, mappings)?.cdc, ...named });
    const loader = survey.loaderOf({ connection, table }, [name, state.mapping]);
    const rejects = loader ? rejectsTableOf(loader, table) : { ...table, name: `${table.name}_rejects` };
    onMove?.();
    await connections.withTarget(connection, (target) =>
      target.renameState({ table, state }, name, { ...contentOf(state), feed }, rejects),
    );
  }
  return moves.map(({ connection, table, state, name }) => ({
    from: state.mapping,
    to: name,
    connection,
    table: showTableName(table),
    watermark: state.position?.watermark ?? null,
  }));
}

/** Resets the states that have this name or belong to the wildcard of this name, or else drops the slot of this name. */
export async function resetNamed(
  mappings: WrittenMapping[],
  connections: Connections,
  name: string,
): Promise<'state' | 'slot'> {
  const survey = await StateSurvey.of(mappings, connections);
  const slots = survey.slots.filter(({ slot }) => slot === name);
  if (slots.length > 0 && statesNamed(survey, mappings, name).length === 0) {
    const isOfSource = (mapping: WrittenMapping): boolean =>
      slots.some(({ connection }) => connection === runnable(mapping).source.connection);
    requireReached(survey, mappings.filter(isOfSource));
    const reader = survey.states.find(
      ({ slot, owner }) => slot?.name === name && owner && connections.readsSlot(owner),
    );
    if (reader && reader.owner?.cdc?.slot === reader.slot?.feed.slot) {
      const { mapping } = reader.state;
      throw new MillraceError(
        'invalid_config',
        `mapping "${mapping}" reads slot "${name}"; it lets go of it with ${stateCommand('reset', mapping)}`,
      );
    }
    for (const { connection } of slots)
      await connections.withSource(connection, async (source) => source.dropSlot?.(name));
    return 'slot';
  }
  const found = requireStates(survey, mappings, name);
  // The state's slot may be in a source that did not answer, and after the reset nothing would lead to it.
  for (const { state, slot } of found) {
    const error = survey.errors.get(state.feed?.connection ?? '');
    if (error && !slot) throw error;
  }
  for (const one of found) await resetFound(one, connections);
  return 'state';
}

/** Drops the slots of a mapping that is about to be deleted, and resets the positions that they made usable. */
export async function dropFeeds(
  mapping: Mapping,
  connections: Connections,
  others: WrittenMapping[] = [],
): Promise<void> {
  const named = feedsOf(mapping, connections);
  if (named.length === 0) return;
  const targets = targetNamesOf(mapping);
  const survey = await StateSurvey.of([mapping], connections, targets, [mapping.source.connection]);
  requireReached(survey, [mapping]);
  const own = statesNamed(survey, [mapping, ...others], mapping.name);
  for (const found of own.filter(({ slot }) => slot)) await resetFound(found, connections);
  // If a state was renamed, the slot that has this mapping's name now belongs to another mapping.
  const taken = survey.states.flatMap((found) => (own.includes(found) ? [] : (found.slot?.name ?? [])));
  // A first run that failed has made a slot, and recorded nothing.
  const wildcard = isWildcard(mapping) ? mapping.name : undefined;
  for (const connection of targets) {
    const id = await connections.withTarget(connection, targetIdOf, 'read');
    await connections.withSource(mapping.source.connection, async (source) => {
      for (const destination of destinationsOf(mapping)) {
        const { suffix } = newFeedOf({ ...destination, wildcard }, id);
        for (const feed of named.map((one) => ({ ...one, suffix }))) {
          if (!taken.includes((await source.slotName?.(feed)) ?? '')) await source.dropFeed?.(feed);
        }
      }
    });
  }
}

/** The feeds that the targets of a mapping, or of a wildcard's tables, have recorded. */
export async function recordedFeedsOf(mapping: Mapping, connections: Connections): Promise<FeedRecord[]> {
  const survey = await StateSurvey.of([mapping], connections, targetNamesOf(mapping), []);
  requireReached(survey, [mapping]);
  return survey.states.flatMap(({ owner, state, targetId }) => (owner ? (ownFeedOf(state, targetId) ?? []) : []));
}

/** A warning for each slot of the mapping's source that was made for its target, and that none of `mappings` reads. */
export async function abandonedSlotWarnings(
  mapping: Mapping,
  mappings: WrittenMapping[],
  connections: Connections,
): Promise<string[]> {
  const { connection } = mapping.source;
  if (!connections.hasSlots(connection)) return [];
  // Most sources have no slot, and then no target is opened.
  const slots = await connections.withSource(connection, async (source) => source.slots?.()).catch(() => undefined);
  if (!slots?.length) return [];
  const survey = await StateSurvey.of(mappings, connections, targetNamesOf(mapping), [connection]);
  if (survey.errors.size > 0) return [];
  return survey.slots
    .filter(({ status }) => status === 'abandoned')
    .map(({ slot, lagBytes }) => {
      const gone = survey.states.find((found) => found.slot?.name === slot && !found.owner)?.state.mapping;
      const kept = `slot "${slot}" of connection "${connection}" keeps ${lagBytes} bytes of log`;
      if (gone === undefined || mappings.some(({ name }) => name === gone)) {
        return `${kept}, and none of these mappings reads it; if no other does, drop it with ${stateCommand('reset', slot)}`;
      }
      return (
        `${kept} for "${gone}", which is not among these mappings; ` +
        `if that has a new name, use ${stateCommand('rename', gone, 'NEW')}, and if it is gone for good, ${stateCommand('reset', gone)}`
      );
    });
}

async function resetFound(
  { connection, targetId, table, state, slot }: FoundState,
  connections: Connections,
): Promise<void> {
  if (slot) {
    const feed = { ...slot.feed, unlessPast: droppableFeedOf(state, targetId)?.unlessPast };
    await connections.withSource(slot.connection, async (source) => source.dropFeed?.(feed));
  }
  await connections.withTarget(connection, (target) =>
    target.writeState({ table, mapping: state.mapping }, { ...contentOf(state), ...RESET }),
  );
}

/**
 * Finds the states of a mapping or a wildcard. A wildcard's tables are named `name.table`, as other mappings may be
 * too.
 */
function statesNamed(survey: StateSurvey, mappings: WrittenMapping[], name: string): FoundState[] {
  const exact = survey.states.filter(({ state }) => state.mapping === name);
  const written = mappings.find((mapping) => mapping.name === name);
  const inner = mappings.filter((mapping) => mapping.name.startsWith(`${name}.`));
  const ofTables = survey.states.filter(
    ({ state }) => state.mapping.startsWith(`${name}.`) && !findWritten(state.mapping, inner),
  );
  const found = (written ? !isWildcard(written) : exact.length > 0) ? exact : ofTables;
  // The same project may also be run against another schema of the database, whose state is left out.
  return found.filter(
    (one) =>
      survey.isLoaded(one) ||
      !found.some(
        (other) =>
          other.state.mapping === one.state.mapping && other.table.name === one.table.name && survey.isLoaded(other),
      ),
  );
}

function requireStates(survey: StateSurvey, mappings: WrittenMapping[], name: string): FoundState[] {
  const found = statesNamed(survey, mappings, name);
  if (found.length > 0) return found;
  const [error] = survey.errors.values();
  const known = [...mappings.map((mapping) => mapping.name), ...survey.states.map(({ state }) => state.mapping)];
  const hint = suggestion(
    name,
    known.filter((other) => other !== name),
  );
  throw error ?? new MillraceError('not_found', `no target has a state of "${name}"${hint}`);
}

/** Fails if a connection of these mappings did not answer. The project's other connections need not be reachable. */
function requireReached({ errors }: StateSurvey, mappings: WrittenMapping[]): void {
  const [error] = mappings.flatMap(connectionNamesOf).flatMap((name) => errors.get(name) ?? []);
  if (error) throw error;
}

function targetNamesOf(mapping: Mapping): string[] {
  const places = [...destinationsOf(mapping), ...(mapping.overrides ?? [])];
  return [...new Set(places.flatMap(({ target }) => target?.connection ?? []))];
}
