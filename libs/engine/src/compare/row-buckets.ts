import { createReadStream } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { KeyGroup } from './key-group.js';
import type { ListedRow } from './listed-rows.js';

const ROWS_PER_BUCKET = 20_000;
const BUFFERED_ROWS = 20_000;

/** Partitions rows into files by key, so that any number of them can be matched with one bucket in memory at a time. */
export class RowBuckets {
  private readonly count: number;
  private readonly files = new Map<number, string[]>();
  private calls = 0;

  constructor(
    private readonly folder: string,
    expectedRows: number,
  ) {
    this.count = Math.max(1, Math.ceil(expectedRows / ROWS_PER_BUCKET));
  }

  /** Returns how many rows there were. Calls may overlap, since each has files of its own. */
  async add(batches: AsyncIterable<ListedRow[]>): Promise<number> {
    const prefix = join(this.folder, `${this.calls++}-`);
    let buffered: ListedRow[] = [];
    let rows = 0;
    for await (const batch of batches) {
      rows += batch.length;
      buffered = buffered.concat(batch);
      if (buffered.length >= BUFFERED_ROWS) await this.write(prefix, buffered.splice(0));
    }
    await this.write(prefix, buffered);
    return rows;
  }

  /** Yields the rows grouped by key, one bucket at a time. */
  async *groups(): AsyncGenerator<Iterable<KeyGroup>> {
    for (const files of this.files.values()) {
      const groups = new Map<string, KeyGroup>();
      for (const file of files) {
        for await (const line of createInterface({ input: createReadStream(file) })) {
          const row = JSON.parse(line) as ListedRow;
          const group = groups.get(row.id) ?? new KeyGroup(row.key);
          groups.set(row.id, group);
          group.add(row);
        }
      }
      yield groups.values();
    }
  }

  private async write(prefix: string, rows: ListedRow[]): Promise<void> {
    const buckets = Array.from({ length: this.count }, (): ListedRow[] => []);
    for (const row of rows) buckets[parseInt(row.id.slice(0, 8), 16) % this.count]?.push(row);
    for (const [bucket, members] of buckets.entries()) {
      if (members.length === 0) continue;
      const file = `${prefix}${bucket}`;
      const files = this.files.get(bucket) ?? [];
      if (!files.includes(file)) this.files.set(bucket, [...files, file]);
      // U+2028 and U+2029 are escaped, since `readline` ends a line at them and JSON leaves them as they are.
      const lines = members.map((row) => `${JSON.stringify(row)}\n`).join('');
      await appendFile(file, lines.replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029'));
    }
  }
}
