import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { openDestination } from '#kits/files/stores/open-destination';
import { millrace, tempFolder } from '#testing';
import { makeCertificate } from '../../../../../tests/connectors/tls-front.js';
import { startPlaces } from '../../../../../tests/support/file-places.js';
import { receiveFile, tablesOfFile } from '../uploads.js';
import { zipOf } from './archives.js';
import { FileProject } from './file-project.js';
import { checkoutPath } from '../../../../../tests/support/harness/checkout-path.js';
import { runToSuccess } from '../../../../../tests/support/harness/watched-process.js';

const places = await startPlaces();

test.each(['s3', 'sftp', 'ftp'] as const)('folders, archives and single files are read from %s', async (kind) => {
  const { config } = await places[kind]();
  const destination = await openDestination(config);
  onTestFinished(() => destination.close());
  const local = join(await tempFolder(), 'file');
  const put = async (path: string, content: string | Buffer): Promise<void> => {
    await writeFile(local, content);
    await destination.draft(local, '_millrace/draft', path);
    await destination.publish('_millrace/draft', path);
  };
  await put('data/year=2024/part-0.csv', 'id\n1\n');
  await put('two of them.zip', await zipOf({ 'a.csv': 'id\n7\n', 'b.json': '[{"id":8}]' }));
  const project = await FileProject.create(config);
  const byFile = { load: 'incremental_insert', incremental: { by: 'file' } } as const;
  expect(await project.tables()).toEqual(['data', 'two of them.a', 'two of them.b']);
  await project.run(byFile);
  await put('data/year=2025/part-0.csv', 'id\n2\n');
  expect((await project.run(byFile)).rows.read).toBe(1);
  expect((await project.rows()).join(' ')).toBe('1,2024 2,2025');

  const alone = await FileProject.create({ ...config, path: `${config.path}/two of them.zip` });
  await alone.run({ source: { table: 'b' } });
  expect(await alone.rows()).toEqual([['8']]);
});

test.each(['sftp', 'ftp'] as const)('a file is uploaded to %s, and replaces another only if it may', async (kind) => {
  const place = places[kind]();
  const config = { type: 'file', ...place.config } as const;
  const { signal } = new AbortController();
  const upload = (text: string, replace: boolean) =>
    receiveFile(config, { name: 'Über 1.csv', content: Readable.from([Buffer.from(text)]), replace }, signal);

  expect([await upload('id\n1\n', false), await upload('id\n2\n', false)]).toEqual(['created', 'exists']);
  expect(await upload('id\n3\n', true)).toBe('replaced');
  expect(await place.files()).toEqual({ 'Über 1.csv': 'id\n3\n' });
  expect(await tablesOfFile(config, 'Über 1.csv', signal)).toEqual(['Über 1.csv']);
});

async function webServer() {
  const certificate = await makeCertificate('IP:127.0.0.1');
  const requests: string[] = [];
  const server = createServer(certificate, ({ url = '', headers }, response) => {
    const [path = '', query] = url.split('?');
    requests.push(`${path} ${headers.authorization ?? ''}`.trim());
    const to = new URLSearchParams(query).get('to');
    if (to) return void response.writeHead(302, { location: to }).end();
    if (path.endsWith('export'))
      return void response.writeHead(200, { 'content-type': 'application/json' }).end('[{"id":2}]');
    if (path.endsWith('page.csv'))
      return void response.writeHead(200, { 'content-type': 'text/html' }).end('<p>Log in');
    if (path.endsWith('cut.csv'))
      return void response.writeHead(200, { 'content-length': 99 }).write('id\n1\n', () => response.destroy());
    response.writeHead(path.endsWith('data.csv') ? 200 : 404).end('id\n1\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const origin = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { origin, requests, env: { NODE_EXTRA_CA_CERTS: certificate.file } };
}

test('a file is copied from HTTPS, if the certificate is trusted', async () => {
  const { origin, env } = await webServer();
  expect(await millrace(['copy', `${origin}/export?token=hunter2`, '-'], { env })).toMatchObject({
    code: 0,
    stdout: 'id\n2\n',
  });
  const { error } = await (await FileProject.create({ path: `${origin}/data.csv?token=hunter2` })).run();
  expect(error?.message).toMatch(/data\.csv: self.signed certificate/);
});

test('a server fetches only from the allowed addresses, also after a redirect, and only whole files', async () => {
  const [{ origin, requests, env }, other] = [await webServer(), await webServer()];
  const paths = [
    'open/data.csv',
    'open/a.csv?to=data.csv',
    'open/a.csv?to=/closed/data.csv',
    'open/..%2Fclosed/data.csv',
    'opened/data.csv',
  ];
  paths.push(
    `open/a.csv?to=${other.origin}/open/data.csv`,
    `open/a.csv?to=${origin.replace('https', 'http')}/open/data.csv`,
  );
  paths.push('open/cut.csv', 'open/page.csv', 'open/gone.csv');
  const kits = checkoutPath('dist/libs/kits/src/files');
  // The authority that Node trusts can be set only when a process starts.
  const script = `const { setFileRoots } = await import('${kits}/file-roots.js');
    const { openStore } = await import('${kits}/stores/open-store.js');
    setFileRoots({ roots: [], urls: ['${origin}/open'], closed: [], scratch: '' });
    for (const path of ${JSON.stringify(paths)}) {
      const store = await openStore({ path: '${origin}/' + path, user: 'a', password: 'b' });
      console.log(await store.list('').then(({ files }) => files[0].size, (error) => error.code).finally(() => store.close()));
    }`;
  const printed = await runToSuccess(process.execPath, ['--input-type=module', '-e', script], { env });
  const denied = Array<string>(5).fill('permission_denied');
  expect(printed.trim().split('\n')).toEqual(['5', '5', ...denied, 'connection_failed', 'bad_file', 'not_found']);
  expect(requests.filter((request) => !/^\/open\/\w+\.csv Basic YTpi$/.test(request))).toEqual([]);
  expect(other.requests).toEqual([]);
});
