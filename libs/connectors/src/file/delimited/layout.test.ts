import { describe, expect, it } from 'vitest';
import type { FileSettings } from '#model';
import { THOROUGH } from '#testing';
import { FileProject } from '../tests/file-project.js';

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
    ['skipped rows', `a,b\n"open,c\n${CLEAN}`, { skipRows: 2 }],
  ])('gives the clean table with %s', async (_, content, settings) => {
    const project = await FileProject.create(settings);
    expect(await project.load(content)).toMatchObject({ error: null, warnings: [] });
    expect(await project.columns()).toEqual(['id BIGINT', 'name VARCHAR']);
    expect(await project.rows()).toEqual([
      ['1', 'Zoë'],
      ['2', '€ 5'],
    ]);
  });

  it.each(['Report\n', 'Report,\n,\n', 'Sales, May, 2024\n', '"Q1" sales\nBy: Ann\n\n', '# made today\n'])(
    'skips and reports the title %j',
    async (title) => {
      const project = await FileProject.create();
      const run = await project.load(title + CLEAN);
      expect(run.warnings).toEqual([expect.stringMatching(/^data.csv: skipped \d title row.*"skipRows"/)]);
      expect(await project.columns()).toEqual(['id BIGINT', 'name VARCHAR']);
      expect(run.rows.inserted).toBe(2);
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
    ['\nx\n', { keepNullRows: true, header: false }, [['x'], [null]]],
    ['price\n1,5\n2,25\n', {}, [['1.50'], ['2.25']], /one column/],
    ['a,n\nTotal,1\n', {}, [['Total', '1']], /line 2 looks like a total/],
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
    ['1,a\n2,b\n', {}, [['2', 'b']], /line 1 .* looks like data; set "header"/],
    [
      'a,b\nx,y\na,b\n',
      {},
      [
        ['a', 'b'],
        ['x', 'y'],
      ],
      /line 3 repeats the header/,
    ],
  ])('reads %j with %j', async (content, settings, rows, warning) => {
    const project = await FileProject.create(settings);
    const warnings = warning ? [expect.stringMatching(warning)] : [];
    expect(await project.load(content)).toMatchObject({ error: null, warnings });
    expect(await project.rows()).toEqual(rows);
  });

  it('names the columns whose names are empty or taken', async () => {
    const project = await FileProject.create();
    const run = await project.load('a,,A,a_2\nw,x,y,z\n');
    expect(await project.columns()).toEqual(['a VARCHAR', 'column2 VARCHAR', 'A_3 VARCHAR', 'a_2 VARCHAR']);
    expect(run.warnings).toEqual([
      expect.stringContaining('column 3 is named "A_3"'),
      expect.stringContaining('no name for "column2"'),
    ]);
  });

  it('keeps half a delimiter at the end of a line in the last field', async () => {
    const project = await FileProject.create({ delimiter: '||' });
    await project.load('a||b\n1||x|\n2||y\n');
    expect(await project.rows()).toEqual([
      ['1', 'x|'],
      ['2', 'y'],
    ]);
  });

  it('replaces invalid bytes only when told to', async () => {
    const project = await FileProject.create();
    await project.load(WINDOWS_1252, { source: { file: { replaceInvalid: true } } });
    expect(await project.rows()).toEqual([
      ['1', 'Zo\uFFFD'],
      ['2', '\uFFFD 5'],
    ]);
  });

  it('keeps rows whole and lines counted wherever the reads of a long file end', async () => {
    const project = await FileProject.create();
    const rows = Array.from({ length: 150_000 }, (_, id) => `${id},"é""\r\n"\r\n`).join('');
    expect((await project.load(`id,v\r\n${rows}x\r\n`)).error?.message).toContain('line 300002 has too few');
    expect((await project.load(`id,v\r\n${rows}`)).rows.inserted).toBe(150_000);
    expect(new Set((await project.rows()).map(([, value]) => value))).toEqual(new Set(['é"\r\n']));
  });
});

describe('a bad file', () => {
  it.each<[string, string | Buffer, RegExp, FileSettings?]>([
    ['too many fields', 'a,b\n1,"x\ny"\n\n2,x,y\n', /line 5 has too many fields/],
    ['a surplus field that is empty', 'a,b\n1,x\n2,x,\n', /line 3 has too many fields/],
    ['too many fields on every line', 'a,b\nu,v,w\nx,y,z\n', /line 2 has too many fields/],
    ['too few fields', 'a,b\n1,x\n2', /line 3 has too few fields/],
    ['an unclosed quote', 'a,b\n1,x\n2,"y\n3,z\n', /line 3 has a quote that is not closed/],
    ['a quote that a later row closes', 'a,b\n1,"x\n2,"y"\n', /line 2 has a quote/],
    ['two quoted parts in a field', 'a,b\n1,"x" "y"\n', /line 2 has a quote/],
    ['a backslash before a quote', 'a,b\n1,"x\\"y"\n', /line 2 .*"escape"/],
    ['two likely delimiters', 'a,b;c\n1,2;3\n', /"," or by ";"; set "delimiter"/],
    ['another encoding', WINDOWS_1252, /line 2 is not valid utf-8; set "encoding"/],
    ['no bytes', '', /is empty/],
    ['only blank lines', '\uFEFF\r\n \r\n', /is empty/],
    ['binary content', Buffer.from('504b0304140000ff00', 'hex'), /is not text/],
    ['an endless line', `a\nb\n${'x'.repeat(4_100_000)}`, /line 3 .* longer than 4,000,000 characters/],
    ['too many columns', `${'a,'.repeat(1_600)}a\n`, /1601 columns; the limit is 1600/],
  ])('with %s fails', async (_, content, message, settings) => {
    const { error } = await (await FileProject.create(settings)).load(content);
    expect(error).toMatchObject({ code: 'bad_file', message: expect.stringMatching(message) });
    expect(error?.message).toContain('"inbox": data.csv: ');
  });

  it('is not one that is just within the limits', async () => {
    const long = await FileProject.create();
    const value = '€€€"'.repeat(790_000);
    expect((await long.load(`a,b\n1,"${value.replaceAll('"', '""')}"\n`)).error).toBeNull();
    expect((await long.rows())[0]?.[1] === value).toBe(true);
  });

  // DuckDB takes a minute over so wide a table.
  it.runIf(THOROUGH)('is not one with just as many columns as are allowed', async () => {
    const wide = await FileProject.create();
    const numbers = Array.from({ length: 1_600 }, (_, index) => String(index));
    expect((await wide.load(`c${numbers.join(',c')}\n${numbers.join()}\n`)).error).toBeNull();
    expect(await wide.rows()).toEqual([numbers]);
  });
});
