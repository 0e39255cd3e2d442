import {
  ChangesUnknown,
  type Column,
  type DroppedFeed,
  type FeedName,
  type FeedUse,
  MillraceError,
  type SourceSlot,
  type TableName,
} from '#model';
import type { BatchBoundary, Boundary, LogSink, LogTap } from './log-tap.js';

export interface CapturedTable {
  table: Required<TableName>;
  /** Set if other tables inherit from this one and their rows are left out. */
  ownRowsOnly?: boolean;
  key: Column[];
  isPrimaryKey?: boolean;
  feed: FeedUse;
}

export interface TappedTable {
  captured: CapturedTable;
  /** The table's changes before this position are left out. */
  from: string;
  /** The history of this position or of an earlier one, which may help to find it. */
  history?: string;
}

/** A JSON array, which has for each key the array of its values as text. */
export type KeyList = `[${string}]`;

export interface KeyBatch {
  keys: KeyList;
  /** The keys that a row no longer has, because it was deleted or its key changed. */
  vacated: KeyList;
  /** Set for a batch of changed keys. Each key in its lists then ends in a number, as `FIRST_KEY_CHANGE` describes. */
  numbered?: true;
}

/**
 * `all` comes last, and means that rows changed which the log does not name, as after a TRUNCATE.
 */
export type Touched = KeyBatch | 'all';

/** `table` is an index into the tables that the log was asked for. */
export interface TouchedKeys {
  table: number;
  keys: Touched;
}

/** The position up to which a table's changes have been loaded into every target. */
export interface Receipt {
  /** The captured table. The key keeps this name because stored plans contain it. */
  followed: CapturedTable;
  position: string;
}

export interface LogSpan {
  from: string;
  /** The position that the run will store. */
  to: string;
  /** How far the log is read: up to `to`, or as far as the run's snapshot sees. */
  end: string;
}

/**
 * A database's change log, which is used only to find the keys that changed. Positions are in the
 * form that users see.
 */
export interface ChangeLog<Place = unknown> {
  /** Throws an error that names any missing setting or privilege. Changes nothing. */
  check(captured: CapturedTable): Promise<void>;
  /** The statements that `startCapture` would run in the source, to show to users. */
  setUpStatements?(captured: CapturedTable): Promise<string[]>;
  /** Makes the source keep the table's changes from now on. Safe to repeat. */
  startCapture?(captured: CapturedTable): Promise<void>;
  /** Whether no load of the table has been acknowledged since `startCapture` last published it. */
  isCaptureNew?(captured: CapturedTable): Promise<boolean>;
  /** Returns the position in its canonical text form. Throws if the text is not a position. */
  parse(position: string): string | Promise<string>;
  /** Says why the changes since the position cannot be read, or returns undefined if they can. */
  whyLost(captured: CapturedTable, position: string): Promise<string | undefined>;
  /**
   * Lists of facts about the table's structure and storage. The lists only grow, unless rows have
   * changed in a way that the log does not show. There are none if the log since the stored position shows everything.
   */
  layout(captured: CapturedTable, position: string | null): Promise<string[][]>;
  /** Identifies the running server. It changes with a restart or a failover, after which a plan must be made anew. */
  incarnation(): Promise<string>;
  /**
   * Identifies the log's history at the position that `settledPosition` has just returned, for `continues`. A log that
   * is reset, restored or taken over by a replica can reach the same position again with other content.
   */
  history(): Promise<string>;
  /**
   * Extends a history to the present end of the log, once the rows have been read. Their snapshots can be ahead of the
   * position, so a history that is not sealed holds only while its server keeps running. It is returned as it is if
   * that server has gone.
   */
  sealHistory(history: string): Promise<string>;
  /** Whether this is certainly the log that was read before, with every transaction that the target may have seen. */
  continues(captured: CapturedTable, position: string, history: string): Promise<boolean>;
  /** Where the log ends now. Changes nothing. */
  end(): Promise<string>;
  /**
   * Returns a position such that the next snapshot sees every commit before it. This needs a check,
   * because a commit is logged a moment before it becomes visible. If `surely` is false, the check
   * may be left to `boundaryOf`.
   */
  settledPosition(tables: CapturedTable[], surely: boolean): Promise<string>;
  /** Starts sending the changes of all the tables to the sink, in one pass over the log. */
  tap(tables: TappedTable[], sink: LogSink<Place>): Promise<LogTap>;
  /** Returns the boundary of a run's span. The session is in the run's snapshot. */
  boundaryOf(span: LogSpan): Promise<Boundary<Place>>;
  /** Begins a transaction with a snapshot, which waits only briefly for a lock, and returns its boundary. */
  beginBatch(tap: LogTap): Promise<BatchBoundary<Place>>;
  /**
   * Returns a text for each table that changes with any DDL that bears on reading it, in one statement. It is absent
   * if the log itself shows DDL.
   */
  stamps?(tables: CapturedTable[]): Promise<string[]>;
  /** How many bytes of log lie after the position, or null if that is unknown. */
  bytesAfter(position: string): Promise<number | null>;
  /** Describes how `tap` reads the log, to show to users. */
  explain(captured: CapturedTable, span: LogSpan): string;
  /** A query that gives the keys in the types of their columns, under these names. */
  keyQuery(captured: CapturedTable, keys: KeyList, names: string[]): string;
  /** A condition on the table that finds the keys sooner than `keyQuery` does, if there is one. */
  keyCondition?(captured: CapturedTable, keys: KeyList): string | undefined;
  acknowledge?(receipts: Receipt[]): Promise<void>;
  drop?(feed: DroppedFeed): Promise<void>;
  slots?(): Promise<SourceSlot[]>;
  slotName?(feed: FeedName): Promise<string>;
  dropSlot?(name: string): Promise<void>;
}

export function positionLost(position: string, cause: string): ChangesUnknown {
  return new ChangesUnknown({ reason: `the changes since ${position} are unknown, because ${cause}`, isLost: true });
}

/** Throws unless this is the server on which a plan found that the log continues. */
export async function requireIncarnation(log: ChangeLog, planned: string | undefined): Promise<void> {
  if (planned === undefined || planned === (await log.incarnation())) return;
  throw new MillraceError('plan_outdated', 'the source has restarted or failed over since the plan');
}

/**
 * Throws if any requirement is unmet. All are reported at once, since some need a restart of the
 * server.
 */
export function refuseUnmet(needs: [unmet: unknown, message: string][]): void {
  const messages = needs.flatMap(([unmet, message]) => (unmet ? [message] : []));
  if (messages.length > 0) throw new MillraceError('invalid_config', `cdc cannot be read: ${messages.join('; ')}`);
}
