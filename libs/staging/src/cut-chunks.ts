import { type ChunkFormat, MillraceError } from '#model';
import { scanRows } from './row-scanner.js';

export interface CutChunk {
  bytes: Buffer;
  rows: number;
}

/**
 * Regroups a stream of rows into chunks of about `size` bytes that end on row boundaries. Two buffers take turns,
 * so memory stays flat: a chunk's bytes are valid until the chunk after the next is asked for.
 */
export async function* cutChunks(
  stream: AsyncIterable<Uint8Array>,
  format: ChunkFormat,
  size: number,
): AsyncGenerator<CutChunk> {
  let filling = Buffer.allocUnsafe(size);
  let spare = Buffer.alloc(0);
  let length = 0;
  for await (let piece of stream) {
    while (length + piece.length > filling.length) {
      const room = filling.length - length;
      filling.set(piece.subarray(0, room), length);
      piece = piece.subarray(room);
      length = filling.length;
      const { rows, end } = scanRows[format](filling);
      if (rows === 0) {
        filling = Buffer.concat([filling], length * 2);
        continue;
      }
      yield { bytes: filling.subarray(0, end), rows };
      if (spare.length < filling.length) spare = Buffer.allocUnsafe(filling.length);
      length = filling.copy(spare, 0, end);
      [filling, spare] = [spare, filling];
    }
    filling.set(piece, length);
    length += piece.length;
  }
  const bytes = filling.subarray(0, length);
  const { rows, end } = scanRows[format](bytes);
  if (end < length) throw new MillraceError('connection_failed', 'the stream of rows ended in the middle of a row');
  if (rows > 0) yield { bytes, rows };
}
