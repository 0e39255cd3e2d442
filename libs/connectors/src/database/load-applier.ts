import {
  EMPTY_STATE,
  itemAt,
  type LoadPlan,
  type LoadResult,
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
  pendingChange,
  promoteRows,
  userStatements,
  WorkTable,
} from '#sql';
import { superseded } from '../superseded.js';
import { checkLanded, requireAllRows } from './landed-tables.js';
import { type Outcomes, rowCounts, runStatements } from './run-statements.js';
import type { WritingSession } from './session.js';
import { qualified } from './table-names.js';
import type { TargetBooks } from './target-books.js';

/** One load's part of a commit. */
export class LoadApplier {
  readonly table: Required<TableName>;
  private readonly work: WorkTable;
  /** Once it has been made. */
  private change?: TableChange;

  constructor(
    private readonly session: WritingSession,
    private readonly books: TargetBooks,
    private readonly plan: Plan,
    private readonly load: LoadPlan,
  ) {
    this.table = qualified(load.stateKey.table);
    this.work = new WorkTable(session.dialect, books.sql, load, itemAt(load.inputs, 0));
  }

  get mapping(): string {
    return this.load.stateKey.mapping;
  }

  /** What cannot be rolled back. It is done only while the load can still commit. */
  async beforeTransaction(): Promise<void> {
    const { session, books, load } = this;
    const { outside } = userStatements(session.dialect, load, 'preSql');
    if (session.dialect.transactionalDdl && outside.length === 0) return;
    const lost = await books.whyWorkIsLost(load);
    const open = await session.query(books.sql.selectOpenWork(this.work.input.workTable));
    if (lost.code === 'superseded' || open.length === 0) throw lost;
    if (!session.dialect.transactionalDdl) this.change = await this.changeTable(await this.pendingChange());
    await runStatements(session, outside);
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
    const context = this.context(await this.checkWorkTable(staged));
    const outcomes = await this.loadRows(context, staged);
    const watermark = load.nextState.position?.watermark ?? null;
    const result = {
      rows: rowCounts(staged, load.rules, outcomes),
      watermark,
      warnings: [...plan.warnings, ...(load.run?.warnings ?? [])],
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

  explain(): string[] {
    const { books, load, work } = this;
    const { dialect } = this.session;
    const ddl = compileDdl(dialect, load, load.tableChange);
    const context = this.context(work.key.filter((index) => itemAt(work.input.columns, index).nullable));
    const texts = (statements: { sql: string }[]): string[] => statements.map(({ sql }) => sql);
    return [
      ...(load.rejects ? [`${createRejectsTable(dialect, load.rejects.table)} -- unless it exists`] : []),
      work.create(),
      ...texts(dialect.transactionalDdl ? [] : ddl),
      ...texts(userStatements(dialect, load, 'preSql').outside),
      dialect.begin(),
      books.sql.lockTable(this.table),
      this.swapState(),
      books.sql.closeWork(work.input.workTable),
      ...texts(fillWorkTable(dialect, work, load)),
      work.countQuery(),
      ...texts(
        work.mayBecomeTarget
          ? [...judgeRows(context, load.tableChange), ...promoteRows(context, load.tableChange)]
          : [...(dialect.transactionalDdl ? ddl : []), ...compileLoad(context, load.tableChange)],
      ),
      'COMMIT',
      ...texts(userStatements(dialect, load, 'postSql').outside),
      ...books.sql.removeWork(work.input.workTable),
    ];
  }

  private swapState(): string {
    return this.books.sql.writeState(this.load.stateKey, this.load.nextState, this.load.expectedVersion);
  }

  private context(keysWithNulls: number[]): LoadContext {
    const { runId, instant } = this.plan;
    return new LoadContext(this.session.dialect, this.books.sql, this.load, this.work, {
      runId: this.load.run?.id ?? runId,
      instant,
      keysWithNulls,
    });
  }

  /** Returns the key columns in which the work table holds a NULL. */
  private async checkWorkTable(staged: number): Promise<number[]> {
    const [rows, ...values] = itemAt(await this.session.query(this.work.countQuery()), 0).map(Number);
    requireAllRows(rows, staged);
    return this.work.key.filter((_, index) => values[index] !== rows);
  }

  private async loadRows(context: LoadContext, staged: number): Promise<Outcomes> {
    const { session, work } = this;
    const change = this.change ?? (await this.pendingChange());
    if (!work.mayBecomeTarget || change.kind !== 'create') {
      return runStatements(session, compileLoad(context, this.change ?? (await this.changeTable(change))));
    }
    const judged = await runStatements(session, judgeRows(context, change));
    // A frozen loader may hold the work table for ever. Its rows can be copied all the same.
    if (Object.values(judged).some((count) => count > 0) || (await session.tryLock?.(work.name)) === false) {
      return runStatements(session, applyRows(context, await this.changeTable(change)), judged);
    }
    return runStatements(session, promoteRows(context, change), { ...judged, inserted: staged });
  }

  private async pendingChange(): Promise<TableChange> {
    const change = pendingChange(this.load, await this.session.catalog.tableColumns(this.table));
    if (change.kind === 'create') await this.forgetOldTable();
    return change;
  }

  private async changeTable(change: TableChange): Promise<TableChange> {
    await runStatements(this.session, compileDdl(this.session.dialect, this.load, change));
    return change;
  }

  /** Watermarks that belong to a table that was dropped would otherwise pass for the new one's. */
  private async forgetOldTable(): Promise<void> {
    const { session, books, load } = this;
    for (const { mapping, columns } of await books.states(this.table)) {
      const key = { table: this.table, mapping };
      if (!columns) continue;
      if (mapping !== load.stateKey.mapping) await session.execute(books.sql.writeState(key, EMPTY_STATE));
      // Where the new table outlives a failure of this run.
      else if (!session.dialect.transactionalDdl) await session.execute(books.sql.forgetState(key));
    }
  }
}
