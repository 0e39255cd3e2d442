import { mkdir, realpath, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { disposableFolder } from '../../../../tests/support/harness/disposable-folder.js';
import { setFileRoots, withinRoots } from './file-roots.js';

test('a path that exists is allowed just when the system resolves it into a root', async () => {
  const folder = disposableFolder(join(tmpdir(), 'millrace-roots-'));
  onTestFinished(() => folder.remove());
  const base = join(await realpath(folder.path), '1/2/3/4');
  const root = `${base}/a`;
  for (const path of ['a/a', 'ab/a']) await mkdir(`${base}/${path}`, { recursive: true });
  await writeFile(`${root}/file`, '');
  await symlink('../ab/a', `${root}/link`);
  await symlink('../a', `${base}/ab/link`);
  setFileRoots({ roots: [root], closed: [], scratch: base });
  onTestFinished(() => setFileRoots(undefined));

  const steps = fc.array(fc.constantFrom('a', 'ab', 'link', 'file', '..', '.'), { maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(steps, async (names) => {
      const path = [root, ...names].join('/');
      const real = await realpath(path).catch(() => null);
      fc.pre(real !== null);
      if (`${real}/`.startsWith(`${root}/`)) expect(withinRoots(path)).toBe(path);
      else expect(() => withinRoots(path)).toThrow('MILLRACE_FILE_ROOTS');
    }),
    { seed: 1, numRuns: 200 },
  );
});
