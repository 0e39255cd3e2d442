import { expect, test } from 'vitest';
import { duckDbRows } from '../../../../tests/support/databases.js';
import { NumberFormat } from './number-formats.js';

test.each([
  ['12345678901234567890123e-5', '123456789012345678.90123'],
  ['-100000000000000000000000e-23', '-1'],
])('%s, which has many digits before a negative exponent, is converted', async (text, exact) => {
  const format = new NumberFormat('.', true, true);
  expect(format.accepts(text)).toBe(true);
  const converted = format.typed()?.convert(`'${text}'`);
  expect(converted && (await duckDbRows(':memory:', `SELECT CAST(${converted} AS VARCHAR)`))).toEqual([[exact]]);
});
