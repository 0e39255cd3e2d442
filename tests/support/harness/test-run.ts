import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { urlVariable, type ServerName } from '../servers/definitions.js';

export const RUN_FOLDER_VARIABLE = 'MILLRACE_TEST_FOLDER';
export const COMMAND_VARIABLE = 'MILLRACE_TEST_COMMAND';

/** Whether to run the combinations and the slow cases that `.ci/run` has no time for. */
export const THOROUGH = Boolean(process.env.MILLRACE_TEST_THOROUGH);

function providedByGlobalSetup(variable: string): string {
  const value = process.env[variable];
  if (!value) throw new Error(`${variable} is not set. Run the tests with \`npm test\`.`);
  return value;
}

export function serverUrl(name: ServerName): string {
  return providedByGlobalSetup(urlVariable(name));
}

export function redisUrl(): string {
  return serverUrl('redis');
}

export function tempFolder(): Promise<string> {
  return mkdtemp(join(providedByGlobalSetup(RUN_FOLDER_VARIABLE), 'test-'));
}
