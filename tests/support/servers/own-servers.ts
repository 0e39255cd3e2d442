import { randomBytes } from 'node:crypto';
import { servers } from './definitions.js';
import type { Defer, Launch } from './server-definition.js';
import { startFromConda } from './start-from-conda.js';

/** Starts a PostgreSQL server for one test, with more environment variables or another way to make its data. */
export function startPostgresWith(
  {
    env,
    initialize,
    password = randomBytes(16).toString('hex'),
  }: Pick<Launch, 'env' | 'initialize'> & { password?: string },
  defer: Defer,
): Promise<string> {
  const launch: typeof servers.postgres.launch = (place) => {
    const usual = servers.postgres.launch(place);
    return { ...usual, env: { ...usual.env, ...env }, initialize: initialize ?? usual.initialize };
  };
  return startFromConda({ ...servers.postgres, launch }, password, defer);
}

/** Starts a MySQL server for one test, with more command-line options. `initOptions` also apply to making its data. */
export function startMysqlWith(options: string[], defer: Defer, initOptions: string[] = []): Promise<string> {
  const launch: typeof servers.mysql.launch = (place) => {
    const usual = servers.mysql.launch(place);
    const [program, args] = usual.serve;
    const initialize: Launch['initialize'] = usual.initialize && [program, [...usual.initialize[1], ...initOptions]];
    return { ...usual, initialize, serve: [program, [...args, ...initOptions, ...options]] };
  };
  return startFromConda({ ...servers.mysql, launch }, randomBytes(16).toString('hex'), defer);
}
