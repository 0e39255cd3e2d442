import type { DynamicModule, Provider } from '@nestjs/common';
import {
  Activity,
  ApiTokens,
  AuditLog,
  Catalog,
  Copies,
  Deliveries,
  type DatabaseLocation,
  Follows,
  Freshness,
  History,
  KeyRotation,
  type Metadata,
  NextRuns,
  Notices,
  openMetadata,
  Renames,
  RunAdmissions,
  RunLeases,
  RunRecords,
  RunCleanup,
  Schedules,
  TableRuns,
  Verifications,
} from '#metadata';
import type { ConnectorRegistry } from '#model';
import { createApp, listen, shareSessions, type Startup } from '#platform';
import type { StagingStore } from '#staging';
import { createHttpAdapter } from './api/http-adapter.js';
import { serveOpenApi } from './api/open-api.js';
import { serveConsole } from './console/serve-console.js';
import { Cutovers } from './copies/cutovers.js';
import { BACKGROUND_TASKS, OrchestratorModule } from './orchestrator.module.js';
import { CONNECTORS, type OrchestratorSettings, SETTINGS, STAGING } from './tokens.js';

export interface OrchestratorParts {
  settings: OrchestratorSettings;
  connectors: ConnectorRegistry;
  metadata: Metadata;
  staging: StagingStore;
  /** Provides `DISPATCHER`, with the help of `imports`. */
  dispatcher: Provider;
  /** Provides `QUEUES`. */
  queues: Provider;
  imports?: DynamicModule[];
}

export async function connectMetadata(
  location: DatabaseLocation,
  secretKey: Buffer,
  oldKeys: Buffer[],
  startup: Startup,
): Promise<Metadata> {
  const metadata = await openMetadata(location, secretKey, oldKeys);
  startup.onStop(() => metadata.close());
  startup.readiness.dependOn('database', () => metadata.check());
  if (oldKeys.length > 0) {
    const { log } = startup.telemetry;
    // This is not awaited, because there may be many runs, and the old keys can decrypt them meanwhile.
    metadata.rotation.reencrypt().then(
      (counts) => log.info(counts, 're-encrypted'),
      (error: unknown) => log.warn({ error }, 're-encrypting stopped'),
    );
  }
  return metadata;
}

/** Serves the API and coordinates runs, wherever their jobs are done. Returns the URL. */
export async function serveApi(parts: OrchestratorParts, startup: Startup): Promise<string> {
  const { settings, connectors, metadata, staging, dispatcher, queues, imports } = parts;
  const providers = [
    { provide: SETTINGS, useValue: settings },
    { provide: CONNECTORS, useValue: connectors },
    { provide: STAGING, useValue: staging },
    { provide: ApiTokens, useValue: metadata.tokens },
    { provide: AuditLog, useValue: metadata.audit },
    { provide: KeyRotation, useValue: metadata.rotation },
    { provide: Catalog, useValue: metadata.catalog },
    { provide: RunRecords, useValue: metadata.runs },
    { provide: RunLeases, useValue: metadata.leases },
    { provide: RunAdmissions, useValue: metadata.admissions },
    { provide: RunCleanup, useValue: metadata.cleanup },
    { provide: NextRuns, useValue: metadata.nextRuns },
    { provide: Renames, useValue: metadata.renames },
    { provide: Schedules, useValue: metadata.schedules },
    { provide: Notices, useValue: metadata.notices },
    { provide: Deliveries, useValue: metadata.deliveries },
    { provide: Freshness, useValue: metadata.freshness },
    { provide: Activity, useValue: metadata.activity },
    { provide: Follows, useValue: metadata.follows },
    { provide: Verifications, useValue: metadata.verifications },
    { provide: Copies, useValue: metadata.copies },
    { provide: History, useValue: metadata.history },
    { provide: TableRuns, useValue: metadata.tableRuns },
    dispatcher,
    queues,
  ];
  shareSessions(metadata.sessions, settings.MILLRACE_LEASE_SECONDS, startup);
  const app = await createApp({ module: OrchestratorModule, imports, providers }, startup, createHttpAdapter());
  serveOpenApi(app, connectors);
  await serveConsole(app);
  const url = await listen(app, settings);
  // Background tasks start last, so that a process that cannot listen has not touched any run.
  for (const type of BACKGROUND_TASKS) {
    const task = app.get<InstanceType<typeof type>>(type);
    task.start();
    startup.onStop(() => task.stop());
  }
  startup.onStop(() => app.get(Cutovers).stop());
  return url;
}
