import type { Timestamp } from 'mongodb';
import { type Fields as Row, formatRow } from '#connector-api/values';
import { Elements, idOf } from './bson.js';
import type { Collection } from './collection.js';
import type { Documents } from './documents.js';
import { Fields } from './fields.js';
import { RowMaker } from './rows.js';

/** Yields the documents that have these keys at that time. Each key is a document with only the `_id`. */
export function documentsOf(
  documents: Documents,
  keys: Buffer[],
  time: Timestamp,
  isSnapshot: boolean,
): AsyncIterable<Buffer[]> {
  return documents.inIdOrder({ _id: { $in: keys.map((key) => idOf(key).value) } }, {}, time, isSnapshot);
}

/** Yields the row of each key, or a delete if it has none within the filter. `batch` ranks a key's rows among those of a run. */
export async function* changedRows(
  { documents, fields, hasSnapshot }: Collection,
  columns: string[],
  keys: Buffer[],
  time: Timestamp,
  batch: number,
): AsyncGenerator<Uint8Array> {
  const wanted = [...new Set(['_id', ...columns])];
  const [maker, places] = [new RowMaker(fields, wanted), columns.map((name) => wanted.indexOf(name))];
  const gone = new Map(keys.map((key) => maker.rowOf(key)).map((row) => [row[0], row]));
  const lineOf = (row: (string | null)[], number: number, change: string): string =>
    formatRow([...places.map((place) => row[place] ?? null), String(number), change]);
  for await (const found of documentsOf(documents, keys, time, hasSnapshot)) {
    const rows = found.map((document) => maker.rowOf(document));
    for (const [id] of rows) gone.delete(id);
    yield Buffer.from(rows.map((row) => lineOf(row, batch, 'U')).join(''));
  }
  if (gone.size > 0) yield Buffer.from([...gone.values()].map((row) => lineOf(row, -batch, 'D')).join(''));
}

/** Yields rows that have nothing but these keys. */
export async function* rowsOfKeys(
  { fields: known }: Collection,
  columns: string[],
  batches: AsyncIterable<Buffer[]>,
): AsyncGenerator<Row[]> {
  // A deleted key may have a type that no document has.
  const fields = new Fields(known.flatten, known.stored());
  for await (const keys of batches) {
    for (const key of keys) fields.survey(new Elements(key));
    const maker = new RowMaker(fields, columns);
    yield keys.map((key) => maker.rowOf(key));
  }
}
