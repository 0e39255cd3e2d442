import type { Column } from './column.js';
import type { TableName } from './names.js';

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

/** How far a source has been read. Only that source interprets it. */
export interface Position {
  kind: 'cursor' | 'log' | 'files' | 'api';
  /** What users see and set: text, with every digit. */
  watermark: string | null;
  detail?: Json;
}

export const STATE_FORMAT = 1;

export interface StateContent {
  format: typeof STATE_FORMAT;
  /** Identifies the source and cursor to which the position belongs. */
  fingerprint: string | null;
  /** The columns that the last run read, under the names that it gave them. */
  columns: Column[] | null;
  /** Those that only earlier runs read, to compare with if they return. */
  formerColumns?: Column[];
  position: Position | null;
  /** What the source learned of its own data, such as how files spell dates. */
  memory?: Json;
  /** Where targets share a change feed: rises with each read of it, and so tells whose position is the oldest. */
  round?: number;
}

export const EMPTY_STATE: StateContent = { format: STATE_FORMAT, fingerprint: null, columns: null, position: null };

export interface StateKey {
  table: TableName;
  mapping: string;
}

/** What a target remembers of one mapping into one table. Every change raises the version. */
export interface State extends StateContent {
  mapping: string;
  version: number;
}
