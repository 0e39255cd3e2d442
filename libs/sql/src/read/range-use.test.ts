import { expect, test } from 'vitest';
import { rangeUseOf } from './range-use.js';
import { STANDARD_SYNTAX } from './sql-syntax.js';
import { UserSql } from './user-sql.js';

const useOf = (query) =>
  rangeUseOf(
    new UserSql(STANDARD_SYNTAX),
    query.replaceAll('NEW', () => '$incremental(ts)$'),
  );

test.each([
  'select day, count(*) n, max(ts) ts from t where NEW group by day',
  'select sum (v), max(ts) ts from t where NEW',
  'select distinct day, ts from t where NEW',
  'select id, ts, row_number() over (order by ts) from t where NEW',
  'select id, ts, rank() over w from t where NEW window w as (order by ts)',
  'select day, max(ts) ts from (select * from t where NEW) fresh group by day',
  'with fresh as (select * from t where NEW), totals (day, ts) as (select day, max(ts) from fresh group by 1) select * from totals',
  'select id, ts from a where NEW union select id, ts from b where NEW',
  'select day, ts from t where (NEW) GROUP /* by what? */ BY day, ts',
])('combines its range: %s', (query) => {
  expect(useOf(query).combines).toBe(true);
});

test.each([
  'select day, count(*) n, max(ts) ts from t group by day',
  `select 'group by' as "group by", greatest(a, b), ts from t where NEW and a is distinct from b -- distinct`,
  'select id, ts, (select count(*) from items i where i.id = t.id) from t where NEW',
  'select * from t join (select id, sum(v) from items group by id) i using (id) where NEW',
  'with totals as (select id, sum(v) from items group by id) select * from t join totals using (id) where NEW',
  'select day, max(ts) ts from t where day in (select distinct day from t where NEW) group by day',
  'with fresh as (select distinct day from t where NEW) select day, max(ts) ts from t where day in (select day from fresh) group by day',
  'select id, ts from a where NEW union all select id, ts from b where NEW',
  'select * from t, lateral (select v from u order by v limit 1) u where NEW',
])('neither combines nor slices it: %s', (query) => {
  expect(useOf(query)).toMatchObject({ combines: false, slices: false });
});

test.each([
  'select * from t where NEW limit 10',
  'select top 10 * from t where NEW',
  'select * from t where NEW fetch first 1 row only',
])('slices its range: %s', (query) => expect(useOf(query).slices).toBe(true));

test.each([
  ['select * from t where NEW', false],
  ['select * from t join u using (id) where NEW or $incremental(u.changed)$', true],
  ['select * from t where exists (select 1 from u where u.id = t.id and NEW)', true],
])('%s reaches outside its range: %s', (query, expected) => {
  expect(useOf(query).reachesOutside).toBe(expected);
});
