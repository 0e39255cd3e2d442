import { once } from 'node:events';
import type { RunningService } from '#platform';
import { EXIT } from '../exit-codes.js';
import { printError } from '../output/terminal.js';
import { stopSignal } from '../stop-signal.js';

interface Service {
  description: string;
  /** The variables that most users set, each with its meaning. */
  variables: Record<string, string>;
  start(): Promise<RunningService>;
}

function listening(port: number): Service['variables'] {
  return {
    MILLRACE_HOST: 'the address to listen on (default: 127.0.0.1)',
    MILLRACE_PORT: `the port, or 0 for a free one (default: ${port})`,
  };
}

const SHARED_SERVERS = {
  MILLRACE_DATABASE_URL: 'PostgreSQL, for the metadata (required)',
  MILLRACE_REDIS_URL: 'Redis, for the queues (required)',
  MILLRACE_STAGING_URL: 's3://bucket/prefix, or a folder that every process sees (required)',
  MILLRACE_SECRET_KEY: 'the key that encrypts connections and mappings (required)',
};

/** Each is imported when it starts, so that no other command waits for Nest to load. */
export const SERVICES: Record<string, Service> = {
  serve: {
    description: 'start the API, the console and the workers in one process, with nothing else installed',
    variables: {
      ...listening(8080),
      MILLRACE_DATA_DIR: 'the folder for its metadata, key and token (default: .millrace)',
      MILLRACE_FILE_ROOTS: 'the folders that connections may reach (default: the current one)',
    },
    async start() {
      const service = await (await import('#orchestrator')).startEmbedded(process.env);
      console.error(`Millrace's console is at ${service.url}, and its API is described at ${service.url}/docs`);
      if (service.newToken) console.log(`API token (also in the data folder, as api-token): ${service.newToken}`);
      return service;
    },
  },
  orchestrator: {
    description: 'start the API and the console of the distributed service',
    variables: { ...listening(8080), ...SHARED_SERVERS, MILLRACE_API_TOKEN: "an admin's token (required)" },
    start: async () => (await import('#orchestrator')).startOrchestrator(process.env),
  },
  extractor: {
    description: 'start a worker that reads sources',
    variables: { ...listening(8081), ...SHARED_SERVERS },
    start: async () => (await import('#extractor')).startExtractor(process.env),
  },
  loader: {
    description: 'start a worker that loads targets',
    variables: { ...listening(8082), ...SHARED_SERVERS },
    start: async () => (await import('#loader')).startLoader(process.env),
  },
};

/** A service has no flags, so its help lists its variables. */
export function variablesHelp({ variables }: Service): string {
  const width = Math.max(...Object.keys(variables).map(({ length }) => length));
  const lines = Object.entries(variables).map(([name, meaning]) => `  ${name.padEnd(width)}  ${meaning}`);
  return ['', 'Environment:', ...lines, '', 'docs/service.md lists all the variables.'].join('\n');
}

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
