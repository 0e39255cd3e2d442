import type { CommitPlan, LoadPlan, Plan, ReadPlan } from './plan.js';
import type { Json, Position } from './state.js';
import type { Chunk, LoadResult } from './target.js';

/** A planned read of changes, and the position in the log from which it goes on. */
export interface FollowedRead {
  read: ReadPlan;
  from: string;
}

/** The role of a source whose log can be read without end, in batches. */
export interface ChangeFollower {
  /** Starts reading the log for all these reads. The stream has sessions of its own, and outlives this one. */
  followChanges(reads: FollowedRead[]): Promise<ChangeStream>;
  /**
   * Reads all that has changed since the stream's last batch, as one snapshot shows it. `take` gets rows of the read
   * with that index, any number of times. After an error the stream must be closed.
   */
  readBatch(
    stream: ChangeStream,
    take: (read: number, rows: AsyncIterable<Uint8Array>) => Promise<void>,
    checksAllTables: boolean,
  ): Promise<ChangeBatch>;
  /** How many bytes of log lie after the position, or null if that is unknown. */
  logBytesAfter(watermark: string): Promise<number | null>;
}

export interface ChangeStream {
  /** Waits at most this long for a change that no batch has read, and tells whether there is one. */
  waitForChange(ms: number, signal: AbortSignal): Promise<boolean>;
  /** Tells the source that this stream will not go back before the position. */
  release(watermark: string): void;
  close(): Promise<void>;
}

export interface ChangeBatch {
  /**
   * The reads that cannot go on under their plans, by index, as after a TRUNCATE or a new column. If there is any, the
   * batch is incomplete and must not be committed.
   */
  outdated: number[];
  /** Where a read stands once the batch is committed, and what to pass to `acknowledge` then. */
  endOf(read: number): { position: Position; receipt?: Json };
}

/**
 * The role of a target that can apply many small batches under one plan. A load's work table, which `prepare` has made,
 * stays for as long as each new version of its state comes from such a batch.
 */
export interface BatchLoader {
  /** Adds the rows to the load's work table. It is not safe to repeat: after an error, the work table is given up. */
  ingestBatch(load: LoadPlan, chunk: Chunk): Promise<void>;
  /**
   * Applies the loads and advances their states in one transaction, and empties the work tables. It writes no ledger
   * row, so only the states tell whether a commit that ended in an error has happened.
   */
  commitBatch(plan: Plan, commit: CommitPlan, rowsByRead: number[]): Promise<LoadResult[]>;
}
