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
} from '#model';
import { OWN_DUCKDB } from '../connection-facts.js';
import type { Destination } from '../planning/destination.js';
import type { Leaf, Leaves } from '../planning/leaves.js';
import type { PlanDraft } from '../planning/plan-draft.js';
import type { EntryChanges } from '../planning/plan-facts.js';
import type { PlannedRows, StartedDestination } from '../planning/planned-rows.js';
import { mergesChanges } from '../planning/reload.js';
import { addsToTotals, type AvailableColumns, availableColumnsOf, extentOf } from './available-columns.js';
import { engineOf } from './engine.js';
import { findEntryChanges } from './entry-changes.js';
import { Extraction } from './extraction.js';
import { TargetOutputs } from './outputs.js';
import { type Placed, Placement } from './placement.js';
import { driverOf, type Relation, Relations } from './relations.js';
import { asCopy, withTargetTypes } from './result-facts.js';
import { refuse } from './scope.js';

/** Plans the rows of each destination of a group whose mapping joins, computes or filters. */
export function transformedRows(group: StartedDestination[], leaves: Leaves, draft: PlanDraft): Promise<PlannedRows[]> {
  return new TransformedRows(group, leaves, draft).plan();
}

/** The columns that one destination asks for, and where they are to be made. */
interface RequestedColumns {
  destination: StartedDestination;
  taken: TargetOutputs;
  /** This is an extraction if the source can produce exactly the rows that the destination needs. */
  rows: Placed | Extraction;
  entryChanges?: EntryChanges;
}

class TransformedRows {
  private readonly relations: Relations;
  private readonly relation: Relation;
  private readonly placement: Placement;
  /** The only source, if there is no join and no step. */
  private readonly only?: Leaf;

  constructor(
    private readonly group: StartedDestination[],
    leaves: Leaves,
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

  async plan(): Promise<PlannedRows[]> {
    const { draft, relation } = this;
    // All requests are made before any read, since an extraction must know every column that is requested of it.
    const requests = this.group.map((destination) => this.request(destination));
    for (const one of requests) one.entryChanges = await findEntryChanges(one.destination, relation, one.taken, draft);
    const planned: PlannedRows[] = [];
    for (const requested of requests) {
      const { rows, entryChanges } = requested;
      const destination = { ...requested.destination, computesAllGroups: entryChanges?.allGroups !== undefined };
      const available =
        rows instanceof Extraction
          ? await rows.read(extentOf(destination))
          : await availableColumnsOf(rows, destination, draft);
      planned.push({ facts: await this.factsOf(requested, available), ...this.addRead(destination, available) });
    }
    return planned;
  }

  private request(destination: StartedDestination): RequestedColumns {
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
    const requested = { destination, taken };
    const sourceFilters = relation.where.length === 0 || relation.home !== undefined || computes;
    if (!(relation.home !== undefined || (only && sourceFilters))) {
      return { ...requested, rows: placement.onEngine(relation, outputs, filter, engineOf(destination)) };
    }
    const allAtSource = outputs.every(({ at }) => at === 'source') && usual === 'source' && !addsToTotals(destination);
    if (group.length > 1 || !allAtSource)
      return { ...requested, rows: placement.afterSource(relation, outputs, filter, usual === 'source') };
    const extraction = new Extraction({ nodes: relation.nodes, where: [...relation.where, ...filter] }, group, draft);
    extraction.outputs.push(...outputs);
    return { ...requested, rows: extraction };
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

  private async factsOf(
    { destination, taken: { outputs }, entryChanges }: RequestedColumns,
    { read }: AvailableColumns,
  ): Promise<PlannedRows['facts']> {
    const { nodes } = this.relation;
    const columns = await withTargetTypes(read.columns, outputs, destination, this.draft.connections);
    const [first] = nodes;
    const leading = driverOf(nodes) ?? (first && 'leaf' in first ? first.leaf : undefined);
    return {
      ...asCopy(destination, outputs, columns, leading, nodes.length > 1),
      selection: destination.mapping.source,
      read: { ...read, columns, risks: [...read.risks, ...risksOf(destination)] },
      entryChanges,
    };
  }

  /**
   * Returns the read that holds the destination's rows. The result of a query on an engine is added as a derived read.
   */
  private addRead({ mapping }: Destination, available: AvailableColumns): Omit<PlannedRows, 'facts'> {
    if ('index' in available) return { readIndex: available.index };
    const { engine, query, statement, read, columns } = available;
    const own = engine.connection === OWN_DUCKDB ? { memoryLimit: mapping.options?.memoryLimit } : undefined;
    const selection = { connection: engine.connection, composed: query };
    const readIndex = this.draft.derive(
      selection,
      read.columns,
      { columns, landing: engine.landing(), own },
      statement,
    );
    if (!engine.isTarget) this.draft.addLanding(readIndex);
    return { readIndex, isMadeInTarget: engine.isTarget };
  }
}

/** Returns the mapping's own key by the column names of the table whose changes it reads. */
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
