import { appendFile, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { millrace, tempFolder } from '#testing';
import { releasedCommand, RELEASES } from '../support/harness/released-command.js';
import { DATABASES } from '../support/databases.js';
import { closeGate, databaseForTest } from '../support/gate.js';
import { runsOf } from '../support/project-folder.js';
import { ServiceApi } from '../support/service-api.js';
import { startRole } from '../support/service-process.js';

const SOURCE = `CREATE TABLE t (id int PRIMARY KEY, mail varchar(20), ts timestamp, day date);
  INSERT INTO t VALUES (1, 'a', '2024-06-01 10:00:00', '2024-06-01'), (2, 'b', '2024-06-01 10:00:05', '2024-06-01'), (3, 'c', NULL, NULL);
  CREATE TABLE keyless (id int, ts timestamp);
  INSERT INTO keyless VALUES (1, '2024-06-01 10:00:00'), (1, '2024-06-01 10:00:00'), (3, NULL);
  CREATE TABLE future (id int PRIMARY KEY, ts timestamp);
  INSERT INTO future VALUES (1, '2024-06-01 10:00:00'), (2, '2062-01-01 00:00:00');
  CREATE TABLE part_a (id int PRIMARY KEY); CREATE TABLE part_b (id int PRIMARY KEY);
  INSERT INTO part_a VALUES (1); INSERT INTO part_b VALUES (1)`;

const mapping = (name, table, settings) => ({
  name,
  source: { connection: 'source', table },
  target: { connection: 'target', table: name },
  ...settings,
});
const byTime = (load, more = {}) => ({ load, incremental: { column: 'ts', ...more } });
const MAPPINGS = [
  mapping('upserted', 't', byTime('incremental_upsert')),
  mapping('inserted', 't', byTime('incremental_insert')),
  mapping('looking_back', 't', byTime('incremental_insert', { lookback: '1h' })),
  mapping('tied', 't', { load: 'incremental_insert', incremental: { column: 'day', operator: '>=' } }),
  mapping('numbered', 't', { load: 'incremental_insert', incremental: { column: 'id' } }),
  mapping('history', 't', byTime('scd2')),
  mapping('masked', 't', {
    ...byTime('incremental_insert'),
    columns: [{ name: 'mail', mask: { method: 'hmac', secret: 's' } }],
  }),
  mapping('checked', 't', {
    ...byTime('incremental_upsert'),
    rejects: { checks: [{ name: 'not_two', condition: 'id <> 2' }] },
  }),
  mapping('unkeyed', 'keyless', byTime('incremental_insert')),
  mapping('future_upserted', 'future', byTime('incremental_upsert')),
  mapping('future_inserted', 'future', byTime('incremental_insert')),
];
const FROM_LOG = [
  mapping('captured', 't', { load: 'cdc' }),
  { name: 'parts', source: { connection: 'source', table: 'part_*' }, target: { connection: 'target' }, load: 'cdc' },
];

/** Defines the wildcard `gated`, whose two tables each wait at the database's gate. */
async function gated(api: ServiceApi) {
  const database = await databaseForTest();
  await database.query('CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS TABLE a');
  await api.ok('PUT', '/connections/gated', { type: 'postgres', url: database.url });
  await api.ok('PUT', '/mappings/gated', {
    source: { connection: 'gated', table: '*' },
    target: { connection: 'target', schema: 'gated' },
    load: 'append',
    columns: [{ name: 'passed', expression: 'pass_gate(id = 1)' }],
  });
  return database;
}

describe.each(Object.entries(RELEASES))('what version %s stored', (_version, commit) => {
  let released;
  beforeAll(async () => void (released = await releasedCommand(commit)));

  async function project(connections, mappings) {
    const file = join(await tempFolder(), 'millrace.json');
    await writeFile(file, JSON.stringify({ connections, mappings }));
    const run = async (bin?: string) => {
      const finished = await millrace(['run', file, '--json'], { bin });
      expect(finished.code, finished.stdout + finished.stderr).toBe(0);
      return runsOf(finished);
    };
    /** How many rows each mapping read, of those that read any. */
    const reads = async () =>
      Object.fromEntries(
        Object.entries(await run()).flatMap(([name, { rows }]) => (rows.read ? [[name, rows.read]] : [])),
      );
    return { file, run, reads };
  }

  test.each([
    ['postgres', 'postgres'],
    ['postgres', 'duckdb'],
    ['mysql', 'mysql'],
    ['duckdb', 'postgres'],
  ])('from %s in %s goes on with no reload and no doubled row', async (from, to) => {
    const [source, target] = [await DATABASES[from](), await DATABASES[to]()];
    await source.sql(SOURCE);
    const hasLog = from !== 'duckdb';
    const { run, reads } = await project({ source: source.connection, target: target.connection }, [
      ...MAPPINGS,
      ...(hasLog ? FROM_LOG : []),
    ]);
    const slots = () =>
      source.sql('SELECT slot_name FROM pg_replication_slots WHERE database = current_database() ORDER BY 1');
    await run(released);
    // MySQL's floor would take a minute to pass the row in the future.
    if (from === 'mysql')
      await target.rows(
        `UPDATE _millrace_state SET content = REGEXP_REPLACE(content, '"fixedAt":[0-9]+', '"fixedAt":0')`,
      );
    await run(released);
    const slotsBefore = from === 'postgres' && (await slots());
    // The released version passes over all of these.
    await source.sql(`INSERT INTO future VALUES (3, '2024-07-01 00:00:00'); INSERT INTO keyless VALUES (3, NULL)`);
    await run(released);

    expect(await reads()).toEqual({ unkeyed: 1, future_upserted: 1, future_inserted: 1 });
    expect(await reads()).toEqual({});
    await source.sql(
      `INSERT INTO t VALUES (4, 'd', '2024-06-01 10:01:00', '2024-06-01'); INSERT INTO part_b VALUES (2)`,
    );
    const ofTable = [...MAPPINGS, ...(hasLog ? FROM_LOG : [])]
      .filter(({ source }) => source.table === 't')
      .map(({ name }) => name);
    const read = await reads();
    expect(Object.values(read)).toEqual(Array(ofTable.length + Number(hasLog)).fill(1));

    const ids = async (table) => (await target.sql(`SELECT id FROM ${table} ORDER BY id`)).join(' ');
    for (const name of ofTable)
      expect([name, await ids(name)]).toEqual([name, name === 'checked' ? '1 3 4' : '1 2 3 4']);
    expect(await ids('unkeyed')).toBe('1 1 3 3');
    expect([await ids('future_upserted'), await ids('future_inserted')]).toEqual(['1 2 3', '1 2 3']);
    expect(await target.sql('SELECT count(*) FROM checked_rejects')).toEqual([['1']]);
    if (slotsBefore) expect(await slots()).toEqual(slotsBefore);
  });

  test('for cdc is listed, renamed and reset with its slots, which a second target leaves alone', async () => {
    const [source, target, second] = [
      await DATABASES.postgres(),
      await DATABASES.postgres(),
      await DATABASES.postgres(),
    ];
    await source.sql(SOURCE);
    const connections = { source: source.connection, target: target.connection };
    const slots = () =>
      source.sql(
        'SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND NOT temporary ORDER BY 1',
      );
    await (await project(connections, FROM_LOG)).run(released);
    const before = await slots();
    const development = await project({ ...connections, target: second.connection }, FROM_LOG);
    await source.sql(
      `INSERT INTO t VALUES (4, 'd', '2024-06-01 10:01:00', '2024-06-01'); INSERT INTO part_b VALUES (2)`,
    );
    await development.run();
    for (const { name } of FROM_LOG) await millrace(['state', 'reset', development.file, name]);

    const { file, reads } = await project(
      connections,
      FROM_LOG.map((one) => ({ ...one, name: `new_${one.name}` })),
    );
    const listed = JSON.parse((await millrace(['state', 'list', file, '--json'])).stdout);
    expect(listed.slots.map(({ slot, status }) => [slot, status])).toEqual(before.map(([slot]) => [slot, 'abandoned']));
    for (const { name } of FROM_LOG) await millrace(['state', 'rename', file, name, `new_${name}`]);
    expect(await reads()).toEqual({ new_captured: 1, 'new_parts.part_b': 1 });
    expect(await slots()).toEqual(before);
    for (const { name } of FROM_LOG) await millrace(['state', 'reset', file, `new_${name}`]);
    expect([await slots(), await source.sql('SELECT FROM pg_publication')]).toEqual([[], []]);
  });

  test('of files, read and written, goes on', async () => {
    const [source, folder] = [await DATABASES.postgres(), await tempFolder()];
    const [inbox, outbox] = [join(folder, 'in'), join(folder, 'out')];
    await source.sql(SOURCE);
    await mkdir(join(inbox, 'drops'), { recursive: true });
    await writeFile(join(inbox, 'drops/1.csv'), 'id\n1\n');
    await writeFile(join(inbox, 'log.csv'), 'id\n1\n');
    const fromInbox = (table, incremental) => ({
      name: table,
      source: { connection: 'inbox', table },
      target: { connection: 'source' },
      load: 'incremental_insert',
      incremental,
    });
    const { run, reads } = await project(
      { source: source.connection, inbox: { type: 'file', path: inbox }, target: { type: 'file', path: outbox } },
      [
        mapping('written', 't', byTime('incremental_insert', { operator: '>=' })),
        fromInbox('drops', { by: 'file' }),
        fromInbox('log', { column: 'id' }),
      ],
    );
    await run(released);
    expect(await reads()).toEqual({});
    await source.sql(`INSERT INTO t VALUES (4, 'd', '2024-06-01 10:00:05', NULL), (5, 'e', NULL, NULL)`);
    await writeFile(join(inbox, 'drops/2.csv'), 'id\n2\n');
    await appendFile(join(inbox, 'log.csv'), '2\n');
    expect(await reads()).toEqual({ written: 2, drops: 1, log: 1 });
    const parts = (await readdir(join(outbox, 'written'))).filter((name) => name.endsWith('.csv'));
    const texts = await Promise.all(parts.map((name) => readFile(join(outbox, 'written', name), 'utf8')));
    expect(texts.join('').match(/^\d/gm).sort().join(' ')).toBe('1 2 3 4 5');
  });

  test('as the metadata of a server opens whole, and its mappings go on', async () => {
    const [source, target] = [await DATABASES.postgres(), await DATABASES.postgres()];
    await source.sql(SOURCE);
    const env = { MILLRACE_DATA_DIR: join(await tempFolder(), 'data') };
    const old = await startRole('serve', env, released);
    const token = (await readFile(join(env.MILLRACE_DATA_DIR, 'api-token'), 'utf8')).trim();
    const before = new ServiceApi(old.url, token);
    await before.ok('PUT', '/connections/source', source.connection);
    await before.ok('PUT', '/connections/target', target.connection);
    const mappings = [MAPPINGS[1], ...FROM_LOG];
    const runs = [];
    for (const one of mappings) {
      await before.ok('PUT', `/mappings/${one.name}`, { ...one, schedule: { cron: '0 0 29 2 *' } });
      runs.push(await before.run(one.name));
    }
    const listed = await before.ok('GET', '/mappings');
    // A workflow that is left in the middle of its wildcard.
    const gate = await closeGate(await gated(before));
    const steps = [{ name: 'gated' }, { name: 'inserted', needs: ['gated'] }];
    await before.ok('PUT', '/workflows/halted', { mappings: steps });
    const halted = await before.ok('POST', '/workflows/halted/runs');
    await gate.reached(2);
    await old.stop();

    await gate.open();
    const current = await startRole('serve', env);
    const after = new ServiceApi(current.url, token);
    expect(await after.ended(halted.id)).toMatchObject({ status: 'succeeded', rows: { inserted: 2 } });
    expect((await after.ok('GET', '/mappings')).items).toEqual(expect.arrayContaining(listed.items));
    for (const run of runs)
      expect(await after.ok('GET', `/runs/${run.id}`)).toMatchObject({ ...run, status: 'succeeded' });
    await source.sql(`INSERT INTO t VALUES (4, 'd', '2024-06-01 10:01:00', NULL); INSERT INTO part_a VALUES (2)`);
    for (const { name } of mappings) {
      expect(await after.run(name)).toMatchObject({ status: 'succeeded', rows: { read: 1, inserted: 1 } });
    }
    await current.stop();
  });
});
