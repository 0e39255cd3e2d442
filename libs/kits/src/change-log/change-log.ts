import {
  type Column,
  type DroppedFeed,
  type FeedName,
  type FeedUse,
  MillraceError,
  type SourceSlot,
  type TableName,
} from '#model';

export interface FollowedTable {
  table: Required<TableName>;
  /** Other tables inherit from it, and their rows are left out. */
  ownRowsOnly?: boolean;
  key: Column[];
  feed: FeedUse;
}

/** A JSON array, which has for each key the array of its values as text. */
export type KeyList = `[${string}]`;

export interface KeyBatch {
  keys: KeyList;
  /** Those of them that a row has given up, by a delete or for another key. */
  vacated: KeyList;
  /** Set for a batch of changed keys. Each key in its lists then ends in a number, as `FIRST_KEY_CHANGE` describes. */
  numbered?: true;
}

/** `all` ends the keys: rows have changed that the log does not name, as by a TRUNCATE. */
export type Touched = KeyBatch | 'all';

/** `table` is an index into the tables that the log was asked for. */
export interface TouchedKeys {
  table: number;
  keys: Touched;
}

/** How far a reader has been loaded into every target. */
export interface Receipt {
  followed: FollowedTable;
  position: string;
}

export interface LogSpan {
  from: string;
  /** The position that the run will keep. */
  to: string;
  /** How far the log is read: `to`, or as far as the run's snapshot sees. */
  end: string;
}

/** A database's log of changes, which is asked only which keys were touched. Positions are as users see them. */
export interface ChangeLog {
  /** Fails with the setting or the privilege that is missing. Changes nothing. */
  check(followed: FollowedTable): Promise<void>;
  /** What `follow` would make in the source, to show to users. */
  setUpStatements?(followed: FollowedTable): Promise<string[]>;
  /** Makes the source keep the table's changes from now on. Safe to repeat. */
  follow?(followed: FollowedTable): Promise<void>;
  /** The position in its usual spelling. Fails if it is none. */
  parse(position: string): string;
  /** Why the changes since the position cannot be read, if so. */
  whyLost(followed: FollowedTable, position: string): Promise<string | undefined>;
  /** Lists of facts that are only ever added to, unless rows have changed in a way that the log does not show. */
  layout(followed: FollowedTable): Promise<string[][]>;
  /** Kept with a position for `continues`, since a log that is reset or restored comes to the same position again. */
  history(position: string): Promise<string>;
  /** Whether the log before the position is surely the one that was read, and not one written in its place. */
  continues(followed: FollowedTable, position: string, history: string): Promise<boolean>;
  /** Where the log ends now. Changes nothing. */
  end(): Promise<string>;
  /**
   * A position before which every commit is seen by a snapshot that is taken next. A commit is logged a moment before
   * it is seen. Unless `surely`, it may be left to `touchedKeys` to notice that it was not.
   */
  settledPosition(tables: FollowedTable[], surely: boolean): Promise<string>;
  /** One pass for all the tables. It moves no position in the source. A key may be in several lists. */
  touchedKeys(tables: FollowedTable[], span: LogSpan): AsyncIterable<TouchedKeys>;
  /** How `touchedKeys` asks, to show to users. */
  explain(followed: FollowedTable, span: LogSpan): string;
  /** A query that gives the keys in the types of their columns, under these names. */
  keyQuery(followed: FollowedTable, keys: KeyList, names: string[]): string;
  acknowledge?(receipts: Receipt[]): Promise<void>;
  drop?(feed: DroppedFeed): Promise<void>;
  slots?(): Promise<SourceSlot[]>;
  slotName?(feed: FeedName): Promise<string>;
  dropSlot?(name: string): Promise<void>;
}

export function positionLost(position: string, cause: string): MillraceError {
  return new MillraceError(
    'source_changed',
    `the changes since ${position} are unknown, because ${cause}; ` +
      'after "millrace state reset", a run reads the whole table and makes the target equal to it',
  );
}

/** Each is what is wrong and how to mend it. All are told at once, since some take a restart. */
export function refuseUnmet(needs: [unmet: unknown, message: string][]): void {
  const messages = needs.flatMap(([unmet, message]) => (unmet ? [message] : []));
  if (messages.length > 0) throw new MillraceError('invalid_config', `cdc cannot be read: ${messages.join('; ')}`);
}
