import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { type Chunk, type ChunkFormat, type EarlyChunk, itemAt, MillraceError } from '#model';
import { cutChunks } from './cut-chunks.js';
import { type HandOver, handOverFailed } from './hand-over.js';
import type { StagingStore } from './store.js';

export const CHUNK_BYTES = 4 * 1024 * 1024;

/** This is shorter than the time for which a target lets a transaction idle. */
const NEXT_CHUNK_TIMEOUT_MS = 20_000;
const FIRST_PAUSE_MS = 5;
/** Asking a server for a chunk that is not there yet costs a good part of what reading one does. */
const FIRST_REMOTE_PAUSE_MS = 150;
const LONGEST_PAUSE_MS = 250;

type Pieces = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export interface Volume {
  rows: number;
  bytes: number;
}

export interface Manifest extends Volume {
  format: ChunkFormat;
  chunks: StagedChunk[];
  /** As `Source.takeWarnings` gave them. */
  warnings?: Record<string, number>;
}

export interface GrowingChunks {
  /**
   * The chunks as they appear. Each must be read before the next is asked for. They end without an error only after a
   * manifest has confirmed them all, since until then another attempt may win.
   */
  chunks: AsyncIterable<EarlyChunk>;
  /** Must be called if their load fails. */
  abandon(): void;
}

interface StagedChunk extends Volume {
  key: string;
  crc32: number;
  /** Set for a row that is longer than a chunk. It is stored under these keys, and nothing is under `key`. */
  parts?: string[];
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
    takeWarnings?: () => Manifest['warnings'],
  ): Promise<Manifest> {
    const attempt = `${this.folder}/${randomUUID()}`;
    const manifest: Manifest = { format, rows: 0, bytes: 0, chunks: [] };
    let upload = Promise.resolve();
    try {
      for await (const { bytes, rows } of cutChunks(stream, format, CHUNK_BYTES, true)) {
        await upload;
        const key = addToManifest(manifest, attempt, bytes, rows);
        onProgress({ rows: manifest.rows, bytes: manifest.bytes });
        upload = this.put(attempt, key, bytes, itemAt(manifest.chunks, manifest.chunks.length - 1));
        // The upload runs while the next chunk fills. Its failure is thrown where it is awaited.
        upload.catch(() => undefined);
      }
    } finally {
      await upload.finally(() => this.store.handOvers?.end(attempt));
    }
    manifest.warnings = takeWarnings?.();
    await this.store.putIfAbsent(this.manifestKey, Buffer.from(JSON.stringify(manifest)));
    return this.manifest();
  }

  chunksOf({ format, chunks }: Manifest): Chunk[] {
    return chunks.map((chunk) => ({
      id: chunk.key,
      format,
      rows: chunk.rows,
      open: () =>
        Object.assign(this.read(chunk), { path: chunk.parts ? undefined : this.store.localPath?.(chunk.key) }),
    }));
  }

  async hasBegun(): Promise<boolean> {
    return (await this.store.listFolders(this.folder)).length > 0 || (await this.findManifest()) !== null;
  }

  /** Follows the one running attempt. If `isOnlyReader`, its chunks need not be stored from now on. */
  async growing({
    format,
    signal,
    isOnlyReader,
  }: {
    format: ChunkFormat;
    signal: AbortSignal;
    isOnlyReader: boolean;
  }): Promise<GrowingChunks> {
    // A partition without rows has a manifest, and no folder.
    const [name = '', otherAttempt] = await this.store.listFolders(this.folder);
    if (otherAttempt !== undefined) lost(this.folder, 'is not the work of one attempt');
    const { handOvers } = this.store;
    const attempt = `${this.folder}/${name}`;
    const handOver = isOnlyReader ? handOvers?.open(attempt) : undefined;
    return {
      chunks: this.growingChunks(attempt, format, signal, handOver),
      abandon: () => handOver && handOvers?.abandon(handOver),
    };
  }

  private async put(attempt: string, key: string, bytes: Buffer, { parts }: StagedChunk): Promise<void> {
    const { handOvers } = this.store;
    if (parts) handOvers?.end(attempt);
    if (!(await handOvers?.give(attempt, key, bytes))) await this.store.put(key, bytes);
  }

  private async *growingChunks(
    attempt: string,
    format: ChunkFormat,
    signal: AbortSignal,
    handOver?: HandOver,
  ): AsyncGenerator<EarlyChunk> {
    const checksums: number[] = [];
    const keyOf = (index: number): string => `${attempt}/${index}`;
    for (;;) {
      const id = keyOf(checksums.length);
      const next = await this.awaitChunk(id, signal, handOver);
      if ('chunks' in next) {
        const agrees = (checksum: number, index: number): boolean =>
          next.chunks[index]?.key === keyOf(index) && next.chunks[index].crc32 === checksum;
        if (!checksums.every(agrees)) lost(this.manifestKey, 'has other chunks');
        this.store.handOvers?.end(attempt);
        return yield* this.chunksOf(next).slice(checksums.length);
      }
      yield { id, format, open: () => summed(next, (checksum) => checksums.push(checksum)) };
    }
  }

  /** Waits for the chunk, or for the manifest, after which no more chunks are written. */
  private async awaitChunk(key: string, signal: AbortSignal, handOver?: HandOver): Promise<Pieces | Manifest> {
    const given = await handOver?.take(key, signal);
    if (given) return given;
    const end = Date.now() + NEXT_CHUNK_TIMEOUT_MS;
    const first = this.store.localPath ? FIRST_PAUSE_MS : FIRST_REMOTE_PAUSE_MS;
    for (let pause = first; Date.now() < end; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
      const found = (await this.store.get(key)) ?? (await this.findManifest()) ?? (await handOver?.take(key, signal));
      if (found) return found;
      await sleep(pause, undefined, { signal });
    }
    return lost(key, 'did not come');
  }

  private async *read(chunk: StagedChunk): AsyncIterable<Uint8Array> {
    const { store } = this;
    async function* pieces(): AsyncIterable<Uint8Array> {
      for (const key of chunk.parts ?? [chunk.key]) {
        const stored = await store.get(key);
        if (!stored && store.handOvers?.hasFailed) throw handOverFailed();
        yield* stored ?? lost(key, 'is gone');
      }
    }
    yield* summed(pieces(), (checksum) => {
      if (checksum !== chunk.crc32) lost(chunk.key, 'does not match its checksum');
    });
  }

  private get manifestKey(): string {
    return `${this.folder}/manifest.json`;
  }
}

/** Records a chunk, or a part of a long row, and returns the key to store it under. */
function addToManifest(manifest: Manifest, attempt: string, bytes: Buffer, rows: number): string {
  const { chunks } = manifest;
  if (chunks.at(-1)?.rows !== 0) {
    chunks.push({ key: `${attempt}/${chunks.length}`, rows: 0, bytes: 0, crc32: 0, ...(rows === 0 && { parts: [] }) });
  }
  const chunk = itemAt(chunks, chunks.length - 1);
  for (const volume of [manifest, chunk]) {
    volume.rows += rows;
    volume.bytes += bytes.length;
  }
  chunk.crc32 = crc32(bytes, chunk.crc32);
  const key = chunk.parts ? `${chunk.key}-${chunk.parts.length}` : chunk.key;
  chunk.parts?.push(key);
  return key;
}

async function* summed(pieces: Pieces, atEnd: (checksum: number) => void): AsyncIterable<Uint8Array> {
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
