import type { NameLimits } from './fitted-names.js';
import type { TypeChoice } from './column-traits.js';
import type { Column, ValueLimits } from './column.js';
import type { FileSettings } from './config/file-settings.js';
import type { NamedType } from './enumeration.js';
import type { LoadInput } from './load-input.js';
import type { LoadTypeDefinition } from './load-types.js';
import type { TableName } from './names.js';
import type { ChunkFormat, CommitPlan, LoadPlan, Plan } from './plan.js';
import type { Query, SqlReader } from './query.js';
import type { RowCounts } from './run.js';
import type { SessionSharer } from './session-sharing.js';
import type { State, StateContent, StateKey, TableState } from './state.js';
import type { StructureBuilder } from './structure-build.js';

/** What planning must know of a target without connecting to it. */
export interface TargetCapabilities extends NameLimits {
  guarantee: 'transaction' | 'atomic publish' | 'at-least-once';
  /** What `plan` says of one load type, where the target gives it more than `guarantee` or has its own risk to name. */
  guaranteeOf?(load: LoadTypeDefinition): { guarantee: TargetCapabilities['guarantee']; risk?: string };
  /** Whether it cannot fill audit columns. */
  hasNoAuditColumns?: true;
  formats: ChunkFormat[];
  /** Whether it writes files, which a refresh makes anew, and which get audit columns only on request. */
  writesFiles?: true;
  /** Whether its tables are only ever made and altered by their owner. */
  fixedTables?: true;
  /** Whether it stores rows in the order of the primary key, so that a new table should have that key at once. */
  clustersByKey?: true;
  /** Whether its sessions have `ingestEarly`, which must not keep any other session waiting. */
  ingestsEarly?: true;
  /** How many chunks an ingest should get at once, unless the mapping has a `batchSize`. By default one. */
  chunksAtOnce?: number;
  /** How the target reads users' SQL. Absent if it runs none. */
  sql?: SqlReader;
  /** Whether its SQL computes with floats where others have decimals, so that no join or aggregate is left to it. */
  computesInexactly?: true;
  caseSensitiveNames: boolean;
  emptyTextIsNull?: boolean;
  /** The default of `target.nameCase`, where it is not `keep`. */
  nameCase?: 'lower' | 'upper';
  /** Says what is wrong with the name of a new table or column, apart from its length. */
  whyBadName?(name: string): string | undefined;
  /** Adjusts a new or wider column to the room that an existing table has, where row or index sizes are limited. */
  fitIntoTable?(column: Column, table: Column[], indexes: IndexPart[][]): Column;
  /** The column that this target would create to hold every value of `column`. */
  storedAs(column: Column): Column;
  /** The same for a new column of the key, where the usual type could not be indexed. */
  keyStoredAs?(column: Column): Column;
  /** Rewrites a user's condition on a table with these columns, if the target cannot compare some of them as they are. */
  comparing?(condition: string, columns: Column[]): string;
  /** The column that this target would create for a type that a user named, by a native or a common name. */
  declaredAs(name: string, type: string): Column;
  /**
   * The column that this target would create under `target.structure: full`, if that is not the one of `storedAs`. It
   * must refuse every value that it cannot hold unchanged, so that values need no check on their way.
   */
  chooseType?(choice: TypeChoice): Column | undefined;
  /** The column to use in the work table, where the target's own type would misread the values of `source`. */
  stagedAs?(target: Column, source: Column): Column;
  limitsOf(column: Column): ValueLimits;
  /** Whether the column pads its text with spaces, or reformats its JSON, instead of keeping it as it is given. */
  rewrites(column: Column): 'pads' | 'reformats' | undefined;
}

/**
 * One session on a system that rows are loaded into. It must load tables and keep their state, and fills the other
 * roles only if the system can. Every method is safe to repeat, also at the same time.
 */
export interface Target
  extends
    TableLoader,
    StateKeeper,
    Partial<QueryRunner>,
    Partial<RejectReader>,
    Partial<StructureBuilder>,
    Partial<SessionSharer> {
  close(): Promise<void>;
}

/** Required: takes staged rows, and makes them visible together with the new state. */
export interface TableLoader {
  /** Describes the table and its states, without changing anything. */
  inspect(table: TableName, runId?: string, file?: FileSettings, mapping?: string): Promise<TargetInspection>;
  /** Fails if the login may not make or load these tables. It changes nothing. */
  checkRights?(tables: Pick<TargetInspection, 'table' | 'columns'>[]): Promise<void>;
  /** Makes the places where the commit's chunks and state will go. The target table is not touched. */
  prepare(commit: CommitPlan): Promise<void>;
  /** Loads chunks into the input's work table, all or none, unless they are there already. */
  ingest(load: LoadPlan, input: LoadInput, chunks: Chunk[]): Promise<void>;
  /** Ingests chunks while they are still being staged. If their stream fails, none is loaded. */
  ingestEarly?(load: LoadPlan, input: LoadInput, format: ChunkFormat, chunks: AsyncIterable<EarlyChunk>): Promise<void>;
  /**
   * Applies the loads and advances their states, all or nothing. A run that has already committed gets its first
   * result.
   */
  commit(
    plan: Plan,
    commit: CommitPlan,
    rowsByRead: number[],
    staged: StagedChunks,
    notes: RunNotes,
    /** The rows of direct loads, by the names of their work tables, which stay empty. */
    direct?: Map<string, DirectRows>,
  ): Promise<LoadResult[]>;
  /**
   * Advances the states of loads that have no rows, and changes nothing else. Only targets with transactions have it.
   */
  commitIdle?(loads: LoadPlan[]): Promise<void>;
  /** Describes for users what `prepare` and `commit` would do, without changing anything. */
  explain(plan: Plan, commit: CommitPlan): string[] | Promise<string[]>;
  /** Returns the plainest statements that would make or alter the tables as the commit does. */
  explainTables?(commit: CommitPlan): string[];
  /** Makes sure that this commit can no longer happen, and gives its result if it did. */
  fence(plan: Plan, commit: CommitPlan): Promise<LoadResult[] | null>;
  /** Drops a table, and all that is remembered of it. `millrace doctor` writes only to targets that have this. */
  removeTable?(table: TableName): Promise<void>;
  /** Removes what no run can use any more, this commit's work tables included once it has ended. */
  sweep(commit: CommitPlan): Promise<void>;
  /** Removes only this commit's work tables, once it is known to have been applied. It then replaces `fence` and `sweep`. */
  sweepOwn?(commit: CommitPlan): Promise<void>;
}

/** Required: shows and changes, outside a run, what the target remembers of each mapping. */
export interface StateKeeper {
  /** Replaces a state and raises its version, so that no run planned before can commit. */
  writeState(key: StateKey, content: StateContent): Promise<void>;
  /**
   * Makes the mapping's next run reload for this reason, unless it has one already. No run planned before can commit. Only
   * targets with transactions have it.
   */
  requestReload?(key: StateKey, reason: string): Promise<void>;
  /** Returns the state of every mapping into any table of the connection's own schemas, or of these schemas. */
  states(schemas: string[]): Promise<TableState[]>;
  /**
   * Moves a state, its row hashes and its rows in `rejects` to the mapping `to`, which gets `content` as its state. It
   * fails if that mapping has a history of its own.
   */
  renameState(from: TableState, to: string, content: StateContent, rejects: TableName): Promise<void>;
  /**
   * Identifies the target, whatever address it is reached by. A copy of the target has another id. It holds no secret.
   */
  identify(): Promise<string>;
}

/** The role of a target that runs SQL, and so can compute a transformation. */
export interface QueryRunner {
  /** Describes the query's result before its work tables exist, without changing anything. */
  describe(query: Query): Promise<{ columns: Column[]; statement: string }>;
  /**
   * Fails unless the work tables that feed a query hold all staged rows. With `analyze`, it also gathers their
   * statistics.
   */
  checkLanded(load: LoadPlan, rowsByRead: number[], analyze: boolean): Promise<void>;
  /** Returns the views that may read the table. */
  viewsOver(table: TableName): Promise<TableName[]>;
}

/** The role of a target that keeps rejected rows somewhere other than in a table. */
export interface RejectReader {
  /** A mapping's rejected rows, newest first. */
  rejects(key: StateKey): AsyncIterable<StoredReject>;
}

export interface TargetInspection {
  /** The engine adds these from the target's capabilities. */
  nameLimits?: NameLimits;
  /** The table's name with its schema, in the letter case that the target has. */
  table: TableName;
  /** Null if the table does not exist. */
  columns: Column[] | null;
  /** Equals a source's `location` only if both are the very same table. */
  location?: string;
  /** A hash of what `identify` returns. It is set only for a mapping whose source keeps a slot for each target. */
  id?: string;
  isEmpty: boolean;
  /** Set only if one of the states has a `tableId`. */
  tableId?: StateContent['tableId'];
  /** Set if the table's file exists and was not written by Millrace, so that its columns are unknown. */
  isUntracked?: boolean;
  /** Whether row-level security applies to this login. */
  hidesRows?: boolean;
  /** Whether other tables inherit from it. Partitions do not count. */
  isInherited?: boolean;
  /** Whether `commit` can do a direct load into it, which is one whose rows are given to it. */
  takesChunks?: boolean;
  /** The columns of each primary key or unique constraint, by its name. */
  constraints: Record<string, string[]>;
  /** The tables that this one refers to by a foreign key, with their schemas. They may include the table itself. */
  joinedTo?: TableName[];
  /** The format of a file target, if its mapping or its connection names one. */
  fileFormat?: FileSettings['format'];
  /** Whether each run adds a file that states its own types, which must then be those of the earlier files. */
  hasTypedParts?: boolean;
  /** The types in the table's schema. Only a target that can create enum types lists them. */
  types?: NamedType[];
  /** Tells apart the servers of one connector that have different types, such as `mariadb`. */
  variant?: string;
  lacksMd5?: true;
  /** The table's indexes, which only `fitIntoTable` needs. */
  indexes?: IndexPart[][];
  /** How often the table was found to have lost rows, this time included. Absent if the target cannot tell. */
  generation?: number;
  /** Whether a sample of the table's rows is kept to detect lost rows. */
  isSampled?: boolean;
  /**
   * The states of all mappings into this table. If the given mapping has an origin already, other origins may be left
   * out.
   */
  states: State[];
  /** What the given run did to this table, if it has committed. */
  committed: LoadResult | null;
}

export type StoredReject = Record<
  'run_id' | 'mapping' | 'rejected_at' | 'kind' | 'reason' | 'column_name' | 'row_values',
  string | null
>;

export interface IndexPart {
  column: string;
  /** Set if only that many characters are indexed. */
  prefix?: number;
}

export interface LoadResult {
  rows: RowCounts;
  /** The rows that were removed in emptying or recreating the table, if that was done and they could be counted. */
  cleared?: number;
  watermark: string | null;
  warnings: string[];
}

/** All of an input's chunks, in order, for a target that has no work table to ingest them into. */
export type StagedChunks = (input: LoadInput) => Promise<Chunk[]>;

/** The rows of a direct load, which may still be on their way from the source. */
export interface DirectRows {
  format: ChunkFormat;
  /** Each must be read before the next is asked for. They end without an error only if they were all the rows. */
  chunks(): AsyncIterable<EarlyChunk>;
  /** Call it once the chunks have ended. */
  summary(): Promise<{ rows: number; warnings: string[] }>;
}

/** Short texts that every attempt of one run can see, for a target with no place of its own to record its progress. */
export interface RunNotes {
  read(name: string): Promise<string | null>;
  /** Stores the text, unless this name already has one. */
  writeOnce(name: string, text: string): Promise<void>;
}

/** A piece of a partition that holds whole rows, and so loads without any other chunk. */
export interface Chunk {
  id: string;
  format: ChunkFormat;
  rows: number;
  /**
   * Streams the chunk, and fails at the end if its bytes are not those that were staged. `path` names a file that holds
   * them.
   */
  open(): AsyncIterable<Uint8Array> & { path?: string };
}

/** A chunk whose partition has no manifest yet, so that its number of rows is unknown. */
export type EarlyChunk = Omit<Chunk, 'rows'>;
