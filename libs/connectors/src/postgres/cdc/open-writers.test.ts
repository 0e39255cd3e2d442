import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seenBy } from './open-writers.js';

test('a snapshot sees the transactions that ended before it, also where their ids wrap around', () => {
  const offset = fc.integer({ min: -20, max: 20 });
  const near = fc.constantFrom(100, 2 ** 31, 2 ** 32, 7 * 2 ** 32);
  const property = fc.property(near, offset, fc.array(offset), offset, (base, next, running, id) => {
    const listed = running.filter((other) => other < next).map((other) => base + other);
    const isSeen = seenBy(`${base - 20}:${base + next}:${listed.join()}`);
    expect(isSeen((base + id) % 2 ** 32)).toBe(id < next && !running.includes(id));
  });
  fc.assert(property, { seed: 1 });
});
