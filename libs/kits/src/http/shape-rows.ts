import { hash } from 'node:crypto';
import type { Json } from '#model';
import { type Fields, formatRow } from '#staging';
import type { CursorRange, Hashing, Wanted, WebTable } from './web-table.js';

// A type alias, since an interface would not count as JSON.
/** Describes how a table's rows become the rows of a read. Columns are named as in the table. */
export type Shaping = {
  wanted: Wanted;
  data: string[];
  offset: number;
  hashes?: Hashing & { columns: string[] };
  doubtsNulls?: boolean;
};

/**
 * Streams the rows of a read. The cursor range, offset and limit are applied here, since the
 * services' filters are coarse.
 */
export async function* shapeRows(
  table: Pick<WebTable, 'rows' | 'cursorKeyOf'>,
  shaping: Shaping,
  slice: Json,
): AsyncGenerator<Uint8Array> {
  const { wanted, offset, hashes } = shaping;
  const { range, limit = Infinity } = wanted;
  const picker = (names: string[]): ((row: Fields) => Fields) => {
    const places = names.map((name) => wanted.columns.indexOf(name));
    return (row) => places.map((place) => row[place] ?? null);
  };
  const [dataOf, hashedOf] = [picker(shaping.data), picker(hashes?.columns ?? [])];
  const cursorPlace = wanted.columns.indexOf(range?.column ?? '');
  let found = 0;
  if (limit === 0) return;
  for await (const rows of table.rows(wanted, slice)) {
    const lines: string[] = [];
    for (const row of rows) {
      const value = row[cursorPlace] ?? null;
      const cursor = cursorKeyIn(table, value);
      if ((range && !isWithin(range, cursor)) || ++found <= offset || found > limit) continue;
      const fields = dataOf(row);
      if (range) fields.push(value);
      if (hashes) {
        const records = cursor === null || cursor >= (hashes.recordFrom ?? '');
        const rowHash = hashes.repeats || records ? hash('md5', JSON.stringify(hashedOf(row))) : null;
        if (hashes.repeats) fields.push(rowHash);
        fields.push(records ? rowHash : null);
      }
      if (shaping.doubtsNulls) fields.push(cursor === null ? 'Y' : null);
      lines.push(formatRow(fields));
    }
    if (lines.length > 0) yield Buffer.from(lines.join(''));
    if (found >= limit) return;
  }
}

export function cursorKeyIn(table: Pick<WebTable, 'cursorKeyOf'>, value: string | null): string | null {
  return value !== null && table.cursorKeyOf ? table.cursorKeyOf(value) : value;
}

export function isWithin({ from, to, withTo, nulls }: CursorRange, value: string | null): boolean {
  if (value === null) return nulls;
  return value >= (from ?? '') && (to === null || value < to || (withTo && value === to));
}
