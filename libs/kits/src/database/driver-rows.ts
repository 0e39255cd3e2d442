import { type Column, itemAt } from '#model';
import { formatRow } from '#staging';
import { shortestFloat } from './text-rows.js';

/** What a driver gives for a value that it keeps exact: text, a float or bytes. */
export type DriverValue = string | number | Buffer | null;

const PIECE_CHARACTERS = 256 * 1024;

/** Converts a driver's rows to CSV. The server has already formatted all values as text, except floats and bytes. */
export async function* asCsv(rows: AsyncIterable<DriverValue[]>, columns: Column[]): AsyncGenerator<Uint8Array> {
  let piece = '';
  for await (const row of rows) {
    piece += formatRow(row.map((value, index) => toText(value, itemAt(columns, index))));
    if (piece.length < PIECE_CHARACTERS) continue;
    yield Buffer.from(piece);
    piece = '';
  }
  if (piece) yield Buffer.from(piece);
}

function toText(value: DriverValue, { type }: Column): string | null {
  if (value === null || typeof value === 'string') return value;
  if (typeof value !== 'number') return `\\x${value.toString('hex')}`;
  return type.kind === 'float' ? shortestFloat(value, type.bits) : String(value);
}
