import type { Column } from './column.js';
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
  /** The one instant that audit columns get. */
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
  /** Index into the run's destinations, of one whose masks it has. By default the first. */
  destination?: number;
  /** Set if it is the result of a query over other reads. A loader makes it, once they are in `landing`. */
  derived?: {
    /** As the connection gives them, which may be as text. */
    columns: ReadColumn[];
    landing: LoadPlan;
    /** For a DuckDB that the loader makes for this query alone, in place of the connection. */
    own?: { memoryLimit?: string };
  };
  /** What the source is told once every commit is done. */
  receipt?: Json;
  /** How it can see the source at the same instant as other reads: by a snapshot that sessions share, or in one session. */
  snapshot?: 'shared' | 'session';
  /** Set if it ends at a position in the source's log, which `fixInstant` gives. With `changes` it also reads that log. */
  log?: 'position' | 'changes';
}

export interface Partition {
  label: string;
  /** Only the source interprets it. */
  slice: Json;
}

/** Loads that one transaction applies. */
export interface CommitPlan {
  connection: string;
  loads: LoadPlan[];
  /** Its work tables only feed a query, and it is never applied. */
  landsOnly?: true;
  /** Most ingests at once. */
  sessions?: number;
  /** Whether an ingest may begin while its partition is being extracted. */
  ingestsEarly?: boolean;
}

export interface LoadPlan {
  /** Index into the run's destinations. By default the first. */
  destination?: number;
  /** Names the target table too. */
  stateKey: StateKey;
  expectedVersion: number;
  nextState: StateContent;
  /** The first holds the rows to load, unless it is `landed` like any others. */
  inputs: LoadInput[];
  /** Makes the first input from the others, inside the transaction. The `checked` columns could be rounded. */
  fill?: { query: Query; columns: Column[]; checked: number[] };
  templates?: Omit<Templates, 'step'>;
  /** How each loaded column of the target comes from the inputs. */
  transform: LoadedColumn[];
  rules: LoadRules;
  key: LoadKey;
  /** The target's columns that Millrace fills. */
  own: Partial<Record<OwnColumn, Column>>;
  tableChange: TableChange;
  /** The mapping's `options.disableTargetDdl`. */
  keepsDefinition?: boolean;
  /** What is removed from the target before the rules are applied. */
  emptying: Emptying | null;
  /** A SQL condition on the target. Rows outside it are never absent. */
  scope?: string;
  /** Other tables inherit from the target, and their rows are left alone. */
  ownRowsOnly?: boolean;
  /** Set if the load must fail with this message instead of applying `rules.ifAbsent` to any row. */
  refusesAbsent?: string;
  /** No later run reads a row that takes effect before `settledBefore`, a timestamp. */
  scd?: { effectiveColumn?: string; overwriteAllVersions: boolean; settledBefore?: string };
  rejects: (Omit<RejectSettings, 'table'> & { table: TableName }) | null;
  preSql: string[];
  postSql: string[];
  /** What becomes of the row hashes that earlier runs recorded. `recount` keeps all but the `tie` row hashes. */
  oldHashes: 'keep' | 'recount' | 'drop';
  /** Set if a load that inserts can tell which rows the target has. */
  recognition?: Recognition;
  /** Set if the table's sample of rows must be kept current. With `addsRows`, the load puts its own changes into it. */
  watch?: { generation: number; addsRows: boolean; hasNoSample?: boolean };
  /** The target's columns that must keep no value from before this run, since their mask is new. */
  unmasked?: string[];
  failIfEmpty: boolean;
  /** Set if the load has no work to do when no row is read. It then writes its state, or nothing at all. */
  whenIdle?: 'write state' | 'skip';
  /** Where the loads of a plan are those of several runs: this one's, and its own warnings. */
  run?: { id: string; warnings: string[] };
  /** Where the loads of several plans commit together: the run under which the ledger has this one. */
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

/** All names are the target's. */
export interface Recognition {
  /** A source row is in the target if one there has its values in these. */
  columns: string[];
  rows: 'unrecorded' | 'all';
  /** Those of them that stay when a row is edited. */
  identity?: string[];
  /** Set if nothing identifies a row, so that another one with its cursor may be the same row, edited on either side. */
  cursor?: string[];
}

export type OwnColumn =
  'inserted' | 'updated' | 'deleted' | 'changeType' | 'validFrom' | 'validTo' | 'current' | 'surrogate';

export type Emptying = (
  { by: 'truncate' } | { by: 'delete'; scope?: string; span?: CursorSpan & { column: Column } }
) & {
  /** Whether the source may still have emptied rows that this run does not read. */
  readsPart?: boolean;
};

export interface LoadedColumn {
  input: number;
  /** Index into that input's columns. */
  column: number;
  /** As it is once the table change is made. */
  target: Column;
  insert: boolean;
  /** What a change of the value does to a row that is there. Under `scd2`, `update` makes a new version. */
  onChange: 'update' | 'overwrite' | 'ignore';
  required: boolean;
  /** Set if the target computes the value. */
  expression?: TargetExpression;
  tags?: string[];
  /** For a target that is a file. */
  title?: string;
  width?: number;
}

/** SQL, cut at the input's columns and the target's. `inSum`, a new row's present value and a total of NULL are 0. */
export type TargetExpression<Present = Column> = (
  string | { column: number; inSum?: boolean } | { present: Present; inSum: boolean }
)[];

export interface LoadKey {
  /** Target names. Empty if there is no key. */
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

/** The work tables of the commit that a read's rows go to. */
export function inputsOf({ loads }: Pick<CommitPlan, 'loads'>, read: number): { load: LoadPlan; input: LoadInput }[] {
  return loads.flatMap((load) => load.inputs.filter((input) => input.read === read).map((input) => ({ load, input })));
}

/** Whether the mapping's state, among these, is the one that this load writes. */
export function hasMovedState({ stateKey, expectedVersion, nextState }: LoadPlan, states: State[]): boolean {
  const state = states.find(({ mapping }) => mapping === stateKey.mapping);
  return state?.version === expectedVersion + 1 && isSameState(contentOf(state), nextState);
}
