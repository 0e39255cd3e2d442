import { createHash } from 'node:crypto';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { codeOf, messageOf, MillraceError } from '#model';
import { bytesOf } from '#staging';
import type { FileStore } from '#kits/files/stores/file-store';
import type { TableFile } from '../tables/file-tables.js';

const FETCHED_AHEAD = 8;
const SMALL_FILE_BYTES = 1024 * 1024;

/** A file's content, uncompressed. */
export class FileBytes {
  private knownDigest?: string;
  private fetched?: Promise<Buffer>;

  /** If `hashed` is set, the first complete read also computes the digest. */
  constructor(
    private readonly store: FileStore,
    readonly file: TableFile,
    private readonly hashed = true,
  ) {}

  /** Yields the files in order and fetches small ones ahead, so that their round trips overlap. */
  static *withPrefetch(store: FileStore, files: TableFile[], hashed: boolean): Generator<FileBytes> {
    const ahead: FileBytes[] = [];
    for (const file of files) {
      const bytes = new FileBytes(store, file, hashed);
      if (file.size <= SMALL_FILE_BYTES) (bytes.fetched = bytesOf(store.open(file.path))).catch(() => undefined);
      if (ahead.push(bytes) > FETCHED_AHEAD) yield* ahead.splice(0, 1);
    }
    yield* ahead;
  }

  get isCompressed(): boolean {
    return this.file.name !== this.file.path;
  }

  /** The file's path on this machine, if it is local and not compressed. */
  get localPath(): string | undefined {
    return this.isCompressed ? undefined : this.store.localPath?.(this.file.path);
  }

  async *open(): AsyncGenerator<Uint8Array> {
    const hash = this.hashed && this.knownDigest === undefined ? createHash('sha256') : undefined;
    const stored = this.fetched ? [await this.fetched] : this.stored();
    try {
      const pieces = this.isCompressed
        ? pipeline(stored, createGunzip({ chunkSize: 1 << 18 }), () => undefined)
        : stored;
      for await (const piece of pieces as AsyncIterable<Uint8Array>) {
        hash?.update(piece);
        yield piece;
      }
    } catch (error) {
      if (!codeOf(error).startsWith('Z_')) throw error;
      throw new MillraceError('bad_file', `is not a whole gzip file (${messageOf(error)})`);
    }
    if (hash) this.knownDigest = hash.digest('base64url').slice(0, 22);
  }

  private async *stored(): AsyncGenerator<Uint8Array> {
    for (const part of this.file.parts ?? [undefined]) yield* this.store.open(this.file.path, part);
  }

  /** A hash of the uncompressed content. */
  async digest(): Promise<string> {
    const pass = this.open();
    while (this.knownDigest === undefined && !(await pass.next()).done);
    return this.knownDigest ?? '';
  }
}
