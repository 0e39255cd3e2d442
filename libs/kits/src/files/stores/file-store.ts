/** Paths are relative to the connection's, with `/` between folders. */
export interface StoredFile {
  path: string;
  size: number;
  /** Changes whenever the content does, and maybe at other times. Known without opening the file. */
  version: string;
}

export interface Listing {
  files: StoredFile[];
  /** The names of the folders directly in the one listed. */
  folders: string[];
}

/** The place that a file connection's `path` names. */
export interface FileStore {
  /** `folder` is empty for the top. With `deep`, the files of all folders below it too. */
  list(folder: string, deep?: boolean): Promise<Listing>;
  /** Null if there is no such file. */
  stat(path: string): Promise<StoredFile | null>;
  /** Without a `range`, which is half-open, the whole file. */
  open(path: string, range?: [start: number, end: number]): AsyncIterable<Uint8Array>;
  /** Where this machine has the file, if it does. */
  localPath?(path: string): string;
  close(): Promise<void>;
}
