import { once } from 'node:events';
import { mkdir, readdir, readFile, symlink } from 'node:fs/promises';
import { request } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { createBucket, tempFolder, waitFor } from '#testing';
import { Cluster } from '../support/cluster.js';
import { connectDatabase } from '../support/served-api.js';

test('across the three roles, an upload lands whole in its connection and nowhere else', async () => {
  const [root, outside, bucket] = [await tempFolder(), await tempFolder(), await createBucket()];
  onTestFinished(bucket.drop);
  const cluster = await Cluster.forTest({ MILLRACE_FILE_ROOTS: root });
  const [{ api, url }] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  await mkdir(`${root}/inbox`);
  await symlink(outside, `${root}/link`);
  const places = { inbox: `${root}/inbox`, outside, linked: `${root}/link`, lake: bucket.url };
  for (const [name, path] of Object.entries(places))
    await api.ok('PUT', `/connections/${name}`, { type: 'file', path });
  const { ids } = await connectDatabase(api, 'db');
  const upload = (connection: string, name: string, text = 'id\n1\n', query = '') =>
    api.call('PUT', `/connections/${connection}/files/${encodeURIComponent(name)}${query}`, text);

  // The second is larger than the body of any other request may be.
  const many = Array.from({ length: 200_000 }, (_, id) => `${id}\n`).join('');
  for (const connection of ['inbox', 'lake']) {
    expect((await upload(connection, 'a.csv', `id\n${many}`)).status).toBe(201);
    expect((await upload(connection, 'a.csv')).status).toBe(412);
    expect((await upload(connection, 'a.csv', 'id\n5\n6\n', '?replace=true')).body).toMatchObject({ replaced: true });
    const { table, sample } = await api.ok('POST', `/connections/${connection}/files/a.csv/preview`, {});
    expect(sample.rows).toEqual([['5'], ['6']]);
    const body = { name: connection, source: connection, target: 'db', file: { table }, targetTable: connection };
    expect(await api.ended((await api.ok('POST', '/copies', body)).runId)).toMatchObject({ status: 'succeeded' });
    expect(await ids(connection)).toBe('5,6');
  }
  const added = {
    name: 'added',
    source: 'inbox',
    target: 'db',
    file: { table: 'a.csv' },
    targetTable: 't',
    append: true,
  };
  await api.ended((await api.ok('POST', '/copies', added)).runId);
  expect(await ids('t')).toBe('1,2,5,6');

  for (const name of [
    '../b.csv',
    'in/b.csv',
    '..\\b.csv',
    '.b.csv',
    '_millrace.csv',
    'b.duckdb',
    'b.mjs',
    'A.csv',
    'a.json',
  ]) {
    expect((await upload('inbox', name, 'id\n1\n', '?replace=true')).status, name).toBe(400);
  }
  expect((await upload('inbox', 'b.csv', '')).body.detail).toBe('the file is empty');
  expect((await upload('db', 'b.csv')).body.detail).toContain('not a source of type file');
  for (const connection of ['outside', 'linked']) expect((await upload(connection, 'b.csv')).status).toBe(403);
  const rivals = await Promise.all(['1', '2', '3'].map((id) => upload('inbox', 'once.csv', `id\n${id}\n`)));
  expect(rivals.map(({ status }) => status).sort()).toEqual([201, 412, 412]);
  expect(await readFile(`${root}/inbox/once.csv`, 'utf8')).toBe(
    `id\n${rivals.findIndex(({ status }) => status === 201) + 1}\n`,
  );

  const begin = (name: string, headers: object) => {
    const sending = request(`${url}/api/v1/connections/inbox/files/${name}`, {
      method: 'PUT',
      headers: { authorization: `Bearer ${cluster.token}`, ...headers },
    });
    sending.on('error', () => {}).write('id\n1\n');
    return sending;
  };
  expect((await once(begin('huge.csv', { 'content-length': 1e9 + 1 }), 'response'))[0].statusCode).toBe(413);
  expect((await once(begin('endless.csv', {}), 'response'))[0].statusCode).toBe(411);
  const cut = begin('cut.csv', { 'content-length': 100 });
  const entryOfCut = async () => (await api.ok('GET', '/audit')).items.find(({ path }) => path.endsWith('cut.csv'));
  await waitFor('the upload to begin', entryOfCut);
  cut.destroy();
  await waitFor('the upload to end', async () => (await entryOfCut()).status !== null);

  expect(await readdir(`${root}/inbox`)).toEqual(['a.csv', 'once.csv']);
  expect(await readdir(outside)).toEqual([]);
  const summaries = (await api.ok('GET', '/audit')).items.map(({ summary }) => summary);
  expect(summaries).toContain('replaced the file "a.csv" of connection "lake"');
});
