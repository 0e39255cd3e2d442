import { randomBytes } from 'node:crypto';
import { canInstall } from './conda-package.js';
import { serverNames, servers, urlVariable, type ServerName } from './definitions.js';
import type { Defer } from './server-definition.js';
import { startFromConda } from './start-from-conda.js';
import { canUseDocker, startFromDocker } from './start-from-docker.js';

export interface RunningServers {
  urls: Record<ServerName, string>;
  stop(): Promise<void>;
}

async function provide(name: ServerName, defer: Defer): Promise<string> {
  const server = servers[name];
  const givenUrl = process.env[urlVariable(name)];
  if (givenUrl) {
    await server.ping(givenUrl).catch((error: Error) => {
      throw new Error(`Cannot use the ${server.title} server in ${urlVariable(name)}: ${error.message}`);
    });
    return givenUrl;
  }
  return startServer(name, randomBytes(16).toString('hex'), defer);
}

/** A new one, whatever the environment names. */
export async function startServer(name: ServerName, password: string, defer: Defer): Promise<string> {
  const server = servers[name];
  if (await canInstall(server.condaPackage)) return startFromConda(server, password, defer);
  if (await canUseDocker()) return startFromDocker(name, password, defer);
  throw new Error(
    [
      `The tests need a real ${server.title} server and have no way to start one. Do one of these:`,
      '  - install micromamba, which then fetches the servers from conda-forge',
      '  - install Docker with its Compose plugin, and start its engine',
      `  - name servers of your own in ${serverNames.map(urlVariable).join(', ')}`,
    ].join('\n'),
  );
}

/** Takes each server from the environment, else from conda-forge, else from Docker Compose. */
export async function startServers(): Promise<RunningServers> {
  const deferred: Parameters<Defer>[0][] = [];
  async function stop(): Promise<void> {
    for (const step of deferred.splice(0).reverse()) await step();
  }

  const urls = {} as Record<ServerName, string>;
  // All must have settled before any is stopped, or one could start afterwards.
  const outcomes = await Promise.allSettled(
    serverNames.map(async (name) => (urls[name] = await provide(name, (step) => deferred.push(step)))),
  );
  const failure = outcomes.find((outcome) => outcome.status === 'rejected');
  if (!failure) return { urls, stop };
  await stop();
  throw failure.reason;
}
