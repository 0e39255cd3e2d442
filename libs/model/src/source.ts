import type { FileGrouping, FileReading, ListedTable } from './browsing.js';
import type { ColumnTraits, TraitsRequest } from './column-traits.js';
import type { Column, ColumnType } from './column.js';
import type { ComparedRows, KeyRanges, RowChooser, RowSet } from './comparison.js';
import type { MaskMethod } from './config/columns.js';
import type { Incremental, Split } from './config/mapping-settings.js';
import type { CursorSpan } from './config/run-options.js';
import type { DroppedFeed, FeedName, FeedUse, SourceSlot } from './feed.js';
import type { ChangeFollower } from './following.js';
import type { ReadColumn } from './load-input.js';
import type { ChangeFeed } from './load-types.js';
import type { TableName } from './names.js';
import type { ChunkFormat, LoadPlan, Partition, ReadPlan } from './plan.js';
import type { Reload } from './reload.js';
import type { SessionSharer } from './session-sharing.js';
import type { SourceSelection } from './source-selection.js';
import type { Json, Position, RowChecksum, TableVersion } from './state.js';
import type { StructureDescriber } from './structure.js';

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
    Partial<TypeDescriber>,
    Partial<ChangeReader>,
    Partial<ChangeFollower>,
    Partial<SlotOwner>,
    Partial<StructureDescriber>,
    Partial<RowComparer>,
    Partial<SessionSharer> {
  close(): Promise<void>;
}

/** Required: tells which tables there are, and their columns and keys. */
export interface TableLister {
  /** Lists the tables and views of one schema, or of all the connection's own schemas. */
  list(schema?: string, file?: SourceSelection['file']): Promise<ListedTable[]>;
  /** After `list`, names what lies beside the tables and belongs to none, such as a file of an unknown kind. */
  passedOver?(): string[];
  describe(selection: SourceSelection): Promise<SourceDescription>;
  /** Returns the `joinedTo` of a table's description, and works even for a table that cannot be read. */
  joinedTo?(selection: SourceSelection): Promise<TableName[]>;
  /** Fails if the schema may have tables or columns that this login cannot even see. By default it is the default one. */
  requireWholeList?(schema?: string): Promise<void>;
  /** Returns the product and version of the server, for `millrace doctor`. */
  serverVersion?(): Promise<string | undefined>;
  /** Returns about how many rows each table has, where that is known without reading it. */
  estimateRows?(tables: TableName[]): Promise<(number | undefined)[]>;
}

/** Required: reads a table in partitions, whole or from a cursor. */
export interface TableReader {
  /** Decides what a run will read, and how that is partitioned. */
  prepare(request: ReadRequest): Promise<PreparedRead>;
  /**
   * Streams the partition's rows in the read's format, in pieces of any size. It is safe to repeat, from any process.
   */
  read(read: ReadPlan, partition: Partition): AsyncIterable<Uint8Array>;
  /** Returns the warnings of the read that has just ended, each with its number of values, which partitions add up. */
  takeWarnings?(): Record<string, number>;
  /** Fails if `prepare` would refuse an expression, the cursor or the split. Reads no rows. */
  check?(request: CheckRequest): Promise<void>;
  /**
   * Tells whether rows have changed, without reading them. If it is absent or returns nothing, the rows are scanned.
   */
  checksum?(request: ChecksumRequest): Promise<RowChecksum | undefined>;
  /** Returns the position just after a watermark that a user typed. */
  positionAt?(selection: SourceSelection, incremental: Incremental, watermark: string): Promise<Position>;
}

/** The role of a source that can give several reads the same instant. Such reads have `snapshot` or `log` set. */
export interface SnapshotReader {
  /**
   * Chooses the instant at which the reads see the source. With `shares` that is a snapshot, which lasts until this
   * session is closed. Otherwise the snapshot is left to `readTogether`.
   */
  fixInstant(reads: ReadPlan[], shares: boolean): Promise<FixedRead[]>;
  /** Makes this session serve these reads, one after the other, from one snapshot and one pass over the log. */
  readTogether(reads: ReadPlan[]): Promise<void>;
  /**
   * Adds to positions that `fixInstant` gave how far the source's log has come by now, once their rows have been read.
   * After a restart or a failover, that tells whether the target has seen anything that the source has lost.
   */
  sealPositions?(positions: Position[]): Promise<Position[]>;
}

/** The role of a source with types of its own, which `types` and `target.structure: full` ask about. */
export interface TypeDescriber {
  /** Spells a type as the source's columns have it. Returns undefined if the source has no such type. */
  spellType(selection: SourceSelection, typeName: string): Promise<string | undefined>;
  /** Returns the traits of a table's columns, by their names. */
  traitsOf(selection: SourceSelection, request: TraitsRequest): Promise<Map<string, ColumnTraits>>;
}

/** The role that `millrace browse` and the console need. */
export interface TableBrowser {
  /** Quotes text as a constant in the database's SQL. Only databases have it. */
  literal?(text: string): string;
  /** Streams rows to show to users, as CSV in pieces of any size, with the columns that `describe` gives. */
  scan(request: ScanRequest): AsyncIterable<Uint8Array>;
  /** Tells which table each file falls into with these settings, without opening any. Only sources of files have it. */
  grouping?(file: SourceSelection['file']): Promise<FileGrouping>;
}

/** The role of a source whose connector names `feeds`. The changes themselves come through `prepare` and `read`. */
export interface ChangeReader {
  /** Returns the position in the change feed for a watermark that a user typed. */
  feedPositionAt(selection: SourceSelection, watermark: string): Promise<Position>;
  /** Lets the source discard changes that every target has committed. It is safe to repeat or to skip. */
  acknowledge(receipts: Json[]): Promise<void>;
  /**
   * Removes what the source keeps for one reader, or for all if none is named. The slot is dropped with its last
   * reader.
   */
  dropFeed(feed: DroppedFeed): Promise<void>;
}

/** The role of a source that keeps its log for each reader. */
export interface SlotOwner {
  /** The replication slots of the source's database, whoever made them. */
  slots(): Promise<SourceSlot[]>;
  /** The name that the feed's slot has, or will have. */
  slotName(feed: FeedName): Promise<string | undefined>;
  /** Drops a slot for all its readers, with the publications that Millrace made for it. */
  dropSlot(name: string): Promise<void>;
}

/** The role that `millrace verify` needs, and by which a run loads only the rows that differ. */
export interface RowComparer {
  /** Opens one side of a verification. It lasts as long as this session, or until it has been listed. */
  compare(request: ComparedRows): Promise<RowSet>;
  /** Opens the source's side of a comparison in the read's snapshot, and streams the rows that `choose` asks for. */
  readChosen(read: ReadPlan, request: ComparedRows, choose: RowChooser): AsyncIterable<Uint8Array>;
  /** Makes all that this session reads from now on see the present moment. Returns whether it can. */
  holdSnapshot(): Promise<boolean>;
  /**
   * Lists, as a `RowSet` does and with the status `aside`, the keys that the log names from a position up to the
   * session's snapshot. Fails with `ChangesUnknown` if the log does not name them all. Only a source with a log has it.
   */
  listChanged(request: ComparedRows, since: ChangesSince, within: KeyRanges): AsyncIterable<Uint8Array>;
}

export interface ChangesSince extends Pick<ReadRequest, 'feed' | 'key'> {
  position: Position;
}

export interface SourceDescription {
  /** Identifies the source, whatever address it is reached by. It holds no secret. */
  identity: string;
  /** Equals a target's `location` only if both are the very same table. */
  location?: string;
  /** Set for a database table, with its schema and in the letter case that it has there. */
  table?: TableName | null;
  /** Whether other tables inherit from it. Partitions do not count. */
  isInherited?: boolean;
  /** Other tables inherit from it, and their rows are left out. */
  ownRowsOnly?: boolean;
  columns: Column[];
  primaryKey: string[];
  /** The source does not enforce its keys, so rows may repeat one. */
  keysMayRepeat?: boolean;
  lacksMd5?: true;
  /** The columns of each primary key or unique constraint, by its name. */
  constraints: Record<string, string[]>;
  /** The tables that this one refers to by a foreign key, with their schemas. They may include the table itself. */
  joinedTo?: TableName[];
  /** The columns that this login may not select. */
  unreadable?: string[];
  /** The columns that are known to have another value at each read, as `now()` does. */
  volatile?: string[];
  /** Set only for a table that is read by a cursor. */
  tableVersion?: TableVersion;
  /** Whether the source is a query whose rows depend on the range that it is asked for, as totals do. */
  combinesRange?: boolean;
  /** The column that shows changes, or null if none does. It is set by sources that know this and take no split. */
  bestCursor?: string | null;
  /** The paths of the table's files, if the source is one of files. */
  files?: string[];
  /** How those files were read, to be shown to a user. */
  reading?: FileReading;
  /** What the source wants to remember. It is kept in the state, and passed back in the next run's `use`. */
  memory?: Json;
  /** Warnings about what was unclear in finding the columns. `prepare` repeats them. */
  warnings?: string[];
}

/** A column to read, under the name that it gets. It has one of `sourceColumn` and `expression`. */
export interface ColumnToRead {
  name: string;
  sourceColumn?: string;
  expression?: string;
  mask?: MaskMethod;
}

export interface ScanRequest {
  selection: SourceSelection;
  /** Selects only the rows with this text in this column. */
  only?: { column: string; text: string };
  /** The column to sort by, highest first. */
  descending?: string;
  limit?: number;
}

export interface ChecksumRequest {
  selection: SourceSelection;
  columns: string[];
  /** Asks for `oldestRow`, the row with the lowest cursor. That row is identified by its key, or else by its cursor. */
  oldest?: { by: Incremental; key: string[] };
  previous?: Pick<RowChecksum, 'version' | 'oldestRow'>;
}

export type CheckRequest = Pick<ReadRequest, 'selection' | 'columns' | 'incremental' | 'changes' | 'feed' | 'split'> &
  Partial<Pick<ReadRequest, 'key'>>;

export interface ReadRequest {
  selection: SourceSelection;
  columns: ColumnToRead[];
  /** Absent when everything is read. */
  incremental?: Incremental;
  /**
   * The feed to read, which gives the present row of each `key` that was touched, or a delete. A first read has every
   * row and no `change` column. Later reads have that column, and may repeat a key. After a TRUNCATE they have every
   * row, and one more whose `change` is `T`. With several targets, `from` is the oldest of their positions.
   */
  changes?: ChangeFeed;
  /** Names the slot and the reader. It is required for `cdc`. */
  feed?: FeedUse;
  /** The read's position will not be kept, so nothing may be made or acknowledged in the source. */
  dryRun?: boolean;
  from: Position | null;
  /** A range of the cursor to read in place of the new rows. */
  span?: CursorSpan;
  /** Whether loading a row a second time does no harm. */
  idempotent: boolean;
  /** Whether the target can tell from its own rows that it already has a row, so that no row hash is needed. */
  targetRecognizesRows: boolean;
  /** Whether the load sets bad rows aside, and would do so twice with a row that it gets twice. */
  keepsRejects: boolean;
  /** Whether a row that this read lacks may be in a later one, as with files that replace each other. */
  rowsMayReturn?: boolean;
  /** Whether each row will be joined to others, and so may give several rows, or none until its partner is there. */
  joins?: boolean;
  /** Identifies the secret that keys the row hashes which include a masked value. */
  secretId?: string;
  extractors: number;
  /** Set if the mapping leaves it open: a large read may then have this many partitions, if they cost no guarantee. */
  mostExtractors?: number;
  split?: Split;
  /** The business key, by the source's column names. It is empty if there is none. */
  key: string[];
  /** Whether the connection has a session to spare for holding a snapshot. */
  mayHoldSnapshot: boolean;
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
  /** A narrower type that all its values fit today. A new column gets it if `type` would make that column text. */
  observedType?: ColumnType;
}

/** What a read becomes once its instant is chosen. */
export type FixedRead = Pick<ReadPlan, 'context' | 'receipt'> & { position?: Position };

export interface PreparedRead extends Pick<ReadPlan, 'snapshot' | 'log'> {
  /** The requested columns come first, in their order. */
  columns: ReadColumn[];
  /** The formats that the source can deliver, fastest first. */
  formats: ChunkFormat[];
  context: Json;
  partitions: Partition[];
  /** A description of how each partition is read, to show to users. */
  statements: string[];
  /** Whether all partitions see the source at one moment. */
  consistent: boolean;
  /**
   * Set if the session has fetched the rows of the read's one partition already, to about how many they are. The
   * planner then stages them itself. See `readsWhilePlanning`.
   */
  fetchedRows?: number;
  /** Where the source stands once this read is loaded. */
  position: Position | null;
  /** A cursor value below which no later run reads. */
  floor?: string;
  /** Set if the source's log does not have every change since the position. The run is then planned without one. */
  reload?: Reload;
  /** What to pass to `acknowledge` once the read is committed. */
  receipt?: Json;
  /** The request's span, in the text form of the cursor's type. */
  span?: CursorSpan;
  /** Whether the rows read take the place of all that the target has in `span`, even in a load that merges. */
  replacesSpan?: boolean;
  oldHashes: LoadPlan['oldHashes'];
  sourceIsEmpty: boolean;
  /** Set if the source knows that the table is so small that round trips take longer than its rows. */
  isSmall?: boolean;
  /** Whether the keys of some rows could not be read, so that no key may be treated as absent. */
  incomplete?: boolean;
  warnings: string[];
  /** Ways in which rows could be missed, that no run can notice. */
  risks: string[];
}
