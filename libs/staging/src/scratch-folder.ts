import { mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { codeOf } from '#model';

export interface ScratchFolder {
  path: string;
  remove(): Promise<void>;
}

const PREFIX = `millrace-${hostname()}-`;
const sweeps = new Map<string, Promise<void>>();
let commonParent: string | undefined;

/**
 * Creates a private folder for this process. Folders that killed processes left in `parent` are
 * removed first.
 */
export async function makeScratchFolder(parent: string = commonParent ?? tmpdir()): Promise<ScratchFolder> {
  // A cleaner of temporary files may have removed the parent while the server was idle.
  if (parent === commonParent) await mkdir(parent, { recursive: true, mode: 0o700 });
  if (!sweeps.has(parent)) sweeps.set(parent, removeOrphans(parent));
  await sweeps.get(parent)?.catch((error: unknown) => {
    sweeps.delete(parent);
    throw error;
  });
  const path = await mkdtemp(join(parent, `${PREFIX}${process.pid}-`));
  return { path, remove: () => rm(path, { recursive: true, force: true }) };
}

/** Makes the folder that holds this process's scratch folders from now on. */
export async function gatherScratchFolders(): Promise<ScratchFolder> {
  const folder = await makeScratchFolder(tmpdir());
  commonParent = folder.path;
  return folder;
}

/**
 * Removes the folders of dead processes. It finishes before this process creates a folder there, so
 * a folder with this process's id is an orphan too: containers reuse process ids.
 */
async function removeOrphans(parent: string): Promise<void> {
  await mkdir(parent, { recursive: true });
  for (const name of await readdir(parent)) {
    const owner = name.startsWith(PREFIX) && /^(\d+)-\w{6}$/.exec(name.slice(PREFIX.length));
    if (!owner || isAnotherProcess(Number(owner[1]))) continue;
    // Errors are ignored, since the folder may belong to another user.
    await rm(join(parent, name), { recursive: true, force: true }).catch(() => undefined);
  }
}

function isAnotherProcess(pid: number): boolean {
  if (pid === process.pid) return false;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}
