import type { Column } from './column.js';
import type { ColumnSettings } from './config/columns.js';
import type { JoinKind } from './config/joins.js';
import type { Template } from './config/templates.js';
import type { LoadInput } from './load-input.js';
import type { TableName } from './names.js';
import type { Json, StateKey } from './state.js';

/** A user's SQL, split at the columns that it names. */
export type Expression = (string | ColumnReference)[];

export interface ColumnReference {
  alias: string;
  column: string;
  /** The reference as the user wrote it. Absent if Millrace made the reference. */
  written?: string;
  /** Set if it was written without an alias. None is added, since in a subquery the name may mean another column. */
  bare?: boolean;
  nested?: boolean;
}

/** A join or an aggregate whose names are all resolved. Each database makes its own SQL of it. */
export interface Query {
  entries: QueryEntry[];
  where: Condition[];
  columns: QueryColumn[];
  /** Limits an aggregate to the groups that also come from these entries, which hold the new rows. */
  touchedBy?: { entries: QueryEntry[]; groups: Column[] };
  /** Adds a last column that says, for each key in this feed, whether the key has a row now. */
  changedKeys?: { rows: Rows; key: { inFeed: string; column: string }[]; change: string };
  /** The user's own query around this one. */
  template?: Template;
}

export interface Condition {
  expression: Expression;
  /** The setting that holds the expression, to name in an error. */
  field: string;
}

export interface QueryColumn extends Condition, Pick<ColumnSettings, 'aggregate' | 'tags'> {
  name: string;
}

export interface QueryEntry {
  alias: string;
  rows: Rows;
  join: JoinKind;
  on?: Condition;
}

export type Rows =
  /**
   * A table or a query in the database. If `expected` is set, it stands in for the columns of a table that may not
   * exist yet.
   */
  | {
      kind: 'stored';
      origin: { table: TableName; ownRowsOnly?: boolean } | { query: string };
      filter?: string;
      alias?: string;
      expected?: Column[];
    }
  | { kind: 'step'; query: Query }
  /** The rows of a read that this database has prepared, under these column names. */
  | { kind: 'read'; context: Json; names: string[] }
  /**
   * A work table. `unseenBy` leaves out the rows already delivered to that mapping, and `latestOf` keeps one row per
   * key. A preview has no work table, and gives a `sample` of rows in its place.
   */
  | {
      kind: 'landed';
      schema: string;
      input: LoadInput;
      names: string[];
      unseenBy?: StateKey;
      latestOf?: string[];
      sample?: (string | null)[][];
    }
  | { kind: 'none'; columns: Column[] };

/** A name in a user's SQL that may be a column's. */
export interface SqlName {
  start: number;
  end: number;
  qualifier?: string;
  name: string;
  /** Whether the name is inside a subquery, where it may belong to that subquery's own tables. */
  nested: boolean;
}

/** How a database reads SQL that a user wrote. */
export interface SqlReader {
  namesIn(sql: string): SqlName[];
  /** Finds the calls of these functions that are neither inside another of them nor inside a subquery. */
  callsIn(sql: string, functions: string[]): { start: number; end: number }[];
  enclose(sql: string): string;
  identifier(name: string): string;
  literal(text: string): string;
}

export function referencesIn(expression: Expression): ColumnReference[] {
  return expression.filter((part) => typeof part !== 'string');
}

/** Returns the expression's SQL without its column references. */
export function textOf(expression: Expression): string {
  return expression.filter((part) => typeof part === 'string').join(' ');
}

/** Returns the column reference if the expression consists of nothing else. */
export function soleReference(expression: Expression): ColumnReference | undefined {
  const [first, another] = expression.filter((part) => typeof part !== 'string' || !/^[\s()]*$/.test(part));
  return another === undefined && typeof first === 'object' ? first : undefined;
}

export function conditionsOf({ entries, where, columns }: Query): Condition[] {
  return [...entries.flatMap(({ on }) => on ?? []), ...where, ...columns];
}
