import { Readable } from 'node:stream';
import type { Touched } from './change-log.js';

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

  /** Null for rows that cannot be told by their key. */
  add(key: string[] | null): void {
    if (key === null) this.all = true;
    if (this.all || this.ended) return;
    const text = JSON.stringify(key);
    const { size } = this.keys;
    if (this.keys.add(text).size > size) this.characters += text.length;
    if (this.keys.size >= MOST_KEYS || this.characters >= MOST_CHARACTERS) this.flush();
    // Again and again, since a driver may resume the socket for reasons of its own.
    if (this.full) this.socket.pause();
  }

  get hasAll(): boolean {
    return this.all;
  }

  end(): void {
    if (this.ended) return;
    this.ended = true;
    if (this.all) this.lists.push('all');
    else if (this.keys.size > 0) this.flush();
    this.lists.push(null);
  }

  fail(error: Error): void {
    if (!this.ended) this.lists.destroy(error);
    this.ended = true;
  }

  [Symbol.asyncIterator](): AsyncIterator<Touched> {
    return this.lists[Symbol.asyncIterator]() as AsyncIterator<Touched>;
  }

  private flush(): void {
    this.full = !this.lists.push(`[${[...this.keys].join()}]`);
    this.keys.clear();
    this.characters = 0;
  }
}
