import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { connectors } from '#connectors';
import { previewRun, proposeMappings, verifyMapping } from '#engine';
import { tempFolder, THOROUGH } from '#testing';
import { checkConformance } from '../../../../conformance/src/index.js';
import { counts, Route } from '../../../../../tests/support/route.js';
import { LocalRest, pageOf, restRoute } from '../../../../../tests/support/web/local-rest.js';
import { exact } from '../../../../../tests/support/web/local-service.js';
import rest from '../index.js';

const at = (minutes: number) => new Date(Date.UTC(2024, 4, 1, 12, minutes)).toISOString();
const by = (load: string, more: object = {}) => ({ load, incremental: { column: 'at', ...more } });
const SINCE = { key: ['id'], since: { field: 'at', param: 'since' } };

test('it passes the conformance suite', async () => {
  let stored = [];
  const service = await new LocalRest(({ query, headers }) => {
    if (headers.authorization !== 'Bearer open-sesame') return { status: 401, body: { error: headers.authorization } };
    const found = stored.filter((row) => !query.has('since') || Date.parse(row.at) > Date.parse(query.get('since')));
    return { body: found.slice(Number(query.get('offset'))).slice(0, Number(query.get('limit'))) };
  }).start();
  const literal = (text: string | null) => text && exact(text);
  await checkConformance(rest, {
    connection: {
      url: service.url,
      auth: { type: 'bearer', token: 'open-sesame' },
      resources: [{ name: 't', paging: { type: 'offset' }, ...SINCE }],
    },
    table: 't',
    columns: {
      id: 'bigint',
      note: 'text',
      amount: 'decimal(30,10)',
      ratio: 'double',
      ok: 'boolean',
      day: 'date',
      at: 'timestamptz',
    },
    key: 'id',
    cursor: 'at',
    rowCount: 250,
    store(rows) {
      stored = rows.map(({ id, amount, ratio, ok, ...texts }) => {
        return { ...texts, id: literal(id), amount: literal(amount), ratio: literal(ratio), ok: literal(ok) };
      });
    },
  });
});

test('records get the columns, types and values that JSON Lines get', async () => {
  const kinds = [
    ['1', '-0', '9007199254740993', '-9223372036854775808'],
    ['9223372036854775808', '0.1000000000000000055', '2.50', '7'],
    ['1e-7', '2.5', '1E+300', '0.12345678901234567890123'],
    ['"2024-02-29"', '"2024-03-01T1:02:03"', '"2024-03-01 10:00"'],
    ['"2024-03-31T02:30:00Z"', '"2024-03-31 02:30:00.123456 +0530"', '"2024-03-31 02:30:00 UTC"'],
    ['"2024-03-31T02:30:00.123456789Z"', '"2024-02-30"', '""', '"007"', '"a\\"\\n\\u00e9😀"', '"NULL"'],
    ['true', 'false'],
    ['{"n": 1.10, "o": {"p": true}}', '[1, "x"]', '{"n": 2}'],
  ];
  const column = fc
    .subarray(kinds, { minLength: 1, maxLength: 2 })
    .chain((some) => fc.array(fc.constantFrom(...some.flat(), 'null', undefined), { minLength: 3, maxLength: 3 }));
  const columns = fc.sample(column, { seed: 7, numRuns: 150 });
  const lines = [0, 1, 2].map((id) => {
    const fields = columns.flatMap((values, index) =>
      values[id] ? `"${index ? `c${index}` : 'C1'}": ${values[id]}` : [],
    );
    return `{"id": ${id}, ${fields.join(', ')}}`;
  });
  const folder = await tempFolder();
  await writeFile(join(folder, 't.jsonl'), lines.join('\n'));
  const { service, route, run } = await restRoute({}, () => ({ body: `[${lines.join(',\n')}]` }));
  const contentOf = async (table: string) => [
    await route.target.sql(
      `SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '${table}'::regclass AND attnum > 0`,
    ),
    await route.target.sql(`SELECT * FROM ${table} ORDER BY id`),
  ];
  for (const flatten of [false, true]) {
    const files = new Route({ ...route.source, connection: { type: 'file', path: folder, flatten } }, route.target);
    await files.run({ target: { table: `file_${flatten}` }, options: { auditColumns: false } });
    service.settings = { flatten };
    await run({ target: { table: `rest_${flatten}` } });
    expect(await contentOf(`rest_${flatten}`)).toEqual(await contentOf(`file_${flatten}`));
  }
});

test('numbers with exponents widen a column of numbers, and stay exact', async () => {
  const mantissa = fc.stringMatching(/^-?[1-9](\.[0-9]{1,16})?$/);
  const written = fc.tuple(mantissa, fc.integer({ min: -12, max: 8 })).map(([m, e]) => `${m}e${e < 0 ? '' : '+'}${e}`);
  const values = ['0.5', '1e-7', '1234567890.123456789', ...fc.sample(written, { seed: 7, numRuns: 300 })];
  let count = 1;
  const records = () =>
    values.slice(0, count).map((value, id) => `{"id": ${id}, "a": ${value}, "n": 1${id ? 'e+3' : ''}}`);
  const { route, run } = await restRoute({}, () => ({ body: `[${records().join()}]` }));
  const folder = await tempFolder();
  const files = new Route({ ...route.source, connection: { type: 'file', path: folder } }, route.target);
  for (count of [1, 2, values.length]) {
    await writeFile(join(folder, 'lines.jsonl'), records().join('\n'));
    await writeFile(
      join(folder, 'text.csv'),
      ['id,a,n', ...records().map((one) => one.replace(/"\w+": |[{} ]/g, ''))].join('\n'),
    );
    await run({ target: { table: 'rest' } });
    for (const table of ['lines', 'text']) await files.run({ source: { table }, target: { table } });
  }
  const expected = values.map((value, id) => `(${id}, ${value}, ${id ? 1000 : 1})`).join();
  for (const table of ['rest', 'lines', 'text']) {
    expect(await route.target.sql(`VALUES ${expected} EXCEPT SELECT id, a, n FROM ${table}`), table).toEqual([]);
  }
});

test('a run fetches once, and later ones ask for the rest, and keep ties, late records and the columns', async () => {
  const records: object[] = [
    { id: 1, at: at(-90), n: 1, note: 'a' },
    { id: 2, at: at(0), n: 2 },
  ];
  const { service, route, run, rows, errorOf } = await restRoute(SINCE, ({ query }) => ({
    body: records.filter((record) => record.at > (query.get('since') ?? '')),
  }));
  const { mappings } = await proposeMappings({ source: 'from', target: 'to', tables: ['t'] }, route.connections);
  expect(mappings).toMatchObject([{ load: 'incremental_upsert', key: ['id'], incremental: { column: 'at' } }]);
  service.calls.length = 0;
  expect(await run(by('incremental_upsert'))).toMatchObject({ watermark: '2024-05-01 12:00:00+00' });
  expect(service.calls).toHaveLength(1);
  expect((await run(by('incremental_upsert'))).rows).toEqual(counts({}));
  expect(service.calls.at(-1)?.query.get('since')).toMatch(/^2024-05-01T10:59:\d\dZ$/);
  const preview = await previewRun(route.definition(by('incremental_upsert')), route.connections);
  expect(preview.partitions[0]?.statement).toMatch(/^the records of t since 2024-05-01T10:59/);

  records.push({ id: 3, at: at(0), n: exact('0.125') }, { id: 4, at: at(-30), n: '4' });
  Object.assign(records[1], { n: 5 });
  expect((await run(by('incremental_upsert'))).rows).toEqual(counts({ read: 3, inserted: 2, updated: 1 }));
  expect(await rows('id, n, note')).toBe('1,1.000,a 2,5.000, 3,0.125, 4,4.000,');
  records.push({ id: 5, at: at(1), n: 'many' });
  expect(await errorOf(by('incremental_upsert'))).toMatch(/^bad_value .*column "n" is loaded as numbers/);
  service.settings = { ...SINCE, params: { team: 'other' } };
  records.pop();
  expect(await errorOf(by('incremental_upsert'))).toMatch(/^source_changed /);
});

test.each([-5, 5])(
  "records that change during the read arrive, if the service's clock is %i hours off",
  async (hours) => {
    let now = Date.now() + hours * 3600_000;
    const stamp = () => new Date((now += 1000)).toISOString();
    const records = [1, 2, 3, 4, 5].map((id) => ({ id, at: stamp(), v: 'old' }));
    records.push({ id: 6, at: '2062-01-01T00:00:00Z', v: 'old' });
    const { service, run, rows } = await restRoute(
      { ...SINCE, records: 'data', paging: { type: 'cursor' } },
      (call) => ({
        ...pageOf(
          records.filter((record) => record.at > (call.query.get('since') ?? '')),
          call,
        ),
        headers: { date: new Date(now).toUTCString() },
      }),
    );
    // The first is on a page that has been read. The second is seen, and is newer by more than the lookback.
    service.next(/cursor=3/, () => {
      Object.assign(records[0], { at: stamp(), v: 'new' });
      now += 2 * 3600_000;
      Object.assign(records[4], { at: stamp(), v: 'new' });
    });
    await run(by('incremental_upsert'));
    records.push({ id: 7, at: stamp(), v: 'new' });
    await run(by('incremental_upsert'));
    expect(await rows('id, v')).toBe('1,new 2,old 3,old 4,old 5,new 6,old 7,new');
  },
);

test.each([
  ['Unix times', 1714564800, {}, /^17145611\d\d$/],
  ['days', '2024-05-01', {}, /^2024-04-30$/],
  ['times without a zone', '2024-05-01 12:00:00', {}, /^2024-05-01 10:59:\d\d$/],
  ['times behind UTC', '2024-05-01T12:00:00-07:00', {}, /^2024-05-01T10:59:\d\d-07:00$/],
  ['times with a space before their zone', '2024-05-01 12:00:00 +0200', {}, /^2024-05-01 08:59:\d\dZ$/],
  ['times, as a day of any zone', '2024-05-01T12:00:00Z', { format: 'date' }, /^2024-04-29$/],
  ['nanoseconds, as Unix time', '2024-05-01T14:00:00.123456789+02:00', { format: 'unix' }, /^171456\d{4}$/],
])(
  'a cursor of %s is asked for as the service wants it, and inserts each record once',
  async (_, value, more, since) => {
    const records = [{ id: 1, at: value }];
    const { service, run, rows } = await restRoute({ ...SINCE, since: { ...SINCE.since, ...more } }, () => ({
      body: records,
    }));
    await run(by('incremental_insert'));
    records.push({ id: 2, at: value }, { id: 3, at: null });
    await run(by('incremental_insert'));
    expect(service.calls.at(-1)?.query.get('since')).toMatch(since);
    await run(by('incremental_insert'));
    // A filter would hide the records that have no cursor.
    expect([await rows(), service.calls.at(-1)?.query.has('since')]).toEqual(['1 2 3', false]);
  },
);

test('a cursor of ids finds late records, also below a stray one, and narrows once they have settled', async () => {
  let now = Date.now();
  const records = Array.from({ length: 300 }, (_, id) => ({ id, at: 2 * id })).concat({ id: 300, at: 999_999 });
  const { service, run } = await restRoute(
    { ...SINCE, since: { ...SINCE.since, template: 'gt.{value}' } },
    ({ query }) => ({
      headers: { date: new Date(now).toUTCString() },
      body: records.filter(({ at }) => at > Number(query.get('since')?.slice(3) ?? -1)),
    }),
  );
  const insertedAfter = async (minutes: number, ...late: number[]) => {
    now += minutes * 60_000;
    records.push(...late.map((at) => ({ id: -at, at })));
    return (await run(by('incremental_insert'))).rows.inserted;
  };
  expect([
    await insertedAfter(0),
    await insertedAfter(5, 3),
    await insertedAfter(20),
    await insertedAfter(20, 600),
  ]).toEqual([301, 1, 0, 1]);
  expect(service.calls.at(-1)?.query.get('since')).toBe('gt.399');
  await run({ ...by('incremental_insert', { lookback: 10 }), name: 'n', target: { table: 'n' } });
  await run({ ...by('incremental_insert', { lookback: 10 }), name: 'n', target: { table: 'n' } });
  expect(service.calls.at(-1)?.query.get('since')).toBe('gt.999988');
});

test('verify finds what differs, and counts the records past the watermark as pending', async () => {
  const record = (id: number) => ({
    id,
    at: at(id * 100),
    n: exact(`${id}.50`),
    f: exact('1e300'),
    text: `é|"${id}`,
    json: { b: [id], a: null },
  });
  const records = [1, 2, 3, 4].map(record);
  const { route, run } = await restRoute(SINCE, ({ query }) => ({
    body: records.filter((one) => one.at > (query.get('since') ?? '')),
  }));
  const definition = route.definition({ ...by('incremental_upsert'), options: { auditColumns: false } });
  const verify = (repair = false) =>
    verifyMapping(definition, { connectors, repair, cancel: new AbortController().signal });
  await run(by('incremental_upsert'));
  records.push(record(5));
  expect(await verify()).toMatchObject({ status: 'equal', rows: { source: 4, target: 4, pending: 1 } });
  await route.target.sql(
    `UPDATE t SET id = 9 WHERE id = 1; UPDATE t SET json = '{}' WHERE id = 2; UPDATE t SET text = '' WHERE id = 4`,
  );
  expect((await verify()).differences.map(({ kind, key }) => `${kind} ${key.id}`)).toEqual([
    'missing 1',
    'extra 9',
    'different 2',
    'different 4',
  ]);
  expect((await verify(true)).error?.message).toMatch(/^cannot repair: this source is always read whole/);
});

test('children are read for each parent, with its values, and a parent that has gone is no error', async () => {
  const teams = [{ owner: { name: 'a/b c' } }, { owner: { name: 'gone' } }, { owner: null }];
  const resources = [
    { name: 'teams' },
    { name: 'tickets', path: 'teams/{teams.owner.name}' },
    {
      name: 't',
      path: 'notes/{tickets.id}',
      body: { of: '{tickets.id}', text: 'in {teams.owner.name}' },
      single: true,
    },
  ];
  const { service, run, rows, errorOf } = await restRoute({ resources }, ({ path, body }) => {
    if (path === '/teams') return { body: teams };
    if (path === '/teams/a%2Fb%20c') return { body: [{ id: exact('9007199254740993') }, { id: 2 }] };
    return path.startsWith('/notes/') ? { body } : { status: 404 };
  });
  expect(await errorOf()).toMatch(/^not_found .*resource "tickets": .*404, for a parent that is listed/);
  service.next(/teams\/gone/, () => teams.splice(1, 1));
  await run();
  expect(await rows('"of", text, tickets_id, teams_owner_name')).toBe(
    '2,in a/b c,2,a/b c 9007199254740993,in a/b c,9007199254740993,a/b c',
  );
  teams.push({ owner: { name: 'none' } });
  Object.assign(resources[1], { ignoreStatuses: [404] });
  expect((await run()).rows.inserted).toBe(2);
  service.next(/teams\/a/, { status: 403, headers: { 'retry-after': '3600' } });
  Object.assign(resources[1], { ignoreStatuses: [403, 404] });
  expect(await errorOf()).toMatch(/^quota_exceeded /);
  teams.push({ owner: { name: '..' } });
  expect(await errorOf()).toMatch(/is "..", which no path can hold/);
});

test('a key that is missing, or that several records of a page have, fails the load', async () => {
  const { service, errorOf } = await restRoute({ key: ['Id'] }, () => ({
    body: [
      { id: 1, v: 1 },
      { id: 1, v: 2 },
    ],
  }));
  expect(await errorOf()).toMatch(/no value for its key "Id"; did you mean "id"/);
  service.settings = { key: ['id'] };
  expect(await errorOf({ load: 'upsert' })).toMatch(/^duplicate_key /);
});

test.runIf(THOROUGH)('resources can be joined and summed, also incrementally', async () => {
  const orders = [
    { id: 1, at: at(-200), who: 1, n: 1 },
    { id: 2, at: at(0), who: 1, n: 2 },
  ];
  const { run, rows } = await restRoute(
    { resources: [{ name: 'orders', ...SINCE }, { name: 'people' }] },
    ({ path, query }) => ({
      body: path === '/people' ? [{ id: 1, name: 'Ann' }] : orders.filter((one) => one.at > (query.get('since') ?? '')),
    }),
  );
  const from = [
    { alias: 'o', table: 'orders' },
    { alias: 'p', table: 'people', join: 'inner', condition: 'p.id = o.who' },
  ];
  const settings = {
    ...by('incremental_upsert'),
    source: { table: undefined, connection: undefined, from: from.map((entry) => ({ ...entry, connection: 'from' })) },
    key: ['name'],
    columns: [
      { name: 'name', expression: 'p.name' },
      { name: 'n', expression: 'sum(o.n)', aggregate: true },
    ],
  };
  await run(settings);
  orders.push({ id: 3, at: at(1), who: 1, n: 4 });
  await run(settings);
  expect(await rows('name, n')).toBe('Ann,7');
});
