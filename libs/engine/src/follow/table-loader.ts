import pLimit from 'p-limit';
import { destinationsOf, itemAt, MillraceError, type Run } from '#model';
import type { Connections } from '../connections.js';
import { DEFAULT_TABLES_AT_ONCE } from '../coordination/coordinate-runs.js';
import { tableJoinsOf } from '../coordination/table-joins.js';
import { planRun } from '../planning/plan-run.js';
import { currentState } from '../planning/starting-state.js';
import { newRunId, type RunSpec } from '../run-spec.js';
import { type LocalControl, type LocalEnvironment, LocalHost } from '../workflow/local-host.js';
import { runSet } from '../workflow/workflow-runner.js';
import type { FollowListener } from './follow-listener.js';
import type { FollowedTable } from './followed-table.js';
import { StreamPlan } from './stream-plan.js';

/** More tables than this in one transaction could use up the target's locks. */
const MOST_COMMITTED_TOGETHER = 300;

/** The work that a follower does for tables outside its stream: planning them, and giving them ordinary runs. */
export class TableLoader {
  private readonly inTurn = pLimit(DEFAULT_TABLES_AT_ONCE);

  constructor(
    private readonly configs: RunSpec['connections'],
    private readonly connections: Connections,
    private readonly environment: LocalEnvironment,
    private readonly listener: FollowListener,
    private readonly cancel: AbortSignal,
  ) {}

  /**
   * Learns how each table stands, and returns the plans of those that can be streamed. It fails only for a passing
   * fault. Any other error is left for the table's run to report.
   */
  async plan(tables: FollowedTable[]): Promise<Map<FollowedTable, StreamPlan>> {
    const plans = new Map<FollowedTable, StreamPlan>();
    let fault: MillraceError | undefined;
    await this.inTurn.map(tables, async (table) => {
      try {
        const plan = fault ? undefined : await this.planOne(table);
        if (plan) plans.set(table, plan);
      } catch (thrown) {
        const error = MillraceError.from(thrown);
        if (error.code === 'connection_failed' || this.cancel.aborted) fault ??= error;
      }
    });
    if (fault) throw fault;
    return plans;
  }

  /** Runs the tables as one set. With `commitsTogether`, the target never shows some as newer than others. */
  async run(tables: FollowedTable[], commitsTogether: boolean): Promise<Map<FollowedTable, Run>> {
    const byName = new Map(tables.map((table) => [table.mapping.name, table]));
    const runs = new Map<FollowedTable, Run>();
    const together = commitsTogether && tables.length <= MOST_COMMITTED_TOGETHER;
    const environment = { ...this.environment, commitsTogether: together };
    const host = new LocalHost(environment, {
      controlOf: (spec) => this.controlOf(spec),
      onEnded: async (run, mapping) => {
        runs.set(byName.get(mapping.name) as FollowedTable, run);
        if (run.status === 'succeeded' || !this.cancel.aborted) await this.listener.onRun(run, mapping);
      },
    });
    const specs = tables.map(({ mapping }) => ({ id: newRunId(), mapping, connections: this.configs }));
    await runSet(specs, host);
    return runs;
  }

  private async planOne(table: FollowedTable): Promise<StreamPlan | undefined> {
    const { connections } = this;
    const { mapping } = table;
    const targets = await connections.inspectTargets(mapping);
    const { position, columns } = currentState(mapping, itemAt(targets, 0));
    table.isLoaded = columns !== null;
    table.watermark = position?.watermark ?? null;
    const joinedTo = await connections
      .withSource(
        mapping.source.connection,
        async (source) => (mapping.wildcard && source.joinedTo?.(mapping.source)) || [],
      )
      .catch(() => []);
    table.joins = tableJoinsOf(mapping, joinedTo, destinationsOf(mapping), targets);
    if (!table.mayStream || table.needsRun || table.watermark === null) return undefined;
    await this.listener.checkTable?.(mapping);
    const { plan } = await planRun({ id: newRunId(), mapping }, targets, connections);
    const streamed = StreamPlan.of(mapping, plan, table.watermark);
    for (const warning of streamed ? plan.warnings : []) this.listener.onWarning(mapping.name, warning);
    return streamed;
  }

  private async controlOf(spec: RunSpec): Promise<LocalControl> {
    const { listener, cancel } = this;
    const failWith = await listener.checkTable?.(spec.mapping).then(
      () => undefined,
      (error: unknown) => MillraceError.from(error),
    );
    return { cancel, failWith, onProgress: () => undefined, onRetry: () => undefined, ...listener.progressOf?.(spec) };
  }
}
