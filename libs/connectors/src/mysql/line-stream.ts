import { Readable } from 'node:stream';
import type { Connection } from 'mysql2';

const BATCH_BYTES = 128 * 1024;

/**
 * Streams the single value of each row of a query, and fails with `tooLong` at a NULL. The
 * connection is paused while the stream is full.
 */
export function streamLines(connection: Connection, sql: string, tooLong: Error): Readable {
  const stream = new Readable({ highWaterMark: BATCH_BYTES, read: () => connection.resume() });
  const fail = (error: Error): void => void stream.destroy(error);
  let lines: Buffer[] = [];
  let bytes = 0;

  function flush(): boolean {
    const batch = Buffer.concat(lines, bytes);
    lines = [];
    bytes = 0;
    return stream.push(batch);
  }

  // The driver does not report a lost connection to a statement that has no callback.
  connection.once('error', fail);
  stream.once('close', () => connection.off('error', fail));
  connection
    .query({ sql, typeCast: false })
    .on('error', fail)
    .on('result', (row) => {
      if (stream.destroyed) return;
      const [line] = row as unknown as [Buffer | null];
      if (line === null) return fail(tooLong);
      lines.push(line);
      bytes += line.length;
      if (bytes >= BATCH_BYTES && !flush()) connection.pause();
    })
    .on('end', () => {
      if (stream.destroyed) return;
      flush();
      stream.push(null);
    });
  return stream;
}
