import { join } from 'node:path';
import { installCached } from '../tests/support/servers/conda-package.js';
import { servers } from '../tests/support/servers/definitions.js';
import { runToSuccess } from '../tests/support/harness/watched-process.js';

const CLIENTS = [servers.postgres.condaPackage, 'mysql-client=8.4'];
const folders = await Promise.all(CLIENTS.map(async (name) => join(await installCached(name), 'bin')));

export function quoted(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Runs the steps in order, with the databases' own clients on the path. The commands of a list run at once. */
export function shell(...steps: (string | string[])[]): Promise<string> {
  const lines = steps.flatMap((step) =>
    typeof step === 'string'
      ? step
      : [...step.map((command, at) => `(${command}) & job${at}=$!`), ...step.map((_, at) => `wait $job${at}`)],
  );
  const env = { ...process.env, PATH: [...folders, process.env.PATH].join(':'), PGTZ: 'UTC' };
  return runToSuccess('bash', ['-eo', 'pipefail', '-c', lines.join('\n')], { env });
}

export function psql({ url }: { url: string }, ...statements: string[]): string {
  return `psql -qX -v ON_ERROR_STOP=1 ${quoted(url)} ${statements.map((sql) => `-c ${quoted(sql)}`).join(' ')}`;
}

export function mysql({ url }: { url: string }, sql: string): string {
  const { hostname, port, username, password, pathname } = new URL(url);
  const login = `-h ${hostname} -P ${port} -u ${username}`;
  const output = '--default-character-set=utf8mb4 --quick --batch --skip-column-names';
  return `MYSQL_PWD=${quoted(decodeURIComponent(password))} mysql ${login} ${output} --local-infile ${pathname.slice(1)} -e ${quoted(sql)}`;
}
