import {
  type Chunk,
  type Column,
  type CommitPlan,
  type EarlyChunk,
  type FileSettings,
  itemAt,
  type LoadInput,
  type LoadPlan,
  type LoadResult,
  MillraceError,
  type Plan,
  type Query,
  showTableName,
  type StateContent,
  type StateKey,
  type TableName,
  type TableState,
  type Target,
  type TargetCapabilities,
  type TargetInspection,
} from '#model';
import {
  compileQuery,
  createRejectsTable,
  createUnchangedDates,
  type Dialect,
  keepsUnchangedDates,
  UNCHANGED_DATES,
  WorkTable,
  sqlReader,
} from '#sql';
import { inspectTarget } from './inspect-target.js';
import { checkLanded, landedTables } from './landed-tables.js';
import { LoadApplier, mayPromote } from './load-applier.js';
import { withoutRefusedValues } from './refused-values.js';
import { inTransaction, queryTexts, type WritingSession } from './session.js';
import { listStates, moveIdleState, moveState } from './stored-states.js';
import { qualified } from './table-names.js';
import { ensureSchema, ensureTable, TargetBooks } from './target-books.js';
import { viewsByDefinition } from './views-over.js';

const WORK_TABLE = /^_millrace_w_[\da-f]{32}_/;

/** The one target for every database. */
export class SqlTarget implements Target {
  constructor(
    private readonly session: WritingSession,
    private readonly workSchema?: string,
    /** Of a database that is a file, which need not exist yet. */
    private readonly path?: string,
  ) {}

  inspect(name: TableName, runId?: string, _file?: FileSettings, mapping?: string): Promise<TargetInspection> {
    return inspectTarget(this.session, name, (table) => this.booksOf(table), { runId, mapping });
  }

  async describe(query: Query): Promise<{ columns: Column[]; statement: string }> {
    const { catalog, dialect } = this.session;
    const columns = await catalog.queryColumns(`SELECT * FROM (${compileQuery(dialect, query, 'describe')}) made`);
    return { columns, statement: compileQuery(dialect, query) };
  }

  checkLanded(load: LoadPlan, rowsByRead: number[], analyze: boolean): Promise<void> {
    return checkLanded(this.session, this.booksOf(load.stateKey.table), load, rowsByRead, analyze);
  }

  async prepare({ loads }: CommitPlan): Promise<void> {
    const { session } = this;
    for (const load of loads) {
      const books = this.booksOf(load.stateKey.table);
      await books.open(load.stateKey);
      if (load.tableChange.kind === 'create') await ensureSchema(session, qualified(load.stateKey.table).schema);
      for (const { target } of load.transform) if (target.enumChange) await session.changeEnum?.(target.enumChange);
      if (load.rejects) {
        const table = qualified(load.rejects.table);
        await ensureSchema(session, table.schema);
        await ensureTable(session, table, createRejectsTable(session.dialect, table));
      }
      if (keepsUnchangedDates(load)) {
        const table = { schema: books.sql.schema, name: UNCHANGED_DATES };
        await ensureTable(session, table, createUnchangedDates(session.dialect, books.sql));
      }
      for (const input of load.inputs) {
        // Listed before it is made, so that no crash leaves a table that a sweep does not know of.
        await books.insertOnce('_millrace_work', books.sql.openWork(input.workTable, load));
        const work = new WorkTable(session.dialect, books.sql, load, input);
        const create = work.create(await mayPromote(session, work, books));
        await ensureTable(session, { schema: books.sql.schema, name: input.workTable }, create);
      }
    }
  }

  async ingest(load: LoadPlan, input: LoadInput, chunks: Chunk[]): Promise<void> {
    const { session } = this;
    const books = this.booksOf(load.stateKey.table);
    const work = new WorkTable(session.dialect, books.sql, load, input);
    // Every attempt forms the same batches, so the first chunk speaks for all.
    const { id } = itemAt(chunks, 0);
    const isRecorded = async (): Promise<boolean> =>
      (await session.query(books.sql.selectChunk(input.workTable, id))).length > 0;
    if (await isRecorded()) return;
    try {
      await this.loadAndRecord(async () => {
        const [staged, loaded] = [chunks.reduce((sum, { rows }) => sum + rows, 0), await this.copyAll(work, chunks)];
        if (loaded !== staged) throw new MillraceError('internal', `chunks of ${staged} rows loaded ${loaded}`);
        if ((await books.holdWriters('_millrace_chunks')) && (await isRecorded())) {
          throw new MillraceError('duplicate_key', 'the chunk is recorded already');
        }
        return [books.sql.addChunk(input.workTable, id)];
      });
    } catch (error) {
      const { code } = MillraceError.from(error);
      if (code === 'not_found') throw await books.whyWorkIsLost(load);
      // A duplicate means that another loader was first with this chunk.
      if (code !== 'duplicate_key') throw error;
    }
  }

  async ingestEarly(load: LoadPlan, input: LoadInput, chunks: AsyncIterable<EarlyChunk>): Promise<void> {
    const { session } = this;
    const { sql } = this.booksOf(load.stateKey.table);
    const work = new WorkTable(session.dialect, sql, load, input);
    await this.loadAndRecord(async () => {
      const records: string[] = [];
      for await (const chunk of chunks) {
        await session.copyIn(work, await withoutRefusedValues(session, work, chunk));
        records.push(sql.addChunk(input.workTable, chunk.id));
      }
      // If another loader has any of them, this fails, and `ingest` does what is left.
      return session.dialect.atOnce(records);
    });
  }

  commit(plan: Plan, commit: CommitPlan, rowsByRead: number[]): Promise<LoadResult[]> {
    const { session } = this;
    const appliers = this.appliersOf(plan, commit);
    const blame =
      (applier: LoadApplier) =>
      (error: unknown): never => {
        throw appliers.length > 1 ? MillraceError.from(error).of(applier.mapping) : error;
      };
    const apply = async (): Promise<LoadResult[]> => {
      const earlier = await this.results(plan, commit);
      if (earlier) return earlier;
      for (const applier of appliers) await applier.beforeTransaction().catch(blame(applier));
      let results: LoadResult[] = [];
      const repeated = await inTransaction(session, async () => {
        for (const applier of inLockOrder(appliers)) await applier.lockTable();
        const meanwhile = await this.results(plan, commit);
        if (meanwhile) results = meanwhile;
        else for (const applier of appliers) results.push(await applier.apply(rowsByRead).catch(blame(applier)));
        return meanwhile !== null;
      });
      for (const [index, applier] of repeated ? [] : appliers.entries()) {
        itemAt(results, index).warnings.push(...(await applier.afterTransaction()));
      }
      return results;
    };
    const applyOrRestore = async (): Promise<LoadResult[]> => {
      for (const applier of appliers) await applier.dropOrRestoreOldTable();
      return apply().finally(async () => {
        // If this fails, `fence` or the next run does it.
        for (const applier of appliers.filter(({ recreates }) => recreates))
          await applier.dropOrRestoreOldTable().catch(() => undefined);
      });
    };
    return inLockOrder(appliers).reduceRight(
      (action, { table }) =>
        () =>
          session.exclusively?.(table, action) ?? action(),
      applyOrRestore,
    )();
  }

  async commitIdle(loads: LoadPlan[]): Promise<void> {
    for (const load of loads) await moveIdleState(this.session, this.booksOf(load.stateKey.table), load);
  }

  viewsOver(table: TableName): Promise<TableName[]> {
    return this.session.viewsOver?.(qualified(table)) ?? viewsByDefinition(this.session, qualified(table));
  }

  async explain(plan: Plan, commit: CommitPlan): Promise<string[]> {
    const { dialect } = this.session;
    const landed = commit.loads.flatMap((load) => landedTables(dialect, this.booksOf(load.stateKey.table), load));
    const applied: string[] = [];
    for (const applier of commit.landsOnly ? [] : this.appliersOf(plan, commit))
      applied.push(...(await applier.explain()));
    return [...landed.map((work) => work.create()), ...applied];
  }

  async fence(plan: Plan, commit: CommitPlan): Promise<LoadResult[] | null> {
    for (const { stateKey, inputs } of commit.loads) {
      const books = this.booksOf(stateKey.table);
      if (!(await books.exist())) return null;
      // Waits for an apply that is under way, and makes any later one refuse.
      for (const { workTable } of inputs) await this.session.execute(books.sql.closeWork(workTable));
    }
    for (const applier of this.appliersOf(plan, commit).filter(({ recreates }) => recreates))
      await applier.dropOrRestoreOldTable().catch(() => undefined);
    return this.results(plan, commit);
  }

  async sweep({ loads }: CommitPlan): Promise<void> {
    for (const { stateKey } of loads) {
      const { sql } = this.booksOf(stateKey.table);
      // A loader that froze between listing a table and making it can make one that is no longer listed.
      const made = (await this.session.catalog.tables(sql.schema)).filter((name) => WORK_TABLE.test(name));
      const listed = await queryTexts(this.session, sql.selectWork());
      const unlisted = made.filter((name) => !listed.includes(name));
      for (const workTable of [...unlisted, ...(await queryTexts(this.session, sql.selectSpentWork()))]) {
        const remove = async (): Promise<void> => {
          for (const statement of sql.removeWork(workTable)) await this.session.execute(statement);
        };
        // One that a frozen loader still holds, or that another user owns, must not keep the rest.
        await inTransaction(this.session, remove).catch(() => undefined);
      }
    }
  }

  async writeState(key: StateKey, content: StateContent): Promise<void> {
    const books = this.booksOf(key.table);
    await books.open(key);
    await this.session.execute(books.sql.writeState(key, content));
  }

  states(schemas: string[]): Promise<TableState[]> {
    return listStates(this.session, schemas, this.workSchema);
  }

  renameState(from: TableState, to: string, content: StateContent, rejects: TableName): Promise<void> {
    return moveState(this.session, this.booksOf(from.table), from, to, content, rejects);
  }

  async identify(): Promise<string> {
    const { catalog } = this.session;
    return this.path ?? `${(await catalog.serverId?.()) ?? ''} ${await catalog.identity()}`;
  }

  close(): Promise<void> {
    return this.session.close();
  }

  private async copyAll(work: WorkTable, staged: Chunk[]): Promise<number> {
    const chunks: Chunk[] = [];
    for (const chunk of staged) chunks.push(await withoutRefusedValues(this.session, work, chunk));
    if (this.session.copyAll) return this.session.copyAll(work, chunks);
    let rows = 0;
    for (const chunk of chunks) rows += await this.session.copyIn(work, chunk);
    return rows;
  }

  /** The statements that `load` gives come last: their locks are the only ones that a successor waits for. */
  private async loadAndRecord(load: () => Promise<string[]>): Promise<void> {
    const { session } = this;
    await inTransaction(session, async () => {
      const records = await load();
      await session.limitIdleTime?.(true);
      for (const statement of records) await session.execute(statement);
    }).finally(() => session.limitIdleTime?.(false).catch(() => undefined));
  }

  private appliersOf(plan: Plan, { loads }: CommitPlan): LoadApplier[] {
    return loads.map((load) => {
      const sharing = loads.filter(
        ({ stateKey }) => showTableName(stateKey.table) === showTableName(load.stateKey.table),
      );
      // Of the mappings that share a table, only the first recreates it, or the next would drop the first one's rows.
      const keeps = load.tableChange.kind === 'create' && sharing[0] !== load;
      const own = keeps ? { ...load, tableChange: { ...load.tableChange, dropFirst: false } } : load;
      const mappings = sharing.map(({ stateKey }) => stateKey.mapping);
      return new LoadApplier(
        this.session,
        this.booksOf(load.stateKey.table),
        { ...plan, runId: load.ledgerId ?? plan.runId },
        own,
        mappings,
      );
    });
  }

  private async results({ runId }: Plan, { loads }: CommitPlan): Promise<LoadResult[] | null> {
    const results: LoadResult[] = [];
    for (const { stateKey, ledgerId = runId } of loads) {
      const result = await this.booksOf(stateKey.table).result(ledgerId, stateKey.table, stateKey.mapping);
      if (!result) return null;
      results.push(result);
    }
    return results;
  }

  private booksOf(table: TableName): TargetBooks {
    return new TargetBooks(this.session, this.workSchema ?? qualified(table).schema);
  }
}

export function typeCapabilities(
  dialect: Dialect,
): Pick<TargetCapabilities, 'sql' | 'storedAs' | 'declaredAs' | 'limitsOf' | 'rewrites'> {
  return {
    sql: sqlReader(dialect),
    storedAs: (column) => dialect.storedAs(column),
    declaredAs: (name, type) => dialect.declaredAs(name, type),
    limitsOf: (column) => dialect.limitsOf(column),
    rewrites: (column) => dialect.rewrites(column),
  };
}

/** By name, so that two commits cannot deadlock over their tables. */
function inLockOrder(appliers: LoadApplier[]): LoadApplier[] {
  return appliers.toSorted((a, b) => (showTableName(a.table) < showTableName(b.table) ? -1 : 1));
}
