import type { z } from 'zod';
import type { Incremental, sourceSchema } from './config/mapping-settings.js';
import type { CursorSpan } from './config/run-options.js';
import type { Query } from './query.js';
import type { Json, Position } from './state.js';

/** What a source may need to know about a run before it can describe its columns, as a folder of files does. */
export interface SourceUse {
  /** Set if rows will be loaded. A source that must read its rows to describe them may otherwise read a sample. */
  isRun?: true;
  /** Absent when everything is read. */
  incremental?: Incremental;
  from: Position | null;
  /** The mapping's earlier position, if all that it had loaded is to be read again. */
  reloadsUpTo?: Position;
  span?: CursorSpan;
  /** Whether loading a row a second time does no harm. */
  idempotent: boolean;
  /** The `memory` of the last run's description. */
  memory?: Json;
  /** The source columns that the mapping names. A source that has no rows yet may know its columns only by these. */
  namedColumns?: string[];
  /** The source columns that are loaded into text columns, and so must keep their exact text. */
  textColumns: string[];
  /** The source columns that are loaded as they are into columns of numbers, dates or booleans. */
  typedColumns?: { name: string; kind: 'number' | 'date' | 'boolean' }[];
  /** Names for the columns of `options.fileAudit`. */
  audit?: { name: string; record: string };
  skipBadFiles: boolean;
  normalizeDateTime: boolean;
  /** Whether a row that cannot be read is delivered as `unreadable`, instead of failing the run. */
  setsAside: boolean;
  /** The mapping's `rejects.max`. A source may stop once it has met more unreadable rows. */
  maxRejects?: number;
}

export type SourceSelection = z.infer<typeof sourceSchema> & {
  use?: SourceUse;
  /** The read must fail if the source would hide rows from it, as row-level security does. */
  needsEveryRow?: boolean;
  /** The alias by which the filter and expressions name the table. */
  alias?: string;
  /** A join or an aggregate, which is read in place of a table or a query. */
  composed?: Query;
};

export function isSliced({ limit, offset }: Pick<SourceSelection, 'limit' | 'offset'>): boolean {
  return limit !== undefined || offset !== undefined;
}

/** Has a source that finds its columns in its rows look at all rows, and neither at a sample nor at the changes. */
export function withAllRows(selection: SourceSelection): SourceSelection {
  const unused = { idempotent: true, textColumns: [], skipBadFiles: false, normalizeDateTime: false, setsAside: false };
  return { ...selection, use: { ...unused, ...selection.use, isRun: true, from: null } };
}
