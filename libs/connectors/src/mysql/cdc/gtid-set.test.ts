import { expect, test } from 'vitest';
import { GtidSet, parseGtid } from './gtid-set.js';

const [A, B] = ['a', 'b'].map((digit) => `3e11fa47-71ca-11e1-9e33-c80aa942956${digit}`);

test.each([
  [`${B}:7,\n${A.toUpperCase()}:4-9:1-3:12`, `${A}:1-9:12,${B}:7`],
  [`${A}:1-2:batch:5`, `${A}:1-2,${A}:batch:5`],
  ['0-2-150, 0-1-18446744073709551615', '0-1-18446744073709551615,0-2-150'],
])('%s has one spelling', (text, canonical) => {
  expect(String(GtidSet.parse(text))).toBe(canonical);
  expect(String(GtidSet.parse(canonical))).toBe(canonical);
});

test.each(['soon', A, `${A}:`, `${A}:0`, `${A}:5-3`, `${A}:tag`, `${A}:1,`, '0-1', 'binlog.000001:4', `${A}:1'`])(
  '%s is no GTID set',
  (text) => expect(GtidSet.parse(text)).toBeUndefined(),
);

test('a set knows its gaps, its tags and the servers of a domain', () => {
  const set = GtidSet.parse(`${A}:1-3:5:batch:9,0-1-100`);
  const candidates = [`${A}:3`, `${A}:4`, `${A}:9`, `${A}:batch:9`, `${B}:1`, '0-1-99', '0-1-101', '0-2-50'];
  expect(candidates.filter((gtid) => set.has(parseGtid(gtid)))).toEqual([`${A}:3`, `${A}:batch:9`, '0-1-99']);
  expect(set.includes(GtidSet.parse(`${A}:2-5`))).toBe(false);
  expect(set.union(GtidSet.parse(`${A}:4`)).includes(GtidSet.parse(`${A}:2-5`))).toBe(true);
});
