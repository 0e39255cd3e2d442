import fc from 'fast-check';
import { expect, test } from 'vitest';
import { tempFolder } from '#testing';
import { bytesOf } from './bytes-of.js';
import { openStaging } from './open-staging.js';
import { SmallObjectsInMemory } from './small-objects.js';

const folder = fc.array(fc.constantFrom('a', 'b'), { minLength: 1, maxLength: 2 }).map((names) => names.join('/'));
const key = fc.tuple(folder, fc.constantFrom('0', '1')).map((parts) => parts.join('/'));
const bytes = fc.tuple(fc.constantFrom(0, 3, 300_000), fc.nat(255)).map(([size, fill]) => Buffer.alloc(size, fill));
const action = fc.oneof(
  fc.tuple(fc.constant('putIfAbsent'), key, bytes),
  fc.tuple(fc.constant('get'), key),
  fc.tuple(fc.constantFrom('listFolders', 'removeFolder'), folder),
);

async function outcome(store, [method, ...given]) {
  const result = await store[method](...given);
  if (method === 'get') return result && (await bytesOf(result)).toString('base64');
  return method === 'listFolders' ? result.toSorted() : undefined;
}

test('it behaves as a folder does, whatever the sizes of the objects', async () => {
  const property = fc.asyncProperty(fc.array(action, { maxLength: 25, size: 'max' }), async (actions) => {
    const [plain, behind] = [await openStaging(await tempFolder()), await openStaging(await tempFolder())];
    const store = new SmallObjectsInMemory(behind);
    for (const one of actions) expect(await outcome(store, one)).toEqual(await outcome(plain, one));
  });
  await fc.assert(property, { seed: 18, numRuns: 30 });
});

test('a writer may use its buffer again, and only a stored object has a path', async () => {
  const store = new SmallObjectsInMemory(await openStaging(await tempFolder()));
  const buffer = Buffer.from('one');
  await store.put('run/small', buffer);
  await store.put('run/large', Buffer.alloc(300_000));
  buffer.fill(0);
  expect((await bytesOf(await store.get('run/small'))).toString()).toBe('one');
  expect([store.localPath('run/small'), store.localPath('run/large')]).toEqual([undefined, expect.any(String)]);
});
