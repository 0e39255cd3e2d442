import type { ColumnType, ValueLimits } from '#connector-api';

export interface OpenRequest {
  path: string;
  writes: boolean;
  /** Whether statements may open no other file. */
  isConfined: boolean;
}

export interface InsertedColumn {
  /** As SQL. */
  name: string;
  type: ColumnType;
  limits: ValueLimits;
  /** Whether the column keeps numbers as text. */
  hasTextAffinity: boolean;
}

export interface ResultColumn {
  name: string;
  /** Null for an expression, and for a column that has no type. */
  declared: string | null;
}

/** A float keeps any decimal of this many digits. */
export const FLOAT_DIGITS = 15;

/** The field of an INTEGER PRIMARY KEY, whose value lies outside the record. */
export const ROWID = -2;

export interface StoredColumn {
  type: ColumnType;
  /** Its place among the fields of a record. */
  field: number;
  hasRealAffinity: boolean;
  hasDefault: boolean;
}

export interface StoredTable {
  /** Absent where only SQL can give the columns: for a view, a table without rowids, or a virtual column. */
  rootPage?: number;
  columns: StoredColumn[];
}

/** All that the driver's process can be asked to do. It does one thing at a time. */
export interface Requests {
  open(request: OpenRequest): void;
  query(sql: string): (string | null)[][];
  execute(sql: string): number;
  /** Describes a query's result without running it. */
  columnsOf(sql: string): ResultColumn[];
  /** Tells for each column whether the table's pages show that all its values have a usual form of its type. */
  survey(table: StoredTable): Promise<boolean[]>;
  /**
   * Begins a query whose only column is a line of CSV, as a blob. If it reads all of a table, `binary` may name that
   * table, and the rows then come as PostgreSQL's binary COPY data.
   */
  beginRead(sql: string, binary?: StoredTable): void;
  /** Returns the next rows of that query, with text in UTF-8, or null after the last. */
  read(): Uint8Array | null;
  /** Inserts the rows of a CSV chunk, and returns their number. */
  insert(table: string, columns: InsertedColumn[], chunk: Uint8Array): number;
  close(): Promise<void>;
}

export interface Call {
  method: keyof Requests;
  args: unknown[];
}

export interface Failure {
  message: string;
  /** SQLite's extended result code. */
  resultCode?: number;
}

export type Reply = { result: unknown } | { failure: Failure };

/** Begins the message of a failure that names one of Millrace's own error codes, which a space ends. */
export const CODE_PREFIX = 'millrace:';

export const CHANGED_VALUE = 'a value of another type was written during the run';
