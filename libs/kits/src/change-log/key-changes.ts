import { FIRST_KEY_CHANGE } from '#model';
import type { KeyBatch, KeyList } from './change-log.js';

/** The number for a key that is looked up but is not one side of a key change. */
const UNPAIRED = FIRST_KEY_CHANGE - 1;

/** Traces rows through the changes of their keys, so that a target can tell them from deletes. Keys are JSON arrays. */
export class KeyChanges {
  /** Maps each row's latest key to its first key. */
  private readonly firstKeys = new Map<string, string>();
  /** For each first key, the number of traced rows that had it. */
  private readonly givenUp = new Map<string, number>();
  private next = FIRST_KEY_CHANGE;

  get size(): number {
    return this.firstKeys.size;
  }

  has(key: string): boolean {
    return this.firstKeys.has(key) || this.givenUp.has(key);
  }

  /**
   * Records that a row's key changed from `old` to `present`, or that the row was deleted. Returns
   * the row's first key if the row is no longer traced.
   */
  add(old: string, present: string | undefined): string | undefined {
    const first = this.firstKeys.get(old) ?? old;
    if (this.firstKeys.delete(old)) this.count(first, -1);
    if (present === undefined || present === first || this.firstKeys.has(present)) return first;
    this.firstKeys.set(present, first);
    this.count(first, 1);
    return undefined;
  }

  /**
   * Removes all key changes and yields them in batches. Every key is looked up both as a row and as
   * a delete, since the filter may decide which it is.
   */
  *take(mostKeys: number, mostCharacters: number): Generator<KeyBatch> {
    const [rows, deletes] = [new Map<string, number>(), new Map<string, number>()];
    for (const [latest, first] of this.firstKeys) {
      rows.set(latest, this.next);
      if (!deletes.has(first)) deletes.set(first, this.next);
      this.next++;
    }
    this.firstKeys.clear();
    this.givenUp.clear();
    let keys: string[] = [];
    let characters = 0;
    const list = (numbers: Map<string, number>): KeyList =>
      `[${keys.map((key) => `${key.slice(0, -1)},"${numbers.get(key) ?? UNPAIRED}"]`).join()}]`;
    const all = new Set([...rows.keys(), ...deletes.keys()]);
    for (const key of all) {
      all.delete(key);
      keys.push(key);
      characters += key.length + String(UNPAIRED).length;
      if (all.size > 0 && keys.length < mostKeys && characters < mostCharacters) continue;
      yield { keys: list(rows), vacated: list(deletes), numbered: true };
      [keys, characters] = [[], 0];
    }
  }

  private count(first: string, by: number): void {
    const rows = (this.givenUp.get(first) ?? 0) + by;
    if (rows > 0) this.givenUp.set(first, rows);
    else this.givenUp.delete(first);
  }
}
