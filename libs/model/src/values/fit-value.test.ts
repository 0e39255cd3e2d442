import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { commonType, TEXT } from '#model';
import { createPostgres } from '#testing';
import { fitValue } from './fit-value.js';
import { isLowerNumber } from './numbers.js';

const fit = (text, type, limits = {}) => fitValue(text, TEXT, commonType(type), limits);
const postgres = await createPostgres();
afterAll(postgres.drop);

test.each([
  ['varchar(2)', '😀😀', '😀😀'],
  ['varchar(2)', 'ab ', undefined],
  ['smallint', ' +0032767.00 ', '32767'],
  ['smallint', '32768', undefined],
  ['int', '', undefined],
  ['int', '1,000', undefined],
  ['int', 'NaN', undefined],
  ['decimal(4,2)', '-9.95e1', '-99.5'],
  ['decimal(4,2)', '100', undefined],
  ['decimal(4,2)', 'nan', 'NaN'],
  ['decimal(4,2)', 'Infinity', undefined],
  ['real', '0.1', '0.1'],
  ['real', '16777217', undefined],
  ['double', '1e400', undefined],
  ['double', '9007199254740993', undefined],
  ['boolean', '2', undefined],
  ['date', '2023-02-29', undefined],
  ['date', '01/02/2024', undefined],
  ['date', '0044-03-15 00:00:00 BC', '0044-03-15 BC'],
  ['timestamp', '2024-01-02 10:00:00 PST', undefined],
  ['timestamp(3)', '2024-01-02T10:00:00.1230Z', '2024-01-02 10:00:00.123'],
  ['time(0)', '10:00:00.5', undefined],
  ['json', '{"a": 1', undefined],
])('as %s, %j is %j', (type, text, expected) => {
  expect(fit(text, type)).toBe(expected);
});

test("a native type's own limits hold too", () => {
  expect(['255', '256', '-1'].map((text) => fit(text, 'smallint', { min: '0', max: '255' }))).toEqual([
    '255',
    undefined,
    undefined,
  ]);
  const limits = { finite: true, max: '2038-01-19 03:14:07' };
  expect(['infinity', '2038-01-19 03:14:08', '12345-01-01'].map((text) => fit(text, 'timestamptz', limits))).toEqual(
    Array(3).fill(undefined),
  );
});

test('a number fits a decimal just when PostgreSQL would not round it', async () => {
  const digits = fc.string({ unit: fc.constantFrom(...'0009951'), minLength: 1, maxLength: 5 });
  const number = fc.tuple(fc.constantFrom('', '-'), digits, digits, fc.integer({ min: -3, max: 3 }));
  const texts = fc.sample(
    number.map(([sign, whole, fraction, power]) => `${sign}${whole}.${fraction}e${power}`),
    { seed: 1, numRuns: 2000 },
  );
  const judged = await postgres.query(
    'SELECT CASE WHEN n = round(n, 2) AND abs(n) < 1000 THEN trim_scale(n)::text END AS fitted FROM unnest($1::numeric[]) AS n',
    [texts],
  );
  expect(texts.map((text) => fit(text, 'decimal(5,2)') ?? null)).toEqual(judged.map(({ fitted }) => fitted));
});

test('a time with a zone is the instant that PostgreSQL reads', async () => {
  const moment = fc.date({
    min: new Date('0001-01-01T00:00:00Z'),
    max: new Date('9999-12-31T00:00:00Z'),
    noInvalidDate: true,
  });
  const zoned = fc
    .tuple(moment, fc.constantFrom('Z', '+05:45', '-08', '+1400'))
    .map(([date, zone]) => date.toISOString().replace('Z', zone));
  const texts = fc.sample(zoned, { seed: 1, numRuns: 1000 });
  const read = await postgres.query('SELECT z::text FROM unnest($1::timestamptz[]) AS z', [texts]);
  expect(texts.map((text) => fit(text, 'timestamptz'))).toEqual(read.map(({ z }) => z));
});

test.each([
  ['9', '10', true],
  ['9007199254740992', '9007199254740993', true],
  ['-1.5', '-1.25', true],
  ['1.50', '1.5', false],
  ['1e3', '999.9', false],
  ['2024-01-01', '3', undefined],
])('whether %s is lower than %s is %s', (a, b, expected) => {
  expect(isLowerNumber(a, b)).toBe(expected);
});
