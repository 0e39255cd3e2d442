import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, expect, it } from 'vitest';
import { createBucket, createPostgres, THOROUGH } from '#testing';
import { FileProject } from './file-project.js';

const [postgres, bucket] = await Promise.all([createPostgres(), createBucket()]);
const opened: string[] = [];
const recorder = createServer((asked, answer) => {
  const { method, headers, url = '' } = asked;
  opened.push(...(/[^/]+\.csv/.exec(url.split('?', 1).join()) ?? []));
  const passed = request(`${bucket.env.AWS_ENDPOINT_URL}${url}`, { method, headers }, (reply) =>
    reply.pipe(answer.writeHead(reply.statusCode ?? 500, reply.headers)),
  );
  asked.pipe(passed);
}).listen(0, '127.0.0.1');
await once(recorder, 'listening');
afterAll(() => Promise.all([postgres.drop(), bucket.drop(), recorder.close()]));

const access = {
  path: bucket.url,
  endpoint: `http://127.0.0.1:${(recorder.address() as AddressInfo).port}`,
  accessKeyId: bucket.env.AWS_ACCESS_KEY_ID,
  secretAccessKey: bucket.env.AWS_SECRET_ACCESS_KEY,
};

it.runIf(THOROUGH)('reads 1,001 objects in folders, and next time opens only the new one', async () => {
  const group = { pattern: '/(\\d{4})/(.*)', columns: ['year', 'name'] };
  const project = await FileProject.create({ ...access, group }, postgres);
  await Promise.all(Array.from({ length: 1001 }, (_, id) => bucket.put(`data/2024/a ${id}+.csv`, `id\n${id}\n`)));
  const mapping = { load: 'incremental_insert', incremental: { column: 'year' }, extractors: 2 } as const;
  expect(await project.run(mapping)).toMatchObject({ error: null, rows: { inserted: 1001 } });

  opened.length = 0;
  await bucket.put('data/2023/late.csv', 'id\n-1\n');
  expect(await project.run(mapping)).toMatchObject({ error: null, rows: { inserted: 1 }, watermark: '2024' });
  expect(new Set(opened)).toEqual(new Set(['late.csv']));
  expect(await project.rows('count(DISTINCT id), min(year), min(name)')).toEqual([['1002', '2023', 'a 0+']]);
});

it('names the connection and no secret when a key is refused', async () => {
  const project = await FileProject.create({ ...access, secretAccessKey: 'not-the-secret' }, postgres);
  const { error } = await project.run();
  expect(error?.message).toContain('"inbox"');
  expect(error?.message).not.toContain('not-the-secret');
});
