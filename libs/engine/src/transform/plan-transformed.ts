import { isDeepStrictEqual } from 'node:util';
import {
  buildsOnTarget,
  changeFeedOf,
  incrementalOf,
  isAggregated,
  itemAt,
  keepsPosition,
  type Mapping,
  referencesIn,
  requireByName,
  soleReference,
  type SourceEntry,
  type State,
} from '#model';
import { OWN_DUCKDB } from '../connection-facts.js';
import { planLoad } from '../planning/build-plan.js';
import { type Destination, stateToStartFrom } from '../planning/destination.js';
import type { PlanDraft } from '../planning/plan-draft.js';
import type { EntryChanges, PlanFacts } from '../planning/plan-facts.js';
import { mergesChanges } from '../planning/reload.js';
import { fingerprintOf } from '../planning/source-record.js';
import { engineOf } from './engine.js';
import { findEntryChanges } from './entry-changes.js';
import { Extraction } from './extraction.js';
import { describeLeaves, type Leaf, memoryOf } from './leaves.js';
import { TargetOutputs } from './outputs.js';
import { type Placed, Placement } from './placement.js';
import { driverOf, type Relation, Relations } from './relations.js';
import { asCopy, withTargetTypes } from './result-facts.js';
import { refuse } from './scope.js';
import { addsToTotals, extentOf, type Supply, supplyOf } from './supply.js';

/** Plans the destinations of one mapping. Those that stand at the same position, with the same masks, share reads. */
export async function planTransformed(all: Destination[], draft: PlanDraft): Promise<void> {
  const destinations = fromOldestInFeed(all.filter(({ inspection }) => !inspection.committed));
  const needsOf = ({ mapping, stored }: Destination): unknown => [
    keepsPosition(mapping) && [changeFeedOf(mapping), stored.position],
    (mapping.columns ?? []).flatMap(({ name, mask, enabled }) => (mask && enabled !== false ? { name, mask } : [])),
    mapping.rejects !== undefined,
  ];
  const groups: Destination[][] = [];
  for (const destination of destinations) {
    const group = groups.find((others) => isDeepStrictEqual(needsOf(itemAt(others, 0)), needsOf(destination)));
    if (group) group.push(destination);
    else groups.push([destination]);
  }
  let round = Math.max(...all.map(({ stored }) => stored.round ?? 0));
  // A target that this run has loaded already still needs the changes that come after its position.
  if (destinations.length < all.length) draft.withholdReceipts(itemAt(all, 0).mapping);
  for (const group of groups) {
    const numbered = all.length > 1 && changeFeedOf(itemAt(group, 0).mapping) ? ++round : undefined;
    await new GroupPlanner(group, await describeLeaves(group, all, draft), numbered, draft).plan();
  }
}

/** A source keeps its log from one position, and a change that comes twice does no harm. */
function fromOldestInFeed(destinations: Destination[]): Destination[] {
  const following = destinations.filter(({ mapping, stored }) => changeFeedOf(mapping) && stored.position);
  const [oldest] = following.toSorted((a, b) => (a.stored.round ?? 0) - (b.stored.round ?? 0));
  return destinations.map((one) =>
    oldest && following.includes(one) ? { ...one, stored: { ...one.stored, position: oldest.stored.position } } : one,
  );
}

interface Wish {
  destination: Destination;
  taken: TargetOutputs;
  state: State;
  fingerprint: string | null;
  /** An extraction gives the very rows that it wants. */
  rows: Placed | Extraction;
}

class GroupPlanner {
  private readonly relations: Relations;
  private readonly relation: Relation;
  private readonly placement: Placement;
  /** The only source, if there is no join and no step. */
  private readonly only?: Leaf;

  constructor(
    private readonly group: Destination[],
    private readonly leaves: Map<SourceEntry | undefined, Leaf>,
    private readonly round: number | undefined,
    private readonly draft: PlanDraft,
  ) {
    const first = itemAt(group, 0);
    const reader = draft.connections.sqlOf(engineOf(first)) ?? refuse('source.transformOn runs no SQL');
    this.relations = new Relations(first.mapping, leaves, draft.connections, reader);
    this.relation = this.relations.ofMapping();
    this.placement = new Placement(group, draft);
    const [node, another] = this.relation.nodes;
    this.only = node && !another && 'leaf' in node && node.leaf.loaded !== 'pending' ? node.leaf : undefined;
  }

  async plan(): Promise<void> {
    // All of them first, since an extraction must know every column that is wanted of it.
    const wishes = this.group.map((destination) => this.wishOf(destination));
    const changes = new Map<Wish, EntryChanges | undefined>();
    for (const wish of wishes)
      changes.set(wish, await findEntryChanges(wish.destination, this.relation, wish.taken, this.draft));
    for (const wish of wishes) {
      const { rows } = wish;
      const destination = { ...wish.destination, computesAllGroups: changes.get(wish)?.allGroups !== undefined };
      const supply =
        rows instanceof Extraction
          ? await rows.read(extentOf(destination))
          : await supplyOf(rows, destination, this.draft);
      await this.load(wish, supply, changes.get(wish));
    }
  }

  private wishOf(destination: Destination): Wish {
    const { relation, only, group, draft, placement } = this;
    const { mapping } = destination;
    const aggregated = isAggregated(mapping);
    const computes =
      only !== undefined && !aggregated && draft.connections.sqlOf(only.selection.connection) !== undefined;
    const usual = relation.home !== undefined || computes ? 'source' : 'transform';
    const taken = new TargetOutputs(destination, relation, this.relations, usual);
    const { outputs, filter } = taken;
    const driver = driverOf(relation.nodes);
    this.refuseLeakingCursor(taken, driver);
    if (driver && changeFeedOf(mapping)) driver.key ??= feedKeyOf(mapping, taken, driver);
    const fingerprint = driver?.description ? fingerprintOf(mapping, driver.description) : null;
    const wish = { destination, taken, fingerprint, state: stateToStartFrom(destination, driver?.description) };
    const sourceFilters = relation.where.length === 0 || relation.home !== undefined || computes;
    if (!(relation.home !== undefined || (only && sourceFilters))) {
      return { ...wish, rows: placement.onEngine(relation, outputs, filter, engineOf(destination)) };
    }
    const allAtSource = outputs.every(({ at }) => at === 'source') && usual === 'source' && !addsToTotals(destination);
    if (group.length > 1 || !allAtSource)
      return { ...wish, rows: placement.afterSource(relation, outputs, filter, usual === 'source') };
    const extraction = new Extraction({ nodes: relation.nodes, where: [...relation.where, ...filter] }, group, draft);
    extraction.outputs.push(...outputs);
    return { ...wish, rows: extraction };
  }

  private refuseLeakingCursor({ outputs }: TargetOutputs, driver?: Leaf): void {
    const cursor = driver && incrementalOf(driver.copy)?.column?.toLowerCase();
    const masked = outputs.find(
      ({ settings, expression }) =>
        settings?.mask &&
        referencesIn(expression).some(
          ({ alias, column }) => alias === driver?.alias && column.toLowerCase() === cursor,
        ),
    );
    if (masked) refuse(`${masked.field} is masked, so it cannot be a cursor, whose values are stored`);
  }

  private async load(
    { destination, taken: { outputs }, state, fingerprint }: Wish,
    supply: Supply,
    entryChanges?: EntryChanges,
  ): Promise<void> {
    const { draft, relation, leaves } = this;
    const { mapping } = destination;
    const columns = await withTargetTypes(supply.read.columns, outputs, destination, draft.connections);
    const [first] = relation.nodes;
    const leading = driverOf(relation.nodes) ?? (first && 'leaf' in first ? first.leaf : undefined);
    const { source, ...copy } = asCopy(destination, outputs, columns, leading, relation.nodes.length > 1);
    const read = { ...supply.read, columns, risks: [...supply.read.risks, ...risksOf(destination)] };
    const facts: PlanFacts = {
      ...draft.factsOf(destination),
      ...copy,
      selection: mapping.source,
      source: { ...source, memory: memoryOf(leaves) },
      read,
      fingerprint,
      state,
      round: this.round,
      entryChanges,
    };
    if ('index' in supply) return planLoad(facts, destination, supply.index, draft);
    const { engine, query, statement } = supply;
    const own = engine.connection === OWN_DUCKDB ? { memoryLimit: mapping.options?.memoryLimit } : undefined;
    const derived = { columns: supply.columns, landing: engine.landing(), own };
    const index = draft.derive(
      { connection: engine.connection, composed: query },
      supply.read.columns,
      derived,
      statement,
    );
    planLoad(facts, destination, index, draft);
    if (!engine.isTarget) return draft.addLanding(index);
    const mustStay = [...leaves.values()].some(({ loaded }) => loaded === 'pending');
    if (!draft.landInLoad(index, mustStay) && mustStay) {
      refuse(
        'it reads a table that an earlier mapping of the atomic workflow loads, so each column must have the type that it has in the target; use CAST',
      );
    }
  }
}

/** The mapping's own key, in the names of the table whose changes it reads. */
function feedKeyOf({ key }: Mapping, { outputs }: TargetOutputs, { alias }: Leaf): string[] | undefined {
  if (!Array.isArray(key)) return undefined;
  return key.map((name) => {
    const sole = soleReference(requireByName('key column', name, outputs).expression);
    return sole?.alias === alias
      ? sole.column
      : refuse(`key: a delete names only columns of ${alias}, and "${name}" is none`);
  });
}

function risksOf(destination: Destination): string[] {
  const { mapping } = destination;
  if (!keepsPosition(mapping)) {
    return buildsOnTarget(mapping) ? ['every run reads all rows, and adds them to the present values again'] : [];
  }
  const risks: [unknown, string][] = [
    [
      (mapping.source.from?.length ?? 0) > 1 &&
        (!mergesChanges(mapping) || mapping.options?.detectJoinedChanges === false),
      'only new rows of one entry are joined: a later change in another entry does not reach rows that are loaded, and a row that finds no partner in an inner join is tried again only within the lookback',
    ],
    [
      isAggregated(mapping) && !addsToTotals(destination) && mapping.options?.emptyGroups === 'keep',
      'options.emptyGroups is keep, so a group is computed again, from all its rows in the source, only when it has a new one: it keeps its total when a row leaves it, and loses the share of rows that were purged',
    ],
    [buildsOnTarget(mapping), 'a row that changes in the source is added again'],
  ];
  return risks.flatMap(([applies, risk]) => (applies ? risk : []));
}
