import type { z } from 'zod';
import type { Incremental, sourceSchema } from './config/mapping-settings.js';
import type { CursorSpan } from './config/run-options.js';
import type { Query } from './query.js';
import type { Json, Position } from './state.js';

/** What a source must know of a run before it can say which columns there are, as a folder of files must. */
export interface SourceUse {
  /** Absent when everything is read. */
  incremental?: Incremental;
  from: Position | null;
  /** Where the mapping stood, if all that it had loaded is to be read again. */
  reloadsUpTo?: Position;
  span?: CursorSpan;
  /** Whether the load comes to no harm from a row that it has had before. */
  idempotent: boolean;
  /** What the last run's description said to remember. */
  memory?: Json;
  /** Source columns that land in text columns, and so must keep their spelling. */
  textColumns: string[];
  /** Names for the columns of `options.fileAudit`. */
  audit?: { name: string; record: string };
  skipBadFiles: boolean;
  normalizeDateTime: boolean;
  /** Whether a row that cannot be read is delivered with a `fault`, instead of failing the run. */
  setsAside: boolean;
}

export type SourceSelection = z.infer<typeof sourceSchema> & {
  use?: SourceUse;
  /** The read must fail if the source would hide rows from it, as row-level security does. */
  needsEveryRow?: boolean;
  /** By which the filter and expressions name the table. */
  alias?: string;
  /** In place of a table or a query. */
  composed?: Query;
};

export function isSliced({ limit, offset }: Pick<SourceSelection, 'limit' | 'offset'>): boolean {
  return limit !== undefined || offset !== undefined;
}
