import { hash } from 'node:crypto';
import type { RowStatus } from '#model';
import { cutChunks, type Fields, parseRows } from '#staging';
import type { ColumnPair, Side } from './column-pair.js';

const PIECE_BYTES = 256 * 1024;
const LONGEST_SHOWN = 200;

export interface ListedRow {
  /** A hash in hex that is the same for equal keys, however each side writes them. */
  id: string;
  /** A hash that is the same for equal values in the other columns. */
  content: string;
  side: Side;
  place: string;
  status: RowStatus;
  /** Whether this is the latest row with its key. */
  latest: boolean;
  key: Fields;
}

/** Reads what `RowSet.list` gives, in batches. No raw value of a masked column gets past here. */
export async function* listedRows(
  csv: AsyncIterable<Uint8Array>,
  pairs: ColumnPair[],
  side: Side,
): AsyncGenerator<ListedRow[]> {
  const listed = pairs.filter((pair) => pair.listed);
  for await (const { bytes } of cutChunks(csv, 'csv', PIECE_BYTES)) {
    yield Array.from(parseRows(bytes.toString()), (fields) => listedRow(fields, listed, side));
  }
}

function listedRow(
  [place, status, rank, unlisted = null, ...texts]: Fields,
  pairs: ColumnPair[],
  side: Side,
): ListedRow {
  const key: Fields = [];
  const identity: Fields = [];
  const content: Fields = [unlisted];
  for (const [index, pair] of pairs.entries()) {
    const text = texts[index] ?? null;
    const value = text === null ? null : pair.read(text, side);
    (pair.inKey ? identity : content).push(value && value.canonical);
    if (pair.inKey) key.push(value && shortened(value.shown));
  }
  return {
    id: hash('md5', JSON.stringify(identity)),
    content: content.length > 1 ? hash('md5', JSON.stringify(content)) : String(unlisted),
    side,
    place: String(place),
    status: status as RowStatus,
    latest: rank === '1',
    key,
  };
}

function shortened(text: string): string {
  return text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN).replace(/\p{Surrogate}$/u, '')}…` : text;
}
