import type { StagingStore } from './store.js';

const LARGEST_KEPT_BYTES = 256 * 1024;
const MOST_KEPT_BYTES = 16 * 1024 * 1024;

/** An object is its bytes, or else the write that puts it into the other store. */
type Entry = Buffer | Promise<void> | Folder;
type Folder = Map<string, Entry>;

/**
 * Keeps small objects in memory, and leaves the rest to another store, which nobody else may use. For a small table,
 * making and removing the files of its chunk and manifest takes longer than reading it.
 */
export class SmallObjectsInMemory implements StagingStore {
  private readonly root: Folder = new Map();
  private keptBytes = 0;

  constructor(private readonly store: StagingStore) {}

  check(): Promise<void> {
    return this.store.check();
  }

  put(key: string, bytes: Uint8Array): Promise<void> {
    const { folder, name } = this.place(key);
    if (bytes.length <= LARGEST_KEPT_BYTES && this.keptBytes + bytes.length <= MOST_KEPT_BYTES) {
      this.keptBytes += bytes.length;
      folder.set(name, Buffer.from(bytes));
      return Promise.resolve();
    }
    const written = this.store.put(key, bytes).catch((error: unknown) => {
      folder.delete(name);
      throw error;
    });
    folder.set(name, written);
    return written;
  }

  async putIfAbsent(key: string, bytes: Uint8Array): Promise<void> {
    await (this.find(key) ?? this.put(key, bytes));
  }

  async get(key: string): Promise<AsyncIterable<Uint8Array> | null> {
    const entry = this.find(key);
    if (entry instanceof Promise) return entry.then(() => this.store.get(key));
    return Buffer.isBuffer(entry) ? copyOf(entry) : null;
  }

  localPath(key: string): string | undefined {
    return Buffer.isBuffer(this.find(key)) ? undefined : this.store.localPath?.(key);
  }

  listFolders(folder: string): Promise<string[]> {
    const found = this.find(folder);
    const entries = found instanceof Map ? [...found] : [];
    return Promise.resolve(entries.flatMap(([name, entry]) => (entry instanceof Map ? name : [])));
  }

  async removeFolder(path: string): Promise<void> {
    const entry = this.find(path);
    if (!entry) return;
    const { folder, name } = this.place(path);
    folder.delete(name);
    const objects = objectsIn(entry);
    for (const object of objects) if (Buffer.isBuffer(object)) this.keptBytes -= object.length;
    if (objects.some((object) => object instanceof Promise)) await this.store.removeFolder(path);
  }

  close(): void {
    this.store.close();
  }

  private find(key: string): Entry | undefined {
    let entry: Entry | undefined = this.root;
    for (const name of key.split('/')) entry = entry instanceof Map ? entry.get(name) : undefined;
    return entry;
  }

  /** Returns the key's folder, which it makes if need be, and its name in there. */
  private place(key: string): { folder: Folder; name: string } {
    const names = key.split('/');
    const name = names.pop() ?? '';
    let folder = this.root;
    for (const part of names) {
      if (!folder.has(part)) folder.set(part, new Map());
      folder = folder.get(part) as Folder;
    }
    return { folder, name };
  }
}

function objectsIn(entry: Entry): Entry[] {
  return entry instanceof Map ? [...entry.values()].flatMap(objectsIn) : [entry];
}

/** Readers may change the bytes that they get. */
async function* copyOf(bytes: Buffer): AsyncGenerator<Uint8Array> {
  yield await Promise.resolve(Buffer.from(bytes));
}
