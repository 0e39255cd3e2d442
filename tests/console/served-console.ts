import { readFile } from 'node:fs/promises';
import { afterAll, beforeAll } from 'vitest';
import { tempFolder } from '#testing';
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
  /** By default the tab is signed in as the admin, and shows the overview. */
  signedOut?: boolean;
}

/** Starts an empty `millrace serve` and a browser tab for the tests of one `describe`. The fields are set by then. */
export function serveConsole({ env, signedOut }: Options = {}): ServedConsole {
  const served = {} as ServedConsole;
  beforeAll(async () => {
    served.folder = await tempFolder();
    served.serve = await startRole('serve', { MILLRACE_DATA_DIR: `${served.folder}/data`, ...env });
    served.token = (await readFile(`${served.folder}/data/api-token`, 'utf8')).trim();
    served.api = new ServiceApi(served.serve.url, served.token);
    served.ui = await ConsolePage.open(executable, served.serve.url);
    if (signedOut) return;
    await served.ui.page.goto('/');
    await served.ui.signIn(served.token);
    await served.ui.role('heading', 'Overview').waitFor();
  });
  afterAll(async () => {
    await served.ui?.close();
    await served.serve?.kill();
  });
  return served;
}
