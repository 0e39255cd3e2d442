import { describe, expect, it } from 'vitest';
import type { FileSettings } from '#model';
import { THOROUGH } from '#testing';
import { FileProject } from '../tests/file-project.js';
import { readText } from '../tests/text-reader.js';

const utf16 = (text: string): Buffer => Buffer.from(text, 'utf16le');
const CLEAN = 'id,name\n1,Zoë\n2,€ 5\n';
const WINDOWS_1252 = Buffer.from('id,name\n1,Zo\xeb\n2,\x80 5\n', 'latin1');

describe('a file as people save it', () => {
  it.each<[string, string | Buffer, FileSettings?]>([
    ['semicolons', CLEAN.replaceAll(',', ';')],
    ['tabs', CLEAN.replaceAll(',', '\t')],
    ['bars', CLEAN.replaceAll(',', '|')],
    ['a space after each comma', CLEAN.replaceAll(',', ', ')],
    ['a BOM and a quoted header', '\uFEFF"id","name"\n1,Zoë\n2,€ 5\n'],
    ['UTF-16 little-endian', utf16(`\uFEFF${CLEAN}`)],
    ['UTF-16 big-endian', utf16(`\uFEFF${CLEAN}`).swap16()],
    ['a BOM that overrules the setting', `\uFEFF${CLEAN}`, { encoding: 'windows-1252' }],
    ['Windows-1252', WINDOWS_1252, { encoding: 'windows-1252' }],
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['CR', CLEAN.replaceAll('\n', '\r')],
    ['mixed line ends and no last one', 'id,name\r\n1,Zoë\r2,€ 5'],
    ['empty rows', '\n,\nid,name\n\n1,Zoë\n  \n,,,\n2,€ 5\n,\n\x1a', { keepNullRows: false }],
    ['empty columns around it', ',id,name,\n,1,Zoë,\n,2,€ 5,\n'],
    ["Excel's hint", `sep=^\r\n${CLEAN.replaceAll(',', '^')}`],
    ['spaces around names', ' id ,\tname\u00a0\n1,Zoë\n2,€ 5\n'],
    ['a delimiter of several characters', CLEAN.replaceAll(',', '~|~'), { delimiter: '~|~' }],
    ['TAB', CLEAN.replaceAll(',', '\t'), { delimiter: 'TAB' }],
    ['a hex delimiter', CLEAN.replaceAll(',', '\x1f'), { delimiter: '0x1F' }],
    ['single quotes', "'id','name'\n1,'Zoë'\n2,'€ 5'\n", { quote: "'" }],
    ['a delimiter after each row', 'id,name\n1,Zoë,\n2,€ 5,\n'],
    ['a delimiter after the header', 'id,name,\n1,Zoë\n2,€ 5\n'],
    ['skipped rows', `a,b\n"open,c\n${CLEAN}`, { skipRows: 2 }],
  ])('gives the clean table with %s', async (_, content, settings) => {
    expect(await readText(content, settings)).toEqual({
      names: ['id', 'name'],
      types: ['BIGINT', 'VARCHAR'],
      rows: [
        ['1', 'Zoë'],
        ['2', '€ 5'],
      ],
      warnings: [],
    });
  });

  it.each(['Report\n', 'Report,\n,\n', 'Sales, May, 2024\n', '"Q1" sales\nBy: Ann\n\n', '# made today\n'])(
    'skips and reports the title %j',
    async (title) => {
      const { names, rows, warnings } = await readText(title + CLEAN);
      expect(warnings).toEqual([expect.stringMatching(/^skipped \d title row.*"skipRows"/)]);
      expect([names, rows.length]).toEqual([['id', 'name'], 2]);
    },
  );

  it.each<[string, FileSettings, (string | null)[][], RegExp?]>([
    ['note\nplain\nx;y\n', {}, [['plain'], ['x;y']]],
    ['note\na,b\nc,d\n', {}, [['a,b'], ['c,d']], /one column.*"delimiter"/],
    ['note\na\n\nb\n', {}, [['a'], ['b']], /no value were skipped: 1, .* line 3/],
    ['a,b\n,\n1,x\n\n,\n', {}, [['1', 'x']], /no value were skipped: 2, .* line 2; set "keepNullRows"/],
    [
      'a,b\n1,x\n\n,\n',
      { keepNullRows: true },
      [
        ['1', 'x'],
        [null, null],
      ],
    ],
    ['\nx\n', { keepNullRows: true, header: false }, [[null], ['x']]],
    ['price\n1,5\n2,25\n', {}, [['1.50'], ['2.25']], /one column/],
    ['a,n\nTotal,1\n', {}, [['Total', '1']]],
    ['id name\n1 Ann\n', {}, [['1 Ann']], /one column.*"delimiter"/],
    ['id name\n1 "Ann Lee"\n', { delimiter: ' ' }, [['1', 'Ann Lee']]],
    ['a,b,c\n1,x\n', { shortRows: 'pad' }, [['1', 'x', null]]],
    ['a, b\n1,"x, y"\n', {}, [['1', 'x, y']]],
    ['a,b,c\n1,,""\n', {}, [['1', null, '']]],
    ['a,b,c\n\\N,"\\N",\n', { nullText: '\\N' }, [[null, '\\N', null]]],
    ['a,b\n"1",""\n', { nullText: '' }, [['1', null]]],
    ['a,b\r\n1,"x\r\n\r\ny\nz"\n', {}, [['1', 'x\r\n\r\ny\nz']]],
    ['a,b\n5" disk, x \n', {}, [['5" disk', ' x ']]],
    ['a,b\n"x,"y\n', { quote: '' }, [['"x', '"y']]],
    ['a,b\n1,"x\\"y\\\\"\n', { escape: '\\' }, [['1', 'x"y\\']]],
    [
      '1,a\n2,b\n',
      { header: false },
      [
        ['1', 'a'],
        ['2', 'b'],
      ],
    ],
    ['1,a\n2,b\n', { header: true }, [['2', 'b']]],
    [
      '1,a\n2,b\n',
      {},
      [
        ['1', 'a'],
        ['2', 'b'],
      ],
      /line 1 .* looks like data.* set "header"/,
    ],
    ['15.01.2024;-8,50;1,25\n', {}, [['2024-01-15', '-8.50', '1.25']], /looks like data/],
    ['a,b\nx,y\na,b\n', {}, [['x', 'y']], /line 3 .* repeats the header/],
    ['a||b\n1||x|\n', { delimiter: '||' }, [['1', 'x|']]],
  ])('reads %j with %j', async (content, settings, rows, warning) => {
    const warnings = warning ? [expect.stringMatching(warning)] : [];
    expect(await readText(content, settings)).toMatchObject({ rows, warnings });
  });

  it('has tabs if its name says so', async () => {
    expect((await readText('a,b\tc\nx,y\tz\n', {}, { path: 'data.TSV.gz' })).rows).toEqual([['x,y', 'z']]);
  });

  it('names the columns whose names are empty or taken', async () => {
    expect(await readText('a,,A,a_2\nw,x,y,z\n')).toMatchObject({
      names: ['a', 'column2', 'A_3', 'a_2'],
      warnings: [expect.stringContaining('column 3 is named "A_3"'), expect.stringContaining('no name for "column2"')],
    });
    expect((await readText('region,2023,,2024,\n,n,sum,n,sum\nN,1,2,3,4\n')).names).toEqual([
      'region',
      'n',
      'sum',
      'n_2',
      'sum_2',
    ]);
  });

  it('replaces invalid bytes only when told to', async () => {
    expect((await readText(WINDOWS_1252, { replaceInvalid: true })).rows).toEqual([
      ['1', 'Zo\uFFFD'],
      ['2', '\uFFFD 5'],
    ]);
  });

  it('is loaded without its title and its total, which the warnings show', async () => {
    const project = await FileProject.create();
    const run = await project.load(
      'Konto;1\nTag;Text;Betrag\n03.01.2024;a;-800,00\n04.01.2024;b;+2.000,00\n;;1200,00\n',
    );
    expect(run.warnings).toEqual([
      expect.stringMatching(/^data.csv: .*Konto;1/),
      expect.stringMatching(/line 5 .*;;1200,00/),
    ]);
    expect(await project.rows()).toEqual([
      ['2024-01-03', 'a', '-800.00'],
      ['2024-01-04', 'b', '2000.00'],
    ]);
  });

  it('keeps rows whole and lines counted wherever the reads of a long file end', async () => {
    const project = await FileProject.create();
    const rows = Array.from({ length: 20_000 }, (_, id) => `${id},"é""\r\n"\r\n`).join('');
    expect((await project.load(`id,v\r\n${rows}x\r\n`)).error?.message).toContain('line 40002 has too few');
    expect((await project.load(`id,v\r\n${rows}`)).rows.inserted).toBe(20_000);
    expect(new Set((await project.rows()).map(([, value]) => value))).toEqual(new Set(['é"\r\n']));
  });
});

describe('a bad file', () => {
  it.each<[string, string | Buffer, RegExp, FileSettings?]>([
    ['too many fields', 'a,b\n1,"x\ny"\n\n2,x,y\n', /line 5 has too many fields/],
    ['a surplus field that is empty', 'a,b\n1,x\n2,x,\n', /line 3 has too many fields/],
    ['too many fields on every line', 'a,b\nu,v,w\nx,y,z\n', /line 2 has too many fields/],
    ['too few fields', 'a,b\n1,x\n2', /line 3 has too few fields.*"shortRows: pad"/],
    ['an unclosed quote', 'a,b\n1,x\n2,"y\n3,z\n', /line 3 has a quote that is not closed/],
    ['a quote that a later row closes', 'a,b\n1,"x\n2,"y"\n', /line 2 has a quote/],
    ['two quoted parts in a field', 'a,b\n1,"x" "y"\n', /line 2 has a quote/],
    ['a backslash before a quote', 'a,b\n1,"x\\"y"\n', /line 2 .*"escape"/],
    ['two likely delimiters', 'a,b;c\n1,2;3\n', /"," or by ";"; set "delimiter"/],
    ['another encoding', WINDOWS_1252, /line 2 is not valid utf-8; set "encoding"/],
    ['binary content', Buffer.from('504b0304140000ff00', 'hex'), /is not text/],
    ['an endless line', `a\nb\n${'x'.repeat(4_100_000)}`, /line 3 .* longer than 4,000,000 characters/],
    ['too many columns', `${'a,'.repeat(1_600)}a\n`, /1601 columns; the limit is 1600/],
  ])('with %s fails', async (_, content, message, settings) => {
    await expect(readText(content, settings)).rejects.toThrow(message);
  });

  it.each([
    ['', 'is empty'],
    ['\uFEFF\r\n \r\n', 'is empty'],
    ['a,b\n1\n', 'line 2 has too few'],
  ])('%j fails the run, which names it', async (content, problem) => {
    const { error } = await (await FileProject.create()).load(content);
    expect(error).toMatchObject({
      code: 'bad_file',
      message: expect.stringContaining(`"inbox": data.csv: ${problem}`),
    });
  });

  it('is read no further than the first line that exceeds rejects.max', async () => {
    const { error } = await (
      await FileProject.create()
    ).load(`a,b\n1,x\n${'2\n'.repeat(10_000)}`, { rejects: { max: 10 } });
    expect(error).toMatchObject({
      code: 'too_many_rejects',
      message: expect.stringMatching(/11 by line 13.*line 3 has too few/),
    });
  });

  it.runIf(THOROUGH)('is not one that is just within the limits', async () => {
    const value = '€€€"'.repeat(790_000);
    expect((await readText(`a,b\n1,"${value.replaceAll('"', '""')}"\n`)).rows[0]?.[1] === value).toBe(true);
  });

  // DuckDB takes a minute over so wide a table.
  it.runIf(THOROUGH)('is not one with just as many columns as are allowed', async () => {
    const wide = await FileProject.create();
    const numbers = Array.from({ length: 1_600 }, (_, index) => String(index));
    expect((await wide.load(`c${numbers.join(',c')}\n${numbers.join()}\n`)).error).toBeNull();
    expect(await wide.rows()).toEqual([numbers]);
  });
});
