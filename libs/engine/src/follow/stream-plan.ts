import {
  changeFeedOf,
  isTransformed,
  itemAt,
  type Json,
  type LoadPlan,
  type Mapping,
  type Plan,
  type Position,
  type ReadPlan,
} from '#model';
import type { Connections } from '../connections.js';
import { newRunId, workTableName } from '../run-spec.js';

/** Whether the mapping is of a kind whose changes can be applied in batches, under a plan that is made once. */
export function mayStream(mapping: Mapping, connections: Connections): boolean {
  const { source, target, options, preSql, postSql, templates } = mapping;
  if (changeFeedOf(mapping) !== 'cdc' || mapping.targets || isTransformed(mapping)) return false;
  const hasWorkInEachRun = (preSql ?? postSql ?? templates) !== undefined || (options?.beforeLoad ?? 'keep') !== 'keep';
  // A batch uses a session of the source and one of the target at once.
  const lacksSession = !connections.hasSpareSession(source.connection) && source.connection === target.connection;
  return !hasWorkInEachRun && !lacksSession && connections.capabilities(target.connection).guarantee === 'transaction';
}

export interface TableEnd {
  position: Position;
  receipt?: Json;
}

/** The plan of a run that would only read a table's changes. Each batch is a copy of it with a later position. */
export class StreamPlan {
  readonly read: ReadPlan;
  /** The load of the next batch, but for its position. */
  load: LoadPlan;
  hasWorkTable = false;
  /** The position that the target has. */
  stored: { watermark: string; receipt?: Json };
  /** A later position, up to which the table has had no change. */
  unstored?: TableEnd;

  private constructor(
    readonly mapping: Mapping,
    plan: Plan,
    watermark: string,
  ) {
    this.read = itemAt(plan.reads, 0);
    this.load = { ...itemAt(itemAt(plan.commits, 0).loads, 0), run: undefined, oldHashes: 'keep', isBatch: true };
    this.stored = { watermark, receipt: this.read.receipt };
  }

  /** Returns undefined if the plan has more to do than to load changes, such as adding a column. */
  static of(mapping: Mapping, plan: Plan, watermark: string): StreamPlan | undefined {
    const [load, ...others] = plan.commits.flatMap(({ loads }) => loads);
    const isPlain = plan.reads.length === 1 && plan.reads[0]?.log === 'changes' && others.length === 0;
    return isPlain && load?.whenIdle ? new StreamPlan(mapping, plan, watermark) : undefined;
  }

  get watermark(): string {
    return this.unstored?.position.watermark ?? this.stored.watermark;
  }

  /** Names a new work table, since the last one may be being dropped. It takes the rows of the read with this index. */
  nameWorkTable(read: number): void {
    const inputs = this.load.inputs.map((input) => ({ ...input, read, workTable: workTableName(newRunId(), 'batch') }));
    this.load = { ...this.load, inputs };
  }

  loadUpTo({ position }: TableEnd): LoadPlan {
    return { ...this.load, nextState: { ...this.load.nextState, position } };
  }

  /** Notes that the load which `loadUpTo` gave has committed. */
  committed({ position, receipt }: TableEnd, hadRows: boolean): void {
    const { expectedVersion, watch } = this.load;
    this.load = {
      ...this.load,
      expectedVersion: expectedVersion + 1,
      watch: watch && { ...watch, hasNoSample: watch.hasNoSample && !hadRows },
    };
    // A work table is swept once its state has moved on without it.
    this.hasWorkTable &&= hadRows;
    this.stored = { watermark: position.watermark ?? '', receipt };
    this.unstored = undefined;
  }
}
