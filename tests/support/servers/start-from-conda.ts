import { join } from 'node:path';
import { succeeds } from '../harness/watched-process.js';
import { install, installCached } from './conda-package.js';
import type { Defer, ServerDefinition } from './server-definition.js';
import { type Installer, prepareServer } from './server-process.js';

export function fromConda(condaPackage: string): Installer {
  return async (folder, account) => {
    const cached = await installCached(condaPackage);
    if (!account || (await succeeds('test', ['-x', join(cached, 'bin')], account))) return cached;
    // The checkout is closed to that account, as under /root. This copy is linked from micromamba's own cache.
    return install(condaPackage, join(folder, 'programs'));
  };
}

export async function startFromConda(server: ServerDefinition, password: string, defer: Defer): Promise<string> {
  const prepared = await prepareServer(server, fromConda(server.condaPackage), password, defer);
  await prepared.start();
  return prepared.url;
}
