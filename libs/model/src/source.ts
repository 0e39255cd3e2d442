import type { FileGrouping, ListedTable } from './browsing.js';
import type { Column, ColumnType } from './column.js';
import type { ComparedRows, RowSet } from './comparison.js';
import type { MaskMethod } from './config/columns.js';
import type { Incremental, Split } from './config/mapping-settings.js';
import type { CursorSpan } from './config/run-options.js';
import type { DroppedFeed, FeedName, FeedUse, SourceSlot } from './feed.js';
import type { ReadColumn } from './load-input.js';
import type { ChangeFeed } from './load-types.js';
import type { TableName } from './names.js';
import type { ChunkFormat, LoadPlan, Partition, ReadPlan } from './plan.js';
import type { SourceSelection } from './source-selection.js';
import type { Json, Position, RowChecksum, TableVersion } from './state.js';

/**
 * One session on a system that rows are read from. It must list and read tables. It fills each of the other roles only
 * if the system can, and Millrace refuses the commands and load types that need a missing one.
 */
export interface Source
  extends
    TableLister,
    TableReader,
    Partial<SnapshotReader>,
    Partial<TableBrowser>,
    Partial<ChangeReader>,
    Partial<SlotOwner>,
    Partial<RowComparer> {
  close(): Promise<void>;
}

/** Required: tells which tables there are, and their columns and keys. */
export interface TableLister {
  /** The tables and views of one schema, or of all that are the connection's own. */
  list(schema?: string, file?: SourceSelection['file']): Promise<ListedTable[]>;
  describe(selection: SourceSelection): Promise<SourceDescription>;
  /** As a description's `joinedTo`, also for a table that cannot be read. */
  joinedTo?(selection: SourceSelection): Promise<TableName[]>;
}

/** Required: reads a table in partitions, whole or from a cursor. */
export interface TableReader {
  /** Fixes what a run will read. */
  prepare(request: ReadRequest): Promise<PreparedRead>;
  /** The partition's rows in the read's format, cut anywhere. Safe to repeat, from any process. */
  read(read: ReadPlan, partition: Partition): AsyncIterable<Uint8Array>;
  /** Fails if `prepare` would refuse an expression, the cursor or the split. Reads no rows. */
  check?(request: CheckRequest): Promise<void>;
  /** Tells whether rows have changed, without reading them. Where it is absent or gives nothing, they are scanned. */
  checksum?(request: ChecksumRequest): Promise<RowChecksum | undefined>;
  /** The position just after a watermark that a user typed. */
  positionAt?(selection: SourceSelection, incremental: Incremental, watermark: string): Promise<Position>;
}

/** For a source that can show several reads one instant. Its reads say so by their `snapshot` or `log`. */
export interface SnapshotReader {
  /**
   * Chooses the instant at which the reads see the source. With `shares` that is a snapshot, which lasts until this
   * session is closed. Otherwise the snapshot is left to `readTogether`.
   */
  fixInstant(reads: ReadPlan[], shares: boolean): Promise<FixedRead[]>;
  /** Makes this session give these reads, one after the other, from one snapshot and one pass over the log. */
  readTogether(reads: ReadPlan[]): Promise<void>;
}

/** For `millrace browse` and the console. */
export interface TableBrowser {
  /** From a database: the text as a constant in its SQL. */
  literal?(text: string): string;
  /** Rows to show to users, as CSV that is cut anywhere, with the columns that `describe` gives. */
  scan(request: ScanRequest): AsyncIterable<Uint8Array>;
  /** From a source of files: the table that each falls into with these settings. Opens none. */
  grouping?(file: SourceSelection['file']): Promise<FileGrouping>;
}

/** For a source whose connector names `feeds`. The changes themselves come through `prepare` and `read`. */
export interface ChangeReader {
  /** The same in a change feed. */
  feedPositionAt(selection: SourceSelection, watermark: string): Promise<Position>;
  /** Lets go of the changes that reads have delivered, once every target has committed them. Safe to repeat or miss. */
  acknowledge(receipts: Json[]): Promise<void>;
  /** Removes what the source keeps for this reader, or without one for all of the feed's. The last takes the slot along. */
  dropFeed(feed: DroppedFeed): Promise<void>;
}

/** For a source that keeps its log for each reader. */
export interface SlotOwner {
  /** The replication slots of the source's database, whoever made them. */
  slots(): Promise<SourceSlot[]>;
  /** The name that the feed's slot has, or will have. */
  slotName(feed: FeedName): Promise<string | undefined>;
  /** Drops a slot for all its readers, with the publications that Millrace made for it. */
  dropSlot(name: string): Promise<void>;
}

/** For `millrace verify`. */
export interface RowComparer {
  /** One side of a verification. It lasts as long as this session, or until it has been listed. */
  compare(request: ComparedRows): Promise<RowSet>;
}

export interface SourceDescription {
  /** Differs between two sources, but not between two routes to one. Holds no secret. */
  identity: string;
  /** Equal to a target's `location` only if it is that very table. */
  location?: string;
  /** In a database: with its schema, and in the letter case that it has there. */
  table?: TableName | null;
  /** Whether other tables inherit from it. Partitions do not count. */
  isInherited?: boolean;
  /** Other tables inherit from it, and their rows are left out. */
  ownRowsOnly?: boolean;
  columns: Column[];
  primaryKey: string[];
  /** The source does not enforce its keys, so rows may repeat one. */
  keysMayRepeat?: boolean;
  /** The columns of each primary key or unique constraint, by its name. */
  constraints: Record<string, string[]>;
  /** The tables that it refers to by a foreign key, itself included, with their schemas. */
  joinedTo?: TableName[];
  /** The columns that are known to have another value at each read, as `now()` does. */
  volatile?: string[];
  /** Of a table that is read by a cursor. */
  tableVersion?: TableVersion;
  /** It is a query whose rows depend on the range that it is asked for, as totals do. */
  combinesRange?: boolean;
  /** From a source that takes no split, and knows which column tells of changes, or that none does. */
  bestCursor?: string | null;
  /** From a source of files: the paths of the table's files. */
  files?: string[];
  /** Kept in the state, for the next run's `use`. */
  memory?: Json;
  /** What was unclear in finding the columns. `prepare` repeats them. */
  warnings?: string[];
}

/** A column to read, under the name that it gets. It has one of `sourceColumn` and `expression`. */
export interface WantedColumn {
  name: string;
  sourceColumn?: string;
  expression?: string;
  mask?: MaskMethod;
}

export interface ScanRequest {
  selection: SourceSelection;
  /** Only the rows with this text in this column. */
  only?: { column: string; text: string };
  /** A column, highest first. */
  descending?: string;
  limit?: number;
}

export interface ChecksumRequest {
  selection: SourceSelection;
  columns: string[];
  /** Asks for `oldestRow`: the row with the lowest cursor, which is known by its key, or without one by that cursor. */
  oldest?: { by: Incremental; key: string[] };
  previous?: Pick<RowChecksum, 'version' | 'oldestRow'>;
}

export type CheckRequest = Pick<ReadRequest, 'selection' | 'columns' | 'incremental' | 'changes' | 'feed' | 'split'> &
  Partial<Pick<ReadRequest, 'key'>>;

export interface ReadRequest {
  selection: SourceSelection;
  columns: WantedColumn[];
  /** Absent when everything is read. */
  incremental?: Incremental;
  /**
   * Read from this feed, which gives the present row of each `key` that was touched, or a delete. A first read has
   * every row and no `change` column. Later reads have that column, and may repeat a key. After a TRUNCATE they have
   * every row, and one more whose `change` is `T`. With several targets, `from` is the oldest of their positions.
   */
  changes?: ChangeFeed;
  /** Needed for `cdc`. */
  feed?: FeedUse;
  /** The read's position will not be kept, so nothing may be made or acknowledged in the source. */
  dryRun?: boolean;
  from: Position | null;
  /** Read in place of the new range. */
  span?: CursorSpan;
  /** Whether the load comes to no harm from a row that it has had before. */
  idempotent: boolean;
  /** Whether the target can tell from its own rows if it has had a row, which then needs no row hash. */
  targetRecognizesRows: boolean;
  /** Whether the load sets bad rows aside, and would do so twice with a row that it gets twice. */
  keepsRejects: boolean;
  /** A row that this read lacks may be in a later one, as with files that replace each other. */
  rowsMayReturn?: boolean;
  /** Whether each row will be joined to others, and so may give several rows, or none until its partner is there. */
  joins?: boolean;
  /** Changes with the secret by which row hashes that hold a masked value are keyed. */
  secretId?: string;
  extractors: number;
  split?: Split;
  /** The business key in source names; empty if there is none. */
  key: string[];
  /** Whether the connection has a session to spare for holding a snapshot. */
  mayHold: boolean;
  /** Whether other mappings are read from this connection at the same instant. */
  sharesInstant?: boolean;
  /** Whether `sourceIsEmpty` is wanted. */
  probeEmpty: boolean;
  /** Whether a target table is made from this read, so that each column's `observedType` is wanted. */
  probeTypes?: boolean;
  /** Whether `risks` are wanted. */
  probeRisks: boolean;
}

export interface ObservedColumn extends Column {
  /** A narrower type that all its values fit today. A new column gets it where `type` would make that column text. */
  observedType?: ColumnType;
}

/** What a read becomes once its instant is chosen. */
export type FixedRead = Pick<ReadPlan, 'context' | 'receipt'> & { position?: Position };

export interface PreparedRead extends Pick<ReadPlan, 'snapshot' | 'log'> {
  /** The wanted columns come first, in their order. */
  columns: ReadColumn[];
  /** Fastest first. */
  formats: ChunkFormat[];
  context: Json;
  partitions: Partition[];
  /** For each partition, how it is read, to show to users. */
  statements: string[];
  /** Whether all partitions see the source at one moment. */
  consistent: boolean;
  /** Where the source stands once this read is loaded. */
  position: Position | null;
  /** A cursor value below which no later run reads. */
  floor?: string;
  /** For `acknowledge`. */
  receipt?: Json;
  /** The request's span, in the spelling of the cursor's type. */
  span?: CursorSpan;
  /** Whether the rows read take the place of all that the target has in `span`, even in a load that merges. */
  replacesSpan?: boolean;
  oldHashes: LoadPlan['oldHashes'];
  sourceIsEmpty: boolean;
  /** Whether there are rows whose keys could not be read, so that no key can be called absent. */
  incomplete?: boolean;
  warnings: string[];
  /** Ways in which rows could be missed, that no run can notice. */
  risks: string[];
}
