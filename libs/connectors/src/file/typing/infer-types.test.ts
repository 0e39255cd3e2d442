import { describe, expect, it } from 'vitest';
import type { FileSettings } from '#model';
import { FileProject } from '../tests/file-project.js';

async function loadColumn(values: string[], settings: FileSettings = {}) {
  const project = await FileProject.create(settings);
  const separator = settings.delimiter ?? '\t';
  const rows = values.map((value, id) => `${id}${separator}"${value}"\n`).join('');
  const { error, warnings } = await project.load(`id${separator}v\n${rows}`);
  expect(error).toBeNull();
  const type = (await project.columns())[1]?.slice('v '.length);
  return { type, values: (await project.rows()).map(([, value]) => value), warnings };
}

describe('the type of a column', () => {
  it.each<[string[], string, string[]?, FileSettings?]>([
    [['0', '-9223372036854775808', '9223372036854775807'], 'BIGINT'],
    [['1', '9223372036854775808'], 'DECIMAL(19,0)'],
    [['1', '123456789012345678901'], 'DECIMAL(27,0)'],
    [['19.99', '-0.01'], 'DECIMAL(21,2)'],
    [['1.234', '2.345'], 'DECIMAL(22,3)'],
    [['0.12345678901234567890123456789'], 'DECIMAL(38,29)'],
    [['19,99', '3'], 'DECIMAL(21,2)', ['19.99', '3.00']],
    [['1.234,5', '-1 000'], 'DECIMAL(21,2)', ['1234.50', '-1000.00']],
    [['1,234.56', '.5'], 'DECIMAL(21,2)', ['1234.56', '0.50']],
    [['1,234'], 'DECIMAL(22,3)', ['1.234'], { decimal: ',' }],
    [['1,234'], 'BIGINT', ['1234'], { decimal: '.' }],
    [['true', 'FALSE'], 'BOOLEAN', ['true', 'false']],
    [['2024-02-29', '0001-01-01'], 'DATE'],
    [
      ['2024-01-01T10:00', '2024-01-01 10:00:00.1234560'],
      'TIMESTAMP',
      ['2024-01-01 10:00:00', '2024-01-01 10:00:00.123456'],
    ],
    [
      ['2024-01-01T10:00:00Z', '2024-01-01 10:00:00 +0530'],
      'TIMESTAMP WITH TIME ZONE',
      ['2024-01-01 10:00:00+00', '2024-01-01 04:30:00+00'],
    ],
    [['01.02.2024', '13.02.2024'], 'DATE', ['2024-02-01', '2024-02-13']],
    [['1/2/2024', '2/13/2024 3:04 PM'], 'TIMESTAMP', ['2024-01-02 00:00:00', '2024-02-13 15:04:00']],
    [['5 May 2024'], 'DATE', ['2024-05-05']],
    [['March 5, 2024'], 'DATE', ['2024-03-05']],
    [['01/02/2024'], 'DATE', ['2024-02-01'], { dateFormat: 'DD/MM/YYYY' }],
    [['01/02/24 10.30'], 'TIMESTAMP', ['2024-01-02 10:30:00'], { dateFormat: '%m/%d/%y %H.%M' }],
    [['20240201'], 'DATE', ['2024-02-01'], { dateFormat: 'yyyyMMdd' }],
    [['20249901'], 'BIGINT', ['20249901'], { dateFormat: 'yyyyMMdd' }],
  ])('%j is %s', async (values, type, loaded = values, settings = {}) => {
    expect(await loadColumn(values, settings)).toEqual({ type, values: loaded, warnings: [] });
  });

  it.each(['00420', '+1', '-0', '1e5', '1.', ' 1', '0x1F', '1_000', '9'.repeat(39), 'yes', 'Infinity', '1.2.10'])(
    'is text for %j between numbers',
    async (value) => {
      expect(await loadColumn(['-5', value, '99'])).toMatchObject({ type: 'VARCHAR', values: ['-5', value, '99'] });
    },
  );

  it.each(['2024-01-01 10:00:00Z', '2024-01-01 10:00:00.1234567', '2024-01-01 24:00:00', '2024-01-01 x'])(
    'is text for %j between dates',
    async (value) => {
      const values = ['2020-01-01', value, '2030-01-01'];
      expect(await loadColumn(values)).toMatchObject({ type: 'VARCHAR', values });
    },
  );

  it.each<[string[], string, FileSettings?]>([
    [['01/02/2024'], 'dateFormat'],
    [['13/02/24'], 'dateFormat'],
    [['2023-02-29'], 'dateFormat'],
    [['02/13/2024'], 'dateFormat', { dateFormat: 'DD/MM/YYYY' }],
    [['1,234', '5'], 'decimal'],
    [['1.234', '5'], 'decimal', { delimiter: ';' }],
    [['1,2', '3,4'], 'decimal', { delimiter: ',' }],
    [['192.168.100.200'], 'decimal'],
    [['1', 'N/A'], 'nullText'],
    [['1', '#DIV/0!', '2'], 'nullText'],
    [['$1.50', '$2.00'], 'nullText'],
    [['1', ''], 'nullText'],
  ])('%j stays text, with a warning that names %s', async (values, setting, settings = {}) => {
    const warnings = [expect.stringMatching(`^data.csv: column "v" stays text: .*"${setting}"`)];
    expect(await loadColumn(values, settings)).toEqual({ type: 'VARCHAR', values, warnings });
  });

  it('does not take 1.234 for a fraction beside a column of decimal commas', async () => {
    const project = await FileProject.create();
    await project.load('quantity\tprice\n1.234\t9,99\n');
    expect(await project.rows()).toEqual([['1.234', '9.99']]);
    expect(await project.columns()).toEqual(['quantity VARCHAR', 'price DECIMAL(21,2)']);
  });

  it.each([
    ['7', '2.5', '7.00', '2.50'],
    ['2024-01-01', '2024-01-01 10:30:00', '2024-01-01 00:00:00', '2024-01-01 10:30:00'],
  ])('comes from the whole file: 30,000 of %s, then %s', async (usual, last, ...loaded) => {
    const { values } = await loadColumn([...Array<string>(30_000).fill(usual), last]);
    expect(values.slice(29_999)).toEqual(loaded);
  });
});
