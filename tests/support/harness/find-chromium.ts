import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { runToSuccess, succeeds } from './watched-process.js';

const COMMANDS = ['chromium', 'chromium-browser', 'google-chrome'];
const ON_A_MAC = [
  '/Applications/Chromium.app/Contents/MacOS/Chromium',
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
];

export const NO_CHROMIUM =
  "The console's tests need Chromium: install it (on Debian, sudo apt-get install chromium), or name it in MILLRACE_TEST_CHROMIUM";

/** Its path, or null where it is missing and only another user could install it. */
export async function findChromium(): Promise<string | null> {
  const found = process.env.MILLRACE_TEST_CHROMIUM || installed();
  if (found) return found;
  if (process.getuid?.() !== 0 || !(await succeeds('apt-get', ['--version']))) return null;
  console.log('Installing Chromium with apt');
  // It fails if any source does, which may not be the one that has the package.
  await succeeds('apt-get', ['update']);
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  await runToSuccess('apt-get', ['install', '--yes', '--no-install-recommends', 'chromium'], { env });
  return installed() ?? null;
}

function installed(): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return [...COMMANDS.flatMap((name) => folders.map((folder) => join(folder, name))), ...ON_A_MAC].find(existsSync);
}
