import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { tempFolder } from '#testing';

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));

// npm passes the settings of this project on to its scripts, and a user's install has none of them.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_(registry|cache))|MILLRACE_)/.test(name)),
);
// As on a machine with no compiler, which only optional parts of ssh2 would use.
Object.assign(env, { CC: 'false', CXX: 'false' });

/** What the command printed. A failure has that too, since the compiler prints its errors there. */
export async function run(cwd: string, command: string, ...args: string[]): Promise<string> {
  const finished = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return finished.stdout;
}

/** The working tree as a repository of its own: unbuilt, and with what is not committed yet. */
async function gitUrl(): Promise<string> {
  const repository = await tempFolder();
  const files = await run(CHECKOUT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((name) => name && existsSync(join(CHECKOUT, name)))) {
    await mkdir(dirname(join(repository, file)), { recursive: true });
    await cp(join(CHECKOUT, file), join(repository, file));
  }
  await run(repository, 'git', 'init');
  await run(repository, 'git', 'add', '.');
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false'];
  await run(repository, 'git', ...author, 'commit', '-m', 'Test');
  return `git+${pathToFileURL(repository)}`;
}

async function tarball(): Promise<string> {
  const folder = await tempFolder();
  const printed = await run(CHECKOUT, 'npm', 'pack', '--silent', '--ignore-scripts', '--pack-destination', folder);
  return join(folder, printed.trim().split('\n').at(-1));
}

/**
 * Unpacks the package, and links the dependencies that it declares to the checkout's copies. So it can reach no file
 * that was not packed and no development dependency, as after an install, which would take minutes.
 */
async function unpack(folder: string): Promise<void> {
  const modules = join(folder, 'node_modules');
  const link = async (target: string, name: string): Promise<void> => {
    await mkdir(dirname(join(modules, name)), { recursive: true });
    await symlink(target, join(modules, name));
  };
  await mkdir(join(modules, 'millrace'), { recursive: true });
  await run(join(modules, 'millrace'), 'tar', '-xzf', await tarball(), '--strip-components=1');
  const { dependencies, bin } = JSON.parse(await readFile(join(modules, 'millrace/package.json'), 'utf8'));
  for (const name of Object.keys(dependencies)) await link(join(CHECKOUT, 'node_modules', name), name);
  await link(join(modules, 'millrace', bin.millrace), '.bin/millrace');
}

/** A user's project with Millrace and its examples in it. MILLRACE_TEST_INSTALL=npm or =git has npm install it. */
export async function installedPackage(): Promise<string> {
  const folder = await tempFolder();
  await writeFile(join(folder, 'package.json'), '{ "type": "module" }');
  const install = (...args: string[]) =>
    run(folder, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...args);
  const way = process.env.MILLRACE_TEST_INSTALL;
  if (way === 'git') await install(await gitUrl());
  else if (way === 'npm') await install('--ignore-scripts', await tarball());
  else await unpack(folder);
  await cp(join(folder, 'node_modules/millrace/examples'), folder, { recursive: true });
  return folder;
}
