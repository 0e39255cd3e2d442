import {
  type Column,
  type Incremental,
  type Json,
  type ListedTable,
  type Partition,
  type Position,
  type PreparedRead,
  type ReadRequest,
  requireByName,
  type SourceDescription,
  type SourceSelection,
} from '#model';
import type { Fields } from '#staging';

/** The part of a web source that each service implements. */
export interface WebCatalog {
  tableNames(): Promise<ListedTable['name'][]>;
  table(selection: SourceSelection): Promise<WebTable>;
}

export interface WebTable {
  description: SourceDescription;
  /** Whether no key can come twice in one read. */
  consistent: boolean;
  /**
   * Returns the cursor on a column. If the column cannot be one, the error lists those that can.
   */
  cursor(column: Column): WebCursor;
  /** Divides a read into at most `most` parts, which together hold each row once. */
  divide(wanted: Wanted, most: number): Promise<Division>;
  /**
   * Yields rows in batches, with values in their text form. It may yield rows beyond the range or
   * the limit. A null slice means all rows.
   */
  rows(wanted: Wanted, slice: Json): AsyncIterable<Fields[]>;
  /** Set if describing the table has fetched its rows, to their number. Only this session can then read them. */
  fetchedRows?: number;
  /** Converts a cursor's value to the form of the range's bounds, if that is not its own. */
  cursorKeyOf?(text: string): string | null;
  close?(): Promise<void>;
  /** Fails if the service refuses the selection's filter. */
  check?(): Promise<void>;
}

// Type aliases, since interfaces would not count as JSON.
export type Wanted = { columns: string[]; range?: CursorRange; limit?: number };

/**
 * The bounds are in the text form of the column's type, which sorts as its values do. A null bound
 * is open.
 */
export type CursorRange = { column: string; from: string | null; to: string | null; withTo: boolean; nulls: boolean };

export interface Division {
  parts: (Partition & { statement: string })[];
  warnings?: string[];
  risks?: string[];
}

export interface WebCursor {
  /**
   * Plans the next read. `mayHash` is false if there is no key, or if a row hash would reveal a
   * masked value.
   */
  advance(request: ReadRequest, incremental: Incremental, mayHash: boolean): Promise<Advance>;
  positionAt(watermark: string, incremental: Incremental): Position;
  /** Returns the range that a position has read and that the next run reads again. A comparison needs it. */
  windowOf?(position: Position, incremental: Incremental): CursorRange;
}

export interface Advance extends Pick<PreparedRead, 'position' | 'span' | 'replacesSpan' | 'warnings' | 'risks'> {
  range: CursorRange;
  hashes?: Hashing;
  /** Whether rows with a NULL cursor may have been delivered without row hashes. */
  doubtsNulls?: boolean;
  /** Whether the row hashes of earlier runs remain valid after this one. */
  keepsHashes?: boolean;
}

export type Hashing = {
  /**
   * What the hash covers. A load that merges hashes the values, to get every change. A load that
   * only inserts hashes the key, so that it does not insert a changed row twice.
   */
  of: 'key' | 'values';
  /** Whether the target has row hashes to compare with. */
  repeats: boolean;
  /** The next run reads from this cursor value, so the hashes of rows from here on are recorded. */
  recordFrom: string | null;
};

export function cursorOf(table: WebTable, { column = '' }: Incremental): WebCursor {
  return table.cursor(requireByName('incremental column', column, table.description.columns));
}
