import { once } from 'node:events';
import type { RunningService } from '#platform';
import { EXIT } from '../exit-codes.js';
import { printError } from '../output/terminal.js';
import { stopSignal } from '../stop-signal.js';

interface Service {
  description: string;
  start(): Promise<RunningService>;
}

/** Each is imported when it starts, so that no other command waits for Nest to load. */
export const SERVICES: Record<string, Service> = {
  serve: {
    description: 'start the API, the console and the workers in one process, with nothing else installed',
    async start() {
      const service = await (await import('#orchestrator')).startEmbedded(process.env);
      console.error(`Millrace's console is at ${service.url}, and its API is described at ${service.url}/docs`);
      if (service.newToken) console.log(`API token (also in the data folder, as api-token): ${service.newToken}`);
      return service;
    },
  },
  orchestrator: {
    description: 'start the API and the console of the distributed service',
    start: async () => (await import('#orchestrator')).startOrchestrator(process.env),
  },
  extractor: {
    description: 'start a worker that reads sources',
    start: async () => (await import('#extractor')).startExtractor(process.env),
  },
  loader: {
    description: 'start a worker that loads targets',
    start: async () => (await import('#loader')).startLoader(process.env),
  },
};

export async function runService(service: Service): Promise<void> {
  const stopped = once(stopSignal(), 'abort');
  const running = await service.start();
  const failure = await Promise.race([stopped.then(() => null), ...(running.broken ? [running.broken] : [])]);
  if (failure) {
    printError(failure.message);
    // A clean stop needs the database that has just failed. The next start takes the runs over, as after a crash.
    process.exit(EXIT.failure);
  }
  await running.stop();
}

export async function migrate(): Promise<void> {
  await (await import('#orchestrator')).migrate(process.env);
  console.log("The service's tables are up to date.");
}
