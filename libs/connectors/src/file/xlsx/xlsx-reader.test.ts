import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import type { FileStore } from '#kits/files/stores/file-store';
import { tempFolder, THOROUGH } from '#testing';
import { canRunPython, python } from '../../../../../tests/support/harness/python.js';
import { workbookWith } from '../../../../../tests/support/workbook.js';
import { ZipArchive } from '../archives/zip-archive.js';
import { FileBytes } from '../reading/file-bytes.js';
import { zipOf } from '../tests/archives.js';
import { FileProject } from '../tests/file-project.js';
import { parseRange } from './cell-range.js';
import { numberText, styleOfCode } from './cell-values.js';
import { SharedStrings } from './shared-strings.js';
import { SheetCells } from './sheet-cells.js';
import { Workbook } from './workbook.js';
import { parseWholePart } from './xml-parts.js';

async function loaded(content: Buffer, settings: object = {}, name = 'data.xlsx') {
  const project = await FileProject.create(settings);
  await project.write(content, name);
  const { error, warnings } = await project.run();
  return { project, warnings, result: error?.message ?? (await project.rows()).join(' ') };
}

describe.skipIf(!(await canRunPython()))("openpyxl's workbooks", () => {
  let book: (name: string) => Promise<Buffer>;
  beforeAll(async () => {
    const folder = await tempFolder();
    await python([join(import.meta.dirname, 'write-workbooks.py'), folder]);
    book = (name) => readFile(join(folder, `${name}.xlsx`));
  });

  test.each(['values', 'values1904'])('have their values as they were typed: %s', async (name) => {
    const { project, warnings } = await loaded(await book(name));
    expect(await project.rows()).toEqual([
      [
        '1',
        '0.30000000',
        '2024-02-29',
        '2024-02-29 23:59:59',
        '08:30:00',
        '30:00:00',
        'true',
        '00501',
        '12',
        'a,"b"\nç',
      ],
      ['2', '0.00000011', '1904-01-02', '2024-03-01 00:00:00', '00:00:00', '00:00:00', 'false', '90210', '34', null],
    ]);
    expect(await project.columns()).toEqual(expect.arrayContaining(['day DATE', 'ok BOOLEAN', 'account VARCHAR']));
    expect(warnings).toEqual([]);
  });

  test('may have a title, merged cells and errors, and be read in part or from an archive', async () => {
    const { result, warnings } = await loaded(await book('report'));
    expect(result.split(' ').sort()).toEqual(['North,a,1', 'North,b,', 'South,c,3']);
    expect(warnings).toContainEqual('data.xlsx: cell D5 (#DIV/0!) holds an error, and was read as NULL');
    const zipped = await zipOf({ 'report.xlsx': await book('report') });
    expect((await loaded(zipped, { range: 'C3:D4' }, 'data.zip')).result).toBe('a,1');
  });

  test('have a table for each sheet that is visible and filled', async () => {
    const { project, result } = await loaded(await book('book'));
    expect(result).toContain('has the sheets "Orders", "Customers"; choose one with "sheet"');
    expect(await project.tables()).toEqual(['data.Customers', 'data.Orders']);
    expect(await project.notice()).toContain('data.xlsx: the hidden sheet Lookup');
    await project.run({ source: { table: 'data.customers' } });
    expect(await project.rows()).toEqual([['Customers']]);
    expect((await loaded(await book('book'), { sheet: 'Lookup' })).result).toBe('Lookup');
    expect((await loaded(await book('book'), { sheet: 'x' })).result).toContain('its sheets are "Orders", "Customers"');
    const alone = await FileProject.create({ path: join(project.folder, 'inbox/data.xlsx') });
    expect(await alone.tables()).toEqual(['Customers', 'Orders']);
  });

  test('are refused if a formula has no result, or the file is cut short', async () => {
    expect((await loaded(await book('uncalculated'))).result).toContain(
      'cell B2 has a formula that was never calculated',
    );
    expect((await loaded((await book('values')).subarray(0, 3000))).result).toContain('is not a whole workbook');
    expect((await loaded(Buffer.from('d0cf11e0a1b11ae1', 'hex'))).result).toContain(
      'has a password, or is in the old xls',
    );
  });
});

test('text that looks like a code is a date if dateFormat says so, and codes stay text', async () => {
  const book = await workbookWith({
    Days: [
      ['day', 'code'],
      ['31.01.2024', '007'],
    ],
  });
  expect((await loaded(book, { dateFormat: 'DD.MM.YYYY' })).result).toBe('2024-01-31,007');
});

function workbookOf(rows: string): Promise<Buffer> {
  const related = (...parts: string[][]) =>
    `<Relationships>${parts.map(([type, part]) => `<Relationship Id="${type}" Type="x/${type}" Target="${part}"/>`).join('')}</Relationships>`;
  return zipOf({
    '_rels/.rels': related(['officeDocument', 'xl/book.xml']),
    'xl/_rels/book.xml.rels': related(['worksheet', '/xl/Sheet.xml'], ['sharedStrings', 'texts.xml']),
    'xl/book.xml': '<x:workbook><x:sheets><x:sheet name="s" r:id="worksheet"/></x:sheets></x:workbook>',
    'xl/texts.xml': '<sst><si><r><t>na</t></r><r><t>me_x0021_</t></r><rPh><t>guide</t></rPh></si></sst>',
    'xl/sheet.xml': `<x:worksheet><x:sheetData>${rows}</x:sheetData></x:worksheet>`,
  });
}

const HEADER = '<x:row><x:c t="inlineStr"><x:is><x:t>sum</x:t></x:is></x:c><x:c t="s"><x:v>0</x:v></x:c></x:row>';

test('a formula gives its cached result, also with prefixes, rich text and cells without addresses', async () => {
  const row = '<row><c><f>1.1+2.2</f><v>3.3000000000000003</v></c><c t="str"><f>"a"&amp;"b"</f><v>ab</v></c></row>';
  const { project, result } = await loaded(await workbookOf(HEADER + row));
  expect([result, await project.columns()]).toEqual(['3.30,ab', ['sum DECIMAL(21,2)', 'name! VARCHAR']]);
});

test.each([
  ['<row r="2000000"/>', 'past the limit of 1,048,576 rows'],
  ['<row><c r="XFD2"><v>1</v></c></row>', 'cell XFD2 is past the limit of 1600 columns'],
  ['<row><c t="s"><v>7</v></c></row>', 'cell A2 refers to a text that is missing'],
  ['<row><c><v>1e999</v></c></row>', 'cell A2 should have a number'],
  ['<row>', 'is not well-formed XML'],
])('a sheet with %s is refused', async (row, message) => {
  expect((await loaded(await workbookOf(HEADER + row))).result).toContain(message);
});

test('texts beyond those that stay in memory are found in any order', async () => {
  const textOf = (index: number): string => `${index}é`.padEnd(index % 7 === 0 ? 9000 : 2500, 'x');
  const texts = Array.from({ length: 3000 }, (_, index) => `<si><t>${textOf(index)}</t></si>`);
  const zip = await zipOf({ texts: `<sst>${texts.join('')}</sst>` }, false);
  const archive = await ZipArchive.open({ size: zip.length, open: (range) => Readable.from([zip.subarray(...range)]) });
  const file = await open(join(await tempFolder(), 'strings'), 'a+');
  const strings = await SharedStrings.read(archive, 'texts', file);
  const order = texts.flatMap((_, index) => [index, (index * 997) % texts.length]);
  expect(order.filter((index) => strings.at(index) !== textOf(index))).toEqual([]);
  await file.close();
});

test('a workbook with any byte changed is refused, or gives the same cells', async () => {
  const whole = await workbookOf(HEADER);
  const cellsOf = async (content: Buffer): Promise<string> => {
    const store = {
      open: (_: string, range?: [number, number]) => Readable.from([content.subarray(...(range ?? []))]),
    };
    const file = { path: 'a.xlsx', name: 'a.xlsx', size: content.length, version: '', captures: [] };
    return Workbook.use(new FileBytes(store as unknown as FileStore, file), (workbook) =>
      workbook.withStrings(async (strings) => {
        const cells = new SheetCells({ strings, styles: [], countsFrom1904: false }, parseRange(''));
        for (const { part } of workbook.sheets) await parseWholePart(workbook.zip, part, cells);
        return cells.take().join();
      }),
    );
  };
  await fc.assert(
    fc.asyncProperty(fc.nat(whole.length - 1), fc.nat(255), async (at, byte) => {
      const outcome = await cellsOf(Buffer.from(whole).fill(byte, at, at + 1)).catch((error) => error.code);
      expect(['1,sum,name!', 'bad_file']).toContain(outcome);
    }),
    { seed: 17, numRuns: THOROUGH ? 20_000 : 300 },
  );
});

test.each([
  ['dd\\.mm\\.yyyy', '59', '1900-02-28'],
  ['[$-409]mmm\\-yy;@', '45351.5', '2024-02-29 12:00:00'],
  ['h:mm AM/PM', '0.75', '18:00:00'],
  ['[Red]#,##0.00 "days";\\-0.0_m', '45351', '45351'],
  ['0.00E+00', '1.5E+300', '1.5e+300'],
  ['General', '12345678901234567890', '12345678901234567890'],
])('a number with the format %s', (code, stored, text) => {
  expect(numberText(stored, styleOfCode(code), false)).toBe(text);
});

test('any number of up to 15 digits, and any instant in milliseconds, comes back as it was typed', () => {
  const digits = fc.stringMatching(/^-?[1-9]\d{0,6}\.\d{0,7}[1-9]$/);
  const instants = fc.date({ min: new Date('1904-01-02'), max: new Date('2999-01-01'), noInvalidDate: true });
  fc.assert(
    fc.property(digits, instants, fc.boolean(), (typed, instant, from1904) => {
      expect(numberText(Number(typed).toPrecision(17), { kind: 'number' }, false)).toBe(typed);
      const days = (instant.getTime() - Date.parse(from1904 ? '1904-01-01' : '1899-12-30')) / 86_400_000;
      const text = instant
        .toISOString()
        .replace('T', ' ')
        .replace(/(\.000)?Z$/, '');
      expect(numberText(String(days), { kind: 'timestamp' }, from1904)).toBe(text);
    }),
    { seed: 17, numRuns: 500 },
  );
});
