import { randomBytes } from 'node:crypto';
import { join, resolve } from 'node:path';
import { InProcessDispatcher } from '#engine';
import type { DatabaseLocation, Metadata } from '#metadata';
import { MillraceError } from '#model';
import {
  confineFiles,
  connectStaging,
  JobRunner,
  measureQueues,
  type QueueWatcher,
  readSettings,
  type RunningService,
  SECRET_KEY_BYTES,
  serverConnectors,
  type Settings,
  startFollowing,
  startService,
  type Startup,
  Ticker,
} from '#platform';
import { connectMetadata, serveApi } from '../serve-api.js';
import { DISPATCHER, QUEUES } from '../tokens.js';
import { DataFolder } from './data-folder.js';
import { type EmbeddedDatabase, startEmbeddedDatabase } from './embedded-database.js';

export interface EmbeddedService extends RunningService {
  /** The API token, if this start has just generated it. */
  newToken?: string;
}

interface Resources {
  folder: DataFolder;
  database: DatabaseLocation & Partial<EmbeddedDatabase>;
  secretKey: Buffer;
  token: { value: string; isNew: boolean };
}

const TOKEN_FILE = 'api-token';
const KEY_FILE = 'secret-key';
const FOLLOWER_DRAIN_SECONDS = 5;
const TIDY_EVERY_MS = 10 * 60_000;

/** Starts the API and both kinds of worker in one process. */
export function startEmbedded(env: NodeJS.ProcessEnv): Promise<EmbeddedService> {
  return startService('serve', async (startup) => {
    const given = readSettings('serve', env);
    const connectors = await serverConnectors(given.MILLRACE_PLUGINS);
    const { folder, database, secretKey, token } = await gatherResources(given, startup).catch((error: unknown) => {
      throw MillraceError.from(error).at(`data folder ${resolve(given.MILLRACE_DATA_DIR)} (MILLRACE_DATA_DIR)`);
    });
    try {
      const stagingUrl = given.MILLRACE_STAGING_URL ?? join(folder.path, 'staging');
      await confineFiles(given.MILLRACE_FILE_ROOTS, [folder.path, stagingUrl], startup);
      const metadata = await connectMetadata(database, secretKey, given.MILLRACE_OLD_SECRET_KEYS, startup);
      if (database.singleSession) await takeSoleCharge(metadata, startup);
      const staging = await connectStaging(stagingUrl, startup);
      const runner = new JobRunner(
        { connectors, staging, runs: metadata.runs, concurrency: given.MILLRACE_CONCURRENCY },
        startup.telemetry,
      );
      const inProcess = new InProcessDispatcher((job, control) => runner.run(job, control), given.MILLRACE_CONCURRENCY);
      measureQueues(startup.telemetry, (role) => inProcess.count(role));
      const dispatcher = { provide: DISPATCHER, useValue: inProcess };
      const watcher: QueueWatcher = { loadOf: (role) => Promise.resolve({ ...inProcess.count(role), workers: 1 }) };
      const queues = { provide: QUEUES, useValue: watcher };
      const settings = { ...given, MILLRACE_API_TOKEN: token.value };
      const url = await serveApi({ settings, connectors, metadata, staging, dispatcher, queues }, startup);
      startFollowing(
        {
          connectors,
          staging,
          store: metadata.followLeases,
          catalog: metadata.catalog,
          concurrency: given.MILLRACE_CONCURRENCY,
          leaseSeconds: given.MILLRACE_LEASE_SECONDS,
          drainSeconds: FOLLOWER_DRAIN_SECONDS,
        },
        startup,
      );
      return { url, broken: database.stopped, newToken: token.isNew ? token.value : undefined };
    } catch (error) {
      // The new token was never shown, so the next start should generate another and show that.
      if (token.isNew) await folder.forget(TOKEN_FILE);
      throw error;
    }
  });
}

/** Nothing else uses the built-in database, so whatever it shows as held was held by a process that has ended. */
async function takeSoleCharge(metadata: Metadata, { telemetry, onStop }: Startup): Promise<void> {
  await Promise.all([metadata.leases.expireAll(), metadata.followLeases.expireAll(), metadata.sessions.releaseAll()]);
  // That database neither vacuums nor recycles its log by itself, and leases are written to it every second.
  const tidying = new Ticker(
    TIDY_EVERY_MS,
    () => metadata.tidy(),
    (error) => telemetry.log.warn({ error }, 'cannot tidy the built-in database'),
  );
  tidying.startAfterPause();
  onStop(() => tidying.stop());
}

/** Takes the database, the key and the token from the settings, or from the data folder where they are not set. */
async function gatherResources(given: Settings<'serve'>, startup: Startup): Promise<Resources> {
  const { MILLRACE_DATABASE_URL: url, MILLRACE_SECRET_KEY, MILLRACE_API_TOKEN } = given;
  const folder = await DataFolder.claim(given.MILLRACE_DATA_DIR, startup);
  const database = url ? { url, setting: 'MILLRACE_DATABASE_URL' } : await startEmbeddedDatabase(folder, startup);
  const secretKey = MILLRACE_SECRET_KEY ?? (await storedKey(folder));
  const token = MILLRACE_API_TOKEN
    ? { value: MILLRACE_API_TOKEN, isNew: false }
    : await folder.secret(TOKEN_FILE, () => randomBytes(24).toString('hex'));
  return { folder, database, secretKey, token };
}

async function storedKey(folder: DataFolder): Promise<Buffer> {
  const { value } = await folder.secret(KEY_FILE, () => randomBytes(SECRET_KEY_BYTES).toString('base64'));
  const key = Buffer.from(value, 'base64');
  if (key.length === SECRET_KEY_BYTES) return key;
  throw new MillraceError('invalid_config', `${KEY_FILE} must hold ${SECRET_KEY_BYTES} bytes in base64`);
}
