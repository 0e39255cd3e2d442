import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmod, mkdir, mkdtemp, readdir, readFile, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { codeOf, MillraceError } from '#model';
import type { Startup } from '#platform';

// A socket's path may have 103 bytes on macOS, and the sockets' own names take 13 of them and a slash.
const LONGEST_SOCKET_FOLDER = 89;
const LOCK_PREFIX = 'lock-';

/** The folder in which `millrace serve` keeps everything. One process has it at a time. */
export class DataFolder {
  private constructor(
    readonly path: string,
    /** The folder of the sockets, which only the current user can enter. */
    readonly socketFolder: string,
  ) {}

  static async claim(location: string, { onStop }: Startup): Promise<DataFolder> {
    const path = resolve(location);
    const sockets = join(path, 'sockets');
    await mkdir(sockets, { recursive: true, mode: 0o700 });
    await chmod(sockets, 0o700);
    const folder = new DataFolder(path, await shortPathTo(sockets, onStop));
    await folder.lock(onStop);
    return folder;
  }

  /** Reads the secret in the named file, and creates the file first if it is missing. */
  async secret(name: string, make: () => string): Promise<{ value: string; isNew: boolean }> {
    const file = join(this.path, name);
    try {
      return { value: (await readFile(file, 'utf8')).trim(), isNew: false };
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
    const value = make();
    await writeFile(`${file}.new`, `${value}\n`, { mode: 0o600, flush: true });
    await rename(`${file}.new`, file);
    return { value, isNew: true };
  }

  forget(name: string): Promise<void> {
    return rm(join(this.path, name), { force: true });
  }

  /**
   * A listening socket is a lock that ends with its process, however that dies. Each process listens on its own
   * before it tries the others, so of two that start together at least one sees the other.
   */
  private async lock(onStop: Startup['onStop']): Promise<void> {
    const own = LOCK_PREFIX + randomBytes(4).toString('hex');
    const server = createServer((socket) => socket.destroy()).listen(join(this.socketFolder, own));
    await once(server, 'listening');
    onStop(() => once(server.close(), 'close'));
    const others = (await readdir(this.socketFolder)).filter((name) => name.startsWith(LOCK_PREFIX) && name !== own);
    for (const other of others.map((name) => join(this.socketFolder, name))) {
      if (await isListening(other)) throw new MillraceError('invalid_config', 'another "millrace serve" is using it');
      await rm(other, { force: true });
    }
  }
}

async function shortPathTo(folder: string, onStop: Startup['onStop']): Promise<string> {
  if (Buffer.byteLength(folder) <= LONGEST_SOCKET_FOLDER) return folder;
  const holder = await mkdtemp(join(tmpdir(), 'millrace-'));
  onStop(() => rm(holder, { recursive: true, force: true }));
  const link = join(holder, 's');
  if (Buffer.byteLength(link) > LONGEST_SOCKET_FOLDER) {
    throw new MillraceError('invalid_config', 'its path, and that of TMPDIR, is too long to hold a socket');
  }
  await symlink(folder, link);
  return link;
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    return !['ECONNREFUSED', 'ENOENT'].includes(codeOf(error));
  } finally {
    socket.destroy();
  }
}
