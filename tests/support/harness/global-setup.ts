import { rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { disposableFolder } from './disposable-folder.js';
import { offlineEnvironment } from './offline-environment.js';
import { onExit } from './on-exit.js';
import { serverNames, urlVariable } from '../servers/definitions.js';
import { startServers } from '../servers/start-servers.js';
import { RUN_FOLDER_VARIABLE } from './test-run.js';

export default async function globalSetup(project: TestProject): Promise<() => Promise<void>> {
  // Vitest leaves its compiled modules behind when interrupted.
  onExit(() => rmSync(project.tmpDir, { recursive: true, force: true }));
  Object.assign(process.env, offlineEnvironment, { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' });
  const servers = await startServers();
  const runFolder = disposableFolder(join(tmpdir(), 'millrace-tests-'));

  // Workers start after this and inherit the environment.
  for (const name of serverNames) process.env[urlVariable(name)] = servers.urls[name];
  process.env[RUN_FOLDER_VARIABLE] = runFolder.path;

  return async () => {
    await servers.stop();
    runFolder.remove();
  };
}
