import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { restRoute } from '../../../../../tests/support/web/local-rest.js';

const GOOD = { data: [{ id: 1 }, { id: 2 }] };

test('a bad reply names its cause and leaves the table as it was', async () => {
  const { service, run, rows, errorOf } = await restRoute({ records: 'data' }, () => ({ body: GOOD }));
  await run();
  const cases = [
    ['\n<!DOCTYPE html><title>Sign in</title>', /^service_error .*resource "t": the reply is a web page/],
    ['Service unavailable', /is not a JSON object or list/],
    ['', /^connection_failed .*the reply is empty/],
    ['{"data": [{"id": 3}, {"id"', /^connection_failed .*ends before its JSON does/],
    ['{"data": [{"id": 3}]', /ends before its JSON does/],
    ['{"data": [{"id": 3}]}<br>Warning', /is not valid JSON/],
    ['{"data": [{"id": 3} {"id": 4}]}', /in a reply, line 1 is not JSON$/],
    [Buffer.from('{"data": [{"id": "\xff"}]}', 'latin1'), /is not valid utf-8/],
    [{ data: [1] }, /record 1 of a reply is not a JSON object/],
    [{ result: { items: [{ id: 3 }] } }, /has no list at "data"; try "records: result.items"/],
    [[{ id: 3 }], /it is a list itself/],
    [{ data: { id: 3 } }, /has no list at "data"$/],
    [{ message: 'Try later' }, /has no list at "data"; the reply says: Try later/],
    [{ data: [{ id: 3 }], errors: [{ message: 'Timed out' }] }, /reports an error; the reply says: Timed out/],
    [{ ok: false, error: 'ratelimited', data: [] }, /reports an error/],
    [{ status: 'error', message: 'Slow down', data: null }, /reports an error; the reply says: Slow down/],
    [{ status: 'OVER_QUERY_LIMIT', error_message: 'Spent', data: [] }, /reports an error; the reply says: Spent/],
    [{ error: true, data: [] }, /reports an error/],
    [{ errors: { token: ['has expired'] }, data: [] }, /reports an error/],
    [{ errcode: 0, errmsg: 'ok', errors: {}, error: { code: 0, info: 'fine' }, data: [] }, /^empty_source/],
    [{ data: [] }, /^empty_source .*would remove the rows of \w+\.t; .*failOnEmptySource to false/],
    [{ data: null }, /^empty_source/],
  ] as const;
  for (const [body, message] of cases) {
    service.answer = () => ({ body });
    expect(await errorOf()).toMatch(message);
  }
  service.answer = () => ({ status: 204 });
  expect(await errorOf({ load: 'mirror', key: ['id'] })).toMatch(/^empty_source/);
  expect(await rows()).toBe('1 2');
  await run({ options: { failOnEmptySource: false } });
  expect(await rows()).toBe('');
});

test('a reply that is cut short is asked for again, also a compressed one', async () => {
  const zipped = { headers: { 'content-encoding': 'gzip' }, body: gzipSync(JSON.stringify(GOOD)) };
  const { service, run, rows } = await restRoute({ records: 'data' }, () => zipped);
  service.next(/./, { ...zipped, body: zipped.body.subarray(0, 20) });
  await run();
  expect([await rows(), service.calls.length]).toEqual(['1 2', 2]);
});

test('a reply is read as UTF-8 whatever it declares, or in the encoding that is set', async () => {
  let body = Buffer.from('[{"id": 1, "name": "Zoë 😀"}]');
  const headers = { 'content-type': 'application/json; charset=ISO-8859-1' };
  const { service, run, rows, errorOf } = await restRoute({}, () => ({ body, headers }));
  await run();
  expect(await rows('name')).toBe('Zoë 😀');

  body = Buffer.from('[{"id": 1, "name": "Zo\xeb \x80"}]', 'latin1');
  expect(await errorOf()).toMatch(/charset=ISO-8859-1\) is not valid utf-8; .*set "encoding"/);
  service.settings = { encoding: 'windows-1252' };
  await run();
  expect(await rows('name')).toBe('Zoë €');
});

test('a failure with the status 200 does not show the access token', async () => {
  const { service, errorOf } = await restRoute({}, ({ path, headers }) => ({
    body: path === '/token' ? { access_token: 'issued-0123456789' } : { error: `${headers.authorization} is revoked` },
  }));
  service.settings = {
    auth: { type: 'oauth2', tokenUrl: `${service.url}/token`, clientId: 'me', clientSecret: 'hush-hush' },
  };
  expect(await errorOf()).toMatch(/the reply says: Bearer \W+ is revoked/);
});

test('a reply that stalls or never ends is given up', async () => {
  const server = createServer(({ url }, response) => {
    response.write('[{"id": 1}');
    const more = (): void => void response.write(',{"id": 1}'.repeat(1000), (error) => error ?? more());
    if (url === '/endless/t') more();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const { service, errorOf } = await restRoute({ url, timeout: '1s' }, () => ({}));
  expect(await errorOf()).toMatch(/^connection_failed .*no reply for 1 s/);
  service.settings = { url: `${url}/endless`, maxReplyMegabytes: 0.2 };
  expect(await errorOf()).toMatch(/^service_error .*had not ended after 0.2 MB/);
});
