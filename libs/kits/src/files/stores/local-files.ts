import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { MillraceError } from '#model';
import { withinRoots } from '../file-roots.js';
import type { FileStore, Listing, StoredFile } from './file-store.js';

export class LocalFiles implements FileStore {
  constructor(
    private readonly root: string,
    private readonly signal?: AbortSignal,
  ) {}

  async list(folder: string, deep = false): Promise<Listing> {
    const entries = await readdir(this.localPath(folder), { withFileTypes: true }).catch((error: unknown) => {
      if (MillraceError.from(error).code !== 'not_found') throw error;
      throw new MillraceError('not_found', `there is no folder ${this.localPath(folder)}`);
    });
    // A link to a folder is not followed, since it may lead in a circle.
    const folders = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
    const found = await Promise.all(entries.map(({ name }) => this.describe(posix.join(folder, name))));
    const lists = [found.filter((file) => file !== null)];
    for (const name of deep ? folders : []) lists.push((await this.list(posix.join(folder, name), true)).files);
    return { files: lists.flat(), folders };
  }

  async stat(path: string): Promise<StoredFile | null> {
    this.localPath(path);
    return this.describe(path);
  }

  /**
   * Only a regular file counts: opening a named pipe would wait for ever. A link that leads out of the roots is listed,
   * so that its own table fails, and neither loses rows in silence nor stops the others.
   */
  private async describe(path: string): Promise<StoredFile | null> {
    const stats = await stat(join(this.root, path), { bigint: true }).catch((error: unknown) => {
      if (MillraceError.from(error).code !== 'not_found') throw error;
    });
    if (!stats?.isFile()) return null;
    // Unlike the time of modification, the time of change cannot be set back by the program that copies a file.
    return { path, size: Number(stats.size), version: `${stats.size}-${stats.ctimeNs.toString(36)}` };
  }

  open(path: string, [start, end]: [number, number] = [0, Infinity]): AsyncIterable<Uint8Array> {
    const { signal } = this;
    return createReadStream(this.localPath(path), { start, end: end - 1, highWaterMark: 256 * 1024, signal });
  }

  localPath(path: string): string {
    return withinRoots(join(this.root, path));
  }

  close(): Promise<void> {
    return Promise.resolve();
  }
}
