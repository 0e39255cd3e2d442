import {
  EMPTY_STATE,
  itemAt,
  type LoadPlan,
  type LoadResult,
  type LoadRules,
  MillraceError,
  type Plan,
  type TableChange,
  type TableName,
} from '#model';
import {
  applyRows,
  compileDdl,
  compileLoad,
  createRejectsTable,
  fillWorkTable,
  judgeRows,
  LoadContext,
  mergeInsteadOfEmptying,
  pendingChange,
  PLAIN_TABLE,
  promoteRows,
  statementTexts,
  type TargetStructure,
  userStatements,
  WorkTable,
} from '#sql';
import { superseded } from '../state/superseded.js';
import { countRows } from './count-rows.js';
import { checkLanded, requireAllRows } from './landed-tables.js';
import { OldTable } from './old-table.js';
import { type Outcomes, rowCounts, runStatements } from './run-statements.js';
import type { WritingSession } from './session.js';
import { TableDefinition } from './table-definition.js';
import { qualified } from './table-names.js';
import { TableWatch } from './table-watch.js';
import type { TargetBooks } from './target-books.js';

/** One load's part of a commit. */
export class LoadApplier {
  readonly table: Required<TableName>;
  private readonly work: WorkTable;
  private readonly definition: TableDefinition;
  private readonly oldTable: OldTable;
  /** Once it has been made. */
  private change?: TableChange;
  /** Of a table that is truncated or dropped, since neither statement tells how many rows it removes. */
  private rowsBefore?: number;

  constructor(
    private readonly session: WritingSession,
    private readonly books: TargetBooks,
    private readonly plan: Plan,
    private readonly load: LoadPlan,
    /** The mappings that load this table in this commit. */
    private readonly committing: string[],
  ) {
    this.table = qualified(load.stateKey.table);
    this.work = new WorkTable(session.dialect, books.sql, load, itemAt(load.inputs, 0));
    this.definition = new TableDefinition(session, load);
    this.oldTable = new OldTable(session, books, this.table);
  }

  get recreates(): boolean {
    const { tableChange } = this.load;
    return tableChange.kind === 'create' && tableChange.dropFirst;
  }

  get mapping(): string {
    return this.load.stateKey.mapping;
  }

  /** What cannot be rolled back. It is done only while the load can still commit. */
  async beforeTransaction(): Promise<void> {
    const { session, books, load } = this;
    if (this.recreates || (load.emptying?.by === 'truncate' && load.tableChange.kind === 'alter')) {
      this.rowsBefore = await countRows(session, this.table, load.ownRowsOnly);
    }
    const { outside } = userStatements(session.dialect, load, 'preSql');
    if (this.ddlIsInside && outside.length === 0) return;
    const lost = await books.whyWorkIsLost(load);
    const open = await session.query(books.sql.selectOpenWork(this.work.input.workTable));
    if (lost.code === 'superseded' || open.length === 0) throw lost;
    if (!this.ddlIsInside) this.change = await this.changeTable(await this.pendingChange());
    await runStatements(session, outside);
  }

  dropOrRestoreOldTable(): Promise<void> {
    return this.oldTable.dropOrRestore(this.plan.runId);
  }

  /** Or two mappings would both insert a key. */
  async lockTable(): Promise<void> {
    await this.books.holdWriters('_millrace_state');
    await this.session.execute(this.books.sql.lockTable(this.table));
  }

  async apply(rowsByRead: number[]): Promise<LoadResult> {
    const { session, books, plan, load } = this;
    if ((await session.execute(this.swapState())) === 0) throw superseded(load);
    if ((await session.execute(books.sql.closeWork(this.work.input.workTable))) === 0) {
      throw new MillraceError('plan_outdated', 'this plan has been given up');
    }
    await checkLanded(session, books, load, rowsByRead, load.fill !== undefined);
    const filled = await runStatements(session, fillWorkTable(session.dialect, this.work, load));
    const staged = load.fill ? filled.inserted : itemAt(rowsByRead, this.work.input.read);
    if (staged === 0 && load.failIfEmpty) {
      throw new MillraceError('empty_source', 'the source holds no rows, and options.failOnEmptySource is set');
    }
    if (this.keepsOldTable) await this.forgetOldTable();
    const watch = new TableWatch(session, books, this.table);
    await watch.begin(load);
    const { outcomes, rules } = await this.loadRows(staged);
    await watch.finish(load, outcomes);
    const watermark = load.nextState.position?.watermark ?? null;
    const result = {
      rows: rowCounts(staged, rules, outcomes),
      // A refresh that was merged has other rules, and counts what it removes as deleted.
      cleared: outcomes.cleared || (rules === load.rules ? this.rowsBefore : undefined),
      watermark,
      warnings: [...plan.warnings, ...(load.run?.warnings ?? []), ...outcomes.warnings],
    };
    await session.execute(books.sql.addResult(plan.runId, load, result));
    return result;
  }

  /** The rows are committed by now, so a fault is only a warning. */
  async afterTransaction(): Promise<string[]> {
    try {
      await runStatements(this.session, userStatements(this.session.dialect, this.load, 'postSql').outside);
      return [];
    } catch (error) {
      return [`after the commit, ${MillraceError.from(error).message}`];
    }
  }

  async explain(): Promise<string[]> {
    const { books, load, work } = this;
    const { dialect } = this.session;
    const ddl = compileDdl(dialect, load, load.tableChange);
    const structure = load.tableChange.kind === 'create' ? PLAIN_TABLE : await this.structure();
    const context = await this.context(structure, ({ key, input }) =>
      Promise.resolve(key.filter((index) => itemAt(input.columns, index).nullable)),
    );
    const promotes = await mayPromote(this.session, work, books);
    return [
      ...(load.rejects ? [`${createRejectsTable(dialect, load.rejects.table)} -- unless it exists`] : []),
      work.create(promotes),
      ...statementTexts(this.ddlIsInside ? [] : ddl),
      ...statementTexts(userStatements(dialect, load, 'preSql').outside),
      dialect.begin(),
      books.sql.lockTable(this.table),
      this.swapState(),
      books.sql.closeWork(work.input.workTable),
      ...statementTexts(fillWorkTable(dialect, work, load)),
      work.countQuery(),
      ...statementTexts(
        promotes
          ? [...judgeRows(context, load.tableChange), ...promoteRows(context, load.tableChange)]
          : [...(this.ddlIsInside ? ddl : []), ...compileLoad(context, load.tableChange)],
      ),
      'COMMIT',
      ...statementTexts(userStatements(dialect, load, 'postSql').outside),
      ...books.sql.removeWork(work.input.workTable),
    ];
  }

  private swapState(): string {
    return this.books.sql.writeState(this.load.stateKey, this.load.nextState, this.load.expectedVersion);
  }

  private get ddlIsInside(): boolean {
    const { transactionalDdl, recreatesInTransaction } = this.session.dialect;
    return transactionalDdl || (recreatesInTransaction && this.recreates);
  }

  /** Whether the table that is recreated stays under another name, and so keeps its state, until the load commits. */
  private get keepsOldTable(): boolean {
    return this.recreates && !this.ddlIsInside && this.session.dialect.renameTable !== undefined;
  }

  private async structure(): Promise<TargetStructure> {
    return (await this.session.structureOf?.(this.table, this.load.rejects !== null)) ?? PLAIN_TABLE;
  }

  private async context(
    structure: TargetStructure,
    keysWithNulls: (work: WorkTable) => Promise<number[]>,
  ): Promise<LoadContext> {
    const { dialect } = this.session;
    const { runId, instant } = this.plan;
    const load = mergeInsteadOfEmptying(dialect, this.load, structure);
    const work = new WorkTable(dialect, this.books.sql, load, this.work.input);
    return new LoadContext(dialect, this.books.sql, load, work, {
      runId: load.run?.id ?? runId,
      instant,
      keysWithNulls: await keysWithNulls(work),
      structure,
      merged: (!load.emptying && this.load.emptying) || undefined,
      afterCreate: this.definition.afterCreate,
    });
  }

  /** Returns the key columns in which the work table holds a NULL. */
  private async checkWorkTable(work: WorkTable, staged: number): Promise<number[]> {
    const [rows, ...values] = itemAt(await this.session.query(work.countQuery()), 0).map(Number);
    requireAllRows(rows, staged);
    return work.key.filter((_, index) => values[index] !== rows);
  }

  /** `rules` are those that were applied, which differ from the load's if a refresh was merged. */
  private async loadRows(staged: number): Promise<{ outcomes: Outcomes; rules: LoadRules }> {
    const { session, work, books, definition } = this;
    const contextFor = (structure: TargetStructure): Promise<LoadContext> =>
      this.context(structure, (table) => this.checkWorkTable(table, staged));
    const change = this.change ?? (await this.pendingChange());
    if (change.kind === 'create' && (await mayPromote(session, work, books))) {
      return { outcomes: await this.promote(await contextFor(PLAIN_TABLE), change, staged), rules: this.load.rules };
    }
    if (!this.change) await this.changeTable(change);
    const context = await contextFor(await this.structure());
    await definition.identifyRows(context.facts.structure, context.load, change);
    return { outcomes: await runStatements(session, compileLoad(context, change)), rules: context.load.rules };
  }

  private async promote(context: LoadContext, change: TableChange, staged: number): Promise<Outcomes> {
    const { session, work } = this;
    const judged = await runStatements(session, judgeRows(context, change));
    const isWhole = Object.values(judged).every((count) => typeof count !== 'number' || count === 0);
    // A frozen loader may hold the work table for ever. Its rows can be copied all the same.
    if (!isWhole || (await session.tryLock?.(work.name)) === false) {
      return runStatements(session, applyRows(context, await this.changeTable(change)), judged);
    }
    await this.definition.clearTheWay(change);
    return runStatements(session, promoteRows(context, change), { ...judged, inserted: staged });
  }

  private async pendingChange(): Promise<TableChange> {
    const columns = await this.session.catalog.tableColumns(this.table);
    const change = pendingChange(this.load, columns);
    if (change.kind !== 'create') return change;
    if (columns) await this.definition.refuseToDropParent();
    if (columns && this.keepsOldTable) await this.oldTable.setAside(this.plan.runId);
    else await this.forgetOldTable(!this.ddlIsInside);
    return change;
  }

  private async changeTable(change: TableChange): Promise<TableChange> {
    await this.definition.change(change);
    return change;
  }

  /**
   * Watermarks that belong to a table that was dropped would otherwise pass for the new one's. Those of the
   * committing mappings are replaced by the commit, and so need forgetting only if the new table `outlivesFailure`.
   */
  private async forgetOldTable(outlivesFailure = false): Promise<void> {
    const { session, books } = this;
    for (const { mapping, columns, feed } of await books.states(this.table)) {
      const key = { table: this.table, mapping };
      if (!columns) continue;
      if (!this.committing.includes(mapping))
        await session.execute(books.sql.writeState(key, { ...EMPTY_STATE, feed }));
      else if (outlivesFailure) await session.execute(books.sql.forgetState(key));
    }
  }
}

/** Subscribers would get the rows of a promoted work table under that table's name, which they do not have. */
export async function mayPromote(session: WritingSession, work: WorkTable, books: TargetBooks): Promise<boolean> {
  return work.mayBecomeTarget && !(await session.publishesNewTables?.(books.sql.schema));
}
