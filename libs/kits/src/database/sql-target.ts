import {
  type BatchLoader,
  type Chunk,
  type ChunkFormat,
  type Column,
  type CommitPlan,
  DIRECT_LOAD_ROWS,
  type DirectRows,
  type EarlyChunk,
  type FileSettings,
  itemAt,
  listsBy,
  type LoadInput,
  type LoadPlan,
  type LoadResult,
  mayLoadDirectly,
  MillraceError,
  type Plan,
  type Query,
  type RunNotes,
  type StagedChunks,
  type StateContent,
  type StateKey,
  type StructurePlan,
  type StructureRequest,
  type StructureTask,
  type TableName,
  type TableState,
  type Target,
  type TargetCapabilities,
  type TargetInspection,
} from '#model';
import { compileDdl, compileQuery, type Dialect, WorkTable, sqlReader, statementTexts } from '#sql';
import type { StructureWriter } from '../structure/structure-writer.js';
import { BatchCommits } from './batch-commits.js';
import { inspectTarget } from './inspect-target.js';
import { checkLanded, landedTables } from './landed-tables.js';
import { prepareLoad } from './prepare-load.js';
import { withoutRefusedValues } from './refused-values.js';
import { removeTable } from './remove-table.js';
import { inTransaction, type WritingSession } from './session.js';
import { SqlCommit } from './sql-commit.js';
import { listStates, moveIdleState, moveState, requestReload } from './stored-states.js';
import { pruneLedger, removeWork, sweepWork } from './sweep-work.js';
import { qualified } from './table-names.js';
import { StateStore } from './state-store.js';
import { viewsByDefinition } from './views-over.js';

/** The `Target` for all SQL databases. What differs between them is in the session and its dialect. */
export class SqlTarget implements Target, BatchLoader {
  private batches?: BatchCommits;
  /** Set while jobs share the session. */
  private commonStores?: Map<string, StateStore>;

  constructor(
    private readonly session: WritingSession,
    private readonly workSchema?: string,
    /** The path of a database that is a file, which need not exist yet. */
    private readonly path?: string,
  ) {}

  inspect(name: TableName, runId?: string, _file?: FileSettings, mapping?: string): Promise<TargetInspection> {
    return inspectTarget(this.session, name, (table) => this.storeOf(table), { runId, mapping });
  }

  async checkRights(tables: Pick<TargetInspection, 'table' | 'columns'>[]): Promise<void> {
    for (const [schema, own] of listsBy(tables, ({ table }) => qualified(table).schema)) {
      const existing = own.flatMap(({ table, columns }) => (columns ? table.name : []));
      await this.session.catalog.checkRights?.(schema, existing);
    }
  }

  async describe(query: Query): Promise<{ columns: Column[]; statement: string }> {
    const { catalog, dialect } = this.session;
    const columns = await catalog.queryColumns(`SELECT * FROM (${compileQuery(dialect, query, 'describe')}) made`);
    return { columns, statement: compileQuery(dialect, query) };
  }

  checkLanded(load: LoadPlan, rowsByRead: number[], analyze: boolean): Promise<void> {
    return checkLanded(this.session, this.storeOf(load.stateKey.table), load, rowsByRead, analyze);
  }

  async prepare({ loads }: CommitPlan): Promise<void> {
    const storeOf = this.sharedStores();
    const schemas = new Set<string>();
    for (const load of loads) await prepareLoad(this.session, storeOf(load.stateKey.table), load, schemas);
  }

  async ingest(load: LoadPlan, input: LoadInput, chunks: Chunk[]): Promise<void> {
    const { session } = this;
    const store = this.storeOf(load.stateKey.table);
    const work = new WorkTable(session.dialect, store.sql, load, input);
    // Every attempt forms the same batches, so recording the first chunk records the whole batch.
    const { id } = itemAt(chunks, 0);
    const isRecorded = async (): Promise<boolean> =>
      (await session.query(store.sql.selectChunk(input.workTable, id))).length > 0;
    if (await isRecorded()) return;
    try {
      await this.loadAndRecord(async () => {
        const [staged, loaded] = [chunks.reduce((sum, { rows }) => sum + rows, 0), await this.copyAll(work, chunks)];
        if (loaded !== staged) throw new MillraceError('internal', `chunks of ${staged} rows loaded ${loaded}`);
        if ((await store.holdWriters('_millrace_chunks')) && (await isRecorded())) {
          throw new MillraceError('duplicate_key', 'the chunk is recorded already');
        }
        return [store.sql.addChunk(input.workTable, id)];
      });
    } catch (error) {
      const { code } = MillraceError.from(error);
      if (code === 'not_found') throw await store.whyWorkIsLost(load);
      // A duplicate means that another loader was first with this chunk.
      if (code !== 'duplicate_key') throw error;
    }
  }

  async ingestEarly(
    load: LoadPlan,
    input: LoadInput,
    format: ChunkFormat,
    chunks: AsyncIterable<EarlyChunk>,
  ): Promise<void> {
    const { session } = this;
    const { sql } = this.storeOf(load.stateKey.table);
    const work = new WorkTable(session.dialect, sql, load, input);
    await this.loadAndRecord(async () => {
      const records: string[] = [];
      async function* recorded(): AsyncGenerator<EarlyChunk> {
        for await (const chunk of chunks) {
          yield await withoutRefusedValues(session, work, chunk);
          records.push(sql.addChunk(input.workTable, chunk.id));
        }
      }
      // To find the rows that are set aside, the target is asked between chunks.
      if (session.copyStream && !input.setsAside) await session.copyStream(work, format, recorded());
      else for await (const chunk of recorded()) await session.copyIn(work, chunk);
      // If another loader has recorded any of these chunks, this fails, and `ingest` loads the rest.
      return records;
    });
  }

  commit(
    plan: Plan,
    commit: CommitPlan,
    rowsByRead: number[],
    _staged: StagedChunks,
    _notes: RunNotes,
    direct?: Map<string, DirectRows>,
  ): Promise<LoadResult[]> {
    return this.commitOf(plan, commit).apply(rowsByRead, direct);
  }

  async commitIdle(loads: LoadPlan[]): Promise<void> {
    const moveAll = async (): Promise<void> => {
      for (const load of loads) await moveIdleState(this.session, this.storeOf(load.stateKey.table), load);
    };
    await (loads.length > 1 ? inTransaction(this.session, moveAll) : moveAll());
  }

  async ingestBatch(load: LoadPlan, chunk: Chunk): Promise<void> {
    const { sql } = this.storeOf(load.stateKey.table);
    await this.copyAll(new WorkTable(this.session.dialect, sql, load, itemAt(load.inputs, 0)), [chunk]);
  }

  commitBatch(plan: Plan, commit: CommitPlan, rowsByRead: number[]): Promise<LoadResult[]> {
    this.batches ??= new BatchCommits(this.session, () => this.sharedStores());
    return this.batches.commit(plan, commit, rowsByRead);
  }

  viewsOver(table: TableName): Promise<TableName[]> {
    return this.session.viewsOver?.(qualified(table)) ?? viewsByDefinition(this.session, qualified(table));
  }

  async explain(plan: Plan, commit: CommitPlan): Promise<string[]> {
    const { dialect } = this.session;
    const landed = commit.loads.flatMap((load) => landedTables(dialect, this.storeOf(load.stateKey.table), load));
    const applied: string[] = [];
    for (const applier of commit.landsOnly ? [] : this.commitOf(plan, commit).appliers)
      applied.push(...(await applier.explain()));
    const direct = `-- from ${DIRECT_LOAD_ROWS} rows on, the rows are copied straight into the table, and not into the work table`;
    return [...landed.map((work) => work.create()), ...applied, ...(mayLoadDirectly(commit) ? [direct] : [])];
  }

  explainTables({ loads }: CommitPlan): string[] {
    const { dialect } = this.session;
    return loads.flatMap((load) => {
      const locks = dialect.lockBriefly?.(dialect.table(load.stateKey.table)) ?? [];
      return statementTexts(compileDdl(dialect, load, load.tableChange)).filter((text) => !locks.includes(text));
    });
  }

  async fence(plan: Plan, commit: CommitPlan): Promise<LoadResult[] | null> {
    const loads = this.commitOf(plan, commit);
    let hasStore = true;
    for (const [store, appliers] of listsBy(loads.appliers, ({ store }) => store)) {
      const storeExists = await store.exists();
      hasStore &&= storeExists;
      // Closing the work table waits for an apply that is under way, and makes any later one fail.
      for (const { workTable } of storeExists ? appliers.flatMap(({ load }) => load.inputs) : [])
        await this.session.execute(store.sql.closeWork(workTable));
    }
    if (!hasStore) return null;
    await loads.dropOrRestoreOldTables();
    const results = await loads.results();
    if (!results) await loads.undoCreations();
    return results;
  }

  async sweep({ loads }: CommitPlan): Promise<void> {
    const storeOf = this.sharedStores();
    for (const [store, own] of listsBy(loads, ({ stateKey }) => storeOf(stateKey.table))) {
      await sweepWork(this.session, store);
      for (const load of own) await pruneLedger(this.session, store, load);
    }
  }

  removeTable(table: TableName): Promise<void> {
    return removeTable(this.session, this.storeOf(table), table);
  }

  async sweepOwn({ loads }: CommitPlan): Promise<void> {
    const storeOf = this.sharedStores();
    for (const load of loads) {
      const store = storeOf(load.stateKey.table);
      await removeWork(
        this.session,
        store,
        load.inputs.map(({ workTable }) => workTable),
      );
      await pruneLedger(this.session, store, load);
    }
  }

  async planStructure(request: StructureRequest): Promise<StructurePlan> {
    const { planStructure } = await import('../structure/plan-structure.js');
    return planStructure(this.session, await this.structureWriter(), this.workSchema, request);
  }

  async buildStructure(task: StructureTask): Promise<Record<string, string>> {
    const { runTask } = await import('../structure/run-task.js');
    return runTask(this.session, await this.structureWriter(), task);
  }

  async writeState(key: StateKey, content: StateContent): Promise<void> {
    const store = this.storeOf(key.table);
    await store.open(key);
    await this.session.execute(store.sql.writeState(key, content));
  }

  requestReload(key: StateKey, reason: string): Promise<void> {
    return requestReload(this.session, this.storeOf(key.table), key, reason);
  }

  states(schemas: string[]): Promise<TableState[]> {
    return listStates(this.session, schemas, this.workSchema);
  }

  renameState(from: TableState, to: string, content: StateContent, rejects: TableName): Promise<void> {
    return moveState(this.session, this.storeOf(from.table), from, to, content, rejects);
  }

  async identify(): Promise<string> {
    const { catalog } = this.session;
    return this.path ?? `${(await catalog.serverId?.()) ?? ''} ${await catalog.identity()}`;
  }

  async share<T>(action: () => Promise<T>): Promise<T> {
    if (!this.session.share) throw new MillraceError('internal', 'jobs cannot share this session');
    this.commonStores = new Map();
    return this.session.share(action);
  }

  close(): Promise<void> {
    return this.session.close();
  }

  private structureWriter(): Promise<StructureWriter> {
    if (!this.session.structureWriter) throw new MillraceError('invalid_config', 'this target cannot build structure');
    return this.session.structureWriter();
  }

  private async copyAll(work: WorkTable, staged: Chunk[]): Promise<number> {
    const chunks: Chunk[] = [];
    for (const chunk of staged) chunks.push(await withoutRefusedValues(this.session, work, chunk));
    if (this.session.copyAll) return this.session.copyAll(work, chunks);
    let rows = 0;
    for (const chunk of chunks) rows += await this.session.copyIn(work, chunk);
    return rows;
  }

  /**
   * Runs `load` and then the statements it returns, in one transaction. They come last because theirs are the only
   * locks that a successor waits for.
   */
  private async loadAndRecord(load: () => Promise<string[]>): Promise<void> {
    const { session } = this;
    await inTransaction(session, async () => {
      const records = await load();
      await session.limitIdleTime?.(true);
      for (const statement of [session.dialect.withoutSync?.(records) ?? records].flat())
        await session.execute(statement);
    }).finally(() => session.limitIdleTime?.(false).catch(() => undefined));
  }

  private commitOf(plan: Plan, commit: CommitPlan): SqlCommit {
    return new SqlCommit(this.session, plan, commit, this.sharedStores());
  }

  /**
   * Returns a lookup with one store for each schema, so that within a step its tables share what was learned about the
   * bookkeeping tables.
   */
  private sharedStores(): (table: TableName) => StateStore {
    const bySchema = this.commonStores ?? new Map<string, StateStore>();
    return (table) => {
      const schema = this.workSchema ?? qualified(table).schema;
      const store = bySchema.get(schema) ?? this.storeOf(table);
      bySchema.set(schema, store);
      return store;
    };
  }

  private storeOf(table: TableName): StateStore {
    return new StateStore(this.session, this.workSchema ?? qualified(table).schema);
  }
}

export function typeCapabilities(
  dialect: Dialect,
): Pick<TargetCapabilities, 'sql' | 'storedAs' | 'declaredAs' | 'limitsOf' | 'rewrites' | 'emptyTextIsNull'> {
  return {
    sql: sqlReader(dialect),
    emptyTextIsNull: dialect.emptyTextIsNull,
    storedAs: (column) => dialect.storedAs(column),
    declaredAs: (name, type) => dialect.declaredAs(name, type),
    limitsOf: (column) => dialect.limitsOf(column),
    rewrites: (column) => dialect.rewrites(column),
  };
}
