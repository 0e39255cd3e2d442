import type {
  Column,
  Incremental,
  Json,
  ListedTable,
  Partition,
  Position,
  PreparedRead,
  ReadRequest,
  SourceDescription,
  SourceSelection,
} from '#model';
import type { Fields } from '#staging';

/** All that a web service adds to `WebSource`. */
export interface WebCatalog {
  tableNames(): Promise<ListedTable['name'][]>;
  table(selection: SourceSelection): Promise<WebTable>;
}

export interface WebTable {
  description: SourceDescription;
  /** Whether no key can come twice in one read. */
  consistent: boolean;
  /** Fails, with those that can, if the column cannot be the cursor. */
  cursor(column: Column): WebCursor;
  /** Into at most `most` parts, which together hold each row once. */
  divide(wanted: Wanted, most: number): Promise<Division>;
  /** In batches, with every value spelled. It may give more than the range or the limit. A null slice is all. */
  rows(wanted: Wanted, slice: Json): AsyncIterable<Fields[]>;
  /** Fails if the service refuses the selection's filter. */
  check?(): Promise<void>;
}

// Type aliases, since interfaces would not count as JSON.
export type Wanted = { columns: string[]; range?: CursorRange; limit?: number };

/** In the spelling of the column's type, which sorts as its values do. Null leaves that end open. */
export type CursorRange = { column: string; from: string | null; to: string | null; withTo: boolean; nulls: boolean };

export interface Division {
  parts: (Partition & { statement: string })[];
  warnings?: string[];
  risks?: string[];
}

export interface WebCursor {
  /** `mayMark` is false if a mark would give a masked value away. */
  advance(request: ReadRequest, incremental: Incremental, mayMark: boolean): Promise<Advance>;
  positionAt(watermark: string, incremental: Incremental): Position;
}

export interface Advance extends Pick<PreparedRead, 'position' | 'span' | 'replacesSpan' | 'warnings' | 'risks'> {
  range: CursorRange;
  marks?: Marking;
  /** Whether rows with a NULL cursor may have been delivered without marks. */
  doubtsNulls?: boolean;
  /** Whether those of earlier runs still count afterwards. */
  keepsMarks?: boolean;
}

export type Marking = {
  /** A load that merges wants any change of a row. One that only inserts must not get a changed row twice. */
  of: 'key' | 'values';
  /** Whether the target has marks to compare with. */
  repeats: boolean;
  /** The next run reads from here. */
  recordFrom: string | null;
};
