import { randomUUID } from 'node:crypto';
import { access, constants, link, mkdir, open, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf, MillraceError } from '#model';
import type { StagingStore } from './store.js';

// Chunks hold users' rows, and the folder may be in a shared place such as /tmp.
const PRIVATE = { recursive: true, mode: 0o700 };

export class FolderStore implements StagingStore {
  constructor(private readonly root: string) {}

  check(): Promise<void> {
    return this.explained(async () => {
      await mkdir(this.root, PRIVATE);
      await access(this.root, constants.W_OK);
    });
  }

  put(key: string, bytes: Uint8Array): Promise<void> {
    return this.explained(async () => {
      const path = join(this.root, key);
      await mkdir(dirname(path), PRIVATE);
      await writeFile(`${path}.draft`, bytes);
      await rename(`${path}.draft`, path);
    });
  }

  async putIfAbsent(key: string, bytes: Uint8Array): Promise<void> {
    const draft = `${key}.${randomUUID()}`;
    await this.put(draft, bytes);
    // Unlike a rename, a link never replaces its destination.
    await this.explained(() => link(join(this.root, draft), join(this.root, key)).catch(onCode('EEXIST', undefined)));
  }

  async get(key: string): Promise<AsyncIterable<Uint8Array> | null> {
    const file = await this.explained(() => open(join(this.root, key)).catch(onCode('ENOENT', null)));
    return file?.createReadStream({ highWaterMark: 256 * 1024 }) ?? null;
  }

  localPath(key: string): string {
    return join(this.root, key);
  }

  async listFolders(folder: string): Promise<string[]> {
    const entries = await this.explained(() =>
      readdir(join(this.root, folder), { withFileTypes: true }).catch(onCode('ENOENT', [])),
    );
    return entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
  }

  removeFolder(folder: string): Promise<void> {
    return this.explained(() => rm(join(this.root, folder), { recursive: true, force: true, maxRetries: 3 }));
  }

  close(): void {}

  private async explained<T>(action: () => Promise<T>): Promise<T> {
    try {
      return await action();
    } catch (error) {
      const { code, message } = MillraceError.from(error);
      const failure =
        code === 'disk_full'
          ? new MillraceError(code, `the disk is full (${codeOf(error)}); free space or set MILLRACE_STAGING_URL`)
          : new MillraceError(code === 'permission_denied' ? code : 'staging_failed', message);
      throw failure.at(`staging folder ${this.root}`);
    }
  }
}

function onCode<T>(code: string, fallback: T): (error: unknown) => T {
  return (error) => {
    if (codeOf(error) === code) return fallback;
    throw error;
  };
}
