import {
  confineFiles,
  connectQueue,
  connectStaging,
  JobQueue,
  QueueDispatcher,
  readSettings,
  type RunningService,
  serverConnectors,
  startService,
} from '#platform';
import { connectMetadata, serveApi } from './serve-api.js';
import { DISPATCHER, QUEUES } from './tokens.js';

export function startOrchestrator(env: NodeJS.ProcessEnv): Promise<RunningService> {
  return startService('orchestrator', async (startup) => {
    const settings = readSettings('orchestrator', env);
    const connectors = await serverConnectors(settings.MILLRACE_PLUGINS);
    await confineFiles(settings.MILLRACE_FILE_ROOTS, [settings.MILLRACE_STAGING_URL], startup);
    const database = { url: settings.MILLRACE_DATABASE_URL, setting: 'MILLRACE_DATABASE_URL' };
    const metadata = await connectMetadata(
      database,
      settings.MILLRACE_SECRET_KEY,
      settings.MILLRACE_OLD_SECRET_KEYS,
      startup,
    );
    const staging = await connectStaging(settings.MILLRACE_STAGING_URL, startup);
    const imports = [await connectQueue(settings, startup)];
    const dispatcher = { provide: DISPATCHER, useClass: QueueDispatcher };
    const queues = { provide: QUEUES, useExisting: JobQueue };
    return { url: await serveApi({ settings, connectors, metadata, staging, dispatcher, queues, imports }, startup) };
  });
}
