import { readFile } from 'node:fs/promises';
import { afterAll, beforeAll } from 'vitest';
import { createPostgres, tempFolder } from '#testing';
import type { TestDatabase } from '../support/gate.js';
import { findChromium, NO_CHROMIUM } from '../support/harness/find-chromium.js';
import { ServiceApi } from '../support/service-api.js';
import { type ServiceProcess, startRole } from '../support/service-process.js';
import { ConsolePage } from './console-page.js';

const executable = await findChromium();
if (!executable) console.warn(NO_CHROMIUM);

/** Pass it to `describe.skipIf`. */
export const HAS_NO_BROWSER = !executable;

export interface ServedConsole {
  serve: ServiceProcess;
  /** Has the admin's token. */
  api: ServiceApi;
  token: string;
  ui: ConsolePage;
  /** A folder that file, DuckDB and SQLite connections may use. */
  folder: string;
}

interface Options {
  env?: NodeJS.ProcessEnv;
  /**
   * As after a first start: the metadata is in the built-in database, and nobody is signed in. By default it is in the
   * tests' PostgreSQL, which takes seconds less, and the tab is signed in as the admin.
   */
  isFirstStart?: boolean;
}

/** Starts an empty `millrace serve` and a browser tab for the tests of one `describe`. The fields are set by then. */
export function serveConsole({ env, isFirstStart }: Options = {}): ServedConsole {
  const served = {} as ServedConsole;
  let metadata: TestDatabase | undefined;
  beforeAll(async () => {
    served.folder = await tempFolder();
    metadata = isFirstStart ? undefined : await createPostgres();
    const places = { MILLRACE_DATA_DIR: `${served.folder}/data`, MILLRACE_DATABASE_URL: metadata?.url };
    served.serve = await startRole('serve', { ...places, ...env });
    served.token = (await readFile(`${served.folder}/data/api-token`, 'utf8')).trim();
    served.api = new ServiceApi(served.serve.url, served.token);
    served.ui = await ConsolePage.open(executable, served.serve.url, isFirstStart ? undefined : served.token);
  });
  afterAll(async () => {
    await served.ui?.close();
    await served.serve?.kill();
    await metadata?.drop();
  });
  return served;
}
