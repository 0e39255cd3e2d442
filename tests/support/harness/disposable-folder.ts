import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { onExit } from './on-exit.js';

export interface DisposableFolder {
  path: string;
  keep(): void;
  remove(): void;
}

const REMOVAL_DEADLINE_MS = 5_000;

// A process that was just signalled may still add files, and rmSync's own retries do not look for new ones.
function removeWhileInUse(path: string): void {
  const deadline = Date.now() + REMOVAL_DEADLINE_MS;
  while (existsSync(path)) {
    try {
      rmSync(path, { recursive: true, force: true });
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** A new folder that goes when this process does, unless it is kept. */
export function disposableFolder(pathPrefix: string): DisposableFolder {
  const path = mkdtempSync(pathPrefix);
  const keep = onExit(remove);

  function remove(): void {
    keep();
    removeWhileInUse(path);
  }

  return { path, keep, remove };
}
