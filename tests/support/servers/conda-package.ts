import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { checkoutPath } from '../harness/checkout-path.js';
import { disposableFolder } from '../harness/disposable-folder.js';
import { runToSuccess, succeeds } from '../harness/watched-process.js';

// An installation has its own path compiled in, so a checkout that has moved needs a new one.
const cache = checkoutPath('.cache/servers', createHash('sha256').update(checkoutPath()).digest('hex').slice(0, 8));

// Installations share micromamba's package cache.
const oneAtATime = pLimit(1);

function cachedPrefix(condaPackage: string): string {
  return join(cache, condaPackage.replace(/\W+/g, '-'));
}

export async function canInstall(condaPackage: string): Promise<boolean> {
  return existsSync(cachedPrefix(condaPackage)) || succeeds('micromamba', ['--version']);
}

export async function install(condaPackage: string, prefix: string): Promise<string> {
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await oneAtATime(() => {
    console.log(`Installing ${condaPackage} from conda-forge`);
    return runToSuccess(
      'micromamba',
      ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, ...condaPackage.split(' ')],
      {
        env: { ...process.env, MAMBA_REGISTER_ENVS: 'false' },
      },
    );
  });
  return prefix;
}

/** The link appears atomically and last, so no run ever uses another's unfinished installation. */
export async function installCached(condaPackage: string): Promise<string> {
  const link = cachedPrefix(condaPackage);
  if (existsSync(link)) return link;

  await mkdir(cache, { recursive: true });
  const attempt = disposableFolder(`${link}-`);
  try {
    await chmod(attempt.path, 0o755);
    await symlink(await install(condaPackage, join(attempt.path, 'env')), link);
    attempt.keep();
  } catch (error) {
    attempt.remove();
    const anotherRunFinishedFirst = existsSync(link);
    if (!anotherRunFinishedFirst) throw error;
  }
  return link;
}
