import { expect, test } from 'vitest';
import { matchColumns } from './match-columns.js';

test.each([
  ['letter case and punctuation', ['OrderID', 'Größe'], ['order_id', 'größe'], ['OrderID>order_id', 'Größe>größe']],
  ['a name that both have', ['id', 'ID'], ['id', 'other'], []],
  ['two sources for one name', ['a_b', 'A B'], ['ab'], []],
  ['two names for one source', ['ab'], ['a_b', 'A B'], []],
  ['names that are only punctuation', ['#'], ['%'], []],
])('matches names: %s', (_, source, target, expected) => {
  expect(matchColumns(source, target).map(({ name, sourceColumn }) => `${sourceColumn}>${name}`)).toEqual(expected);
});
