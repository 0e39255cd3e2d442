import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { THOROUGH } from '#testing';
import { setWatermark, showWatermark } from '#engine';
import { Estate } from '../support/estate.js';

const SALES = `CREATE TABLE sale (id int PRIMARY KEY, shop int, amount decimal(8,2)); CREATE TABLE shop (id int, town varchar(9));
  INSERT INTO shop VALUES (1, 'Oslo'), (2, 'Bern'); INSERT INTO sale VALUES (1, 1, 1.10), (2, 1, 2.20), (3, 2, 5.00), (4, NULL, 7.00)`;
const incremental = { column: 'id' };
const target = { connection: 'dw', table: 'result' };
const joinedWith = (connection, position = { incremental }, join = 'left') => ({
  from: [
    { alias: 's', connection: 'src', table: 'sale', ...position },
    { alias: 'p', connection, table: 'shop', join, condition: 'p.id = s.shop' },
  ],
});

async function sales(from, to) {
  const estate = await Estate.of({ src: from, dw: to });
  await estate.databases.src.sql(SALES);
  await estate.file('shop.csv', 'id,town\n1,Oslo\n2,Bern\n');
  return estate;
}

/** Row 5 commits only after a run has seen row 6. */
async function withLateRow(estate, mapping) {
  const slow = new pg.Client(estate.configs.src.url);
  await slow.connect();
  onTestFinished(() => slow.end());
  await estate.run(mapping);
  await slow.query('BEGIN; INSERT INTO sale VALUES (5, 1, 10.00)');
  await estate.databases.src.sql('INSERT INTO sale VALUES (6, 1, 100.00)');
  await estate.run(mapping);
  await slow.query('COMMIT');
  await estate.run(mapping);
  await estate.run(mapping);
}

test.each(THOROUGH ? ['src', 'inbox'] : ['inbox'])(
  'a late row of a join with %s arrives once, with no key',
  async (connection) => {
    const estate = await sales('postgres', 'duckdb');
    const columns = [{ name: 'amount' }, { name: 'town' }];
    const mapping = { source: joinedWith(connection), columns, target, load: 'incremental_insert' };
    await withLateRow(estate, mapping);
    expect(await estate.rows('dw', 'SELECT count(*), count(town), sum(amount) FROM result')).toEqual(['6 5 125.30']);
    await setWatermark(estate.mapping(mapping), estate.connections, '5');
    expect(await showWatermark(estate.mapping(mapping), estate.connections)).toBe('5');
    await expect(estate.run(mapping)).rejects.toThrow('would load them twice');
  },
);

test('a row that is read again is not doubled when it has got another partner', async () => {
  const estate = await sales('mysql', 'duckdb');
  const targets = [target, { ...target, connection: 'outbox' }];
  const mapping = { source: joinedWith('src'), columns: [{ name: 'town' }], targets, load: 'incremental_insert' };
  expect((await estate.run(mapping)).rows.inserted).toBe(8);
  await estate.databases.src.sql("INSERT INTO shop VALUES (1, 'Bodø')");
  expect((await estate.run(mapping)).rows.inserted).toBe(0);
});

test.each([
  ['postgres', 'duckdb', 'src'],
  ['mysql', 'postgres', 'src'],
  ...(THOROUGH ? [['postgres', 'mysql', 'inbox']] : []),
])('from %s into %s, with %s, only touched groups are computed again, and whole', async (from, to, connection) => {
  const estate = await sales(from, to);
  const columns = [
    { name: 'town' },
    { name: 'total', expression: 'sum(amount)', aggregate: true, type: 'decimal(12,2)' },
  ];
  const mapping = { source: joinedWith(connection), columns, target, load: 'incremental_upsert', extractors: 2 };
  await estate.run(mapping);
  await estate.databases.src.sql('INSERT INTO sale VALUES (5, 1, 10.00), (6, NULL, 1.00)');
  const { rows } = await estate.run(mapping);
  expect(rows).toMatchObject({ updated: 2, inserted: 0 });
  expect((await estate.run(mapping)).rows.read).toBe(0);
  expect(await estate.rows('dw', 'SELECT town, total FROM result')).toEqual(['- 8.00', 'Bern 5.00', 'Oslo 13.30']);
  await estate.databases.dw.sql("UPDATE result SET total = 5.01 WHERE town = 'Bern'");
  expect(await estate.verify(mapping)).toMatchObject({
    status: 'different',
    rows: { source: 3, different: 1, missing: 0 },
  });
});

const ADDING = [
  { name: 'shop' },
  { name: 'amount', expression: 'sum(amount)', aggregate: true, enabled: false },
  { name: 'total', expression: 'target.total + source.amount', at: 'target' },
  {
    name: 'least',
    expression: 'least(coalesce(target.least, min(amount)), min(amount))',
    at: 'target',
    aggregate: true,
  },
];
const adding = {
  source: { connection: 'src', table: 'sale' },
  columns: ADDING,
  target,
  load: 'incremental_upsert',
  incremental,
};
const TOTALS = 'SELECT shop, total, r.least FROM result r';

test('totals that add at the target count a late row once', async () => {
  const estate = await sales('postgres', 'postgres');
  await withLateRow(estate, adding);
  expect(await estate.rows('dw', TOTALS)).toEqual(['- 7.00 7.00', '1 113.30 1.10', '2 5.00 5.00']);
  await expect(estate.run(adding, { range: { from: '1' } })).rejects.toThrow('would count it twice');
  const partial = { ...adding, columns: [...ADDING, { name: 'n', expression: 'count(*)', aggregate: true }] };
  await expect(estate.run(partial)).rejects.toThrow(
    'column "n": it is of the new rows alone, and would overwrite the total',
  );
});

test('several new rows for one total stop the run, unless they are aggregated', async () => {
  const estate = await sales('postgres', 'postgres');
  const columns = [{ name: 'shop' }, { name: 'amount', enabled: false }, ADDING[2]];
  await expect(estate.run({ ...adding, columns, key: ['shop'] })).rejects.toThrow('aggregate: true');
});

test.each(['mysql', 'duckdb'])('totals in %s count no row twice that MySQL gives again', async (to) => {
  const estate = await sales('mysql', to);
  await estate.run(adding);
  await estate.databases.src.sql('INSERT INTO sale VALUES (5, 1, 0.50), (6, 3, 1.00)');
  await estate.run(adding);
  expect((await estate.run(adding)).rows.read).toBe(0);
  expect(await estate.rows('dw', TOTALS)).toEqual(['- 7.00 7.00', '1 3.80 0.50', '2 5.00 5.00', '3 1.00 1.00']);
});

test.each(['postgres', 'mysql', 'duckdb'])('in %s, NULLs and runs with no rows add nothing to a total', async (to) => {
  const estate = await sales('postgres', to);
  const columns = [
    { name: 'scope', expression: '1' },
    { name: 'total', expression: 'target.total + sum(amount)', aggregate: true, at: 'target' },
  ];
  const mapping = { ...adding, columns, key: ['scope'] };
  await estate.run(mapping);
  await estate.databases.src.sql('INSERT INTO sale VALUES (5, 1, NULL)');
  await estate.run(mapping);
  expect((await estate.run(mapping)).rows.read).toBe(0);
  expect(await estate.rows('dw', 'SELECT total FROM result')).toEqual(['15.30']);
});

test("a column at the target uses the row's present value", async () => {
  const estate = await sales('postgres', 'mysql');
  const columns = [
    { name: 'before', expression: 'target.amount', at: 'target' },
    { name: 'runs', expression: 'target.runs + 1', at: 'target' },
  ];
  const mapping = { source: { connection: 'src', table: 'sale', filter: 'id = 1' }, columns, target, load: 'upsert' };
  await estate.run(mapping);
  await estate.databases.src.sql('UPDATE sale SET amount = 9');
  await estate.run(mapping);
  expect(await estate.rows('dw', 'SELECT amount, r.before, runs FROM result r')).toEqual(['9.00 1.10 2']);
});

test.each([
  ['postgres', 'duckdb'],
  ['mysql', 'postgres'],
])('the changes of %s feed a join into %s, and a row that loses its partner is deleted', async (from, to) => {
  const estate = await sales(from, to);
  const columns = [{ name: 'sale', expression: 's.id' }, { name: 'amount' }, { name: 'town' }];
  const mapping = { source: joinedWith('inbox', { changes: 'cdc' }, 'inner'), columns, target };
  const after = async (sql) => {
    await estate.databases.src.sql(sql);
    await estate.run(mapping);
    return estate.rows('dw', 'SELECT sale, town, si_change_type_cd FROM result');
  };
  expect(await after('SELECT 1')).toEqual(['1 Oslo I', '2 Oslo I', '3 Bern I']);
  expect(
    await after(
      'UPDATE sale SET shop = 2 WHERE id IN (1, 4); DELETE FROM sale WHERE id = 2; UPDATE sale SET shop = 9 WHERE id = 3',
    ),
  ).toEqual(['1 Bern U', '2 Oslo D', '3 Bern D', '4 Bern I']);
  expect(await after('TRUNCATE TABLE sale; INSERT INTO sale VALUES (2, 2, 0)')).toEqual([
    '1 Bern D',
    '2 Bern I',
    '3 Bern D',
    '4 Bern D',
  ]);
});
