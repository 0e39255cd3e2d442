import type { FollowStore, JobExecutor, RunStore, SessionLine, WorkerRole } from '#engine';
import { confineFiles } from '../confine-files.js';
import { connectStaging } from '../connect-staging.js';
import type { FollowCatalog } from '../follow/follow-definitions.js';
import { startFollowing } from '../follow/follow-supervisor.js';
import { createApp, listen } from '../http/create-app.js';
import { connectQueue } from '../queue/connect-queue.js';
import { JobQueue } from '../queue/job-queue.js';
import { type RunningService, startService } from '../running-service.js';
import { serverConnectors } from '../server-connectors.js';
import { readSettings } from '../settings.js';
import { shareSessions } from '../shared-sessions.js';
import { JobRunner } from './job-runner.js';
import { type RunStates, abortObsoleteJobs } from './abort-obsolete-jobs.js';

/** The part of the metadata that a worker uses. A worker writes only the records of its own sessions and followers. */
export interface WorkerMetadata {
  runs: RunStore & RunStates;
  sessions: SessionLine;
  catalog: FollowCatalog;
  followLeases: FollowStore;
  check(): Promise<void>;
  close(): Promise<void>;
}

export interface WorkerParts {
  openMetadata: (
    database: { url: string; setting: string },
    secretKey: Buffer,
    oldKeys: Buffer[],
  ) => Promise<WorkerMetadata>;
}

/** Extractors and loaders differ in the queue that they take jobs from, and in that loaders also follow mappings. */
export function startWorker(
  role: WorkerRole,
  env: NodeJS.ProcessEnv,
  { openMetadata }: WorkerParts,
): Promise<RunningService> {
  return startService(role, async (startup) => {
    const { telemetry, readiness, onStop } = startup;
    const settings = readSettings(role, env);
    const connectors = await serverConnectors(settings.MILLRACE_PLUGINS);
    await confineFiles(settings.MILLRACE_FILE_ROOTS, [settings.MILLRACE_STAGING_URL], startup);
    const database = { url: settings.MILLRACE_DATABASE_URL, setting: 'MILLRACE_DATABASE_URL' };
    const metadata = await openMetadata(database, settings.MILLRACE_SECRET_KEY, settings.MILLRACE_OLD_SECRET_KEYS);
    onStop(() => metadata.close());
    readiness.dependOn('database', () => metadata.check());
    shareSessions(metadata.sessions, settings.MILLRACE_LEASE_SECONDS, startup);
    const staging = await connectStaging(settings.MILLRACE_STAGING_URL, startup);
    const app = await createApp(await connectQueue(settings, startup), startup);
    const runner = new JobRunner(
      { connectors, staging, runs: metadata.runs, concurrency: settings.MILLRACE_CONCURRENCY },
      telemetry,
    );
    const url = await listen(app, settings);

    const execute: JobExecutor = abortObsoleteJobs(
      (job, control) => runner.run(job, control),
      metadata.runs,
      telemetry.log,
    );
    if (role === 'loader') {
      startFollowing(
        {
          connectors,
          staging,
          store: metadata.followLeases,
          catalog: metadata.catalog,
          concurrency: settings.MILLRACE_CONCURRENCY,
          leaseSeconds: settings.MILLRACE_LEASE_SECONDS,
          drainSeconds: settings.MILLRACE_DRAIN_SECONDS,
        },
        startup,
      );
    }
    const consumer = app.get(JobQueue).consume(role, settings.MILLRACE_CONCURRENCY, execute);
    onStop(() => consumer.stop(settings.MILLRACE_DRAIN_SECONDS * 1000));
    return { url };
  });
}
