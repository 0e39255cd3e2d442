import { existsSync } from 'node:fs';
import { mkdir, readdir, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { checkoutPath } from '../harness/checkout-path.js';
import { disposableFolder } from '../harness/disposable-folder.js';
import { runToSuccess, succeeds } from '../harness/watched-process.js';

/** Names that one package has had in different releases. The first that apt knows is taken. */
type PackageNames = string[];

function cachedRoot(name: string): string {
  return checkoutPath('.cache/debian', name);
}

export async function canUnpack(name: string): Promise<boolean> {
  return existsSync(cachedRoot(name)) || succeeds('apt-get', ['--version']);
}

/**
 * Unpacks packages into a cached folder of this name, and returns its path. Unlike installing them, that needs no root
 * and starts no service.
 */
export async function unpackCached(name: string, packages: PackageNames[]): Promise<string> {
  const root = cachedRoot(name);
  if (existsSync(root)) return root;
  console.log(`Unpacking ${name} from apt`);
  await mkdir(dirname(root), { recursive: true });
  const folder = disposableFolder(`${root}-`);
  const cwd = folder.path;
  try {
    await download(packages, cwd, []).catch(() => downloadWithOwnLists(packages, cwd));
    for (const archive of (await readdir(cwd)).filter((file) => file.endsWith('.deb'))) {
      await runToSuccess('dpkg-deb', ['--extract', archive, 'files'], { cwd });
    }
    await rename(join(cwd, 'files'), root);
  } catch (error) {
    const anotherRunFinishedFirst = existsSync(root);
    if (!anotherRunFinishedFirst) throw error;
  } finally {
    folder.remove();
  }
  return root;
}

async function download(packages: PackageNames[], cwd: string, aptOptions: string[]): Promise<void> {
  for (const names of packages) {
    let isDownloaded = false;
    for (const name of names) isDownloaded ||= await succeeds('apt-get', [...aptOptions, 'download', name], { cwd });
    if (!isDownloaded) throw new Error(`apt cannot download ${names.join(' or ')}`);
  }
}

/** For a machine whose package lists are missing or old. */
async function downloadWithOwnLists(packages: PackageNames[], cwd: string): Promise<void> {
  const aptOptions = ['-o', `Dir::State::Lists=${cwd}/lists`, '-o', `Dir::Cache=${cwd}`];
  await mkdir(join(cwd, 'lists/partial'), { recursive: true });
  // It fails if any source does, which may not be the one that has the package.
  await succeeds('apt-get', [...aptOptions, 'update']);
  await download(packages, cwd, aptOptions);
}
