import { Readable } from 'node:stream';
import type { KeyList, Touched } from './change-log.js';
import { KeyChanges } from './key-changes.js';

/** Null where the log does not tell it. */
export type Key = string[] | null;

const MOST_KEYS = 50_000;
/** Well within the smallest max_allowed_packet that MySQL has had by default. */
const MOST_CHARACTERS = 1_000_000;

interface Pausable {
  pause(): unknown;
  resume(): unknown;
}

/** Gathers the keys of a log into lists with no repeats. The log's socket waits while a list is unread. */
export class KeyBatches implements AsyncIterable<Touched> {
  private readonly lists: Readable;
  private readonly keys = new Set<string>();
  private readonly vacated = new Set<string>();
  private readonly changes = new KeyChanges();
  private characters = 0;
  private all = false;
  private full = false;
  private ended = false;

  constructor(private readonly socket: Pausable) {
    const read = (): void => {
      this.full = false;
      socket.resume();
    };
    this.lists = new Readable({ objectMode: true, highWaterMark: 1, read });
    // A fault that comes before the first read is thrown by that read.
    this.lists.on('error', () => undefined);
  }

  /** A row's key before and after a change. An insert has none before, and a delete none after. */
  add(before: Key | undefined, after: Key | undefined): void {
    if (before === null || after === null) this.addAll();
    if (this.all || this.ended) return;
    const [old, present] = [before && JSON.stringify(before), after && JSON.stringify(after)];
    if (present) this.note(present);
    if (old && old !== present) {
      this.note(old);
      this.vacated.add(old);
      const ended = this.changes.add(old, present ?? undefined);
      if (ended) this.note(ended);
      if (ended) this.vacated.add(ended);
    }
    if (this.changes.isFull) this.flushAll();
    if (this.keys.size >= MOST_KEYS || this.characters >= MOST_CHARACTERS) this.flush();
    // Again and again, since a driver may resume the socket for reasons of its own.
    if (this.full) this.socket.pause();
  }

  addAll(): void {
    this.all = true;
  }

  get hasAll(): boolean {
    return this.all;
  }

  end(): void {
    if (this.ended) return;
    this.ended = true;
    if (this.all) this.lists.push('all');
    else this.flushAll();
    this.lists.push(null);
  }

  fail(error: Error): void {
    if (!this.ended) this.lists.destroy(error);
    this.ended = true;
  }

  [Symbol.asyncIterator](): AsyncIterator<Touched> {
    return this.lists[Symbol.asyncIterator]() as AsyncIterator<Touched>;
  }

  private note(key: string): void {
    const { size } = this.keys;
    if (this.keys.add(key).size > size) this.characters += key.length;
  }

  private flushAll(): void {
    this.flush();
    for (const batch of this.changes.take(MOST_KEYS, MOST_CHARACTERS)) this.full = !this.lists.push(batch);
  }

  /** Changed keys are held back, since their rows may change keys again. */
  private flush(): void {
    for (const key of this.keys) {
      if (!this.changes.has(key)) continue;
      this.keys.delete(key);
      this.vacated.delete(key);
    }
    this.characters = 0;
    if (this.keys.size === 0) return;
    this.full = !this.lists.push({ keys: emptied(this.keys), vacated: emptied(this.vacated) } satisfies Touched);
  }
}

function emptied(keys: Set<string>): KeyList {
  const list = [...keys].join();
  keys.clear();
  return `[${list}]`;
}
