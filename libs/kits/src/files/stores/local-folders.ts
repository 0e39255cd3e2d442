import { constants, copyFile, mkdir, open, readdir, rename, rmdir, stat, unlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf } from '#model';
import { withinRoots } from '../file-roots.js';
import type { Folders } from './folder-destination.js';
import type { Entries } from './file-destination.js';

export class LocalFolders implements Folders {
  constructor(
    private readonly root: string,
    private readonly signal?: AbortSignal,
  ) {}

  async list(folder: string): Promise<Entries | null> {
    const entries = await readdir(this.locate(folder), { withFileTypes: true }).catch(nullIfMissing);
    const names = (ofFolders: boolean): string[] =>
      (entries ?? []).filter((entry) => entry.isDirectory() === ofFolders).map(({ name }) => name);
    return entries && { files: names(false), folders: names(true) };
  }

  async has(path: string): Promise<boolean> {
    return (await stat(this.locate(path)).catch(nullIfMissing)) !== null;
  }

  download(path: string, local: string): Promise<void> {
    return copyFile(this.locate(path), local, constants.COPYFILE_FICLONE);
  }

  async upload(local: string, path: string): Promise<void> {
    await copyFile(local, this.locate(path), constants.COPYFILE_FICLONE);
    await flush(this.locate(path));
    await flushFolderOf(this.locate(path));
  }

  async makeFolder(folder: string): Promise<void> {
    await mkdir(this.locate(folder));
    await flushFolderOf(this.locate(folder));
  }

  async rename(from: string, to: string): Promise<void> {
    await rename(this.locate(from), this.locate(to));
    await flushFolderOf(this.locate(to));
  }

  removeFile(path: string): Promise<void> {
    return unlink(this.locate(path));
  }

  removeEmptyFolder(folder: string): Promise<void> {
    return rmdir(this.locate(folder));
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  private locate(path: string): string {
    this.signal?.throwIfAborted();
    return withinRoots(join(this.root, path));
  }
}

function nullIfMissing(error: unknown): null {
  if (codeOf(error) === 'ENOENT') return null;
  throw error;
}

/** Syncs a file to disk, so that a power cut cannot leave a manifest without its file. */
async function flush(path: string, flags = 'r+'): Promise<void> {
  const file = await open(path, flags);
  await file.sync().finally(() => file.close());
}

/**
 * Syncs the parent folder. Errors are ignored, since Windows and some network file systems cannot
 * do this.
 */
function flushFolderOf(path: string): Promise<void> {
  return flush(dirname(path), 'r').catch(() => undefined);
}
