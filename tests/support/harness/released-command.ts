import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { checkoutPath } from './checkout-path.js';
import { runToSuccess } from './watched-process.js';

/** The commit that released each version of what Millrace stores. Every later build must open what they left. */
export const RELEASES = { 1: '87b32cf' } as const;

/** Builds a released commit from this repository's history, once, and gives the path of its command. */
export async function releasedCommand(commit: string): Promise<string> {
  const folder = checkoutPath('.cache/releases', commit);
  const command = join(folder, 'apps/cli/bin/millrace.js');
  if (existsSync(command)) return command;
  // Built under another name, so that a build which is interrupted is not taken for a whole one.
  const building = `${folder}.building`;
  await rm(building, { recursive: true, force: true });
  await mkdir(building, { recursive: true });
  await runToSuccess('git', ['archive', '--output', join(building, 'source.tar'), commit], { cwd: checkoutPath() });
  await runToSuccess('tar', ['-xf', 'source.tar'], { cwd: building });
  await runToSuccess('npm', ['ci', '--include=dev'], {
    cwd: building,
    env: { ...process.env, SCARF_ANALYTICS: 'false' },
  });
  await rename(building, folder);
  return command;
}
