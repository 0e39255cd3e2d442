import { randomBytes } from 'node:crypto';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { canUnpack, unpackCached } from './debian-package.js';
import { servers } from './definitions.js';
import type { Defer, ServerProgram } from './server-definition.js';
import { prepareServer } from './server-process.js';

/** conda-forge has no MariaDB server. The libraries are those that a minimal Debian lacks. */
const PACKAGES = [['mariadb-server-core'], ['libaio1t64', 'libaio1'], ['liburing2'], ['libnuma1']];

const SETTINGS = [
  '--character-set-server=utf8mb4',
  '--default-time-zone=+02:00',
  '--bind-address=127.0.0.1',
  '--socket=socket',
  '--max-connections=300',
  '--innodb-doublewrite=OFF',
  '--innodb-flush-log-at-trx-commit=0',
  '--innodb-log-file-size=16M',
  '--innodb-use-native-aio=OFF',
  '--debug-no-sync',
];
/** Unlike MySQL, MariaDB has none of these by default. */
const BINARY_LOG = ['--log-bin=binlog', '--binlog-format=ROW', '--server-id=1'];

/** This is what mariadb-install-db does, which needs programs from the client's package. */
const BOOTSTRAP = `
  scripts=$(dirname "$(find "$ROOT/usr/share" -name '*_system_tables.sql')")
  mkdir data
  { echo 'CREATE DATABASE mysql; '; echo 'USE mysql;'; echo 'SET @auth_root_socket = NULL;'
    cat "$scripts"/*_system_tables.sql "$scripts"/*_performance_tables.sql "$scripts"/*_system_tables_data.sql password.sql
  } | "$ROOT/usr/sbin/mariadbd" "$@" --bootstrap`;

export function canStartMariadb(): Promise<boolean> {
  return canUnpack('mariadb');
}

export function installMariadb(): Promise<string> {
  return unpackCached('mariadb', PACKAGES);
}

export async function mariadbProgram(): Promise<ServerProgram> {
  const root = await installMariadb();
  const libraries = ['x86_64', 'aarch64'].map((machine) => join(root, `usr/lib/${machine}-linux-gnu`));
  return {
    title: 'MariaDB',
    launch({ port, password, folder }) {
      // A server that starts deletes the temporary tables that it finds, so no two may share a folder for them.
      const places = [`--tmpdir=${folder}`, `--basedir=${join(root, 'usr')}`, `--datadir=${join(folder, 'data')}`];
      const settings = ['--no-defaults', ...places, `--user=${userInfo().username}`, ...SETTINGS];
      return {
        files: {
          'password.sql': `UPDATE global_priv SET priv = JSON_SET(priv, '$.plugin', 'mysql_native_password', '$.authentication_string', PASSWORD('${password}')) WHERE user = 'root';\n`,
        },
        initialize: ['sh', ['-ec', BOOTSTRAP, 'sh', ...settings]],
        serve: [join(root, 'usr/sbin/mariadbd'), [...settings, ...BINARY_LOG, `--port=${port}`]],
        env: { ROOT: root, LD_LIBRARY_PATH: libraries.join(':') },
      };
    },
    url: (login) => servers.mysql.url(login),
    ping: (url) => servers.mysql.ping(url),
  };
}

/** Starts a MariaDB server with a binary log, and returns its administrator's URL. */
export async function startMariadb(defer: Defer): Promise<string> {
  const server = await prepareServer(await mariadbProgram(), installMariadb, randomBytes(16).toString('hex'), defer);
  await server.start();
  return server.url;
}
