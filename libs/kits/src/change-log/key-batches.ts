import { Readable } from 'node:stream';
import { itemAt } from '#model';
import type { KeyBatch, KeyList, TouchedKeys } from './change-log.js';
import { KeyChanges } from './key-changes.js';
import type { Key } from './log-tap.js';

const MOST_KEYS = 50_000;
/** This is well within the smallest default max_allowed_packet that MySQL has had. */
const MOST_CHARACTERS = 1_000_000;
/** This limit and the next one bound the memory of all tables together. */
const MOST_CHARACTERS_OF_ALL = 4 * MOST_CHARACTERS;
/** A row whose key changes again after this many others is not traced back to its first key. */
const MOST_KEY_CHANGES = 200_000;

interface Pausable {
  pause(): unknown;
  resume(): unknown;
}

/**
 * Collects the keys from a log into batches for each table. The log's socket is paused while a
 * batch is unread.
 */
export class KeyBatches implements AsyncIterable<TouchedKeys> {
  private readonly lists: Readable;
  private readonly tables: TableKeys[];
  /** The tables in which rows have changed that the log does not name. */
  private readonly whole = new Set<number>();
  private characters = 0;
  private keyChanges = 0;
  private full = false;
  private ended = false;

  constructor(
    private readonly socket: Pausable,
    tableCount: number,
  ) {
    this.tables = Array.from({ length: tableCount }, () => new TableKeys());
    const read = (): void => {
      this.full = false;
      socket.resume();
    };
    this.lists = new Readable({ objectMode: true, highWaterMark: 1, read });
    // An error that occurs before the first read is thrown by that read.
    this.lists.on('error', () => undefined);
  }

  /**
   * Records a change, given the row's key before and after it. An insert has no key before, and a
   * delete none after.
   */
  add(table: number, before: Key | undefined, after: Key | undefined): void {
    if (before === null || after === null) this.whole.add(table);
    if (this.whole.has(table) || this.ended) return;
    const keys = itemAt(this.tables, table);
    const { characters, changes } = keys;
    const traced = changes.size;
    keys.add(before ? JSON.stringify(before) : undefined, after ? JSON.stringify(after) : undefined);
    this.characters += keys.characters - characters;
    this.keyChanges += changes.size - traced;
    if (this.keyChanges >= MOST_KEY_CHANGES) this.flushEverything();
    else if (keys.isFull) this.flush(table);
    else if (this.characters >= MOST_CHARACTERS_OF_ALL) this.tables.forEach((_, index) => this.flush(index));
    // The socket is paused on every call, since a driver may resume it for its own reasons.
    if (this.full) this.socket.pause();
  }

  /** Whether every table must be read whole, so that the rest of the log does not matter. */
  get hasAll(): boolean {
    return this.whole.size === this.tables.length;
  }

  end(): void {
    if (this.ended) return;
    this.ended = true;
    this.flushEverything();
    for (const table of this.whole) this.lists.push({ table, keys: 'all' } satisfies TouchedKeys);
    this.lists.push(null);
  }

  fail(error: Error): void {
    if (!this.ended) this.lists.destroy(error);
    this.ended = true;
  }

  [Symbol.asyncIterator](): AsyncIterator<TouchedKeys> {
    return this.lists[Symbol.asyncIterator]() as AsyncIterator<TouchedKeys>;
  }

  private flushEverything(): void {
    for (const [table, { changes }] of this.tables.entries()) {
      this.flush(table);
      for (const keys of changes.take(MOST_KEYS, MOST_CHARACTERS)) this.push(table, keys);
    }
    this.keyChanges = 0;
  }

  private flush(table: number): void {
    const keys = itemAt(this.tables, table);
    this.characters -= keys.characters;
    const batch = keys.take();
    if (batch) this.push(table, batch);
  }

  private push(table: number, keys: KeyBatch): void {
    if (!this.whole.has(table)) this.full = !this.lists.push({ table, keys } satisfies TouchedKeys);
  }
}

/** The keys of one table that are not yet in a list, with no repeats. Each is a JSON array. */
class TableKeys {
  readonly changes = new KeyChanges();
  characters = 0;
  private readonly keys = new Set<string>();
  private readonly vacated = new Set<string>();

  get isFull(): boolean {
    return this.keys.size >= MOST_KEYS || this.characters >= MOST_CHARACTERS;
  }

  add(old: string | undefined, present: string | undefined): void {
    if (present) this.note(present);
    if (!old || old === present) return;
    for (const key of [old, this.changes.add(old, present) ?? old]) {
      this.note(key);
      this.vacated.add(key);
    }
  }

  /**
   * Removes and returns the batch. Keys that are part of a key change stay behind, since their rows
   * may change keys again.
   */
  take(): KeyBatch | undefined {
    for (const key of this.changes.size > 0 ? this.keys : []) {
      if (!this.changes.has(key)) continue;
      this.keys.delete(key);
      this.vacated.delete(key);
    }
    this.characters = 0;
    return this.keys.size === 0 ? undefined : { keys: emptied(this.keys), vacated: emptied(this.vacated) };
  }

  private note(key: string): void {
    const { size } = this.keys;
    if (this.keys.add(key).size > size) this.characters += key.length;
  }
}

function emptied(keys: Set<string>): KeyList {
  const list = [...keys].join();
  keys.clear();
  return `[${list}]`;
}
