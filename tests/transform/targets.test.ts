import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readRejects } from '#engine';
import { Estate } from '../support/estate.js';

const source = { connection: 'src', table: 'sale' };

async function sales(to = 'postgres') {
  const estate = await Estate.of({ src: 'postgres', dw: to, duck: 'duckdb' });
  await estate.databases.src.sql(`CREATE TABLE sale (id int PRIMARY KEY, shop int, amount numeric(8,2), note text);
    INSERT INTO sale VALUES (1, 1, 1.10, 'NULL'), (2, 1, 2.20, ''), (3, 2, -5.00, NULL)`);
  return estate;
}

test('one extraction feeds several targets, each with its own columns, filter and load type', async () => {
  const estate = await sales();
  const mapping = {
    source,
    targets: [
      { connection: 'dw', load: 'upsert' },
      {
        connection: 'outbox',
        filter: 'amount > 0',
        columns: [{ name: 'text', sourceColumn: 'note' }],
        onlyListedColumns: true,
      },
      {
        connection: 'duck',
        table: 'total',
        columns: [{ name: 'shop' }, { name: 'total', expression: 'sum(amount)', aggregate: true }],
      },
    ],
  };
  const { partitions } = await estate.plan(mapping);
  expect(partitions.filter(({ statement }) => statement.includes('"public"."sale"'))).toHaveLength(1);
  expect((await estate.run(mapping)).rows).toMatchObject({ read: 7, inserted: 7 });
  const all = 'SELECT id, shop, amount, pg_typeof(amount), note FROM sale';
  expect(await estate.rows('dw', all)).toEqual(await estate.rows('src', all));
  expect((await readFile(join(estate.folders.outbox, 'sale.csv'), 'utf8')).split(/\r?\n/).sort()).toEqual([
    '',
    '""',
    'NULL',
    'text',
  ]);
  expect(await estate.rows('duck', 'SELECT shop, total FROM total')).toEqual(['1 3.30', '2 -5.00']);
  expect(await estate.verify(mapping)).toMatchObject({ status: 'equal', rows: { source: 5, target: 5 } });
});

test.each([[{ load: 'incremental_insert', incremental: { column: 'id' } }], [{ load: 'cdc' }]])(
  'targets load in order, and one that failed catches up by its own state: %j',
  async (settings) => {
    const estate = await sales();
    const mapping = {
      source,
      ...settings,
      targets: [{ connection: 'duck' }, { connection: 'dw' }, { connection: 'duck', table: 'last' }],
    };
    const counts = async () => [
      ...(await estate.rows('duck', 'SELECT count(*) FROM sale')),
      ...(await estate.rows('dw', 'SELECT count(*) FROM sale')),
      ...(await estate.rows('duck', 'SELECT count(*) FROM last')),
    ];
    await estate.run(mapping);
    await estate.databases.dw.sql('ALTER TABLE sale ADD CONSTRAINT small CHECK (id < 4)');
    await estate.databases.src.sql('INSERT INTO sale (id) VALUES (4)');
    const [failed] = await estate.attempt([mapping]);
    expect(failed).toMatchObject({
      status: 'failed',
      rows: { inserted: 1 },
      warnings: ['loaded before the failure, and kept: sale'],
    });
    expect(await counts()).toEqual(['4', '3', '3']);
    await estate.databases.dw.sql('ALTER TABLE sale DROP CONSTRAINT small');
    await estate.databases.src.sql('INSERT INTO sale (id) VALUES (5)');
    await estate.run({ ...mapping, targets: mapping.targets.toReversed() });
    expect(await counts()).toEqual(['5', '5', '5']);
    expect((await estate.run(mapping)).rows.read).toBe(0);
  },
);

test('a mask of one target is not lifted by another, and each rejects for itself', async () => {
  const estate = await sales();
  const rejects = { checks: [{ name: 'positive', condition: 'amount > 0' }] };
  const mapping = {
    source,
    targets: [
      { connection: 'dw', rejects },
      { connection: 'duck', columns: [{ name: 'note', mask: { method: 'redact' } }] },
    ],
  };
  await estate.run(mapping);
  expect(await estate.rows('dw', 'SELECT note FROM sale')).toEqual(['', 'NULL']);
  expect(await estate.rows('duck', 'SELECT note FROM sale')).toEqual(['***', '***', '-']);
  const rejected = [];
  await readRejects(estate.mapping(mapping), estate.connections, 9, (rows) =>
    Promise.resolve(void rejected.push(...rows)),
  );
  expect(rejected).toMatchObject([{ kind: 'check' }]);
});

test.each(['postgres', 'mysql', 'duckdb'])(
  'mappings commit together in %s, and a later one reads what an earlier loads',
  async (to) => {
    const estate = await sales(to);
    const copy = {
      name: 'copy',
      source,
      target: { connection: 'dw' },
      load: 'incremental_upsert',
      incremental: { column: 'id' },
    };
    const total = {
      name: 'total',
      source: { connection: 'dw', table: 'sale' },
      columns: [
        { name: 'shop', checkNull: true },
        { name: 'n', expression: 'count(*)', aggregate: true },
      ],
      target: { connection: 'dw', table: 'total' },
    };
    const stored = async () => [
      await estate.rows('dw', 'SELECT count(*) FROM sale'),
      await estate.rows('dw', 'SELECT shop, n FROM total'),
    ];
    expect(await estate.attempt([copy, total])).toMatchObject([
      { rows: { inserted: 3 }, error: null },
      { rows: { inserted: 2 }, error: null },
    ]);
    await estate.databases.src.sql('INSERT INTO sale (id, shop) VALUES (4, 2), (5, NULL)');
    expect(await estate.attempt([copy, total])).toMatchObject([
      { status: 'cancelled', watermark: '3', error: { message: 'not committed, since "total" did not succeed' } },
      { status: 'failed', error: { code: 'bad_value' } },
    ]);
    expect(await stored()).toEqual([['3'], ['1 2', '2 1']]);
    await estate.databases.src.sql('UPDATE sale SET shop = 2 WHERE id = 5');
    await estate.attempt([copy, total]);
    expect(await stored()).toEqual([['5'], ['1 2', '2 3']]);
  },
);

test('a later mapping of a transaction finds its table by schema and in a query, and has its key', async () => {
  const estate = await sales();
  await estate.databases.dw.sql('CREATE SCHEMA landed; CREATE TABLE sale AS SELECT 9 AS id');
  const reading = (name, from, more) => ({
    name,
    source: { connection: 'dw', ...from },
    target: { connection: 'dw', table: name },
    ...more,
  });
  const mappings = [
    { source, target: { connection: 'dw', schema: 'landed' } },
    reading('namesake', { table: 'sale' }),
    reading('keyed', { schema: 'landed', table: 'sale' }, { load: 'upsert' }),
  ];
  const readBy = async (all) => (await estate.attempt(all)).map(({ rows, error }) => error ?? rows.read);
  expect(await readBy(mappings)).toEqual([3, 1, 3]);
  await estate.databases.src.sql('INSERT INTO sale (id) VALUES (4)');
  expect(await readBy([...mappings, reading('queried', { query: 'SELECT id FROM landed.sale' })])).toEqual([
    4, 1, 4, 4,
  ]);
});

test.each(['postgres', 'mysql', 'duckdb'])(
  'templates replace the statements in %s, with all filled in as text',
  async (to) => {
    const estate = await sales(to);
    const label = `it's "{{target}}"; --\\`;
    const apply = {
      sql: `DELETE FROM {{target}} WHERE shop IN ({{shops}}); -- {{not filled}}
      INSERT INTO {{target}} ({{key}}, {{columns:money}}, {{column}}) SELECT {{w.key}}, {{w.columns:money}}, {{label}} FROM {{workTable}} w`,
      params: { shops: [7, -1], label, column: { name: 'note' } },
    };
    const reject = {
      sql: 'INSERT INTO {{rejectsTable}} (run_id, reason) SELECT {{runId}}, concat(r.id, r.reject_kind) FROM {{workTable}} r',
    };
    const mapping = {
      source: { from: [{ alias: 's', step: 'all' }] },
      steps: [
        {
          name: 'all',
          from: [{ alias: 's', ...source }],
          columns: ['id', 'shop', 'amount', 'note'].map((name) => ({ name })),
        },
      ],
      columns: [{ name: 'amount', tags: ['money'] }],
      key: ['id'],
      target: { connection: 'dw', table: 'sale' },
      rejects: { checks: [{ name: 'positive', condition: 'amount > 0' }] },
      templates: {
        apply,
        reject,
        step: { sql: 'SELECT {{columns}} FROM {{workTable}} s WHERE id <> {{id}};', params: { id: 2 } },
      },
    };
    const run = await estate.run(mapping);
    expect(run.rows).toMatchObject({ read: 2, inserted: 1, rejected: 1 });
    expect(await estate.rows('dw', 'SELECT id, shop, amount, note FROM sale')).toEqual([`1 - 1.10 ${label}`]);
    expect(await estate.rows('dw', 'SELECT run_id, reason FROM sale_rejects')).toEqual([`${run.id} 3check`]);

    const failing = {
      ...mapping,
      templates: { apply: { sql: 'DELETE FROM {{target}}; SELECT nothing FROM {{target}}' } },
    };
    await expect(estate.run(failing)).rejects.toThrow('templates.apply');
    const load = { sql: 'INSERT INTO {{target}} ({{columns}}) SELECT {{columns}} FROM {{workTable}} WHERE id = 2' };
    expect(await estate.rows('dw', 'SELECT id FROM sale')).toEqual(['1']);
    await estate.run({ ...mapping, templates: { load } });
    expect(await estate.rows('dw', 'SELECT id FROM sale')).toEqual(['2']);
  },
);

test('a template that could not run as it should is refused before any write', async () => {
  const estate = await sales();
  for (const [sql, message] of [
    [
      'SELECT {{colums}}',
      'templates.apply: {{colums}} is no placeholder or parameter of this template; did you mean "columns"?',
    ],
    ["SELECT '{{target}}'", 'is inside quotes'],
    ['SELECT {{columns:none}}', 'no column has the tag "none"'],
    ['-- to do', 'holds no statement'],
    ['DELETE FROM {{target}}; COMMIT', 'would end the transaction'],
  ]) {
    await expect(estate.run({ source, target: { connection: 'dw' }, templates: { apply: { sql } } })).rejects.toThrow(
      message,
    );
  }
  expect(await estate.rows('dw', "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);
});
