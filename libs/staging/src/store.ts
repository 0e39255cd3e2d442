import type { HandOvers } from './hand-over.js';

/** A place that every process of a run can reach. Keys are paths with `/`. */
export interface StagingStore {
  /** Fails, with the cause, if the store cannot be reached. */
  check(): Promise<void>;
  /** Writes atomically. No two callers may use the same key. */
  put(key: string, bytes: Uint8Array): Promise<void>;
  /** Writes atomically, unless the key exists. */
  putIfAbsent(key: string, bytes: Uint8Array): Promise<void>;
  /** Returns null if there is no such key. */
  get(key: string): Promise<AsyncIterable<Uint8Array> | null>;
  /** The key's path on this machine. Only local stores have this method. */
  localPath?(key: string): string | undefined;
  /** The names of the folders directly in `folder`. A server may still list one that was just emptied. */
  listFolders(folder: string): Promise<string[]>;
  removeFolder(folder: string): Promise<void>;
  /** Set if one process does all jobs of its runs, and keeps no chunks for a retry. */
  handOvers?: HandOvers;
  close(): void;
}
