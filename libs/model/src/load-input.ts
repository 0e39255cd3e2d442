import type { Column, ColumnType, ValueLimits } from './column.js';
import type { MaskMethod } from './config/columns.js';

/**
 * Beside the data, an incremental read carries each row's `cursor` value, and up to two row hashes: hashes that identify
 * the row. It has a `repeat` row hash if an earlier run may have delivered it, and a `record` row hash if a later one may.
 * Its `identity` row hash stays when its other values are edited, so it is no new row unless more rows have that row hash.
 * Where nothing identifies rows, the `tie` row hash of the cursor alone does that. It is stored with a negative count.
 * It is `unrecorded` if it may have been delivered although no row hash of it was kept. `copy` numbers identical rows.
 * A row with a `fault` could not be read: that column holds an `Unreadable` as JSON, and all others are NULL.
 * A row of a change feed has a `change`, which is `D` if its key was deleted; it then needs no other value.
 * One whose `change` is `T` is no row: it says that the read has every row, and that all other keys were deleted.
 */
export interface ReadColumn extends Column {
  role: 'data' | 'cursor' | 'repeat' | 'record' | 'identity' | 'tie' | 'unrecorded' | 'copy' | 'change' | 'fault';
  /** The extractor applies it, with the secret from the mapping. */
  mask?: MaskMethod;
}

export interface Unreadable {
  reason: string;
  values: Record<string, string>;
}

/**
 * The `cursor` of a row from a log is the number of its batch, negated for a delete. Where a row's key was changed, the
 * row and the delete of its old key share a number of their own instead, from this one up.
 */
export const FIRST_KEY_CHANGE = 500_000_000;

export interface LoadInput {
  /** Index into the plan's reads. */
  read: number;
  workTable: string;
  /** The read's columns, in order, with the types that they have in the work table: those of the target. */
  columns: ReadColumn[];
  /** The target has no number wide enough for the cursor. */
  cursorIsNumberAsText: boolean;
  valueChecks: ValueCheck[];
  /** Whether a row that fails a value check is loaded as rejected, instead of failing the run. */
  setsAside: boolean;
  /** For a query to read. If that leaves out the rows that were delivered before, the load records their row hashes. */
  landed?: { recordsHashes: boolean };
}

/** A column whose values may not all fit the target. */
export interface ValueCheck {
  /** Index into the input's columns. */
  column: number;
  from: ColumnType;
  limits: ValueLimits;
  /** Whether each value is looked at. Otherwise the target refuses by itself, and the value check only finds out why. */
  always: boolean;
  /** The type that would hold every value, where the target cannot give it to the column in place. */
  needs?: string;
  /** Set if the column's type was chosen by its values, so that a new plan could choose one that a misfit does fit. */
  sizing?: { key: string; mayBecomeText: boolean };
  /** Whether Millrace chose the column's type in an earlier run, and would choose another for a new table. */
  isSized?: boolean;
}
