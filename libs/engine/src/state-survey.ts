import {
  destinationsOf,
  type FeedRecord,
  hasHistory,
  isWildcard,
  type ListedSlot,
  type Mapping,
  MillraceError,
  runnable,
  showTableName,
  type SourceSlot,
  type StateList,
  type TableName,
  type TableState,
  targetTableOf,
  type WrittenMapping,
} from '#model';
import { type Connections, targetIdOf } from './connections.js';
import { expandMapping, findWritten, writtenNamesOf } from './expand-mapping.js';
import { isSlotOfTarget, newFeedOf, ownFeedOf } from './planning/feed-owner.js';

export interface FoundState extends TableState {
  connection: string;
  targetId: string;
  /** The destination of the mapping that goes on from this state, if there still is one. */
  owner?: Mapping;
  /** The slot that the state reads, if a source has it. */
  slot?: { name: string; connection: string; feed: FeedRecord };
}

/** Finds the state in targets and the slots in sources, and tells which of them the given mappings still use. */
export class StateSurvey {
  readonly states: FoundState[] = [];
  readonly slots: ListedSlot[] = [];
  /** The errors of the connections that could not be asked, by name. */
  readonly errors = new Map<string, MillraceError>();
  private readonly targetIds = new Map<string, string>();
  private readonly destinations: Mapping[] = [];
  /** The wildcards whose tables could not be listed. */
  private readonly unexpanded: WrittenMapping[] = [];

  private constructor(
    private readonly mappings: WrittenMapping[],
    private readonly connections: Connections,
  ) {}

  /** Takes the survey. By default it asks every connection, since the last mapping that used one may be gone. */
  static async of(
    mappings: WrittenMapping[],
    connections: Connections,
    targets = connections.namesFor('target'),
    sources = connections.namesFor('source'),
  ): Promise<StateSurvey> {
    const survey = new StateSurvey(mappings, connections);
    await survey.expand(sources);
    for (const name of targets) await survey.asking(name, () => survey.readTarget(name));
    for (const name of sources.filter((source) => connections.hasSlots(source))) {
      await survey.asking(name, () => survey.readSlots(name));
    }
    return survey;
  }

  /** Lists the findings. A state with no mapping, no watermark and no slot is left out, since it needs no action. */
  get list(): StateList {
    const states = this.states
      .map(({ connection, table, state, owner, slot }) => ({
        mapping: state.mapping,
        connection,
        table: showTableName(table),
        watermark: state.position?.watermark ?? null,
        slot: slot?.name ?? null,
        hasMapping: owner !== undefined,
      }))
      .filter(({ hasMapping, watermark, slot }) => hasMapping || (watermark ?? slot) !== null);
    return { states, slots: this.slots, warnings: [...this.errors.values()].map(({ message }) => message) };
  }

  /** Whether any of the mappings loads the state's table. */
  isLoaded({ connection, table }: FoundState): boolean {
    return this.destinations.some((mapping) => loads(mapping, connection, table));
  }

  /** The destination with one of these names that loads the table. */
  loaderOf({ connection, table }: Pick<FoundState, 'connection' | 'table'>, names: string[]): Mapping | undefined {
    return this.destinations.find((mapping) => names.includes(mapping.name) && loads(mapping, connection, table));
  }

  private async expand(sources: string[]): Promise<void> {
    for (const written of this.mappings) {
      const isListed = !isWildcard(written) || sources.includes(runnable(written).source.connection);
      const tables = isListed ? await expandMapping(written, this.connections).catch(() => undefined) : undefined;
      if (tables) this.destinations.push(...tables.flatMap(destinationsOf));
      else this.unexpanded.push(written);
    }
  }

  private async readTarget(connection: string): Promise<void> {
    const schemas = this.destinations.flatMap((mapping) =>
      mapping.target.connection === connection ? (targetTableOf(mapping).schema ?? []) : [],
    );
    const [targetId, states] = await this.connections.withTarget(
      connection,
      async (target) => [await targetIdOf(target), await target.states(schemas)] as const,
      'read',
    );
    this.targetIds.set(connection, targetId);
    for (const { table, state } of states.filter((found) => hasHistory(found.state) || found.state.feed)) {
      const found = { table, state, connection, targetId, owner: this.ownerOf({ table, state }, connection) };
      // Two connections may lead to one database.
      const keyOf = (one: FoundState): string => JSON.stringify([one.targetId, one.table, one.state.mapping]);
      const same = this.states.find((other) => keyOf(other) === keyOf(found));
      if (!same) this.states.push(found);
      else if (found.owner) Object.assign(same, found);
    }
  }

  private ownerOf({ table, state }: TableState, connection: string): Mapping | undefined {
    const wildcard = findWritten(state.mapping, this.unexpanded);
    if (wildcard) return { ...runnable(wildcard), name: state.mapping, wildcard: wildcard.name };
    return this.loaderOf({ connection, table }, [state.mapping]);
  }

  private readSlots(connection: string): Promise<void> {
    return this.connections.withSource(connection, async (source) => {
      const slots = (await source.slots?.()) ?? [];
      const isReader = (mapping?: Mapping): mapping is Mapping =>
        mapping?.source.connection === connection && this.connections.readsSlot(mapping);
      const current = new Map<string | undefined, string[]>();
      const addReader = (slot: string | undefined, name: string): unknown =>
        current.set(slot, [...(current.get(slot) ?? []), name]);
      const continuing = new Set<string>();
      for (const found of this.states) {
        const { owner, state } = found;
        for (const feed of candidateFeedsOf(found, slots)) {
          const name = await source.slotName?.(feed);
          const isElsewhere = feed.connection !== undefined && feed.connection !== connection && found.slot;
          if (name === undefined || isElsewhere || !slots.some((slot) => slot.name === name)) continue;
          found.slot = { name, connection, feed };
          if (!isReader(owner) || owner.cdc?.slot !== feed.slot) break;
          addReader(name, state.mapping);
          continuing.add(state.mapping);
          break;
        }
      }
      // A first run has its slot before it has a state.
      for (const mapping of this.destinations.filter((one) => isReader(one) && !continuing.has(one.name))) {
        const id = this.targetIds.get(mapping.target.connection);
        if (id !== undefined) addReader(await source.slotName?.(newFeedOf(mapping, id)), mapping.name);
      }
      for (const { name, lagBytes, readers } of slots) {
        const reading = current.get(name) ?? [];
        const former = this.states.filter(({ slot, state }) => slot?.name === name && !reading.includes(state.mapping));
        const mappings = [...new Set([...reading, ...former.map(({ state }) => state.mapping)])];
        if (mappings.length + readers.length === 0 && !name.startsWith('millrace_')) continue;
        const isOurs = mappings.length > 0 || [...this.targetIds.values()].some((id) => isSlotOfTarget(name, id));
        const isAbandoned =
          reading.length === 0 || former.some(({ slot }) => readers.includes(slot?.feed.reader ?? ''));
        const status = isOurs ? (isAbandoned ? 'abandoned' : 'in use') : 'other target';
        this.addSlot({ slot: name, connection, lagBytes, mappings: mappings.length > 0 ? mappings : readers, status });
      }
    });
  }

  /** Adds a slot once. If two connections lead to its database, the one through which a mapping reads it is shown. */
  private addSlot(listed: ListedSlot): void {
    const { connections } = this;
    const same = this.slots.find(
      ({ slot, connection }) =>
        slot === listed.slot && connections.addressOf(connection) === connections.addressOf(listed.connection),
    );
    if (!same) this.slots.push(listed);
    else if (listed.status === 'in use') Object.assign(same, listed);
  }

  private async asking(connection: string, ask: () => Promise<void>): Promise<void> {
    await ask().catch((error: unknown) => this.errors.set(connection, MillraceError.from(error)));
  }
}

/**
 * Returns the feeds that a state may read. State format 1 does not say whether its slot is named after the mapping, or
 * after a wildcard that its name begins with.
 */
function candidateFeedsOf({ state, targetId, owner }: FoundState, slots: SourceSlot[]): FeedRecord[] {
  if (state.feed) return [ownFeedOf(state, targetId) ?? []].flat();
  // The cdc.slot of a mapping that is gone is known only from its publication.
  const slot = slots.find(
    ({ name, readers }) => readers.includes(state.mapping) && !name.startsWith('millrace_'),
  )?.name;
  return writtenNamesOf(state.mapping).flatMap((name) => {
    const feed = ownFeedOf(state, targetId, name);
    return feed ? { ...(owner ? owner.cdc : { slot }), ...feed } : [];
  });
}

/** Whether the mapping loads this table, whose stored name may add the default schema or a file's extension. */
function loads(mapping: Mapping, connection: string, table: TableName): boolean {
  const [stored, written] = [table, targetTableOf(mapping)].map((name) => `.${showTableName(name).toLowerCase()}.`);
  return mapping.target.connection === connection && String(stored).includes(String(written));
}
