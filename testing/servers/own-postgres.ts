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
