/**
 * Collects a stream into one buffer. Node's own `buffer` goes through a Blob, which copies twice
 * and is freed late.
 */
export async function bytesOf(stream: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const pieces: Uint8Array[] = [];
  for await (const piece of stream) pieces.push(piece);
  return Buffer.concat(pieces);
}
