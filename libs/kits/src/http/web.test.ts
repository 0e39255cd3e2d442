import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import fc from 'fast-check';
import { compareNumber } from 'lossless-json';
import { expect, onTestFinished, test } from 'vitest';
import { withoutExponent } from '#model';
import { isLinkLocal } from './dispatcher.js';
import { HttpClient } from './http-client.js';
import { instantAt, instantOf, millisecondsAt } from './instants.js';
import { retryAfterMs } from './replies.js';

test('a number keeps its value when its exponent is written out', () => {
  fc.assert(
    fc.property(fc.stringMatching(/^-?[1-9]\d{0,25}(\.\d{1,25})?[eE][+-]?\d\d?$/), (text) => {
      const plain = String(withoutExponent(text));
      expect(plain).toMatch(/^-?(0|[1-9]\d*)(\.\d*[1-9])?$/);
      expect(compareNumber(plain, text)).toBe(0);
    }),
    { seed: 7 },
  );
});

test('instants have one spelling, which sorts as they do', () => {
  const moment = fc.integer({ min: -2e12, max: 4e12 });
  fc.assert(
    fc.property(moment, fc.integer({ min: 1, max: 2000 }), (at, gap) => {
      expect(instantOf(new Date(at).toISOString())).toBe(instantAt(at));
      expect(millisecondsAt(instantAt(at))).toBe(at);
      expect(instantAt(at) < instantAt(at + gap)).toBe(true);
    }),
    { seed: 7 },
  );
  expect(instantOf('2024-01-01 00:30:00.123456-0130')).toBe('2024-01-01 02:00:00.123456+00');
  expect(instantOf('2024-02-30')).toBeUndefined();
});

test("Retry-After is seconds, or a date by the service's clock", () => {
  const date = 'Wed, 01 May 2024 12:00:00 GMT';
  const waits = ['3', 'Wed, 01 May 2024 12:00:07 GMT', 'soon'].map((value) =>
    retryAfterMs(new Headers({ date, 'retry-after': value })),
  );
  expect(waits).toEqual([3000, 7000, undefined]);
});

test('a spent rate limit is reset at a Unix time, or after some seconds', () => {
  const spent = { date: 'Wed, 01 May 2024 12:00:00 GMT', 'x-ratelimit-remaining': '0' };
  const waits = ['1714564809', '4'].map((reset) => retryAfterMs(new Headers({ ...spent, 'x-ratelimit-reset': reset })));
  expect(waits).toEqual([9000, 4000]);
  expect(retryAfterMs(new Headers({ 'x-ratelimit-remaining': '1', 'x-ratelimit-reset': '4' }))).toBeUndefined();
});

test('link-local addresses are told from others', () => {
  expect(['169.254.0.1', '::ffff:169.254.0.1', 'fe80::1'].filter((address) => !isLinkLocal(address))).toEqual([]);
  expect(['169.255.0.1', '127.0.0.1', '::1', 'name'].filter(isLinkLocal)).toEqual([]);
});

test('a reply that stalls is a passing fault, and a token in an error is hidden', async () => {
  const server = createServer(({ url, headers }, response) =>
    url === '/stall' ? response.write('{') : response.writeHead(400).end(JSON.stringify(headers.authorization)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const access = { base: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, authorization: 'Bearer issued' };
  const client = new HttpClient(
    { name: 'It', access: () => Promise.resolve(access), readRefusal: (_, json) => ({ reason: String(json) }) },
    ['key'],
  );
  await expect(client.bytes({ path: '/stall', timeoutMs: 50 })).rejects.toMatchObject({
    remedy: 'retry',
    message: expect.stringContaining('no reply for 0.05 s'),
  });
  await expect(client.bytes({ path: '/' })).rejects.toThrow('It answered 400: Bearer ********');
});
