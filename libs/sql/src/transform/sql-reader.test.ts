import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MYSQL_SYNTAX, STANDARD_SYNTAX } from '../read/sql-syntax.js';
import { UserSql } from '../read/user-sql.js';
import { sqlReader } from './sql-reader.js';

const readerOf = (syntax) => sqlReader({ userSql: new UserSql(syntax) });
const namesIn = (sql, syntax = STANDARD_SYNTAX) =>
  readerOf(syntax)
    .namesIn(sql)
    .map(({ qualifier, name, nested }) => `${nested ? '>' : ''}${qualifier ? `${qualifier}.` : ''}${name}`);

test.each([
  ['l.price * qty + f(x) + s.g(y)', ['l.price', 'qty', 'x', 'y']],
  ["extract(year from day) + interval '1' day", ['day']],
  ["cast(a as date)::time at time zone 'UTC' = date '2020-01-01'", ['a']],
  ['case when a is not null then b else -c end', ['a', 'b', 'c']],
  ['"l"."a ""b""" /* x.y */ || \'t.z\' -- w', ['l.a "b"']],
  ['a in (select b from t where t.c = l.d) and e', ['a', '>b', '>t', '>t.c', '>l.d', 'e']],
  ["größe like 'x%' or n between 1 and m", ['größe', 'n', 'm']],
])('the names in %s', (sql, names) => expect(namesIn(sql)).toEqual(names));

test('in MySQL, double quotes make a string', () => {
  expect(namesIn("concat(`a b`, \"c\", 'd\\' e', f) # g", MYSQL_SYNTAX)).toEqual(['a b', 'f']);
});

test('any quoted name is found whole, and no string or comment gives one', () => {
  const text = fc.string({ unit: fc.constantFrom(...`a.'"()-/* é\n`), minLength: 1 });
  fc.assert(
    fc.property(text, text, (name, noise) => {
      const sql = `'${noise.replaceAll("'", "''")}' || t."${name.replaceAll('"', '""')}" --${noise.replaceAll('\n', '')}`;
      expect(namesIn(sql)).toEqual([`t.${name}`]);
    }),
    { seed: 8 },
  );
});

test('only the outermost calls count, with their FILTER', () => {
  const sql = 'x + sum(max(a)) filter (where b) / (select count(*) from t) + Count(*)';
  const calls = readerOf(STANDARD_SYNTAX).callsIn(sql, ['sum', 'max', 'count']);
  expect(calls.map(({ start, end }) => sql.slice(start, end))).toEqual(['sum(max(a)) filter (where b)', 'Count(*)']);
});
