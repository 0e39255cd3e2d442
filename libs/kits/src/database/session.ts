import type { ChunkFormat, Column, EarlyChunk, IndexPart, ListedTable, TableName, TableVersion } from '#model';
import type { Cursor, Dialect, Row, WorkTable } from '#sql';
import type { ChangeTable } from './change-table.js';
import type { DescribedRelation } from './described-relation.js';
import type { Settlement, SettleRequest } from './settlement.js';
import type { SourceClock } from './source-clock.js';
import type { TableActivity } from './table-activity.js';
import type { TargetFeatures } from './target-features.js';

/** What a database's driver must do for `SqlSource` and `SqlTarget`. It throws only MillraceErrors. */
export interface Session {
  readonly dialect: Dialect;
  readonly catalog: Catalog;
  readonly activity?: TableActivity;
  /** Values come as text, so none is ever rounded by a JavaScript number or Date. */
  query(sql: string): Promise<Row[]>;
  /** Returns how many rows it changed. */
  execute(sql: string): Promise<number>;
  /** Where the driver, and no statement, begins and ends a transaction. Outside one, each statement commits. */
  transact?(step: TransactionStep): Promise<void>;
  /** Rolls back what is open. May be called twice. */
  close(): Promise<void>;
}

export type TransactionStep = 'BEGIN' | 'COMMIT' | 'ROLLBACK';

export interface ReadingSession extends Session {
  readonly formats: ChunkFormat[];
  readonly changeTable?: ChangeTable;
  /** Keeps what `from` reads from being altered, until the session closes. */
  pin?(from: string): Promise<void>;
  /** Makes later reads fail if the database would hide rows from them. */
  refuseHiddenRows?(): Promise<void>;
  /** Absent if every statement sees a moment of its own. */
  readonly snapshots?: Snapshots;
  /** Changes when the types that the query gives do. */
  shapeOf?(query: string): Promise<string>;
  /** Gives `rows` while the query's tables are locked. Fails if they no longer give the planned `shape`. */
  guardRead?(query: string, shape: string | undefined, rows: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array>;
  /** Partitions by physical place, which need no scan to make and none to find. Null if there are none. */
  storagePartitions?(table: Required<TableName>, count: number): Promise<{ label: string; slice: string }[] | null>;
  copyOut(query: CopyQuery): AsyncIterable<Uint8Array>;
  /** Finds out how far nothing can still commit. Without it, that is taken to be the bound. Called before the snapshot. */
  settle?(request: SettleRequest): Promise<Settlement>;
  /** Whether the database numbers the cursor in the transaction that writes it, so that `settle` alone is enough. */
  assignsInOrder?(source: DescribedRelation, cursor: Cursor): Promise<boolean>;
  /** The last number that the database has given out for the cursor, if it numbers it and the user may see that. */
  lastAssigned?(source: DescribedRelation, cursor: Cursor): Promise<string | undefined>;
  /** Without it, the worker's own clock and time zone stand in. */
  clock?(): Promise<SourceClock>;
  /** Of values that `copyOut` cannot deliver as they are. */
  readWarnings?(query: Pick<CopyQuery, 'columns' | 'from'>): Promise<string[]>;
}

export interface Snapshots {
  /** A name by which other sessions see what these `FROM` clauses give now, or null if there is none. */
  share?(froms: string[]): Promise<string | null>;
  /** Whether `share` always gives a name, so that planning need not try. */
  readonly alwaysShares?: true;
  /** Makes all later reads of this session see the named snapshot, or else this moment. */
  hold?(snapshot: string | null): Promise<void>;
}

export interface CopyQuery {
  columns: { expression: string; column: Column }[];
  from: string;
  format: ChunkFormat;
  snapshot: string | null;
  /** For messages. A query has none. */
  table?: string;
}

export interface WritingSession extends Session, TargetFeatures {
  /** Returns how many rows it loaded. */
  copyIn(table: WorkTable, chunk: EarlyChunk): Promise<number>;
  /** Where one large statement is faster than a `copyIn` of each. */
  copyAll?(table: WorkTable, chunks: EarlyChunk[]): Promise<number>;
  /** Where others can use a table meanwhile: locks it for the rest of the transaction, unless one of them does. */
  tryLock?(table: string): Promise<boolean>;
  /** Where the server has no limit for idling in a transaction alone: whether it ends this session once idle. */
  limitIdleTime?(limited: boolean): Promise<void>;
  /** Where DDL commits: keeps other loaders from this table, across transactions, while `action` runs. */
  exclusively?<T>(table: Required<TableName>, action: () => Promise<T>): Promise<T>;
}

export interface Catalog {
  /** Tells this database from any other, whatever address it is reached by. */
  identity(): Promise<string>;
  /** Where `identity` is the same on two servers: what tells them apart, and outlasts a restart. */
  serverId?(): Promise<string>;
  /** The same for two connections only if they reach the very same database now, and not a copy of it. */
  location(): Promise<string>;
  /** Where a name without a schema is looked for. New tables go to the first. */
  searchPath(): Promise<string[]>;
  schemas(): Promise<string[]>;
  /** Views too. With `prefixes`, it may leave out those whose names begin with none of them. */
  tables(schema: string, prefixes?: string[]): Promise<string[]>;
  /** Where the standard `information_schema` does not tell tables from views as a user would. */
  relations?(schema: string): Promise<Pick<ListedTable, 'name' | 'kind'>[]>;
  /** The same for many schemas at once. */
  relationsIn?(schemas: string[]): Promise<SchemaRelation[]>;
  /** Those that a pattern may match, where that is more than `ownSchemas`. */
  userSchemas?(): Promise<string[]>;
  /** Where `schemas` also has those of other databases. */
  ownSchemas?(): Promise<string[]>;
  /** Null if there is no such table. */
  tableColumns(table: Required<TableName>): Promise<Column[] | null>;
  queryColumns(sql: string): Promise<Column[]>;
  /** With `ownRowsOnly`, of the table without those that inherit from it. */
  keys(table: Required<TableName>, ownRowsOnly?: boolean): Promise<TableKeys>;
  /** As much of it as the catalogue tells. */
  tableVersion?(table: Required<TableName>): Promise<Partial<TableVersion>>;
  /** Where a table's rows and columns are not simply all its own and all readable. */
  access?(table: Required<TableName>): Promise<TableAccess>;
}

export type SchemaRelation = { schema: string } & Pick<ListedTable, 'name' | 'kind' | 'descendants'>;

export interface TableAccess {
  /** Whether row-level security applies to this login. */
  hidesRows: boolean;
  /** Whether other tables inherit from it. Partitions do not count. */
  isInherited: boolean;
  /** The columns that this login may not select. */
  unreadable: string[];
}

export interface TableKeys {
  primaryKey: string[];
  /** The first column of each index. */
  indexed: string[];
  /** The columns of each primary key or unique constraint, by its name. */
  constraints: Record<string, string[]>;
  /** Where the size of an index is limited. */
  indexes?: IndexPart[][];
  /** The tables that it refers to by a foreign key. */
  joinedTo?: TableName[];
}

/** From rows of a constraint's name and one of its columns, in order. */
export function groupConstraints(rows: Row[]): TableKeys['constraints'] {
  const constraints = new Map<string, string[]>();
  for (const [name, column] of rows)
    constraints.set(String(name), [...(constraints.get(String(name)) ?? []), String(column)]);
  return Object.fromEntries(constraints);
}

/** For `Catalog.tables`: a condition on the column that has the tables' names. */
export function beginsWithAny(dialect: Dialect, column: string, prefixes?: string[]): string {
  const patterns = prefixes?.map((prefix) => dialect.literal(`${prefix.replace(/[\\%_]/g, '\\$&')}%`));
  return patterns ? `(${patterns.map((pattern) => `${column} LIKE ${pattern}`).join(' OR ')})` : '1 = 1';
}

/** The first value of every row. */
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
