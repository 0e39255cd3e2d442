import { EventEmitter, once } from 'node:events';
import { MillraceError } from '#model';
import type { ChangeLog, LogSpan, TappedTable, TouchedKeys } from './change-log.js';
import { KeyBatches } from './key-batches.js';
import type { Boundary, Key, LogSink, LogTap } from './log-tap.js';

/** Roughly the bytes of changes that may wait for a batch. Beyond that, the rest waits in the source's log. */
const MOST_WAITING = 16_000_000;
const BYTES_PER_CHANGE = 200;
const FIRST_ASK_MS = 2;
const LONGEST_ASK_MS = 500;
/** Every log sends heartbeats far more often than this. */
const LONGEST_SILENCE_MS = 60_000;
/** An older server sends none while it passes over a large transaction of other tables. */
const LONGEST_SILENCE_IN_BATCH_MS = 600_000;

interface Change<Place> {
  table: number;
  before: Key | undefined;
  after: Key | undefined;
  place: Place;
}

/** Reads a log without a break, and divides its changes among the snapshots that are taken one after the other. */
export class ChangeQueue<Place> implements LogSink<Place> {
  /** The first change of the latest batch that its snapshot may not have seen. */
  firstUnsettled?: Place;
  private opened?: LogTap;
  private waiting: Change<Place>[] = [];
  private waitingBytes = 0;
  private reached?: Place;
  private batch?: { keys: KeyBatches; boundary: Boundary<Place> };
  private failure?: Error;
  private heard = { bytes: 0, at: Date.now() };
  private readonly events = new EventEmitter();

  private constructor(private readonly tableCount: number) {}

  static async open<Place>(log: ChangeLog<Place>, tables: TappedTable[]): Promise<ChangeQueue<Place>> {
    const queue = new ChangeQueue<Place>(tables.length);
    queue.opened = await log.tap(tables, queue);
    return queue;
  }

  get tap(): LogTap {
    return this.opened as LogTap;
  }

  change(table: number, before: Key | undefined, after: Key | undefined, place: Place): void {
    this.reach(place);
    const { batch } = this;
    if (!batch) {
      this.setAside({ table, before, after, place });
      // The socket is paused on every call, since a driver may resume it for its own reasons.
      if (this.waitingBytes > MOST_WAITING) this.opened?.socket.pause();
      return;
    }
    batch.keys.add(table, before, after);
    if (!batch.boundary.isSettled(place)) this.repeatLater({ table, before, after, place });
    if (batch.keys.hasAll) this.endBatch();
  }

  reach(place: Place): void {
    this.reached = place;
    if (this.batch?.boundary.isPast(place)) this.endBatch();
  }

  fail(error: Error): void {
    this.failure ??= error;
    this.batch?.keys.fail(error);
    this.events.emit('change');
  }

  async waitForChange(ms: number, signal: AbortSignal): Promise<boolean> {
    if (this.waiting.length === 0 && !this.failure && !signal.aborted) {
      const timer = setTimeout(() => this.events.emit('change'), ms);
      await once(this.events, 'change', { signal }).catch(() => undefined);
      clearTimeout(timer);
    }
    if (this.waiting.length === 0) this.requireHeartbeat(LONGEST_SILENCE_MS);
    if (this.failure) throw this.failure;
    return this.waiting.length > 0;
  }

  /** Yields the keys of every change before the boundary that no earlier batch has certainly seen. */
  async *keysBefore(boundary: Boundary<Place>): AsyncGenerator<TouchedKeys> {
    if (this.failure) throw this.failure;
    const { waiting, reached, tap } = this;
    const keys = new KeyBatches(tap.socket, this.tableCount);
    [this.batch, this.waiting, this.waitingBytes, this.firstUnsettled] = [{ keys, boundary }, [], 0, undefined];
    for (const { table, before, after, place } of waiting.splice(0)) this.change(table, before, after, place);
    if (reached !== undefined) this.reach(reached);
    let timer: NodeJS.Timeout | undefined;
    const ask = (delayMs: number): void => {
      if (this.batch?.keys !== keys) return;
      tap.askForProgress?.();
      this.requireHeartbeat(LONGEST_SILENCE_IN_BATCH_MS);
      timer = setTimeout(ask, delayMs, Math.min(delayMs * 1.5, LONGEST_ASK_MS)).unref();
    };
    ask(FIRST_ASK_MS);
    try {
      yield* keys;
      if (this.waitingBytes <= MOST_WAITING) tap.socket.resume();
    } finally {
      clearTimeout(timer);
    }
  }

  /** Keeps a change for the next batch too, since this batch may have read its row as it was before. */
  private repeatLater(change: Change<Place>): void {
    this.firstUnsettled ??= change.place;
    this.setAside(change);
    // The batch itself is complete without these, and a new stream reads them again from its position.
    if (this.waitingBytes <= 2 * MOST_WAITING) return;
    this.failure ??= new MillraceError('conflict', 'a large transaction was in the log before its rows could be seen');
    this.waiting = [];
  }

  private setAside(change: Change<Place>): void {
    this.waitingBytes += BYTES_PER_CHANGE + lengthOf(change.before) + lengthOf(change.after);
    if (this.waiting.push(change) === 1) this.events.emit('change');
  }

  private endBatch(): void {
    this.batch?.keys.end();
    this.batch = undefined;
  }

  /** A link that drops packets without closing would otherwise look like a quiet database. */
  private requireHeartbeat(withinMs: number): void {
    const { socket } = this.tap;
    if (socket.bytesRead !== this.heard.bytes || socket.isPaused())
      this.heard = { bytes: socket.bytesRead, at: Date.now() };
    if (Date.now() - this.heard.at < withinMs) return;
    this.fail(new MillraceError('connection_failed', `the server has sent no heartbeat for ${withinMs / 1000} s`));
  }
}

/** Reads the changed keys of all the tables in one pass over a run's span. A key may be in several batches. */
export async function* touchedKeys(log: ChangeLog, tapped: TappedTable[], span: LogSpan): AsyncGenerator<TouchedKeys> {
  const boundary = await log.boundaryOf(span);
  const queue = await ChangeQueue.open(log, tapped);
  try {
    yield* queue.keysBefore(boundary);
  } finally {
    await queue.tap.close();
  }
}

function lengthOf(key: Key | undefined): number {
  return key?.reduce((sum, value) => sum + value.length, 0) ?? 0;
}
