import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { type Chunk, type ChunkFormat, type EarlyChunk, MillraceError } from '#model';
import { cutChunks } from './cut-chunks.js';
import type { StagingStore } from './store.js';

export const CHUNK_BYTES = 4 * 1024 * 1024;

/** This is shorter than the time for which a target lets a transaction idle. */
const NEXT_CHUNK_TIMEOUT_MS = 20_000;
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 250;

export interface Volume {
  rows: number;
  bytes: number;
}

export interface Manifest extends Volume {
  format: ChunkFormat;
  chunks: StagedChunk[];
}

interface StagedChunk extends Volume {
  key: string;
  crc32: number;
}

/**
 * One partition's chunks. Each attempt writes under its own prefix and publishes a manifest last. The first manifest
 * wins, so attempts that overlap or die halfway never mix.
 */
export class StagedPartition {
  constructor(
    private readonly store: StagingStore,
    private readonly folder: string,
  ) {}

  async findManifest(): Promise<Manifest | null> {
    const body = await this.store.get(this.manifestKey);
    return body && ((await json(body)) as Manifest);
  }

  async manifest(): Promise<Manifest> {
    return (await this.findManifest()) ?? lost(this.manifestKey, 'is gone');
  }

  /**
   * Writes the stream as chunks. Returns the manifest that was published first, which may be
   * another attempt's.
   */
  async write(
    stream: AsyncIterable<Uint8Array>,
    format: ChunkFormat,
    onProgress: (volume: Volume) => void,
  ): Promise<Manifest> {
    const attempt = `${this.folder}/${randomUUID()}`;
    const manifest: Manifest = { format, rows: 0, bytes: 0, chunks: [] };
    let upload = Promise.resolve();
    try {
      for await (const { bytes, rows } of cutChunks(stream, format, CHUNK_BYTES)) {
        await upload;
        const key = `${attempt}/${manifest.chunks.length}`;
        manifest.chunks.push({ key, rows, bytes: bytes.length, crc32: crc32(bytes) });
        manifest.rows += rows;
        manifest.bytes += bytes.length;
        onProgress({ rows: manifest.rows, bytes: manifest.bytes });
        upload = this.store.put(key, bytes);
        // The upload runs while the next chunk fills. Its failure is thrown where it is awaited.
        upload.catch(() => undefined);
      }
    } finally {
      await upload;
    }
    await this.store.putIfAbsent(this.manifestKey, Buffer.from(JSON.stringify(manifest)));
    return this.manifest();
  }

  chunksOf({ format, chunks }: Manifest): Chunk[] {
    return chunks.map((chunk) => ({
      id: chunk.key,
      format,
      rows: chunk.rows,
      open: () => Object.assign(this.read(chunk), { path: this.store.localPath?.(chunk.key) }),
    }));
  }

  /**
   * Yields the chunks of the one running attempt as they appear. Each must be read before the next
   * is requested. The stream ends without an error only after a manifest has confirmed them all,
   * since until then another attempt may win.
   */
  async *growingChunks(format: ChunkFormat, signal: AbortSignal): AsyncGenerator<EarlyChunk> {
    const [attempt, otherAttempt] = await this.store.listFolders(this.folder);
    if (attempt === undefined || otherAttempt !== undefined) lost(this.folder, 'is not the work of one attempt');
    const checksums: number[] = [];
    const keyOf = (index: number): string => `${this.folder}/${attempt}/${index}`;
    for (;;) {
      const id = keyOf(checksums.length);
      const next = await this.awaitChunk(id, signal);
      if ('chunks' in next) {
        const agrees = (checksum: number, index: number): boolean =>
          next.chunks[index]?.key === keyOf(index) && next.chunks[index].crc32 === checksum;
        if (!checksums.every(agrees)) lost(this.manifestKey, 'has other chunks');
        return yield* this.chunksOf(next).slice(checksums.length);
      }
      yield { id, format, open: () => summed(next, (checksum) => checksums.push(checksum)) };
    }
  }

  /** Waits for the chunk, or for the manifest, after which no more chunks are written. */
  private async awaitChunk(key: string, signal: AbortSignal): Promise<AsyncIterable<Uint8Array> | Manifest> {
    const end = Date.now() + NEXT_CHUNK_TIMEOUT_MS;
    for (let pause = FIRST_PAUSE_MS; Date.now() < end; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
      const found = (await this.store.get(key)) ?? (await this.findManifest());
      if (found) return found;
      await sleep(pause, undefined, { signal });
    }
    return lost(key, 'did not come');
  }

  private async *read(chunk: StagedChunk): AsyncIterable<Uint8Array> {
    yield* summed((await this.store.get(chunk.key)) ?? lost(chunk.key, 'is gone'), (checksum) => {
      if (checksum !== chunk.crc32) lost(chunk.key, 'does not match its checksum');
    });
  }

  private get manifestKey(): string {
    return `${this.folder}/manifest.json`;
  }
}

async function* summed(
  pieces: AsyncIterable<Uint8Array>,
  atEnd: (checksum: number) => void,
): AsyncIterable<Uint8Array> {
  let checksum = 0;
  for await (const piece of pieces) {
    checksum = crc32(piece, checksum);
    yield piece;
  }
  atEnd(checksum);
}

function lost(key: string, how: string): never {
  throw new MillraceError('plan_outdated', `staged file ${key} ${how}; all processes must share one staging location`);
}
