import { chown, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { disposableFolder } from '../harness/disposable-folder.js';
import { freePort } from '../harness/free-port.js';
import { waitFor } from '../harness/wait-for.js';
import { runToSuccess, succeeds, watchProcess } from '../harness/watched-process.js';
import { install, installCached } from './conda-package.js';
import type { Defer, ServerDefinition } from './server-definition.js';

interface Account {
  uid: number;
  gid: number;
}

export async function nobody(): Promise<Account> {
  const id = async (flag: string): Promise<number> => Number(await runToSuccess('id', [flag, 'nobody']));
  return { uid: await id('-u'), gid: await id('-g') };
}

async function installWithinReach(condaPackage: string, folder: string, account?: Account): Promise<string> {
  const cached = await installCached(condaPackage);
  if (!account || (await succeeds('test', ['-x', join(cached, 'bin')], account))) return cached;
  // The checkout is closed to that account, as under /root. This copy is linked from micromamba's own cache.
  return install(condaPackage, join(folder, 'programs'));
}

export async function startFromConda(server: ServerDefinition, password: string, defer: Defer): Promise<string> {
  const folder = disposableFolder(join(tmpdir(), 'millrace-server-'));
  defer(() => folder.remove());
  const account = server.refusesRoot && process.getuid?.() === 0 ? await nobody() : undefined;
  const prefix = await installWithinReach(server.condaPackage, folder.path, account);

  const login = { port: await freePort(), password };
  const { files = {}, initialize, serve, env } = server.launch({ ...login, folder: folder.path });
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder.path, name), text);
  if (account) {
    for (const name of ['.', ...Object.keys(files)]) await chown(join(folder.path, name), account.uid, account.gid);
  }

  const options = {
    ...account,
    cwd: folder.path,
    env: { ...env, HOME: folder.path, PATH: `${join(prefix, 'bin')}:/usr/bin:/bin` },
    abortSignal: server.abortSignal,
  };
  if (initialize) await runToSuccess(...initialize, options);
  const child = watchProcess(...serve, options);
  defer(() => child.abort());

  const url = server.url(login);
  await waitFor(`${server.title} to start`, () => child.hasExited() || server.ping(url).then(() => true));
  if (child.hasExited()) throw new Error(`${server.title} stopped while starting:\n${child.printed.both}`);
  return url;
}
