import { expect, test } from 'vitest';
import { changedBy } from './statements.js';

const table = { schema: 'shop', name: 'or`ders' };

test.each([
  ['TRUNCATE `or``ders`', 'shop', true],
  ['/* by hand */ truncate table SHOP . "OR`DERS"', '', true],
  ['/*!40000 ALTER TABLE `shop`.`or``ders` DROP PARTITION old */', 'other', true],
  ["-- it's swapped\nRENAME TABLE fresh TO `or``ders`", 'shop', true],
  ['DROP DATABASE IF EXISTS shop', '', true],
  ['UPDATE a_view SET v = 1', 'other', true],
  ['SELECT `other`.`writes`()', '', true],
  ['CREATE TABLE copy AS SELECT writes()', 'other', true],
  ['CREATE TABLE copy (id int)', 'shop', false],
  ['TRUNCATE `or``ders`', 'other', false],
  ['TRUNCATE other.`or``ders`', 'shop', false],
  ["ALTER TABLE items COMMENT 'of `or``ders`'", 'shop', false],
  ['CREATE INDEX i ON `or``ders` (id)', 'shop', false],
  ['ANALYZE TABLE `or``ders`', 'shop', false],
  ['DROP DATABASE other', 'shop', false],
])('%s, in %j, may change rows: %s', (statement, schema, expected) => {
  expect(changedBy(statement, schema)?.(table) ?? false).toBe(expected);
});
