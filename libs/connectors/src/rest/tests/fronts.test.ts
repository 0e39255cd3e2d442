import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { HIDDEN } from '#model';
import { freePort, millrace, tempFolder, THOROUGH } from '#testing';
import { Cluster } from '../../../../../tests/support/cluster.js';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { LocalRest, pageOf } from '../../../../../tests/support/web/local-rest.js';

const RECORDS = [1, 2, 3, 4].map((id) => ({ id, a: { b: `x${id}` } }));

test('one line copies a resource, through the proxy that the environment names', async () => {
  // Nothing listens at the service's address, so only the proxy can answer.
  const proxy = await new LocalRest((call) => pageOf(RECORDS, call)).start();
  const host = `127.0.0.1:${await freePort()}`;
  const out = join(await tempFolder(), 'out.csv');
  const settings = ['records=data', 'paging.type=cursor', 'flatten=true'].flatMap((one) => ['--source-set', one]);
  const { code, stderr } = await millrace(
    ['copy', `rest+http://me:pw@${host}/v2/tickets?state=all`, out, ...settings],
    {
      env: { http_proxy: proxy.url, no_proxy: '' },
    },
  );
  expect(code, stderr).toBe(0);
  expect((await readFile(out, 'utf8')).trim().split(/\r?\n/)).toEqual(['id,a_b', '1,x1', '2,x2', '3,x3', '4,x4']);
  expect(proxy.callsTo(/^GET \/v2\/tickets\?state=all&cursor=3/).at(-1)?.headers).toMatchObject({
    host,
    authorization: `Basic ${btoa('me:pw')}`,
  });
});

test.runIf(THOROUGH)('a cutover passes only once the list stands still', async () => {
  let [edits, isBusy] = [0, true];
  const service = await new LocalRest(() => ({ body: [{ id: 1, edits: (edits += Number(isBusy)) }] })).start();
  const command = ['copy', `rest+${service.url}/t`, (await DATABASES.postgres()).url, '--cutover', '--json'];
  expect(JSON.parse((await millrace(command)).stdout)).toMatchObject({ status: 'writing', cutOverAt: null });
  isBusy = false;
  expect(JSON.parse((await millrace(command)).stdout)).toMatchObject({ status: 'equal' });
});

test.runIf(THOROUGH)(
  'the three roles load a resource with one pass over it, and the API hides its secrets',
  async () => {
    const service = await new LocalRest((call) => pageOf(RECORDS, call)).start();
    const [cluster, target] = [await Cluster.forTest(), await DATABASES.postgres()];
    const [{ api }] = await cluster.startAll('orchestrator', 'extractor', 'loader');
    const secrets = { auth: { type: 'bearer', token: 's3cret-1' }, headers: { 'X-Key': 's3cret-2', Accept: '*/*' } };
    await api.ok('PUT', '/connections/api', {
      ...service.connection,
      ...secrets,
      records: 'data',
      paging: { type: 'next' },
    });
    await api.ok('PUT', '/connections/db', target.connection);
    await api.ok('PUT', '/mappings/m', { source: { connection: 'api', table: 't' }, target: { connection: 'db' } });
    service.calls.length = 0;
    expect(await api.run('m')).toMatchObject({ status: 'succeeded', rows: { inserted: 4 } });
    expect(service.calls).toHaveLength(2);
    expect(await target.sql(`SELECT a->>'b' FROM t WHERE id = 4`)).toEqual([['x4']]);
    expect(await api.ok('GET', '/connections/api')).toMatchObject({ headers: { 'X-Key': HIDDEN, Accept: '*/*' } });
    expect([...api.replies, cluster.logs()].join()).not.toContain('s3cret');
  },
);
