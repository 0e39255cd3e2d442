import { existsSync } from 'node:fs';
import { chown, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { disposableFolder } from '../harness/disposable-folder.js';
import { freePort } from '../harness/free-port.js';
import { waitFor } from '../harness/wait-for.js';
import { succeeds, watchProcess } from '../harness/watched-process.js';
import { servers } from './definitions.js';
import type { Defer } from './server-definition.js';
import { nobody } from './server-process.js';

const DEBIAN_PATH = '/usr/sbin/pgbouncer';

/** The command, or null if it is not installed. `.ci/run` installs it, and names it so that its tests cannot be skipped. */
export async function findPgbouncer(): Promise<string | null> {
  if (process.env.MILLRACE_TEST_PGBOUNCER) return process.env.MILLRACE_TEST_PGBOUNCER;
  if (existsSync(DEBIAN_PATH)) return DEBIAN_PATH;
  return (await succeeds('pgbouncer', ['--version'])) ? 'pgbouncer' : null;
}

/** Starts a pooler in transaction mode before the database's server, and returns the URL of the database through it. */
export async function startPgbouncer(command: string, databaseUrl: string, defer: Defer): Promise<string> {
  const folder = disposableFolder(join(tmpdir(), 'millrace-pgbouncer-'));
  defer(() => folder.remove());
  const [server, port] = [new URL(databaseUrl), await freePort()];
  const settings = [
    '[databases]',
    `* = host=${server.hostname} port=${server.port || 5432}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = scram-sha-256',
    'auth_file = users.txt',
    'pool_mode = transaction',
    // So that consecutive transactions of one client really get different server connections.
    'server_round_robin = 1',
  ];
  const login = [server.username, server.password].map((part) => `"${decodeURIComponent(part)}"`);
  await writeFile(join(folder.path, 'pgbouncer.ini'), settings.join('\n'));
  await writeFile(join(folder.path, 'users.txt'), login.join(' '));
  // It refuses to run as root.
  const account = process.getuid?.() === 0 ? await nobody() : undefined;
  if (account) {
    for (const name of ['.', 'pgbouncer.ini', 'users.txt'])
      await chown(join(folder.path, name), account.uid, account.gid);
  }
  const child = watchProcess(command, ['pgbouncer.ini'], { ...account, cwd: folder.path });
  defer(() => child.abort());

  const url = Object.assign(new URL(databaseUrl), { hostname: '127.0.0.1', port }).href;
  await waitFor('PgBouncer to start', () => child.hasExited() || servers.postgres.ping(url).then(() => true));
  if (child.hasExited()) throw new Error(`PgBouncer stopped while starting:\n${child.printed.both}`);
  return url;
}
