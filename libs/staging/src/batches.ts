import { Readable } from 'node:stream';
import type { Chunk } from '#model';
import { bytesOf } from './bytes-of.js';
import { scanRows } from './row-scanner.js';

/**
 * Groups chunks into commits of at least `size` rows, and cuts larger chunks. A size of 0 means one
 * commit. If `size` is unset, each commit has `count` chunks.
 */
export async function* batches(chunks: Chunk[], size: number | undefined, count = 1): AsyncGenerator<Chunk[]> {
  let batch: Chunk[] = [];
  let rows = 0;
  for (const chunk of chunks) {
    for await (const piece of size && chunk.rows > size ? cut(chunk, size) : [chunk]) {
      batch.push(piece);
      rows += piece.rows;
      if (size === undefined ? batch.length < count : size === 0 || rows < size) continue;
      yield batch;
      [batch, rows] = [[], 0];
    }
  }
  if (batch.length > 0) yield batch;
}

async function* cut(chunk: Chunk, size: number): AsyncGenerator<Chunk> {
  let rest = await bytesOf(chunk.open());
  for (let index = 0; rest.length > 0; index++) {
    const { rows, end } = scanRows[chunk.format](rest, size);
    const bytes = rest.subarray(0, end);
    rest = rest.subarray(end);
    yield { ...chunk, id: `${chunk.id}.${index}`, rows, open: () => Readable.from([bytes]) };
  }
}
