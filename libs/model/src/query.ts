import type { Column } from './column.js';
import type { ColumnSettings } from './config/columns.js';
import type { JoinKind } from './config/joins.js';
import type { Template } from './config/templates.js';
import type { LoadInput } from './load-input.js';
import type { TableName } from './names.js';
import type { Json, StateKey } from './state.js';

/** A user's SQL, cut at the columns that it names. */
export type Expression = (string | ColumnReference)[];

export interface ColumnReference {
  alias: string;
  column: string;
  /** As the user wrote it. Absent if Millrace made the reference. */
  written?: string;
  /** Written without an alias. It stays so, since in a subquery it may mean another column. */
  bare?: boolean;
  nested?: boolean;
}

/** A join or an aggregate whose names are all resolved. Each database makes its own SQL of it. */
export interface Query {
  entries: QueryEntry[];
  where: Condition[];
  columns: QueryColumn[];
  /** Gives only the groups that these entries, which hold the new rows, also make. */
  touchedBy?: { entries: QueryEntry[]; groups: Column[] };
  /** Adds a last column, which says of each key of this feed whether it has a row now. */
  changedKeys?: { rows: Rows; key: { inFeed: string; column: string }[]; change: string };
  /** The user's own query around this one. */
  template?: Template;
}

export interface Condition {
  expression: Expression;
  /** Where the mapping has it, to name in an error. */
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
  /** With `expected` columns, it is described by those, since it may not be there yet. */
  | {
      kind: 'stored';
      origin: { table: TableName; ownRowsOnly?: boolean } | { query: string };
      filter?: string;
      alias?: string;
      expected?: Column[];
    }
  | { kind: 'step'; query: Query }
  /** What a read that this database has prepared would give, under these names. */
  | { kind: 'read'; context: Json; names: string[] }
  /** A work table, less the rows that an earlier run has delivered to `unseenBy`, or with one row for each key in `latestOf`. */
  | { kind: 'landed'; schema: string; input: LoadInput; names: string[]; unseenBy?: StateKey; latestOf?: string[] }
  | { kind: 'none'; columns: Column[] };

/** A name in a user's SQL that may be a column's. */
export interface SqlName {
  start: number;
  end: number;
  qualifier?: string;
  name: string;
  /** Inside a subquery, where it may be that query's own. */
  nested: boolean;
}

/** How a database reads SQL that a user wrote. */
export interface SqlReader {
  namesIn(sql: string): SqlName[];
  /** The calls of these functions that no other of them, and no subquery, holds. */
  callsIn(sql: string, functions: string[]): { start: number; end: number }[];
  enclose(sql: string): string;
  identifier(name: string): string;
  literal(text: string): string;
}

export function referencesIn(expression: Expression): ColumnReference[] {
  return expression.filter((part) => typeof part !== 'string');
}

/** Its SQL without its columns. */
export function textOf(expression: Expression): string {
  return expression.filter((part) => typeof part === 'string').join(' ');
}

/** The column that the expression is, if it is no more than that. */
export function soleReference(expression: Expression): ColumnReference | undefined {
  const [first, another] = expression.filter((part) => typeof part !== 'string' || !/^[\s()]*$/.test(part));
  return another === undefined && typeof first === 'object' ? first : undefined;
}

export function conditionsOf({ entries, where, columns }: Query): Condition[] {
  return [...entries.flatMap(({ on }) => on ?? []), ...where, ...columns];
}
