import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isSame, valueAt, withValue } from './paths';

const key = fc.constantFrom('a', 'b', 'c');
const path = fc.array(key, { minLength: 1, maxLength: 3 }).map((steps) => steps.join('.'));
const { fields } = fc.letrec((tie) => ({
  fields: fc.dictionary(key, fc.oneof({ maxDepth: 3 }, fc.integer(), fc.array(fc.integer()), tie('fields'))),
}));
const overlap = (a, b) => `${a}.`.startsWith(`${b}.`) || `${b}.`.startsWith(`${a}.`);

test('setting or removing one value keeps every other, and the original', () => {
  fc.assert(
    fc.property(fields, path, path, fc.option(fc.string(), { nil: undefined }), (before, changed, other, value) => {
      const original = structuredClone(before);
      const after = withValue(before, changed, value);

      expect(valueAt(after, changed)).toBe(value);
      if (!overlap(changed, other)) expect(valueAt(after, other)).toEqual(valueAt(before, other));
      expect(before).toEqual(original);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('an object goes with its last key, but an item of a list and an object that was written empty stay', () => {
  expect(withValue({ schedule: { cron: 'x' }, rejects: {} }, 'schedule.cron', undefined)).toEqual({ rejects: {} });
  expect(withValue({ rejects: {} }, 'rejects.max', undefined)).toEqual({ rejects: {} });
  expect(withValue({ columns: [{ name: 'a' }, { name: 'b' }] }, 'columns.0.name', undefined)).toEqual({
    columns: [{}, { name: 'b' }],
  });
});

test('the order of keys is no change, and that of a list is', () => {
  expect(isSame({ a: 1, b: { c: 2, d: 3 } }, { b: { d: 3, c: 2 }, a: 1 })).toBe(true);
  expect(isSame({ key: ['a', 'b'] }, { key: ['b', 'a'] })).toBe(false);
});
