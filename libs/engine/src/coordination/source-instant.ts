import { type FixedRead, itemAt, type Plan, type ReadPlan } from '#model';
import type { Connections } from '../connections.js';
import { connectedSets } from './connected-sets.js';
import { onceAllAbort, type TableRun } from './table-run.js';

export interface RunRead {
  run: TableRun;
  plan: Plan;
  index: number;
  read: ReadPlan;
}

/** The reads of a set of runs that see one source at one instant. */
export class SourceInstant {
  readonly runs: TableRun[];
  private readonly extracting: Set<TableRun>;
  private releaseSnapshot?: () => Promise<void>;

  private constructor(readonly reads: RunRead[]) {
    this.extracting = new Set(reads.map(({ run }) => run));
    this.runs = [...this.extracting];
  }

  /**
   * Groups the reads by source. The order is the same for all runs, so that two runs cannot deadlock by each holding a
   * snapshot on a limited connection that the other needs.
   */
  static among(runs: TableRun[]): SourceInstant[] {
    const reads = runs.flatMap((run) => {
      const { plan } = run;
      return plan
        ? plan.reads.flatMap((read, index) => ((read.snapshot ?? read.log) ? { run, plan, index, read } : []))
        : [];
    });
    // Two names for one connection share its `maxConnections`.
    const sourceOf = ({ run, read }: RunRead): string => JSON.stringify(run.spec.connections[read.connection]);
    return connectedSets(reads, (read) => [sourceOf(read)])
      .toSorted((a, b) => (sourceOf(itemAt(a, 0)) < sourceOf(itemAt(b, 0)) ? -1 : 1))
      .map((ofSource) => new SourceInstant(ofSource));
  }

  /** The reads that one job must extract, since they share one session's snapshot or one pass over the log. */
  get jointReads(): RunRead[] {
    const joint = this.reads.filter(
      ({ run, read }) => run.isActive && (read.snapshot === 'session' || read.log === 'changes'),
    );
    return joint.length > 1 ? joint : [];
  }

  /**
   * Writes the instant into the plans, which are not saved yet. A snapshot stays open until `noteExtracted` has been
   * called for every run.
   */
  async fix(connectionsWith: (signal: AbortSignal) => Connections): Promise<void> {
    const reads = this.reads.map(({ read }) => read);
    const shares = reads.flatMap(({ snapshot, partitions }) => (snapshot === 'shared' ? partitions : [])).length > 1;
    if (!shares && !reads.some(({ log }) => log)) return;
    const { connection } = itemAt(reads, 0);
    const signal = onceAllAbort(this.runs);
    const connections = connectionsWith(signal);
    const ask = async (): Promise<FixedRead[] | undefined> => {
      if (!shares) return connections.withSource(connection, async (source) => source.fixInstant?.(reads, false));
      const snapshot = await connections.holdSource(connection, async (source) => source.fixInstant?.(reads, true));
      this.releaseSnapshot = snapshot.release;
      return snapshot.value;
    };
    const fixing = itemAt(this.runs, 0).dispatcher.perform(
      `connection "${connection}" to give a snapshot`,
      ask,
      signal,
    );
    const outcome = fixing.catch(() => undefined);
    await Promise.all(this.runs.map((run) => run.step(async () => void (await fixing))));
    for (const [index, fixed] of ((await outcome) ?? []).entries()) amend(itemAt(this.reads, index), fixed, shares);
  }

  async noteExtracted(run: TableRun): Promise<void> {
    if (this.extracting.delete(run) && this.extracting.size === 0) await this.release();
  }

  async release(): Promise<void> {
    const { releaseSnapshot } = this;
    this.releaseSnapshot = undefined;
    await releaseSnapshot?.();
  }
}

function amend({ run, plan, read }: RunRead, { context, receipt, position }: FixedRead, shares: boolean): void {
  Object.assign(read, { context, receipt: receipt ?? read.receipt });
  if (!shares && read.snapshot === 'shared') read.snapshot = 'session';
  const { name } = itemAt(run.results.destinations, read.destination ?? 0);
  for (const { stateKey, nextState } of position ? plan.commits.flatMap(({ loads }) => loads) : []) {
    if (stateKey.mapping === name && nextState.position?.kind === 'log') nextState.position = position ?? null;
  }
}
