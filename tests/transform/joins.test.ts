import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { THOROUGH } from '#testing';
import { Estate } from '../support/estate.js';

const KINDS = ['inner', 'left', 'right', 'full', 'exists', 'not_exists'];
const small = fc.option(fc.integer({ min: 0, max: 3 }), { freq: 5 });
const tableOf = fc.array(fc.record({ k: small, g: small, cents: small }), { minLength: 5, maxLength: 9 });

const shapes = fc.record({
  later: fc.tuple(fc.constantFrom(...KINDS), fc.constantFrom(...KINDS)),
  filtered: fc.boolean(),
  extractors: fc.constantFrom(1, 3),
});

/** The same as one statement, in which each join is a subquery of the next. */
function reference(joins, filtered, aggregated) {
  let sql = `SELECT k, g AS a_g, price AS a_price FROM a ${filtered ? 'WHERE g <> 1' : ''}`;
  const prices = ['a_price'];
  for (const [index, kind] of joins.entries()) {
    const name = 'bc'[index];
    if (kind.endsWith('exists')) {
      sql = `SELECT * FROM (${sql}) s WHERE ${kind.replace('_', ' ')} (SELECT FROM ${name} WHERE ${name}.k = s.k)`;
    } else {
      sql = `SELECT s.*, ${name}.price AS ${name}_price FROM (${sql}) s ${kind} JOIN ${name} ON ${name}.k = s.k`;
      prices.push(`${name}_price`);
    }
  }
  const total = prices.map((price) => `coalesce(${price}, 0)`).join(' + ');
  return aggregated
    ? `SELECT a_g, count(*), sum(${total}), max(${prices.at(-1)}) FROM (${sql}) s GROUP BY a_g`
    : `SELECT a_g, ${total}, ${prices.at(-1)} FROM (${sql}) s`;
}

const asNumbers = (rows) => rows.map((row) => row.replace(/[\d.]+/g, (text) => String(Number(text)))).sort();

test.each([
  ['in PostgreSQL, from three sources', ['my', 'inbox', 'duck'], 'pg'],
  ["in the loader's DuckDB", ['inbox', 'pg', 'my'], 'outbox'],
  ...(THOROUGH
    ? [
        ['in MySQL, from three sources', ['pg', 'duck', 'inbox'], 'my'],
        ['in DuckDB, beside a table of its own', ['pg', 'duck', 'my'], 'duck'],
        ['on transformOn', ['my', 'inbox', 'my'], 'duck', 'pg'],
      ]
    : []),
  ['at a PostgreSQL source', ['pg', 'pg', 'pg'], 'duck'],
  ['at a MySQL source', ['my', 'my', 'my'], 'pg'],
])('every join and aggregate %s equals the same SQL on one database', async (title, places, target, transformOn) => {
  const estate = await Estate.of({ pg: 'postgres', my: 'mysql', duck: 'duckdb' });
  const seed = title.length;
  for (const [index, rows] of fc.sample(tableOf, { seed, numRuns: 3 }).entries()) {
    const name = 'abc'[index];
    const values = rows.map(({ k, g, cents }, id) => [id, k, g, cents === null ? null : `${id}.${cents}5`]);
    const insert = `INSERT INTO ${name} VALUES ${values.map((row) => `(${row.map(String).join()})`).join()}`;
    for (const database of Object.values(estate.databases)) {
      await database.sql(`CREATE TABLE ${name} (id int PRIMARY KEY, k int, g int, price decimal(6,2)); ${insert}`);
    }
    await estate.file(`${name}.csv`, ['id,k,g,price', ...values.map((row) => row.join()), ''].join('\n'));
  }
  // Each kind comes first once, and is followed by what the seed picks.
  for (const [round, { later, filtered, extractors }] of fc.sample(shapes, { seed, numRuns: KINDS.length }).entries()) {
    const [joins, aggregated] = [[KINDS[round], round > 3 ? KINDS[round - 2] : later[0]], (round + seed) % 2 === 0];
    const from = places.map((connection, index) => ({
      alias: 'abc'[index],
      connection,
      table: 'abc'[index],
      ...(index === 0 ? { extractors } : { join: joins[index - 1], condition: `${'abc'[index]}.k = a.k` }),
      ...(index === 0 && filtered && { filter: 'a.g <> 1' }),
    }));
    const prices = from.filter((entry) => !entry.join?.endsWith('exists')).map(({ alias }) => `${alias}.price`);
    const values = aggregated
      ? ['count(*)', 'sum(total)', `max(${prices.at(-1)})`].map((expression) => ({ expression, aggregate: true }))
      : [{ expression: 'total' }, { sourceColumn: prices.at(-1) }];
    const columns = [{ expression: 'a.g' }, ...values].map((column, index) => ({ name: `v${index}`, ...column }));
    const table = `t${round}`;
    await estate.run({
      source: { from },
      transformOn,
      computed: [{ name: 'total', expression: prices.map((price) => `coalesce(${price}, 0)`).join(' + ') }],
      columns,
      target: { connection: target, table },
    });
    const found =
      target === 'outbox'
        ? (await readFile(join(estate.folders.outbox, `${table}.csv`), 'utf8'))
            .split(/\r?\n/)
            .slice(1, -1)
            .map((line) =>
              line
                .split(',')
                .map((value) => value || '-')
                .join(' '),
            )
        : await estate.rows(target, `SELECT ${columns.map(({ name }) => name).join()} FROM ${table}`);
    const expected = await estate.rows('pg', reference(joins, filtered, aggregated));
    expect(asNumbers(found), joins.join()).toEqual(asNumbers(expected));
  }
  if (transformOn) expect(await estate.rows(transformOn, 'SELECT 1 FROM _millrace_state')).not.toEqual([]);
  for (const name of ['pg', 'my', 'duck']) {
    const left = "SELECT table_name FROM information_schema.tables WHERE substr(table_name, 1, 12) = '_millrace_w_'";
    expect(await estate.rows(name, left)).toEqual([]);
  }
});
