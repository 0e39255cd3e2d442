import type { Incremental } from './config/mapping-settings.js';
import type { SourceSelection } from './source-selection.js';
import type { Position } from './state.js';

/** A column or an expression. */
export type ValueOrigin = Pick<Incremental, 'column' | 'expression'>;

/** One column of one side of a comparison. Its text is the one spelling of its type. */
export interface ComparedColumn extends ValueOrigin {
  /** What is cut from the end of the text: the zeros of a fraction, or padding. */
  trim?: 'zeros' | 'spaces';
  /** Whether its text, on either side, may be long or hold any character. */
  freeText: boolean;
  inKey: boolean;
  /** Whether its text is listed by itself, and not as part of the row's hash. */
  listed: boolean;
}

/** One side of a comparison. A target is read as any source is. */
export interface ComparedRows {
  side: 'source' | 'target';
  selection: SourceSelection;
  columns: ComparedColumn[];
  /** Tells the rows that count from those that are flagged as deleted, or closed. */
  live?: { column: string; is: 'Y' | 'not Y' | 'not D' | 'null' };
  /** The mapping's `target.scope`. */
  scope?: string;
  /** How far an incremental mapping has loaded. */
  loaded?: { incremental: Incremental; position: Position };
  /** Of rows with one key, those with the highest value of this get rank 1. */
  rankBy?: ValueOrigin;
}

/** A `recent` row is one that the next run reads again. One that is `aside` is past the watermark, or out of scope. */
export type Standing = 'settled' | 'recent' | 'aside';

/** A row's place is the hash of its key in hex, which sorts alike everywhere. A range is a prefix of places. */
export type KeyRanges = string[] | 'all';

export interface RangeChecksum {
  range: string;
  /** Of the rows that are not aside. */
  rows: number;
  checksum: bigint;
  aside: number;
}

/** Equal checksums and hashes mean equal texts, in any two systems. */
export interface RowSet {
  /** For each range of `digits` digits that lies in `within` and holds a row. */
  checksums(within: KeyRanges, digits: number): Promise<RangeChecksum[]>;
  /** CSV as in a chunk, cut anywhere: each row's place, standing, rank and hash, then its listed columns. */
  list(within: KeyRanges): AsyncIterable<Uint8Array>;
  /** What a mapping's `source.filter` or `target.scope` must be, to take only such rows at these places. */
  restriction(places: string[], standings: Standing[]): string;
}
