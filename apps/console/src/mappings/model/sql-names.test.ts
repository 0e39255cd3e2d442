import fc from 'fast-check';
import { expect, test } from 'vitest';
import { aggregateIn, bothOf, namesIn, quoted, replaceNames } from './sql-names';

const SEEDED = { seed: 21, numRuns: 300 };
const quotes = fc.constantFrom('"', '`', '[');
const names = fc.oneof(
  fc.constantFrom('order', 'user', 'end', 'Mixed', 'a.b', 'a"b`c]d', "it's", '--', '/*', '1st', 'ü'),
  fc.string({ minLength: 1, unit: 'grapheme' }),
);

test('any name is found again in the SQL that it was quoted for, and can be replaced', () => {
  fc.assert(
    fc.property(names, names, quotes, (first, second, quote) => {
      const sqlOf = (one: string) => `lower(t.${quoted(one, quote)}) || 't.x' /* y */ || ${quoted(second, quote)} -- z`;
      expect(namesIn(sqlOf(first), quote)).toMatchObject([{ qualifier: 't', name: first }, { name: second }]);
      expect(replaceNames(sqlOf(first), quote, ({ qualifier }) => qualifier && 't.other')).toBe(sqlOf('other'));
    }),
    SEEDED,
  );
});

test('types, units, functions and the strings of MySQL are no names', () => {
  const found = (sql: string, quote = '"') => namesIn(sql, quote).map(({ name }) => name);
  expect(found(`cast(a AS date) + INTERVAL '1' day + extract(year FROM b)::int + s.f(c)`)).toEqual(['a', 'b', 'c']);
  expect(found(String.raw`a = "b" OR c = 'it\'s d'`, '`')).toEqual(['a', 'c']);
});

test.each([
  ['SUM (a) / 2', 'sum'],
  ['coalesce(max(a), 0)', 'max'],
  ['count(*) FILTER (WHERE a > 0)', 'count'],
  ['sum(sum(a)) OVER ()', 'sum'],
  ['sum(a) OVER (PARTITION BY b)', undefined],
  ['count(*) FILTER (WHERE (a > 0)) OVER w', undefined],
  ['a / (SELECT sum(a) FROM t)', undefined],
  [`'sum(a)' || "max" -- min(a)`, undefined],
])('the aggregate in %s is %s', (sql, called) => expect(aggregateIn(sql, '"')).toBe(called));

test('a condition keeps its meaning when another is added', () => {
  expect(bothOf('a = 1 or b = 2', 'c = 3')).toBe('(a = 1 or b = 2) AND c = 3');
  expect(bothOf('a = 1 -- why', 'c = 3')).toBe('(a = 1 -- why\n) AND c = 3');
});
