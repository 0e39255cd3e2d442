import type {
  ChunkFormat,
  Column,
  ColumnTraits,
  DirectRows,
  EarlyChunk,
  IndexPart,
  ListedTable,
  SessionSharer,
  StructureDescriber,
  TableId,
  TableName,
  TableVersion,
  TraitsRequest,
} from '#model';
import type { ChunkDestination, Dialect, Row, WorkTable } from '#sql';
import type { ChangeTable } from './change-table.js';
import type { DescribedRelation } from './described-relation.js';
import type { LateCommits } from './late-commits.js';
import type { TableActivity } from './table-activity.js';
import type { TargetFeatures } from './target-features.js';

/** What a database's driver must do for `SqlSource` and `SqlTarget`. It throws only MillraceErrors. */
export interface Session extends Partial<SessionSharer> {
  readonly dialect: Dialect;
  readonly catalog: Catalog;
  readonly activity?: TableActivity;
  /** Runs a query. Values are returned as text, so none is ever rounded by a JavaScript number or Date. */
  query(sql: string): Promise<Row[]>;
  /** Runs a statement, and returns how many rows it changed. */
  execute(sql: string): Promise<number>;
  /** Runs several statements in one round trip, and returns the result of each. */
  runAll?(statements: string[]): Promise<StatementResult[]>;
  /**
   * Begins or ends a transaction, for a driver that does this through its API instead of with statements. Outside a
   * transaction, each statement commits.
   */
  transact?(step: TransactionStep): Promise<void>;
  /** Closes the session, and rolls back an open transaction. It may be called twice. */
  close(): Promise<void>;
}

export interface StatementResult {
  rows: Row[];
  /** How many rows the statement changed. */
  count: number;
}

export type TransactionStep = 'BEGIN' | 'COMMIT' | 'ROLLBACK';

export interface ReadingSession extends Session, Partial<StructureDescriber> {
  readonly formats: ChunkFormat[];
  readonly changeTable?: ChangeTable;
  /** Keeps the tables that `from` reads from being altered, until the session closes. */
  pin?(from: string): Promise<void>;
  /** Sets whether later reads fail if the database would hide rows from them. */
  refuseHiddenRows?(refuses: boolean): Promise<void>;
  /** Absent if the database cannot give several statements the same snapshot. */
  readonly snapshots?: Snapshots;
  /** Returns a text that changes whenever the types of the query's columns do. */
  shapeOf?(query: string): Promise<string>;
  /** Yields `rows` while the query's tables are locked. Fails if the query no longer has the planned `shape`. */
  guardRead?(query: string, shape: string | undefined, rows: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array>;
  /**
   * Partitions a table by physical location, which takes no scan to plan or to read. Returns null if that is not
   * possible.
   */
  storagePartitions?(table: Required<TableName>, count: number): Promise<{ label: string; slice: string }[] | null>;
  copyOut(query: CopyQuery): AsyncIterable<Uint8Array>;
  /** If this is absent, a run's upper bound counts as settled, and the worker's own clock and time zone are used. */
  readonly lateCommits?: LateCommits;
  /** Spells a type as `tableColumns` does, or returns undefined if there is none. By default a cast finds out. */
  spellType?(typeName: string): Promise<string | undefined>;
  traitsOf?(source: DescribedRelation, request: TraitsRequest): Promise<Map<string, ColumnTraits>>;
  /** Returns warnings about the values that `copyOut` could not deliver unchanged, as `Source.takeWarnings` does. */
  takeWarnings?(): Record<string, number>;
  /** Scans for the same warnings, for a preview. */
  foreseeWarnings?(query: Pick<CopyQuery, 'columns' | 'from'>): Promise<string[]>;
}

export interface Snapshots {
  /**
   * Exports a snapshot of what these `FROM` clauses return now. Returns its name for other sessions, or null if there
   * is none.
   */
  share?(froms: string[]): Promise<string | null>;
  /** Set if `share` always succeeds, so that planning need not try it. */
  readonly alwaysShares?: true;
  /** Makes all later reads of this session see the named snapshot, or the present moment if it is null. */
  hold?(snapshot: string | null, froms: string[]): Promise<void>;
}

export interface CopyQuery {
  columns: { expression: string; column: Column }[];
  from: string;
  format: ChunkFormat;
  snapshot: string | null;
  /** The table's name, for error messages. It is absent for a query. */
  table?: string;
}

export interface WritingSession extends Session, TargetFeatures {
  /** Loads a chunk into the work table, and returns the number of rows. */
  copyIn(table: WorkTable, chunk: EarlyChunk): Promise<number>;
  /** Loads several chunks, for a database in which one large statement is faster than a `copyIn` of each. */
  copyAll?(table: WorkTable, chunks: EarlyChunk[]): Promise<number>;
  /** Loads chunks in one statement as they come. No other statement can run meanwhile. */
  copyStream?(table: WorkTable, format: ChunkFormat, chunks: AsyncIterable<EarlyChunk>): Promise<number>;
  /** Absent if rows always go through a work table. */
  readonly directLoads?: DirectLoads;
  /** Locks the table for the rest of the transaction, or returns false if another session is using it. */
  tryLock?(table: string): Promise<boolean>;
  /**
   * Sets whether the server ends this session when it is idle, for a server with no separate limit for idling in a
   * transaction.
   */
  limitIdleTime?(limited: boolean): Promise<void>;
  /**
   * Keeps other loaders away from the table while `action` runs, even across transactions. A database in which DDL
   * commits needs this.
   */
  exclusively?<T>(table: Required<TableName>, action: () => Promise<T>): Promise<T>;
}

/** Copies chunks straight into a target table, inside the transaction that commits them. */
export interface DirectLoads {
  /** Whether that suits the table. */
  suits(access: TableAccess | undefined, isNew: boolean): boolean;
  /** Fills the table, which this load has created or truncated, and returns the number of rows. */
  fill(table: Required<TableName>, into: ChunkDestination, rows: DirectRows): Promise<number>;
}

export interface Catalog {
  /** Tells this database from any other, whatever address it is reached by. */
  identity(): Promise<string>;
  /**
   * Returns an id of the server that survives a restart, for a database whose `identity` can be the same on two
   * servers.
   */
  serverId?(): Promise<string>;
  /**
   * Returns a text that is equal for two connections only if they reach the very same database now, and not a copy of
   * it.
   */
  location(): Promise<string>;
  /** Returns the schemas in which an unqualified name is looked up. New tables go to the first. */
  searchPath(): Promise<string[]>;
  schemas(): Promise<string[]>;
  /** Lists the schema's tables and views. With `prefixes`, it may leave out the names that begin with none of them. */
  tables(schema: string, prefixes?: string[]): Promise<string[]>;
  /**
   * Lists the schema's tables and views with their kinds, for a database whose `information_schema` does not tell them
   * apart as a user would.
   */
  relations?(schema: string): Promise<Pick<ListedTable, 'name' | 'kind'>[]>;
  /** Lists the tables and views of many schemas in one query. */
  relationsIn?(schemas: string[]): Promise<SchemaRelation[]>;
  /** Lists the schemas that a pattern may match, if those are more than `ownSchemas`. */
  userSchemas?(): Promise<string[]>;
  /** Lists this database's schemas, if `schemas` also includes those of other databases. */
  ownSchemas?(): Promise<string[]>;
  /** Returns a query for the schema, the name and the estimated number of rows of each table in these schemas. */
  rowEstimatesQuery?(schemas: string[]): string;
  /** Fails if the login may not see all of the schema, for a database that hides what a login has no right to. */
  requireWholeList?(schema: string): Promise<void>;
  /** Fails if the login may not make tables in the schema, or may not load those of `existing`. It changes nothing. */
  checkRights?(schema: string, existing: string[]): Promise<void>;
  /** Returns the table's columns, or null if there is no such table. */
  tableColumns(table: Required<TableName>): Promise<Column[] | null>;
  queryColumns(sql: string): Promise<Column[]>;
  /** Returns the table's keys and indexes. With `ownRowsOnly`, tables that inherit from it are disregarded. */
  keys(table: Required<TableName>, ownRowsOnly?: boolean): Promise<TableKeys>;
  /** Returns the table's id, for a database in which DDL does not change it. */
  tableId?(table: Required<TableName>): Promise<TableId | undefined>;
  /** Returns the parts of the table's version that the catalogue has. */
  tableVersion?(table: Required<TableName>): Promise<Partial<TableVersion>>;
  /** Describes inheritance and access restrictions, for a database that has them. */
  access?(table: Required<TableName>): Promise<TableAccess>;
}

export type SchemaRelation = { schema: string } & Pick<ListedTable, 'name' | 'kind' | 'descendants' | 'ofExtension'>;

export interface TableAccess {
  /** Whether row-level security applies to this login. */
  hidesRows: boolean;
  /** Whether other tables inherit from it. Partitions do not count. */
  isInherited: boolean;
  /** Whether this login could fill it with `DirectLoads`. */
  takesChunks?: boolean;
  /** Its size on disk, if `storagePartitions` can divide it without reading any part twice. */
  divisibleBytes?: number;
  /** As in `PreparedRead`. */
  isSmall?: boolean;
  /** The columns that this login may not select. */
  unreadable: string[];
}

export interface TableKeys {
  primaryKey: string[];
  /** The first column of each index. */
  indexed: string[];
  /** The columns of each primary key or unique constraint, by its name. */
  constraints: Record<string, string[]>;
  /** The parts of each index, for a database that limits the size of an index. */
  indexes?: IndexPart[][];
  /** The tables that this table refers to by a foreign key. */
  joinedTo?: TableName[];
}

/** Builds constraints from rows that each have a constraint's name and one of its columns, in column order. */
export function groupConstraints(rows: Row[]): TableKeys['constraints'] {
  const constraints = new Map<string, string[]>();
  for (const [name, column] of rows)
    constraints.set(String(name), [...(constraints.get(String(name)) ?? []), String(column)]);
  return Object.fromEntries(constraints);
}

/** Returns a condition that the column begins with one of the prefixes, for implementations of `Catalog.tables`. */
export function beginsWithAny(dialect: Dialect, column: string, prefixes?: string[]): string {
  const patterns = prefixes?.map((prefix) => dialect.literal(`${prefix.replace(/[\\%_]/g, '\\$&')}%`));
  return patterns ? `(${patterns.map((pattern) => `${column} LIKE ${pattern}`).join(' OR ')})` : '1 = 1';
}

/** Runs a query, and returns the first value of every row in which it is not NULL. */
export async function queryTexts(session: Pick<Session, 'query'>, sql: string): Promise<string[]> {
  return (await session.query(sql)).flatMap(([value]) => value ?? []);
}

export function takeStep(session: Session, step: TransactionStep): Promise<unknown> {
  return session.transact?.(step) ?? session.execute(step === 'BEGIN' ? session.dialect.begin() : step);
}

export async function inTransaction<T>(session: Session, action: () => Promise<T>): Promise<T> {
  await takeStep(session, 'BEGIN');
  try {
    const result = await action();
    await takeStep(session, 'COMMIT');
    return result;
  } catch (error) {
    // If this fails too the session is gone, and the database has rolled back by itself.
    await takeStep(session, 'ROLLBACK').catch(() => undefined);
    throw error;
  }
}
