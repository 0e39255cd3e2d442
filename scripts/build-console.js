import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';

const checkout = fileURLToPath(new URL('..', import.meta.url));
const root = join(checkout, 'apps/console');
const built = join(checkout, 'dist/console');
const stamp = join(built, '.inputs');

/** @param {string} folder */
function filesIn(folder) {
  const paths = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  return paths.filter((path) => statSync(path).isFile()).sort();
}

// Types leave no trace in the build, and those of the API are made anew by every type check.
const inputs = [
  join(checkout, 'package.json'),
  fileURLToPath(import.meta.url),
  ...filesIn(root).filter((path) => !path.endsWith('.d.ts')),
];
const hash = createHash('sha256');
for (const path of inputs) hash.update(`${path}\0`).update(readFileSync(path));
const digest = hash.digest('hex');

if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== digest) {
  // Or a build that a test starts would get React's development version.
  process.env.NODE_ENV = 'production';
  const { build } = await import('vite');
  await build({
    root,
    configFile: false,
    logLevel: 'warn',
    build: {
      outDir: built,
      emptyOutDir: true,
      assetsInlineLimit: 0,
      chunkSizeWarningLimit: 1000,
      // Libraries mark their modules with "use client", which means nothing without a server that renders.
      rolldownOptions: { checks: { moduleLevelDirective: false } },
      license: { fileName: 'licenses.md' },
    },
  });
  for (const path of filesIn(join(built, 'assets'))) writeFileSync(`${path}.gz`, gzipSync(readFileSync(path)));
  writeFileSync(stamp, digest);
}
