import { createHmac } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Estate } from '../support/estate.js';

const LINES = `CREATE TABLE line (id int PRIMARY KEY, track int, "Price" numeric(8,2), qty int, email text, day date);
  INSERT INTO line VALUES (1, 1, 1.50, 2, 'a@x', '2024-01-05'), (2, 1, 1.50, 1, 'b@x', '2025-02-06'), (3, 2, 0.99, 3, 'a@x', '2024-03-07')`;
const line = { alias: 'l', connection: 'shop', table: 'line' };
const track = { alias: 't', connection: 'inbox', table: 'track', condition: 't.id = l.track' };
const into = (table = 'out') => ({ connection: 'dw', table });

async function shop(to = 'duckdb') {
  const estate = await Estate.of({ shop: 'postgres', dw: to });
  await estate.databases.shop.sql(LINES);
  await estate.file('track.csv', 'id,Genre,unused\n1,rock,x\n2,jazz,y\n');
  return estate;
}

test('computed fields build on each other, and other columns pass through', async () => {
  const estate = await shop();
  await estate.run({
    source: { connection: 'shop', table: 'line' },
    computed: [
      { name: 'gross', expression: 'net * 2 -- twice' },
      { name: 'net', expression: '"Price" * qty' },
      { name: 'year', expression: 'extract(year from day)::int' },
    ],
    columns: [{ name: 'gross', type: 'decimal(9,2)' }, { name: 'year' }, { name: 'email', enabled: false }],
    target: into(),
    load: 'upsert',
    options: { auditColumns: false },
  });
  expect(await estate.rows('dw', 'SELECT * FROM out WHERE id = 1')).toEqual(['1 1 1.50 2 2024-01-05 6.00 2024']);
});

test('only the columns in use leave a source, filtered there, and plan shows every statement', async () => {
  const estate = await shop('postgres');
  const mapping = {
    source: { from: [{ ...line, filter: 'qty > 1', extractors: 2 }, track] },
    columns: [
      { name: 'month', expression: "to_char(l.day, 'Mon')", at: 'source' },
      { name: 'genre', expression: 'upper(genre)' },
      { name: 'buyer', sourceColumn: 'l.email', mask: { method: 'hmac', secret: 'pepper' } },
    ],
    target: into(),
  };
  const plan = await estate.plan(mapping);
  const reads = plan.partitions.map(({ statement }) => statement);
  expect(plan.partitions.map(({ label }) => label[0])).toEqual(['l', 'l', 't']);
  expect(reads[0]).toMatch(/to_char.*\(qty > 1\)/);
  expect(reads.join()).not.toMatch(/Price|unused/);
  expect(plan.statements.join('\n')).toMatch(/INSERT INTO .*_millrace_w_.*upper\("Genre"\).* INNER JOIN /);
  expect(JSON.stringify(plan)).not.toContain('pepper');
  expect(await estate.rows('dw', "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);

  await estate.run(mapping);
  const buyer = createHmac('sha256', 'pepper').update('a@x').digest('hex');
  expect(await estate.rows('dw', 'SELECT month, genre, buyer FROM out')).toEqual([
    `Jan ROCK ${buyer}`,
    `Mar JAZZ ${buyer}`,
  ]);
});

test('a column that is named with its alias is masked or left out as any other', async () => {
  const estate = await shop();
  await estate.run({
    source: { from: [{ ...line, alias: 'order', filter: '"order".id = 1' }] },
    columns: [
      { name: 'buyer', sourceColumn: 'order.email', mask: { method: 'redact' } },
      { name: 'order.day', enabled: false },
    ],
    target: into(),
    options: { auditColumns: false },
  });
  expect(await estate.rows('dw', 'SELECT * FROM out')).toEqual(['1 1 1.50 2 ***']);
});

test('a dot in the name of a table or a column never makes one column stand for another', async () => {
  const estate = await Estate.of({ shop: 'postgres', dw: 'postgres' });
  await estate.databases.shop.sql(`CREATE TABLE t AS SELECT 1 AS id, 2 AS "t.id"; CREATE TABLE "a.b" AS TABLE t`);
  for (const table of ['t', 'a.b']) {
    const source = { connection: 'shop', schema: 'public', table };
    await estate.run({
      source,
      computed: [{ name: 'n', expression: 'id + 2' }],
      columns: [{ name: 'n' }],
      target: into(),
    });
    expect(await estate.rows('dw', 'SELECT id, "t.id", n FROM out')).toEqual(['1 2 3']);
  }
  const from = [
    { alias: 't', connection: 'shop', table: 't' },
    { alias: 'u', connection: 'shop', query: 'SELECT 5 AS five', condition: '1 = 1' },
  ];
  await expect(
    estate.plan({ source: { from }, columns: [{ name: 'id', sourceColumn: 't.id' }], target: into() }),
  ).rejects.toThrow('"t.id" is both the name of a column and the column "id" of t');
});

test('a window sees all rows however many extractors there are, and is not what they split by', async () => {
  const estate = await shop();
  const { warnings } = await estate.run({
    source: { connection: 'shop', table: 'line' },
    extractors: 2,
    split: { column: 'id' },
    columns: [{ name: 'so_far', expression: 'sum(qty) OVER (ORDER BY id)' }],
    target: into(),
  });
  expect(await estate.rows('dw', 'SELECT so_far FROM out')).toEqual(['2', '3', '6']);
  expect(warnings).toEqual(['read as one partition, not 2: column "so_far" is computed from several rows']);

  const columns = [{ name: 'nth', expression: 'row_number() OVER (ORDER BY random())' }, { name: 'qty' }];
  const { partitions } = await estate.plan({
    steps: [{ name: 'numbered', from: [line], columns }],
    source: { from: [{ alias: 'n', step: 'numbered' }] },
    extractors: 2,
    target: into('numbered'),
  });
  expect(partitions.map(({ label }) => label)).toEqual(Array(2).fill(expect.stringContaining('qty')));
});

test('a number with no declared digits is never ordered as text, in a step either', async () => {
  const estate = await shop();
  const from = (n) => [
    { alias: 'l', connection: 'shop', query: `SELECT track, (${n})::numeric AS n FROM line` },
    track,
  ];
  const highest = (n) => ({
    steps: [{ name: 'top', from: from(n), columns: [{ name: 'n', expression: 'max(n)', aggregate: true }] }],
    source: { from: [{ alias: 's', step: 'top' }] },
    target: into(),
  });
  await expect(estate.run(highest('qty * 1e50'))).rejects.toThrow('would sort as text; use CAST');
  await estate.run(highest('qty * 5'));
  expect(await estate.rows('dw', 'SELECT n FROM out')).toEqual(['15.000000000']);
});

test('steps run at their source, or on the engine when they join several', async () => {
  const estate = await shop();
  const mapping = {
    steps: [
      {
        name: 'named',
        from: [
          { alias: 's', step: 'sold', filter: "s.months <> 'Mar'" },
          { ...track, condition: 't.id = s.track' },
        ],
        columns: [{ name: 'genre' }, { name: 'units' }, { name: 'months' }],
      },
      {
        name: 'sold',
        from: [line],
        columns: [
          { name: 'track' },
          { name: 'units', expression: 'sum(qty)', aggregate: true },
          { name: 'months', expression: "string_agg(to_char(day, 'Mon'), '+' ORDER BY id)", aggregate: true },
        ],
      },
    ],
    source: { from: [{ alias: 'n', step: 'named' }], filter: 'units > 0' },
    target: into(),
  };
  await estate.run(mapping);
  expect(await estate.rows('dw', 'SELECT genre, units, months FROM out')).toEqual(['rock 3 Jan+Feb']);
});

test('a value that only passes through the engine keeps its type and its digits', async () => {
  const estate = await Estate.of({ shop: 'postgres', dw: 'postgres', engine: 'duckdb' });
  const values = `1, 12345678901234567890123456789012345678901.5, '{NULL,"a,b"}', '\\x00ff', '0044-03-15 12:00:00.000001+00 BC', 'NULL'`;
  await estate.databases.shop.sql(
    `CREATE TABLE odd (id int, n numeric, a text[], b bytea, at timestamptz, s text); INSERT INTO odd VALUES (${values})`,
  );
  await estate.file('track.csv', 'id\n1\n');
  const names = ['n', 'a', 'b', 'at', 's'];
  await estate.run({
    source: {
      from: [
        { ...line, table: 'odd' },
        { ...track, condition: 't.id = l.id' },
      ],
      transformOn: 'engine',
    },
    columns: names.map((name) => ({ name })),
    target: into('odd'),
  });
  const shown = `SELECT ${names.map((name) => `${name}::text, pg_typeof(${name})::text`).join()} FROM odd`;
  expect(await estate.rows('dw', shown)).toEqual(await estate.rows('shop', shown));
});

test('an aggregate over files is right across their partitions, into a file', async () => {
  const estate = await Estate.of({});
  estate.configs.inbox.group = { pattern: '_(\\d)', columns: ['part'] };
  for (const part of [1, 2, 3]) await estate.file(`sale_${part}.csv`, `shop,n\na,${part}\nb,10\n`);
  await estate.run({
    source: { connection: 'inbox', table: 'sale' },
    extractors: 3,
    columns: [{ name: 'shop' }, { name: 'n', expression: 'sum(n)', aggregate: true }],
    target: { connection: 'outbox' },
    options: { memoryLimit: '100MB' },
  });
  const lines = (await readFile(join(estate.folders.outbox, 'sale.csv'), 'utf8')).trim().split(/\r?\n/);
  expect(lines.sort()).toEqual(['a,6', 'b,30', 'shop,n']);
});

test.each(['postgres', 'mysql', 'duckdb'])(
  'an exists test may be against the target in %s, before it is there too',
  async (to) => {
    const estate = await shop(to);
    estate.configs.dw.usage = 'target';
    const mapping = {
      source: { from: [line, { alias: 'o', ...into('sold'), join: 'not_exists', condition: 'o.id = l.id' }] },
      columns: [{ name: 'id', expression: 'l.id' }],
      target: into('sold'),
      load: 'append',
    };
    expect((await estate.run(mapping)).rows.inserted).toBe(3);
    await estate.databases.shop.sql('INSERT INTO line (id) VALUES (4)');
    expect((await estate.run(mapping)).rows.inserted).toBe(1);
    expect((await estate.run(mapping, { truncateTarget: true })).rows.inserted).toBe(4);
  },
);

test('every target gets the rows that the first one lacked', async () => {
  const estate = await shop();
  await estate.databases.dw.sql('CREATE TABLE sold AS SELECT 1 AS id; CREATE SCHEMA other');
  await estate.run({
    source: { from: [line, { alias: 'o', ...into('sold'), join: 'not_exists', condition: 'o.id = l.id' }] },
    columns: [{ name: 'id' }],
    targets: [into('sold'), into('other.sold')],
    load: 'append',
  });
  expect(await estate.rows('dw', 'SELECT id FROM other.sold')).toEqual(['2', '3']);
});

describe('is refused before any write', () => {
  const joined = (more) => ({ source: { from: [line, track] }, columns: [{ name: 'qty' }], target: into(), ...more });
  const column = (settings) => joined({ columns: [{ name: 'x', ...settings }] });
  const doubling = Array.from({ length: 40 }, (_, n) => ({
    name: `f${n}`,
    expression: n ? `f${n - 1} + f${n - 1}` : 'qty',
  }));
  const step = (name, reads) => ({ name, from: [{ alias: 's', step: reads }], columns: [{ name: 'qty' }] });

  test('with the field that is at fault', async () => {
    const estate = await shop('postgres');
    const buyer = { name: 'buyer', sourceColumn: 'email', mask: { method: 'redact' } };
    const beside = (settings) => joined({ columns: [buyer, { name: 'x', ...settings }] });
    const refusals = [
      [beside({ expression: 'upper(l.email)' }), 'column "buyer": it is masked, but column "x" needs its raw value'],
      [beside({ expression: 'upper(source.email)', at: 'target' }), 'column "x" would get the raw value'],
      [
        {
          source: { connection: 'shop', table: 'line' },
          columns: [buyer],
          targets: [{ ...into(), columns: [{ name: 'email' }], onlyListedColumns: true }],
        },
        'column "email" would get the raw value that column "buyer" masks; use "buyer" instead',
      ],
      [
        joined({
          source: { from: [line, { ...track, join: 'left', filter: 'id > 2' }] },
          options: { failOnEmptySource: true },
        }),
        /source.from\[1\]: .*the source holds no rows/,
      ],
      [column({ expression: 'x.qty' }), 'column "x": there is no alias "x"; there are: l, t'],
      [column({ expression: 'l.qyt' }), 'column "x": l has no column "qyt"; did you mean "qty"?'],
      [column({ expression: 'nowhere + 1' }), /column "x": .*"nowhere" does not exist/],
      [column({ expression: 'id' }), '"id" is a column of both l and t'],
      [column({ expression: 'l.qty + t.id', at: 'source' }), 'column "x": it uses l and t, which are read apart'],
      [column({ expression: 'target.x + 1' }), 'column "x": "target." can be used only in a column with at: target'],
      [column({ expression: 'no_such(source.qty)', at: 'target' }), /column "x": .*no_such/],
      [{ ...column({ expression: 'target.y', at: 'target' }), load: 'match' }, /column "x"/],
      [
        column({ sourceColumn: 'l.track', mask: { method: 'redact' } }),
        'but source.from[1].condition needs its raw value',
      ],
      [
        joined({ source: { from: [line, { ...track, condition: 'genre = qty' }] } }),
        /source.from\[1\].condition: .*operator/,
      ],
      [
        joined({ source: { from: [line, { ...track, join: 'exists' }] }, columns: [{ name: 't.id' }] }),
        'gives no columns',
      ],
      [
        joined({
          computed: [
            { name: 'a', expression: 'b' },
            { name: 'b', expression: 'a' },
          ],
        }),
        'computed[0]: it makes a cycle: a uses b uses a',
      ],
      [
        joined({ columns: [{ name: 'qty' }, { name: 'n', expression: 'count(*)', aggregate: true, enabled: false }] }),
        'no aggregate is in use',
      ],
      [joined({ computed: doubling }), 'grows too large'],
      [joined({ steps: [step('a', 'b'), step('b', 'a')] }), 'steps[0].from: makes a cycle: a reads b reads a'],
      [
        { ...column({ expression: '1', at: 'target' }), target: { connection: 'outbox', table: 'o' } },
        'columns[0].at: needs a target that is a database',
      ],
      [
        joined({ source: { from: [line, track], transformOn: 'outbox' } }),
        'source.transformOn: connection "outbox" runs no SQL',
      ],
      [
        joined({
          source: { from: [line, { ...track, join: 'left', incremental: { column: 'id' } }] },
          load: 'incremental_insert',
        }),
        'must be in every row of the join',
      ],
    ];
    for (const [mapping, message] of refusals) await expect(estate.run(mapping)).rejects.toThrow(message);
    expect(await estate.rows('dw', "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);
  });
});
