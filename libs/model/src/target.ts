import type { Column, ValueLimits } from './column.js';
import type { FileSettings } from './config/file-settings.js';
import type { NamedType } from './enumeration.js';
import type { LoadInput } from './load-input.js';
import type { TableName } from './names.js';
import type { ChunkFormat, CommitPlan, LoadPlan, Plan } from './plan.js';
import type { Query, SqlReader } from './query.js';
import type { RowCounts } from './run.js';
import type { State, StateContent, StateKey, TableState } from './state.js';

/** What planning must know of a target without connecting to it. */
export interface TargetCapabilities {
  guarantee: 'transaction' | 'atomic publish' | 'at-least-once';
  formats: ChunkFormat[];
  /** Whether it writes files, which a refresh makes anew, and which get audit columns only on request. */
  writesFiles?: true;
  /** Whether its tables are only ever made and altered by their owner. */
  fixedTables?: true;
  /** Whether its sessions can `ingestEarly`, which must keep no other session waiting. */
  ingestsEarly?: true;
  /** How many chunks an ingest should get at once, unless the mapping has a `batchSize`. By default one. */
  chunksAtOnce?: number;
  /** Absent if it runs no SQL. */
  sql?: SqlReader;
  maxNameBytes: number | null;
  caseSensitiveNames: boolean;
  /** The default of `target.nameCase`, where it is not `keep`. */
  nameCase?: 'lower' | 'upper';
  /** What is wrong with a name of a new table or column, beside its length. */
  whyBadName?(name: string): string | undefined;
  /** As much of a new or wider column as an existing table has room for, where rows or indexes are limited. */
  fitIntoTable?(column: Column, table: Column[], indexes: IndexPart[][]): Column;
  /** The column that this target would create to hold every value of `column`. */
  storedAs(column: Column): Column;
  /** The same for a type that a user named, in this target's own words or in common ones. */
  declaredAs(name: string, type: string): Column;
  /** The work table's column, where the target's own type would misread the values of `source`. */
  stagedAs?(target: Column, source: Column): Column;
  limitsOf(column: Column): ValueLimits;
  /** Whether the column pads its text with spaces, or reformats its JSON, instead of keeping it as it is given. */
  rewrites(column: Column): 'pads' | 'reformats' | undefined;
}

/**
 * One session on a system that rows are loaded into. It must load tables and keep their state, and fills the other
 * roles only if the system can. Every method is safe to repeat, also at the same time.
 */
export interface Target extends TableLoader, StateKeeper, Partial<QueryRunner>, Partial<RejectReader> {
  close(): Promise<void>;
}

/** Required: takes staged rows, and makes them visible together with the new state. */
export interface TableLoader {
  /** Changes nothing. */
  inspect(table: TableName, runId?: string, file?: FileSettings, mapping?: string): Promise<TargetInspection>;
  /** Makes the places where the commit's chunks and state will go. The target table is not touched. */
  prepare(commit: CommitPlan): Promise<void>;
  /** Loads chunks into the input's work table, all or none, unless they are there already. */
  ingest(load: LoadPlan, input: LoadInput, chunks: Chunk[]): Promise<void>;
  /** As one `ingest`, of chunks that come as they are staged. If their stream fails, none is loaded. */
  ingestEarly?(load: LoadPlan, input: LoadInput, chunks: AsyncIterable<EarlyChunk>): Promise<void>;
  /** Applies the loads and moves their states, all or nothing. A run that already did gets its first result. */
  commit(
    plan: Plan,
    commit: CommitPlan,
    rowsByRead: number[],
    staged: StagedChunks,
    notes: RunNotes,
  ): Promise<LoadResult[]>;
  /** Of a target with transactions: moves the states of loads that have no row, and changes nothing else. */
  commitIdle?(loads: LoadPlan[]): Promise<void>;
  /** What `prepare` and `commit` would do, to show to users. Changes nothing. */
  explain(plan: Plan, commit: CommitPlan): string[] | Promise<string[]>;
  /** Makes sure that this commit can no longer happen, and gives its result if it did. */
  fence(plan: Plan, commit: CommitPlan): Promise<LoadResult[] | null>;
  /** Removes what no run can use any more, this commit's work tables included once it has ended. */
  sweep(commit: CommitPlan): Promise<void>;
}

/** Required: shows and changes, outside a run, what the target remembers of each mapping. */
export interface StateKeeper {
  /** Replaces a state and raises its version, so that no run planned before can commit. */
  writeState(key: StateKey, content: StateContent): Promise<void>;
  /** The state of every mapping into any table of the connection's own schemas, or of these. Changes nothing. */
  states(schemas: string[]): Promise<TableState[]>;
  /**
   * Gives a state, its row hashes and its rows in `rejects` to another mapping, as `content`.
   * Fails if that one has a history of its own.
   */
  renameState(from: TableState, to: string, content: StateContent, rejects: TableName): Promise<void>;
  /** Differs between a target and a copy of it, but not between two routes to one. Holds no secret. */
  identify(): Promise<string>;
}

/** For a target that runs SQL, and so can compute a transformation. */
export interface QueryRunner {
  /** What the query would give, though its work tables are not there yet. Changes nothing. */
  describe(query: Query): Promise<{ columns: Column[]; statement: string }>;
  /** Fails unless the load's landed inputs hold all that was staged. With `analyze`, readies them for a query. */
  checkLanded(load: LoadPlan, rowsByRead: number[], analyze: boolean): Promise<void>;
  /** The views that may read the table. Changes nothing. */
  viewsOver(table: TableName): Promise<TableName[]>;
}

/** For a target that keeps rejected rows, but not in a table. */
export interface RejectReader {
  /** A mapping's rejected rows, newest first. */
  rejects(key: StateKey): AsyncIterable<StoredReject>;
}

export interface TargetInspection {
  /** With its schema, and in the letter case that the target has. */
  table: TableName;
  /** Null if the table does not exist. */
  columns: Column[] | null;
  /** Equal to a source's `location` only if it is that very table. */
  location?: string;
  /** A hash of what `identify` gives. Only for a mapping whose source keeps a slot for each target. */
  id?: string;
  isEmpty: boolean;
  /** Whether row-level security applies to this login. */
  hidesRows?: boolean;
  /** Whether other tables inherit from it. Partitions do not count. */
  isInherited?: boolean;
  /** The columns of each primary key or unique constraint, by its name. */
  constraints: Record<string, string[]>;
  /** The tables that it refers to by a foreign key, itself included, with their schemas. */
  joinedTo?: TableName[];
  /** Of a file, if its mapping or its connection names one. */
  fileFormat?: FileSettings['format'];
  /** Whether each run adds a file that states its own types, which must then be those of the earlier files. */
  hasTypedParts?: boolean;
  /** Of a target in which enum types can be made: the types in the table's schema. */
  types?: NamedType[];
  /** Only for `fitIntoTable`. */
  indexes?: IndexPart[][];
  /** How often the table was found to have lost rows, this time included. Absent if the target cannot tell. */
  generation?: number;
  /** Whether rows of it are sampled to tell that. */
  isSampled?: boolean;
  /** Of every mapping into this table. If the given mapping has an origin already, other origins may be left out. */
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

/** Short texts that every attempt of one run can see, for a target with no place of its own to record its progress. */
export interface RunNotes {
  read(name: string): Promise<string | null>;
  /** The first text under a name stays. */
  writeOnce(name: string, text: string): Promise<void>;
}

/** Whole rows, which load without any other chunk. */
export interface Chunk {
  id: string;
  format: ChunkFormat;
  rows: number;
  /** Fails at its end if the bytes are not those that were staged. With a `path`, that file holds these very bytes. */
  open(): AsyncIterable<Uint8Array> & { path?: string };
}

/** One that no manifest has counted yet. */
export type EarlyChunk = Omit<Chunk, 'rows'>;
