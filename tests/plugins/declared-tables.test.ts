import { expect, test } from 'vitest';
import { defineConnector, parseJson, z } from '#connector-api';
import { Connections, sampleTable } from '#engine';

const define = (table, more = {}) =>
  defineConnector({
    type: 'acme',
    settings: z.object({}),
    source: { identify: () => 'a', tables: () => ({ t: table }) },
    ...more,
  });

async function rowsOf(table) {
  const connections = new Connections({ acme: define(table) }, { a: { type: 'acme' } });
  return (await sampleTable({ connection: 'a', table: 't' }, 10, connections)).rows;
}

const valueOf = async (type, v) => (await rowsOf({ columns: { v: type }, rows: () => [{ v }] }))[0][0];

test.each([
  ['bigint', 9007199254740993n, '9007199254740993'],
  ['decimal(5,2)', 19.9, '19.9'],
  ['decimal', await parseJson('1.000000000000000000001'), '1.000000000000000000001'],
  ['double', 0.1 + 0.2, '0.30000000000000004'],
  ['timestamptz', new Date(Date.UTC(2024, 2, 31, 2, 30)), '2024-03-31 02:30:00+00'],
  ['timestamptz', '2024-03-31T04:30:00.123456+02:00', '2024-03-31 02:30:00.123456+00'],
  ['binary', Uint8Array.of(0, 255), '\\x00ff'],
  ['json', await parseJson('{"id": 9007199254740993}'), '{"id":9007199254740993}'],
  ['text', '', ''],
  ['text', undefined, null],
])('a value for a column of type %s arrives exactly: %s', async (type, value, text) => {
  expect(await valueOf(type, value)).toBe(text);
});

test.each([
  ['bigint', JSON.parse('9007199254740993'), 'may have lost digits'],
  ['decimal', JSON.parse('1234567890.123456789'), 'may have lost digits'],
  ['decimal(5,2)', '1.234', 'its type, decimal(5,2), cannot hold'],
  ['smallint', 40000, 'cannot hold'],
  ['timestamptz(3)', '2024-01-01T00:00:00.0001Z', 'cannot hold'],
  ['date', new Date(), 'cannot hold'],
  ['text', { a: 1 }, 'cannot hold'],
])('a value that a column of type %s would change is refused: %s', async (type, value, message) => {
  await expect(valueOf(type, value)).rejects.toMatchObject({
    code: 'bad_value',
    message: expect.stringContaining(message),
  });
});

test.each([
  [{ columns: { v: 'string(1' } }, 'column "v" has the unknown type'],
  [{ key: ['id'] }, 'the key "id" is none of its columns'],
  [{ key: ['v'], cursor: 'v' }, 'the cursor must be a timestamptz column'],
  [{ cursor: 'at' }, 'a cursor needs a key'],
  [{ rows: () => [[{ v: 'a page of rows' }]] }, 'each row must be one object'],
  [{ key: ['v'], rows: () => [{}] }, 'no value, which a key or a cursor must have'],
])('a mistake in a table is named: %j', async (mistake, message) => {
  await expect(rowsOf({ columns: { v: 'text', at: 'timestamptz' }, rows: () => [], ...mistake })).rejects.toThrow(
    message,
  );
});

test.each([
  [{ type: 'Acme Inc' }, '"type" must begin with a lower-case letter'],
  [{ settings: { url: z.string() } }, '"settings" must be made with z.object'],
  [{ settings: z.object({ usage: z.string() }) }, 'every connection has the setting "usage"'],
  [{ source: undefined }, 'needs a "source" or a "target"'],
  [{ source: { tables: () => ({}) } }, '"source" needs "tables" and "identify"'],
])('a mistake in a definition is named: %#', (mistake, message) => {
  expect(() => define({}, mistake)).toThrow(message);
});
