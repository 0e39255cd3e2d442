/** The names directly in a folder. */
export interface Entries {
  files: string[];
  folders: string[];
}

/**
 * The place that a file connection writes to. Paths are relative to the connection's, with `/` between folders, and
 * `local` is a file on this machine. Every method is safe to repeat.
 */
export interface Outlet {
  /** Null if there is no such folder. */
  list(folder: string): Promise<Entries | null>;
  has(path: string): Promise<boolean>;
  download(path: string, local: string): Promise<void>;
  /** Uploads what is to become `path`, which stays as it is. There is a file at `draft` until it is published. */
  draft(local: string, draft: string, path: string): Promise<void>;
  /** Replaces `path` atomically. That uses the draft up, so a worker that wakes late cannot put an old file back. */
  publish(draft: string, path: string): Promise<void>;
  discard(draft: string): Promise<void>;
  /** Makes a folder with this one file in it, atomically, unless the folder is there. */
  claim(local: string, folder: string, name: string): Promise<void>;
  remove(path: string): Promise<void>;
  /** With the files in it. */
  removeFolder(folder: string): Promise<void>;
  close(): Promise<void>;
}
