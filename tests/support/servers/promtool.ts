import { existsSync } from 'node:fs';
import { mkdir, readdir, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { checkoutPath } from '../harness/checkout-path.js';
import { disposableFolder } from '../harness/disposable-folder.js';
import { runToSuccess, succeeds } from '../harness/watched-process.js';

const cached = checkoutPath('.cache/promtool');

/** The command, or null on a machine that has neither it nor apt. conda-forge's Prometheus comes without it. */
export async function findPromtool(): Promise<string | null> {
  if (existsSync(cached)) return cached;
  if (await succeeds('promtool', ['--version'])) return 'promtool';
  if (!(await succeeds('apt-get', ['--version']))) return null;
  await unpackFromApt();
  return cached;
}

/** Unpacked and not installed, which needs no root and starts no service. */
async function unpackFromApt(): Promise<void> {
  console.log('Unpacking promtool from apt');
  await mkdir(dirname(cached), { recursive: true });
  const folder = disposableFolder(`${cached}-`);
  const cwd = folder.path;
  try {
    await download(cwd, []).catch(() => downloadWithOwnLists(cwd));
    const archives = (await readdir(cwd)).filter((file) => file.endsWith('.deb'));
    await runToSuccess('dpkg-deb', ['--extract', ...archives, 'files'], { cwd });
    await rename(join(cwd, 'files/usr/bin/promtool'), cached);
  } finally {
    folder.remove();
  }
}

async function download(cwd: string, aptOptions: string[]): Promise<void> {
  // Newer releases have split it off.
  const name = (await succeeds('apt-cache', [...aptOptions, 'show', 'promtool'])) ? 'promtool' : 'prometheus';
  await runToSuccess('apt-get', [...aptOptions, 'download', name], { cwd });
}

/** For a machine whose package lists are missing or old. */
async function downloadWithOwnLists(cwd: string): Promise<void> {
  const aptOptions = ['-o', `Dir::State::Lists=${cwd}/lists`, '-o', `Dir::Cache=${cwd}`];
  await mkdir(join(cwd, 'lists/partial'), { recursive: true });
  // It fails if any source does, which may not be the one that has the package.
  await succeeds('apt-get', [...aptOptions, 'update']);
  await download(cwd, aptOptions);
}
