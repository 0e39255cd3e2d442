import { hash, randomUUID } from 'node:crypto';
import type { ChecksumRequest, RowChecksum, Source } from '#model';
import { cutChunks, parseRows } from '#staging';

const SCANNED_BYTES = 256 * 1024;

/** Computes the checksum by scanning the rows, for a source that cannot compute one itself. */
export async function scannedChecksum(source: Source, { selection, columns }: ChecksumRequest): Promise<RowChecksum> {
  // Nothing can show that the rows are unchanged, so a random value makes them count as changed.
  if (!source.scan) return { value: randomUUID() };
  const all = (await source.describe(selection)).columns;
  const places = columns.map((wanted) => all.findIndex(({ name }) => name === wanted));
  let sum = 0n;
  for await (const { bytes } of cutChunks(source.scan({ selection }), 'csv', SCANNED_BYTES)) {
    for (const fields of parseRows(Buffer.from(bytes).toString())) {
      sum += BigInt(`0x${hash('md5', JSON.stringify(places.map((place) => fields[place])))}`);
    }
  }
  return { value: String(sum) };
}
