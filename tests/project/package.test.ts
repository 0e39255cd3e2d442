import { execFile } from 'node:child_process';
import { cp, mkdir, writeFile } from 'node:fs/promises';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { freePort, startMillrace, tempFolder, waitFor } from '#testing';
import { duckDbRows } from '../support/databases.js';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
const INSTALL_TIMEOUT_MS = 600_000;

// npm passes the settings of this project on to its scripts, and a user's install has none of them.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_(registry|cache))|MILLRACE_)/.test(name)),
);
// As on a machine with no compiler, which only optional parts of ssh2 would use.
Object.assign(env, { CC: 'false', CXX: 'false' });
const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd, env })).stdout;

/** The working tree as a repository of its own: unbuilt, and with what is not committed yet. */
async function gitUrl() {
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

async function tarball() {
  const folder = await tempFolder();
  const printed = await run(CHECKOUT, 'npm', 'pack', '--silent', '--ignore-scripts', '--pack-destination', folder);
  return join(folder, printed.trim().split('\n').at(-1));
}

test('the demo shows a first load, a change and an incremental run', async () => {
  const output = await run(CHECKOUT, 'npm', 'run', 'demo');
  expect(output).toMatch(/orders: 3 rows read, 3 inserted[^]*orders: 2 rows read, 1 inserted, 1 updated/);
  expect(output).toMatch(/4 +00420 +6 +open +2024-05-02 11:30:00.654321/);
});

test.each([
  ['npm pack, with no install script', tarball, ['--ignore-scripts']],
  ['a git URL', gitUrl, []],
])(
  'installed from %s, run and serve work',
  async (_, source, flags) => {
    const folder = await tempFolder();
    await writeFile(join(folder, 'package.json'), '{}');
    await run(folder, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...flags, await source());
    await cp(join(folder, 'node_modules/millrace/examples'), folder, { recursive: true });
    const bin = join(folder, 'node_modules/.bin/millrace');
    await run(folder, bin, 'run', 'millrace.yaml');

    await cp(join(folder, 'orders-next-day.csv'), join(folder, 'incoming/orders.csv'));
    const port = await freePort();
    const server = startMillrace(['serve'], {
      bin,
      cwd: folder,
      env: { MILLRACE_PORT: String(port), MILLRACE_FILE_ROOTS: '' },
    });
    await waitFor('the token', () => server.output().includes('API token'));
    const at = `--server=http://127.0.0.1:${port}`;
    await run(folder, bin, 'apply', 'millrace.yaml', at);
    expect(await run(folder, bin, 'trigger', 'orders', '--wait', at)).toContain('2 rows read, 1 inserted, 1 updated');
    expect((await fetch(`http://127.0.0.1:${port}/docs`)).status).toBe(200);
    const [, script] = /src="(.+?)"/.exec(await (await fetch(`http://127.0.0.1:${port}/`)).text());
    expect((await fetch(`http://127.0.0.1:${port}${script}`, { method: 'HEAD' })).status).toBe(200);
    await server.stop();
    expect((await server.exited).code).toBe(0);
    expect(await duckDbRows(join(folder, 'warehouse.duckdb'), 'SELECT count(*) FROM orders')).toEqual([['4']]);
  },
  INSTALL_TIMEOUT_MS,
);
