import { afterAll, describe, expect, it } from 'vitest';
import { createPostgres } from '#testing';
import { FileProject } from '../tests/file-project.js';

const postgres = await createPostgres();
afterAll(() => postgres.drop());

async function load(format: 'jsonl' | 'xml', content: string, settings = {}) {
  const project = await FileProject.create({ format, ...settings }, postgres);
  await project.write(content, `data.${format}`);
  return { project, run: await project.run() };
}

describe('JSON Lines', () => {
  it('keeps every digit, and strings as strings', async () => {
    const { project, run } = await load(
      'jsonl',
      '\uFEFF{"id":9007199254740993,"price":0.1,"zip":"420","day":"2024-02-29","doc":{"n":18446744073709551615},"ok":true}\r\n' +
        '\r\n{"zip":"a\\"\\n\\u00e9","id":9007199254740994,"price":null,"doc":[1, null],"late":""}',
    );
    expect(run).toMatchObject({ error: null, warnings: [] });
    expect(await project.rows()).toEqual([
      ['9007199254740993', '0.10', '420', '2024-02-29', '{"n":18446744073709551615}', 't', null],
      ['9007199254740994', null, 'a"\né', null, '[1, null]', null, ''],
    ]);
  });

  it.each([
    [{}, null, [expect.stringMatching(/in "doc"; set "keepJsonNull"/)]],
    [{ keepJsonNull: true }, 'null', []],
  ])('reads null in a JSON column with %j', async (settings, doc, warnings) => {
    const content = '{"id":1,"doc":[],"s":"null"}\n{"id":2,"doc":null,"s":null}\n{"id":3}\n';
    const { project, run } = await load('jsonl', content, settings);
    expect(run.warnings).toEqual(warnings);
    expect(await project.rows()).toEqual([
      ['1', '[]', 'null'],
      ['2', doc, null],
      ['3', null, null],
    ]);
  });

  it('reads a field of mixed kinds as text', async () => {
    const { project } = await load('jsonl', '{"id":1,"v":1.50}\n{"id":2,"v":"x"}\n{"id":3}\n');
    expect((await project.rows()).map(([, value]) => value)).toEqual(['1.50', 'x', null]);
  });

  it.each([
    ['{"a":1}\n{"a":', /line 2 is not JSON/],
    ['[{"a":1}]', /line 1 is not a JSON object/],
    ['{"a":1}{"a":2}', /line 1 is not JSON/],
    ['{"a":1,"a":2}', /line 1 has "a" twice/],
    [`{"a":${'['.repeat(50_000)}`, /line 1 is nested deeper than the limit of 100/],
  ])('fails at bad line %#', async (content, message) => {
    expect((await load('jsonl', content)).run.error?.message).toMatch(message);
  });
});

describe('XML', () => {
  it('finds its rows, and reads attributes and elements', async () => {
    const { project, run } = await load(
      'xml',
      `<?xml version="1.0"?>
      <export xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><orders>
        <order id="1"><note> a &amp; b </note><price unit="kg">19.99</price><tag>x</tag><tag>y</tag></order>
        <order id="2"><note><![CDATA[<b>]]></note><price xsi:nil="true"/></order>
        <order id="3"><note/></order>
      </orders></export>`,
    );
    expect(run).toMatchObject({ error: null, warnings: [] });
    expect(await project.rows('id, note, price, price_unit, tag')).toEqual([
      ['1', ' a & b ', '19.99', 'kg', '["x","y"]'],
      ['2', '<b>', null, null, null],
      ['3', '', null, null, null],
    ]);
  });

  it('reads columns that are named in an attribute', async () => {
    const content = '<t><r><c name="a b">1</c><c name="x">y</c></r></t>';
    const { project } = await load('xml', content, { xml: { row: 'r', column: 'c' } });
    expect(await project.rows('"a b", x')).toEqual([['1', 'y']]);
  });

  it.each([
    ['<!DOCTYPE t [<!ENTITY e SYSTEM "data.xml">]>\n<t><r><a>&e;</a></r></t>', /line 2 .*undefined entity/],
    ['<t><r><a>1</a></r>\n<r><a>2</a>', /line 2 is not well-formed/],
    ['<t><a x="1"/><a x="2"/><b x="1"/><b x="2"/></t>', /could be <a> or <b>; set "xml.row"/],
    ['<a>'.repeat(50_000), /nested deeper than the limit of 100/],
  ])('fails at bad document %#', async (content, message) => {
    expect((await load('xml', content)).run.error?.message).toMatch(message);
  });
});
