import { expect, test } from 'vitest';
import { asKind, unusedWith } from './switching';

test('a join that becomes a table keeps the filter of its first input', () => {
  const from = [{ alias: 'a', connection: 'shop', table: 'orders', filter: 'x OR y' }, { alias: 'b' }];
  expect(asKind({ from }, 'table')).toEqual({ connection: 'shop', table: 'orders', filter: 'x OR y' });
  expect(asKind({ from, filter: 'z' }, 'query')).toEqual({ connection: 'shop', filter: '(x OR y) AND (z)' });
});

test('a setting stays while a target or an override has a load type that uses it', () => {
  const types = [
    { name: 'append', reads: 'all', settings: [] },
    { name: 'scd2', reads: 'either', settings: ['scd'] },
  ];
  expect(unusedWith(types[0], {}, types)).toEqual(['scd', 'incremental']);
  expect(unusedWith(types[0], { targets: [{}, { load: 'scd2' }] }, types)).toEqual([]);
  expect(unusedWith(types[0], { overrides: [{ load: 'scd2' }] }, types)).toEqual([]);
});
