import { hash } from 'node:crypto';
import type { JsonRecord } from '#connector-api/web';
import { fieldAt } from './json-paths.js';

const ID_FIELD = /^(_?id|uuid|guid)$/i;

/**
 * Tells whether the pages of a list have given as many different records as it has places. They have not if the service
 * orders tied records anew for each page, since some then come twice and others never. A record takes eight bytes here.
 */
export class DistinctRecords {
  private hashes = new BigUint64Array(64);
  private count = 0;
  private places = 0;
  private onPage = new Set<bigint>();
  private previous: bigint[] = [];
  /** Without a key or an id, equal records may well be different things. */
  private isCountable = true;

  constructor(private readonly key?: string[]) {}

  add(records: JsonRecord[]): void {
    for (const record of records) {
      const identity = this.identityOf(record);
      if (identity) this.onPage.add(BigInt(`0x${hash('md5', JSON.stringify(identity)).slice(0, 16)}`));
      else this.isCountable = false;
    }
  }

  /** Repeats within a page are left to the load. */
  endPage(kind: 'next' | 'overlapping' | 'again'): void {
    const page = [...this.onPage];
    const known = { next: () => 0, overlapping: () => this.overlapWith(page), again: () => Infinity }[kind]();
    this.places += Math.max(page.length - known, 0);
    if (this.count + page.length > this.hashes.length) {
      const larger = new BigUint64Array(2 * (this.count + page.length));
      larger.set(this.hashes);
      this.hashes = larger;
    }
    for (const one of page) this.hashes[this.count++] = one;
    [this.previous, this.onPage] = [page, new Set()];
  }

  /** The number of records that no page has had. */
  missing(): number {
    const sorted = this.hashes.subarray(0, this.count).sort();
    this.count = 0;
    for (const one of sorted) if (this.count === 0 || one !== sorted[this.count - 1]) sorted[this.count++] = one;
    return this.isCountable ? Math.max(this.places - this.count, 0) : 0;
  }

  /** Pages overlap by more than the one record that was asked for if the service drops some, or counts from 1. */
  private overlapWith(page: bigint[]): number {
    const tail = this.previous.slice(this.previous.indexOf(page[0] ?? 0n));
    return tail.every((one, at) => one === page[at]) ? tail.length : 1;
  }

  private identityOf(record: JsonRecord): unknown[] | undefined {
    const values = this.key?.map((field) => fieldAt(record, field));
    if (values && !values.includes(undefined)) return values;
    return (values ?? [...record.keys()].some((name) => ID_FIELD.test(name))) ? [...record] : undefined;
  }
}
