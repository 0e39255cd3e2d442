import { randomBytes } from 'node:crypto';
import { expect, onTestFinished } from 'vitest';
import { CHUNK_BYTES, openStaging } from '#staging';
import { createBucket } from '#testing';
import type { Contender } from './race.js';

/** Writes chunks to the S3 server and reads them back, two at a time, with no database and no queue. */
export async function throughS3Alone(bytes: number): Promise<Contender> {
  const bucket = await createBucket();
  Object.assign(process.env, bucket.env);
  const store = await openStaging(bucket.url);
  onTestFinished(() => bucket.drop().finally(() => store.close()));
  const [chunk, chunksEach] = [randomBytes(CHUNK_BYTES), Math.ceil(bytes / CHUNK_BYTES / 2)];
  let read = 0;
  const pass = async (partition: number): Promise<void> => {
    for (let index = 0; index < chunksEach; index++) {
      const key = `chunks/${partition}/${index}`;
      await store.put(key, chunk);
      for await (const piece of (await store.get(key)) ?? []) read += piece.length;
    }
  };
  return {
    before: () => Promise.resolve((read = 0)),
    run: () => Promise.all([pass(0), pass(1)]).then(() => ''),
    check: () => store.removeFolder('chunks').then(() => expect(read).toBe(2 * chunksEach * CHUNK_BYTES)),
  };
}
