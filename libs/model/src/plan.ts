import type { Column } from './column.js';
import type { KeyChoice, TargetPlaces } from './comparison.js';
import type { FileSettings } from './config/file-settings.js';
import type { RejectSettings } from './config/rejects.js';
import type { CursorSpan } from './config/run-options.js';
import type { Templates } from './config/templates.js';
import type { LoadInput, ReadColumn } from './load-input.js';
import type { LoadRules } from './load-types.js';
import type { TableName } from './names.js';
import type { Query } from './query.js';
import type { SourceSelection } from './source-selection.js';
import { contentOf, isSameState, type Json, type State, type StateContent, type StateKey } from './state.js';

/** `plain-csv` is the rows of a file as they are, with an unquoted empty field for NULL. */
export type ChunkFormat = 'pg-binary' | 'plain-csv' | 'csv';

/** All that a run will do, as JSON without secrets. It is stored once, and every repeat of a step reuses it. */
export interface Plan {
  /** A run that plans again gets a new id, and with it new chunks and work tables. */
  id: string;
  runId: string;
  /** The single timestamp that all audit columns of the run get. */
  instant: string;
  reads: ReadPlan[];
  commits: CommitPlan[];
  warnings: string[];
  /** The tables that foreign keys join the run's source table to. */
  joinedSourceTables?: TableName[];
}

export interface ReadPlan {
  connection: string;
  selection: SourceSelection;
  columns: ReadColumn[];
  format: ChunkFormat;
  /** What all partitions share, such as a snapshot. Only the source interprets it. */
  context: Json;
  partitions: Partition[];
  /** As in `PreparedRead`. */
  isSmall?: boolean;
  /** The index of a destination whose masks apply to this read. By default it is the first. */
  destination?: number;
  /**
   * Set if the read is the result of a query over other reads. A loader runs the query once `landing` has loaded them.
   */
  derived?: {
    /** The columns as the connection returns them, which may be as text. */
    columns: ReadColumn[];
    landing: LoadPlan;
    /** Set if the loader runs the query in a temporary DuckDB of its own, in place of the connection. */
    own?: { memoryLimit?: string };
  };
  /** Set if the planner has staged the rows, to a name that keeps them apart from those of another attempt. */
  stagedAs?: string;
  /** What is passed to the source's `acknowledge` once every commit is done. */
  receipt?: Json;
  /**
   * How the read can see the source at the same instant as others: by a snapshot that sessions share, or in one
   * session.
   */
  snapshot?: 'shared' | 'session';
  /**
   * Set if the read ends at a position in the source's log, which `fixInstant` gives. With `changes` it also reads that
   * log.
   */
  log?: 'position' | 'changes';
  /** Set if a comparison with the target chooses the keys. Each staged row then ends in a `change` and a `place`. */
  choice?: KeyChoice;
  /** Set on a read of changes if, should the log not name them all, a new plan can find them by a comparison. */
  mayCompareInstead?: true;
}

export interface Partition {
  label: string;
  /** Says which rows the partition has. Only the source interprets it. */
  slice: Json;
}

/** Loads that one transaction applies. */
export interface CommitPlan {
  connection: string;
  loads: LoadPlan[];
  /** The run's loads that have no rows to apply. The other loads must not change their tables through a cascade. */
  idle?: LoadPlan[];
  /** Set if the commit is never applied, because its work tables only feed a query. */
  landsOnly?: true;
  /** The most ingests that may run at once. */
  sessions?: number;
  /** Whether an ingest may begin while its partition is being extracted. */
  ingestsEarly?: boolean;
}

export interface LoadPlan {
  /** Index into the run's destinations. By default the first. */
  destination?: number;
  /** Names the mapping and the target table. */
  stateKey: StateKey;
  expectedVersion: number;
  /** Whether the commit adds the table's id to `nextState`. A new table has none before then. */
  recordsTableId?: boolean;
  nextState: StateContent;
  /** The first input holds the rows to load, unless it only feeds a query, as all further inputs do. */
  inputs: LoadInput[];
  /**
   * A query that fills the first input from the others, inside the transaction. The load fails if a value in one of the
   * `checked` columns would be rounded.
   */
  fill?: { query: Query; columns: Column[]; checked: number[] };
  templates?: Omit<Templates, 'step'>;
  /** How each loaded column of the target comes from the inputs. */
  transform: LoadedColumn[];
  rules: LoadRules;
  key: LoadKey;
  /** The target's columns that Millrace fills. */
  managedColumns: Partial<Record<ManagedColumn, Column>>;
  tableChange: TableChange;
  /** The mapping's `options.disableTargetDdl`. */
  keepsDefinition?: boolean;
  /** What is removed from the target before the rules are applied. */
  emptying: Emptying | null;
  /** A SQL condition on the target. Rows outside it never count as absent from the source. */
  scope?: string;
  /** Set if a comparison chose the rows. It names the target's rows that must go by their places. */
  places?: TargetPlaces;
  /** Other tables inherit from the target, and their rows are left alone. */
  ownRowsOnly?: boolean;
  /** Set if the load must fail with this message instead of applying `rules.ifAbsent` to any row. */
  refusesAbsent?: string;
  /** No later run reads a row that takes effect before `settledBefore`, a timestamp. */
  scd?: { effectiveColumn?: string; overwriteAllVersions: boolean; settledBefore?: string };
  rejects: (Omit<RejectSettings, 'table'> & { table: TableName }) | null;
  preSql: string[];
  postSql: string[];
  /** What becomes of the row hashes that earlier runs recorded. `recount` keeps all but the `tie` hashes. */
  oldHashes: 'keep' | 'recount' | 'drop';
  /** Set if a load that inserts can tell which rows the target has. */
  recognition?: Recognition;
  /**
   * Set if the load must keep up the sample of rows by which lost rows are detected. With `addsRows`, it puts its own
   * changes into the sample.
   */
  watch?: { generation: number; addsRows: boolean; hasNoSample?: boolean };
  /** The target's columns that must keep no value from before this run, since their mask is new. */
  unmasked?: string[];
  failIfEmpty: boolean;
  /** Set if the load has no work to do when no row is read. It then writes its state, or nothing at all. */
  whenIdle?: 'write state' | 'skip';
  /** Whether the target could copy chunks straight into this table. See `mayLoadDirectly`. */
  tableTakesChunks?: boolean;
  /** Set for a follower's batch, whose work table is used again and which the ledger does not record. */
  isBatch?: true;
  /** Set if the plan has the loads of several runs, to this load's run and that run's own warnings. */
  run?: { id: string; warnings: string[] };
  /** Set if the loads of several plans commit together, to the run id under which the ledger records this load. */
  ledgerId?: string;
  /** The wildcard that the mapping came from. Its tables have no order among themselves. */
  wildcard?: string;
  /** What the load puts into the target's origin column, if it has one. */
  origin?: string;
  batchSize?: number;
  /** Whether the load type makes the table anew on every run. */
  replaces?: true;
  /** The mapping's `target.file`. */
  file?: FileSettings;
}

/** Says how to find a source row among the target's own rows. All names are those of the target's columns. */
export interface Recognition {
  /** A source row is already in the target if a row there has the same values in these columns. */
  columns: string[];
  rows: 'unrecorded' | 'all';
  /** The subset of `columns` that stays the same when a row is edited. */
  identity?: string[];
  /**
   * Set if nothing identifies a row, so that a target row with the same cursor may be this row, edited on either side.
   */
  cursor?: string[];
}

export type ManagedColumn =
  'inserted' | 'updated' | 'deleted' | 'changeType' | 'validFrom' | 'validTo' | 'current' | 'surrogate';

export type Emptying = (
  { by: 'truncate' } | { by: 'delete'; scope?: string; span?: CursorSpan & { column: Column } }
) & {
  /** Whether the run reads only part of the source, which may so still have some of the rows that are removed. */
  readsPart?: boolean;
};

export interface LoadedColumn {
  input: number;
  /** Index into that input's columns. */
  column: number;
  /** The target column, as it is after the table change. */
  target: Column;
  insert: boolean;
  /** What a changed value does to an existing row. Under `scd2`, `update` makes a new version. */
  onChange: 'update' | 'overwrite' | 'ignore';
  required: boolean;
  /** Set if the target computes the value. */
  expression?: TargetExpression;
  tags?: string[];
  /** The title and the width apply only to a target that is a file. */
  title?: string;
  width?: number;
}

/**
 * SQL, split at its references to input columns and to the target's present values. Where `inSum` is set, a NULL total
 * and the present value of a new row count as 0.
 */
export type TargetExpression<Present = Column> = (
  string | { column: number; inSum?: boolean } | { present: Present; inSum: boolean }
)[];

export interface LoadKey {
  /** The key columns by their names in the target. The list is empty if there is no key. */
  columns: string[];
  /** Whether the source guarantees that no key comes twice in one run. */
  unique: boolean;
}

export interface TableIndex {
  kind: 'primary key' | 'index';
  columns: string[];
}

export type TableChange =
  | { kind: 'create'; columns: Column[]; index: TableIndex | null; dropFirst: boolean }
  | { kind: 'alter'; add: Column[]; widen: Column[] };

/** Whether a column's new value is a sum with its present one, so that every source row counts. */
export function addsToPresentValues({ transform }: LoadPlan): boolean {
  return transform.some(({ expression = [] }) =>
    expression.some((part) => typeof part === 'object' && 'present' in part && part.inSum),
  );
}

/** Returns the inputs of the commit that a read's rows go to, each with its load. */
export function inputsOf({ loads }: Pick<CommitPlan, 'loads'>, read: number): { load: LoadPlan; input: LoadInput }[] {
  return loads.flatMap((load) => load.inputs.filter((input) => input.read === read).map((input) => ({ load, input })));
}

/** Whether the mapping's state, among these, is the one that this load writes. */
export function hasMovedState({ stateKey, expectedVersion, nextState }: LoadPlan, states: State[]): boolean {
  const state = states.find(({ mapping }) => mapping === stateKey.mapping);
  return state?.version === expectedVersion + 1 && isSameState(contentOf(state), nextState);
}
