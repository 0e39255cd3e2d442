import type { Socket } from 'node:net';

// A `Place` is where an event lies in a log, in a form that only that log's connector interprets.

/** The values of a row's key, or null if the log does not contain them. */
export type Key = string[] | null;

/** Receives the changes of a log, in the order of their commits. */
export interface LogSink<Place> {
  /**
   * `table` is an index into the tapped tables. An insert has no key before, and a delete none after. A key of null
   * means that rows have changed which the log does not name.
   */
  change(table: number, before: Key | undefined, after: Key | undefined, place: Place): void;
  /** Says that every change before the place has been delivered. */
  reach(place: Place): void;
  fail(error: Error): void;
}

/** An open connection on which a database sends its log. Reading it moves no position in the source. */
export interface LogTap {
  readonly socket: Socket;
  /** Asks the server to say how far it has got, for a server that does not say so after each event. */
  askForProgress?(): void;
  /** Lets the server discard the log before the position, as far as this connection holds it back. */
  confirm?(position: string): void;
  close(): Promise<void>;
}

/** The end of a batch: the part of the log that a snapshot can see. */
export interface Boundary<Place> {
  /** Whether the snapshot sees no change at or after the place. */
  isPast(place: Place): boolean;
  /** Whether the snapshot certainly sees the change at this place, which is not past the boundary. */
  isSettled(place: Place): boolean;
}

export interface BatchBoundary<Place> extends Boundary<Place> {
  /** The position to store, which lies before every change that is not settled, with its sealed history. */
  position(firstUnsettled: Place | undefined): Promise<{ watermark: string; history: string }>;
}
