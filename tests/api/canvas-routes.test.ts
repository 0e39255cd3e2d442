import { createHmac } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { HIDDEN } from '#model';
import { createMysql, createPostgres, tempFolder, waitFor } from '#testing';
import { Cluster } from '../support/cluster.js';
import { ServiceApi } from '../support/service-api.js';

let cluster: Cluster;
let api: ServiceApi;
let url: string;
let pg: Awaited<ReturnType<typeof createPostgres>>;
let my: Awaited<ReturnType<typeof createMysql>>;

const orders = { alias: 'o', connection: 'pg', table: 'orders' };
const people = (connection: string) => ({ alias: 'p', connection, table: 'people', condition: 'p.id = o.person' });
const totals = (from: string, to?: string) => ({
  source: { from: [{ ...orders, filter: 'amount > 1' }, people(from)] },
  computed: [{ name: 'twice', expression: 'o.amount * 2' }],
  columns: [
    { name: 'who', sourceColumn: 'p.name' },
    { name: 'total', expression: 'sum(twice)', aggregate: true },
  ],
  ...(to && { target: { connection: to, table: 'totals' } }),
});
const preview = (mapping: object, part: string) => api.ok('POST', '/drafts/rows', { mapping, part });
async function rowsOf(mapping: object, part: string) {
  const { rows, error } = await preview(mapping, part);
  expect(error).toBeUndefined();
  return rows.toSorted();
}
const tablesOf = async () => [
  await pg.rows(`SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1`),
  await my.rows('SHOW TABLES'),
];

beforeAll(async () => {
  [cluster, pg, my] = await Promise.all([Cluster.create(), createPostgres(), createMysql()]);
  ({ api, url } = await cluster.start('serve', {
    MILLRACE_API_TOKEN: cluster.token,
    MILLRACE_DATA_DIR: await tempFolder(),
  }));
  const folder = await tempFolder();
  await writeFile(`${folder}/people.csv`, "id,name,email\n1,O'Hara,a@example.com\n2,Bo,\n");
  await api.ok('PUT', '/connections/pg', { type: 'postgres', url: pg.url });
  await api.ok('PUT', '/connections/my', { type: 'mysql', url: my.url });
  await api.ok('PUT', '/connections/files', { type: 'file', path: folder });
  for (const database of [pg, my]) {
    await database.rows('CREATE TABLE people (id int PRIMARY KEY, name varchar(20), email varchar(40))');
    await database.rows(`INSERT INTO people VALUES (1, 'O''Hara', 'a@example.com'), (2, 'Bo', NULL)`);
    await database.rows(
      'CREATE TABLE orders (id int PRIMARY KEY, person int, amount decimal(8,2), FOREIGN KEY (person) REFERENCES people (id))',
    );
    await database.rows('INSERT INTO orders VALUES (1, 1, 1.00), (2, 1, 2.50), (3, 1, 3.00), (4, 2, 4.00)');
  }
  await pg.query(`CREATE TABLE many AS SELECT n AS id, n % 2 + 1 AS person FROM generate_series(1, 1500) n;
    CREATE SEQUENCE counter`);
});

afterAll(async () => {
  await cluster.destroy();
  await Promise.all([pg.drop(), my.drop()]);
});

test('a table is described with its keys, and one that is missing says so', async () => {
  for (const connection of ['pg', 'my']) {
    expect(await api.ok('POST', '/drafts/table', { role: 'source', connection, table: 'orders' })).toMatchObject({
      columns: [{ name: 'id' }, { name: 'person' }, { name: 'amount', isNumber: true }],
      primaryKey: ['id'],
      foreignKeys: [{ columns: ['person'], parent: { name: 'people' }, parentColumns: ['id'] }],
    });
  }
  const missing = { connection: 'pg', table: 'ordres' };
  expect((await api.ok('POST', '/drafts/table', { role: 'source', ...missing })).error).toContain('ordres');
  const target = await api.ok('POST', '/drafts/table', { role: 'target', ...missing });
  expect([target.columns, target.error]).toEqual([null, undefined]);
  expect((await api.ok('GET', '/dialects')).items).toEqual([
    { connection: 'my', quote: '`' },
    { connection: 'pg', quote: '"' },
  ]);
});

test.each([
  ['pg', 'my'],
  ['my', 'pg'],
  ['my', 'my'],
  ['files', 'files'],
  ['my', undefined],
])('each part of a join with %s into %s is previewed, and no database changes', async (from, to) => {
  const [mapping, before] = [totals(from, to), await tablesOf()];
  expect(await rowsOf(mapping, 'source.from.0')).toHaveLength(4);
  expect(await rowsOf(mapping, 'source.from.0.filter')).toHaveLength(3);
  const joined = await preview(mapping, 'source.from.1.join');
  expect(joined.columns.map(({ name }) => name).join()).toBe('o.id,o.person,o.amount,p.id,p.name,p.email');
  expect(joined.rows).toContainEqual(['4', '2', '4.00', '2', 'Bo', null]);
  expect((await rowsOf(mapping, 'computed.0')).map(([twice]) => twice)).toEqual(['5.00', '6.00', '8.00']);
  expect(await rowsOf(mapping, 'target')).toEqual([
    ['Bo', '8.00'],
    ["O'Hara", '11.00'],
  ]);
  expect(await tablesOf()).toEqual(before);
});

test('steps, several targets and an unfinished mapping are previewed', async () => {
  const mapping = {
    steps: [{ name: 'spent', ...totals('my'), source: undefined, from: totals('my').source.from }],
    source: { from: [{ alias: 's', step: 'spent' }] },
    targets: [
      { connection: 'pg', table: 'a' },
      { connection: 'pg', table: 'b', filter: 'total > 10', columns: [{ name: 'total', enabled: false }] },
    ],
  };
  expect(await rowsOf(mapping, 'steps.0')).toEqual(await rowsOf(mapping, 'targets.0'));
  expect(await rowsOf(mapping, 'targets.1')).toEqual([["O'Hara"]]);
  const unjoined = { source: { from: [orders, { ...people('my'), condition: undefined }] } };
  expect(await rowsOf(unjoined, 'source.from.1')).toHaveLength(2);
  expect((await preview(unjoined, 'source.from.1.join')).error).toContain('needs "condition"');
  expect((await preview(unjoined, 'source.from.2')).error).toContain('has no part');
});

test('a preview is bounded, and says when it was computed from a sample', async () => {
  const endless = { connection: 'pg', query: `SELECT generate_series(1, 2000000000) AS n, repeat('x', 900) AS long` };
  const { rows, hasMore } = await preview({ source: endless }, 'source');
  expect([rows.length, rows[0][1].length, hasMore]).toEqual([50, 501, true]);
  await waitFor('the query to end', async () => {
    const running = `SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY%2000000000%'`;
    return (await pg.rows(running)).length === 0;
  });
  for (const connection of ['my', 'files']) {
    const counted = {
      source: { from: [{ ...orders, table: 'many' }, people('my')] },
      columns: [{ name: 'n', expression: 'count(*)', aggregate: true }],
      target: { connection, table: 'counted' },
    };
    expect(await preview(counted, 'target')).toMatchObject({ rows: [['1000']], sampleRows: 1000 });
  }
  const writing = { source: { connection: 'pg', query: `SELECT nextval('counter')` } };
  expect((await preview(writing, 'source')).error).toContain('read-only');
});

test('masks hide their values in every part, and only an operator or an admin sees rows', async () => {
  const masked = (secret: string) => ({
    source: { connection: 'my', table: 'people', filter: 'id = 1' },
    computed: [{ name: 'shouted', expression: 'upper(email)' }],
    columns: [{ name: 'contact', sourceColumn: 'email', mask: { method: 'hmac', secret } }],
    target: { connection: 'pg', table: 'masked' },
  });
  const digest = (secret: string) => createHmac('sha256', secret).update('a@example.com').digest('hex');
  await api.ok('PUT', '/mappings/masked', masked('pepper'));
  const as = async (role: string) => new ServiceApi(url, (await api.ok('POST', '/tokens', { name: role, role })).token);
  const [operator, viewer] = [await as('operator'), await as('viewer')];
  const seen = async (part: string) => (await operator.ok('GET', `/mappings/masked/rows?part=${part}`)).rows;

  expect(await seen('source.filter')).toEqual([['1', "O'Hara", '***']]);
  expect(await seen('computed.0')).toEqual([['***', '1', "O'Hara", '***']]);
  expect(await seen('target')).toEqual([['1', "O'Hara", digest('pepper')]]);
  expect((await rowsOf(masked(HIDDEN), 'target'))[0][2]).not.toBe(digest(HIDDEN));
  const query = { role: 'source', connection: 'pg', query: 'SELECT 1' };
  for (const refused of [
    await viewer.call('GET', '/mappings/masked/rows?part=source'),
    await operator.call('POST', '/drafts/rows', { mapping: masked('x'), part: 'source' }),
    await operator.call('POST', '/drafts/table', query),
  ]) {
    expect(refused.status).toBe(403);
  }
});

test("the databases' objections are placed at the setting that causes them", async () => {
  const join = totals('pg', 'my');
  const copy = { source: { connection: 'my', table: 'orders' }, target: { connection: 'pg' } };
  const step = { name: 's', from: [orders], columns: [{ name: 'id' }, { name: 'a: "b"', expression: 'nope(id)' }] };
  const cases: [object, string | undefined][] = [
    [join, undefined],
    [{ ...join, columns: [join.columns[0], { name: 'total', expression: 'nope(o.amount)' }] }, 'columns[1]'],
    [{ ...join, computed: [{ name: 'twice', expression: 'o.amuont' }] }, 'computed[0]'],
    [{ ...join, source: { from: [orders, { ...people('my'), condition: 'p.id = = 1' }] } }, 'source.from[1].condition'],
    [{ ...join, source: { from: [orders, { ...people('my'), table: 'gone' }] } }, 'source.from[1]'],
    [{ ...join, source: { from: [{ ...orders, filter: 'nope > 1' }, people('my')] } }, 'source.from[0].filter'],
    [{ ...join, load: 'upsert', key: ['name'] }, 'key'],
    [{ steps: [step], source: { from: [{ alias: 's', step: 's' }] }, target: join.target }, 'steps[0].columns[1]'],
    [{ ...copy, columns: [{ name: 'id' }, { name: 'x', expression: 'nope + 1' }] }, 'columns[1]'],
    [{ ...copy, columns: [{ name: 'x', sourceColumn: 'nope' }] }, 'columns[0]'],
    [{ ...copy, source: { ...copy.source, filter: 'nope > 1' } }, 'source.filter'],
    [{ ...copy, source: { ...copy.source, table: 'gone', filter: 'id > 1' } }, 'source'],
    [{ ...join, computed: [{ name: 'twice', expression: 'nope(o.amount)' }] }, 'computed[0]'],
    [{ ...join, computed: [...join.computed, { name: 'unused', expression: 'nope + 1' }] }, 'computed[1]'],
    [{ ...copy, load: 'incremental_upsert', incremental: { column: 'nope' } }, 'incremental'],
  ];
  for (const [mapping, path] of cases) {
    const { errors, unchecked } = await api.ok('POST', '/drafts/validation', mapping);
    expect([errors[0]?.path, unchecked], errors[0]?.message).toEqual([path, undefined]);
  }
});
