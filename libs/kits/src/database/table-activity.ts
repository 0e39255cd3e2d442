import type { TableName } from '#model';

/**
 * What a server's statistics tell of the writes to a table, at no cost in its size. They may be a few seconds behind,
 * so they are trusted only for tables that are too large to look at in every run.
 */
export interface TableActivity {
  /** Returns a text that changes after any write, or null if the server cannot tell. */
  version(table: Required<TableName>): Promise<string | null>;
  /** Records the present moment for `onlyGrewSince`. Returns null if the table is small, or the server cannot tell. */
  checkpoint(table: Required<TableName>): Promise<string | null>;
  /** Whether no row has been removed or changed since the checkpoint. False if that is not known. */
  onlyGrewSince(table: Required<TableName>, checkpoint: string): Promise<boolean>;
}

/** A table of this size is searched in a few hundredths of a second. */
export const SMALL_TABLE_BYTES = 16 * 1024 * 1024;

/** Above this many rows even a checksum is too slow, so a run first asks whether the table was written to at all. */
export const VERSIONED_ROWS = 50_000;
