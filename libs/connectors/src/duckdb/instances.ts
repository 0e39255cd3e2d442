import { mkdir, realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { makeScratchFolder } from '#staging';
import { fileRoots } from '#kits/files/file-roots';
import { confine } from './confinement.js';
import { explainDuckDbError } from './errors.js';
import { MemoryLimit } from './memory-limit.js';

export interface DuckDbLease {
  instance: DuckDBInstance;
  memoryLimit: MemoryLimit;
  /**
   * Pass `failed` after an error, which lets the file close at once. After a full disk, for
   * example, an instance may refuse all work until it is reopened.
   */
  release(failed?: boolean): Promise<void>;
}

interface OpenFile {
  opened: Promise<DuckDbLease>;
  writable: boolean;
  users: number;
  /** Resolves when the last writer in the queue is done. */
  lastWriter: Promise<void>;
  closed: Deferred;
  /** Set while the file is open but has no user. */
  lingering?: { timer: NodeJS.Timeout; close(): void };
}

interface Deferred {
  promise: Promise<void>;
  resolve(): void;
}

/**
 * There is one instance for each real path. A file's lock is per process, so two instances in one
 * process would both get it and lose commits. An idle instance is closed, so that other processes
 * can open the file.
 */
const openFiles = new Map<string, OpenFile>();

/** An unused file stays open this long, since opening it costs more than a small step of a run. */
const LINGER_MS = 250;

/** For each path, how many runs will write to it, and its open file. */
const expected = new Map<string, { runs: number; file?: OpenFile }>();

/**
 * Announces a run that will write to the path, and returns a function to call when it ends. The
 * last such call closes the file at once.
 */
export function expectWriter(path: string): () => Promise<void> {
  const expectation = expected.get(path) ?? { runs: 0 };
  expected.set(path, expectation);
  expectation.runs++;
  return async () => {
    if (--expectation.runs > 0) return;
    expected.delete(path);
    const { file } = expectation;
    file?.lingering?.close();
    if (file?.users === 0) await file.closed.promise;
  };
}

/** Leases the file's instance. Writers take turns, and readers share whichever instance is open. */
export async function leaseFile(path: string, writable: boolean, memoryLimit?: string): Promise<DuckDbLease> {
  if (writable) await mkdir(dirname(path), { recursive: true });
  const realPath = await realpath(path).catch(async () => join(await realpath(dirname(path)), basename(path)));
  let found = openFiles.get(realPath);
  while (found && ((found.users === 0 && !found.lingering) || (writable && !found.writable))) {
    found.lingering?.close();
    await found.closed.promise;
    found = openFiles.get(realPath);
  }

  const expectation = expected.get(path);
  const opensToWrite = writable || expectation !== undefined;
  const file: OpenFile = found ?? {
    opened: openInstance(realPath, new MemoryLimit(realPath, memoryLimit), {
      access_mode: opensToWrite ? 'READ_WRITE' : 'READ_ONLY',
    }),
    writable: opensToWrite,
    users: 0,
    lastWriter: Promise.resolve(),
    closed: deferred(),
  };
  openFiles.set(realPath, file);
  file.users++;
  stopLingering(file);
  if (expectation) expectation.file = file;
  const turn = deferred();
  const earlierWriter = writable ? file.lastWriter : undefined;
  if (writable) file.lastWriter = turn.promise;

  const close = async (): Promise<void> => {
    stopLingering(file);
    await file.opened.then((lease) => lease.release()).catch(() => undefined);
    openFiles.delete(realPath);
    file.closed.resolve();
  };
  const release = async (failed = false): Promise<void> => {
    turn.resolve();
    if (--file.users > 0) return;
    if (failed || expected.get(path)?.file !== file) return close();
    file.lingering = { timer: setTimeout(() => void close(), LINGER_MS), close: () => void close() };
  };
  try {
    await earlierWriter;
    const { instance } = await file.opened;
    return { instance, memoryLimit: new MemoryLimit(realPath, memoryLimit), release };
  } catch (error) {
    await release(true);
    throw error;
  }
}

function stopLingering(file: OpenFile): void {
  clearTimeout(file.lingering?.timer);
  file.lingering = undefined;
}

/** Opens a private in-memory database, which spills to a scratch folder. */
export function leaseMemory(memoryLimit?: string): Promise<DuckDbLease> {
  return openInstance(':memory:', new MemoryLimit(':memory:', memoryLimit), {});
}

async function openInstance(
  path: string,
  memoryLimit: MemoryLimit,
  options: Record<string, string>,
): Promise<DuckDbLease> {
  const spill = await makeScratchFolder();
  let instance: DuckDBInstance | undefined;
  const release = (): Promise<void> => {
    instance?.closeSync();
    return spill.remove();
  };
  try {
    instance = await DuckDBInstance.create(path, {
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      memory_limit: memoryLimit.setting,
      temp_directory: spill.path,
      preserve_insertion_order: 'false',
      // New files use an older storage format, so that the DuckDB which users already have can open
      // them.
      storage_compatibility_version: 'v1.2.0',
      ...options,
    });
    const roots = fileRoots();
    if (roots) await confine(instance, roots);
    return { instance, memoryLimit, release };
  } catch (error) {
    await release();
    throw explainDuckDbError(error, memoryLimit);
  }
}

function deferred(): Deferred {
  let resolve!: () => void;
  const promise = new Promise<void>((done) => (resolve = done));
  return { promise, resolve };
}
