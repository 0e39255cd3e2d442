// Bundles the command, since finding and reading its 650 modules one by one took most of a short run.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

const checkout = fileURLToPath(new URL('..', import.meta.url));
const built = join(checkout, 'dist/command');

/** The packages that every run loads. */
const COMMON = ['commander', 'fastest-levenshtein', 'p-limit', 'uuid', 'yaml', 'zod'];

const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));

/**
 * The other packages that a user gets stay outside, where their own files and native parts are. Nest and Fastify are
 * development dependencies, and so are bundled: npm would install three packages for them that ask for Node 22, since
 * `overrides` apply only to this checkout. Nest finds the files of `swagger-ui-dist` by itself, which therefore stays.
 */
function isExternal(id) {
  const name = /^(@[^/]+\/)?[^/]+/.exec(id)?.[0];
  return name in { ...dependencies, ...peerDependencies } && !COMMON.includes(name);
}

rmSync(built, { recursive: true, force: true });
const { output } = await build({
  input: join(checkout, 'dist/apps/cli/src/main.js'),
  platform: 'node',
  external: isExternal,
  logLevel: 'silent',
  // Nest and TypeORM go by the names of classes.
  output: { dir: built, keepNames: true, comments: false, strictExecutionOrder: true },
});

const folders = output
  .flatMap((chunk) => chunk.moduleIds ?? [])
  .flatMap((id) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0] ?? []);
const licenses = [...new Set(folders)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  return `## ${name} ${version}\n\n${file ? readFileSync(join(folder, file), 'utf8') : `${license}\n`}`;
});
writeFileSync(join(built, 'licenses.md'), `# Licenses of bundled packages\n\n${licenses.join('\n')}`);
