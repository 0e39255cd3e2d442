import {
  type ComparedRows,
  incrementalOf,
  itemAt,
  keepsPosition,
  type LoadedColumn,
  type LoadPlan,
  type Mapping,
  MillraceError,
  requireByName,
  type RowSet,
  rulesOf,
  showTableName,
  type Verification,
} from '#model';
import type { Connections } from '../connections.js';
import type { PlanFacts } from '../planning/plan-facts.js';
import { planRun } from '../planning/plan-run.js';
import { newRunId } from '../run-spec.js';
import { ColumnPair, type Side } from './column-pair.js';

/**
 * Says what is compared with what. It is taken from the plan of a run, so it reads the mapping exactly as a load does.
 */
export class Comparison {
  readonly pairs: ColumnPair[] = [];
  readonly notCompared: Verification['notCompared'] = [];
  /** Columns that the next run would add to the target. */
  readonly lacking: string[];
  /** Whether the load leaves one row for each key. */
  readonly merges: boolean;

  private constructor(
    readonly facts: PlanFacts,
    readonly load: LoadPlan,
    private readonly connections: Connections,
  ) {
    const { projection, read, target, capabilities } = facts;
    this.merges = load.rules.ifExists !== 'insert';
    this.lacking = load.tableChange.kind === 'alter' ? load.tableChange.add.map(({ name }) => name) : [];
    const usable = load.transform.filter((loaded) => !this.whyNotCompared(loaded));
    const key = usable.filter((loaded) => this.inKey(loaded));
    const keyed = key.length > 0 && key.length === projection.key.length;
    for (const [index, projected] of projection.columns.entries()) {
      const loaded = load.transform.find(({ column }) => column === index);
      const reason = loaded ? this.whyNotCompared(loaded) : 'it is not loaded';
      if (reason) this.notCompared.push({ column: projected.name, reason });
      if (reason || !loaded) continue;
      // The column is compared as it is now, and not as the next run would widen it.
      const present = requireByName('column', loaded.target.name, target.columns ?? []);
      const inKey = !keyed || key.includes(loaded);
      this.pairs.push(new ColumnPair(projected, itemAt(read.columns, index), present, inKey, capabilities));
    }
    if (this.pairs.length === 0) throw new MillraceError('invalid_config', 'no column is left to compare');
  }

  static async of(mapping: Mapping, connections: Connections): Promise<Comparison> {
    refuseUncomparable(mapping);
    if (connections.writesFiles(mapping.target.connection)) {
      throw new MillraceError('invalid_config', 'a target that is a file cannot be verified');
    }
    const target = await connections.inspectTarget(mapping);
    if (!target.columns) {
      throw new MillraceError(
        'not_found',
        `table ${showTableName(target.table)} does not exist; run the mapping first`,
      );
    }
    const options = { ...mapping.options, failOnEmptySource: false };
    const unsplit = { ...mapping, extractors: 1, split: undefined, options };
    const { plan, facts } = await planRun({ id: newRunId(), mapping: unsplit }, [target], connections, 'verify');
    return new Comparison(itemAt(facts, 0), itemAt(itemAt(plan.commits, 0).loads, 0), connections);
  }

  /** Opens one side. Each call has its own session and waits for no other, so a limit of one connection is enough. */
  withRows<T>(side: Side, use: (rows: RowSet) => T | Promise<T>): Promise<T> {
    const request = side === 'source' ? this.sourceRows() : this.targetRows();
    return this.connections.withSource(request.selection.connection, async (session) => {
      if (!session.compare) throw new MillraceError('invalid_config', 'a connection of this type cannot be verified');
      return use(await session.compare(request));
    });
  }

  /** Uses both sides at once. If one fails the other is still awaited, so that no session outlives the call. */
  async withBothSides<T>(use: (rows: RowSet, side: Side) => T | Promise<T>): Promise<Record<Side, T>> {
    const source = this.withRows('source', (rows) => use(rows, 'source'));
    const target = this.withRows('target', (rows) => use(rows, 'target'));
    await Promise.allSettled([source, target]);
    return { source: await source, target: await target };
  }

  private sourceRows(): ComparedRows {
    const { mapping, selection, projection, state } = this.facts;
    const incremental = incrementalOf(mapping);
    const effective = mapping.scd?.effectiveColumn;
    const dated = effective === undefined ? undefined : requireByName('scd column', effective, projection.columns);
    const latest = dated ? { column: dated.sourceColumn, expression: dated.expression } : incremental;
    return {
      side: 'source',
      selection,
      columns: this.pairs.map((pair) => pair.on('source')),
      loaded: incremental && state.position ? { incremental, position: state.position } : undefined,
      rankBy: this.merges && !this.load.key.unique ? latest : undefined,
    };
  }

  private targetRows(): ComparedRows {
    const { mapping, target } = this.facts;
    return {
      side: 'target',
      selection: {
        connection: mapping.target.connection,
        schema: target.table.schema,
        table: target.table.name,
        ownRowsOnly: mapping.target.ownRowsOnly,
      },
      columns: this.pairs.map((pair) => pair.on('target')),
      live: this.live(),
      scope: mapping.target.scope,
    };
  }

  private live(): ComparedRows['live'] {
    const { deleted, changeType, current, validTo } = this.load.managedColumns;
    const column = (deleted ?? changeType ?? current ?? validTo)?.name;
    if (column === undefined || this.lacking.includes(column)) return undefined;
    return { column, is: deleted ? 'not Y' : changeType ? 'not D' : current ? 'Y' : 'null' };
  }

  private inKey({ target }: LoadedColumn): boolean {
    return this.load.key.columns.includes(target.name);
  }

  private whyNotCompared(loaded: LoadedColumn): string | undefined {
    const { mask, settings } = itemAt(this.facts.projection.columns, loaded.column);
    if (this.lacking.includes(loaded.target.name)) return 'the target lacks it';
    if (!loaded.insert) return 'insert: false';
    if (mask && !(mask === 'hmac' && this.inKey(loaded))) return 'it is masked';
    const updates = ['update', 'version'].includes(this.load.rules.ifExists);
    if (!updates || loaded.onChange !== 'ignore' || this.inKey(loaded)) return undefined;
    return settings?.update === false ? 'update: false' : 'scd2 ignores its changes';
  }
}

function refuseUncomparable(mapping: Mapping): void {
  const { beforeLoad = 'keep' } = mapping.options ?? {};
  if (rulesOf(mapping).ifExists === 'delete') {
    throw new MillraceError('invalid_config', 'it deletes the rows that it reads, so its target is no copy to verify');
  }
  if (keepsPosition(mapping) && beforeLoad !== 'keep') {
    throw new MillraceError(
      'invalid_config',
      "with options.beforeLoad the target holds only the last run's rows, so it is no copy to verify",
    );
  }
}
