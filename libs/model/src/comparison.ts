import type { Incremental } from './config/mapping-settings.js';
import type { SourceSelection } from './source-selection.js';
import type { Position } from './state.js';

/** A column or an expression. */
export type ValueOrigin = Pick<Incremental, 'column' | 'expression'>;

/** One column of one side of a comparison. Its values are compared in the canonical text form of their type. */
export interface ComparedColumn extends ValueOrigin {
  /** What is cut from the end of the text: the zeros of a fraction, or padding. */
  trim?: 'zeros' | 'spaces';
  /** Whether its text, on either side, may be long or hold any character. */
  freeText: boolean;
  inKey: boolean;
  /** Whether a listing of rows has this column's text itself, instead of including it in the row's hash. */
  listed: boolean;
}

/** One side of a comparison. A target is read as any source is. */
export interface ComparedRows {
  side: 'source' | 'target';
  selection: SourceSelection;
  columns: ComparedColumn[];
  /** The condition that tells live rows from those that are flagged as deleted and from closed versions. */
  live?: { column: string; is: 'Y' | 'not Y' | 'not D' | 'null' };
  /** The mapping's `target.scope`. */
  scope?: string;
  /** How far an incremental mapping has loaded. */
  loaded?: { incremental: Incremental; position: Position };
  /** Among the rows that share a key, those with the highest value of this column or expression get rank 1. */
  rankBy?: ValueOrigin;
}

/**
 * How a row takes part in a comparison. No later run reads a `settled` row, the next run reads a `recent` row again,
 * and a row that is `aside` is past the watermark or out of scope.
 */
export type RowStatus = 'settled' | 'recent' | 'aside';

/** A row's place is the hash of its key in hex, which sorts alike everywhere. A range is a prefix of places. */
export type KeyRanges = string[] | 'all';

export interface RangeChecksum {
  range: string;
  /** The number of rows that are not aside. */
  rows: number;
  checksum: bigint;
  aside: number;
}

/** The rows of one side of a comparison. Equal checksums and hashes mean equal texts, in any two systems. */
export interface RowSet {
  /** Returns a checksum for each range of `digits` hex digits that lies in `within` and holds a row. */
  checksums(within: KeyRanges, digits: number): Promise<RangeChecksum[]>;
  /** Streams CSV in pieces of any size. Each row has its place, status, rank and hash, and then its listed columns. */
  list(within: KeyRanges): AsyncIterable<Uint8Array>;
  /** Returns a `source.filter` or `target.scope` that selects only the rows with these places and statuses. */
  restriction(places: string[], statuses: RowStatus[]): string;
}
