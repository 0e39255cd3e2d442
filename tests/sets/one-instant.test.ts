import { describe, expect, onTestFinished, test } from 'vitest';
import { connectors } from '#connectors';
import { coordinateRuns, executeJob, expandMapping, newRunId } from '#engine';
import { MillraceError } from '#model';
import { openStaging } from '#staging';
import { tempFolder, waitFor } from '#testing';
import { bankTables, openAccounts, violationsIn, writeTransfers } from '../support/bank.js';
import { Route } from '../support/route.js';
import { TcpProxy } from '../support/tcp-proxy.js';

const TABLES = ['accounts', 'postings', 'transfers'];
const BY_CURSOR = { incremental: { column: 'changed_at' } };
const LOADS = {
  refresh: {},
  cdc: { load: 'cdc', options: { onDelete: 'delete' } },
  cursor: {
    load: 'incremental_upsert',
    ...BY_CURSOR,
    overrides: [
      { tables: ['postings'], load: 'incremental_insert' },
      { tables: ['transfers'], load: 'incremental_insert', incremental: { column: 'id', operator: '>' } },
    ],
  },
};

async function runAll(route: Route, settings: object = {}, registry = connectors) {
  const runs = await route.attemptAll(settings, registry);
  expect(Object.values(runs).flatMap(({ error }) => error ?? [])).toEqual([]);
  return runs;
}

async function expectEqualTables({ source, target }: Route): Promise<void> {
  for (const query of ['id, balance FROM accounts', 'id, amount FROM transfers', 'id, amount FROM postings']) {
    expect(await target.sql(`SELECT ${query} ORDER BY id`)).toEqual(await source.sql(`SELECT ${query} ORDER BY id`));
  }
}

/** The connectors, with some methods of one's source sessions replaced. */
function withSessions(type: string, replace: (session) => object) {
  const { source } = connectors[type];
  const open = async (...given) => {
    const session = await source.open(...given);
    return Object.assign(session, replace(session));
  };
  return { ...connectors, [type]: { ...connectors[type], source: { ...source, open } } };
}

async function bank(from: string, to: string): Promise<Route> {
  const route = await Route.between(from, to);
  await route.source.sql(`${bankTables()}; ${openAccounts()}`);
  return route;
}

describe.each([
  { from: 'postgres', to: 'mysql', maxConnections: undefined },
  { from: 'mysql', to: 'postgres', maxConnections: undefined },
  { from: 'postgres', to: 'postgres', maxConnections: 1 },
])('from $from to $to, with maxConnections $maxConnections', ({ from, to, maxConnections }) => {
  test.each(Object.keys(LOADS))('after every run by %s, the target has a state that the source had', async (load) => {
    const route = await bank(from, to);
    Object.assign(route.source.connection, { maxConnections });
    await route.target.sql(bankTables());
    const writer = writeTransfers(route.source.sql, { undoes: load !== 'cursor' });
    onTestFinished(() => writer.stop());
    await waitFor('a transfer', async () => (await route.source.sql('SELECT 1 FROM transfers')).length > 0);
    for (let round = 0; round < 3; round++) {
      await runAll(route, LOADS[load]);
      expect(await violationsIn(route.target.sql)).toBe(0);
    }
    await writer.stop();
    await runAll(route, LOADS[load]);
    await expectEqualTables(route);
  });
});

test('a late row in a table that looked idle arrives with the rows that refer to it, and only once', async () => {
  const route = await bank('postgres', 'postgres');
  const transfer = (id: number, at: string): string => `INSERT INTO transfers VALUES (${id}, 0, ${at});
    INSERT INTO postings VALUES (${2 * id}, ${id}, 0, 0), (${2 * id + 1}, ${id}, 1, 0)`;
  const settings = { load: 'incremental_insert', ...BY_CURSOR };
  await route.source.sql(transfer(1, 'now()'));
  await runAll(route, settings);
  // After the tables are planned, and before their snapshot is taken.
  const late = `BEGIN; ${transfer(2, "now() - interval '1 minute'")}; COMMIT`;
  const registry = withSessions('postgres', (session) => {
    const fixInstant = session.fixInstant.bind(session);
    return { fixInstant: (...reads) => route.source.sql(late).then(() => fixInstant(...reads)) };
  });
  const runs = await runAll(route, settings, registry);
  expect(TABLES.map((table) => runs[table].rows.inserted)).toEqual([0, 2, 1]);
  const again = await route.run({
    ...settings,
    name: 'm.postings',
    source: { table: 'postings' },
    target: { table: 'postings' },
  });
  expect(again.rows.inserted).toBe(0);
  await expectEqualTables(route);
});

test.each(['postgres', 'mysql'])(
  'from %s, a table that fails holds back only those that it is joined to',
  async (from) => {
    const route = await bank(from, 'postgres');
    await route.source.sql('CREATE TABLE alone (id int PRIMARY KEY); INSERT INTO alone VALUES (1)');
    const failures = {
      planning: { tables: ['postings'], columns: [{ name: 'missing' }] },
      reading: {
        tables: ['accounts'],
        columns: [{ name: 'x', expression: '(SELECT accounts.id + id FROM accounts other)' }],
      },
      applying: { tables: ['accounts'], postSql: 'SELECT 1 / 0' },
    };
    for (const override of Object.values(failures)) {
      const runs = await route.attemptAll({ overrides: [override] });
      const [culprit] = override.tables;
      for (const table of TABLES.filter((name) => name !== culprit)) {
        expect(runs[table].error).toMatchObject({
          code: 'cancelled',
          message: expect.stringContaining(`"m.${culprit}"`),
        });
      }
      expect([runs[culprit].status, runs.alone.status]).toEqual(['failed', 'succeeded']);
      const made = await route.target.sql(`SELECT tablename FROM pg_tables WHERE schemaname = 'public'
      AND (tablename NOT LIKE '\\_millrace%' OR tablename LIKE '\\_millrace\\_w\\_%')`);
      expect(made).toEqual([['alone']]);
    }
  },
);

test('an idle table writes no row to the target, and under cdc only its position', async () => {
  const route = await bank('postgres', 'postgres');
  await runAll(route, LOADS.cursor);
  await runAll(route, LOADS.cursor);
  const versions = 'SELECT (SELECT count(*) FROM _millrace_ledger), sum(version) FROM _millrace_state';
  const before = await route.target.sql(versions);
  await route.target.sql("ALTER TABLE _millrace_work ADD CONSTRAINT no_work_table CHECK (work_table = '')");
  await runAll(route, LOADS.cursor);
  expect(await route.target.sql(versions)).toEqual(before);

  const cdc = { ...LOADS.cdc, name: 'm', target: { schema: 'changes' } };
  await runAll(route, cdc);
  await route.source.sql('UPDATE accounts SET balance = 1 WHERE id = 0');
  const runs = await runAll(route, cdc);
  expect(new Set(Object.values(runs).map(({ watermark }) => watermark)).size).toBe(1);
  expect(await route.target.sql('SELECT run_id FROM changes._millrace_ledger WHERE version > 1')).toEqual([
    [runs.accounts.id],
  ]);
  const slot = 'SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE database = current_database()';
  expect(await route.source.sql(slot)).toEqual([[runs.transfers.watermark]]);
});

test('when the session that reads all tables breaks off, those that it had read are read again too', async () => {
  const route = await bank('mysql', 'postgres');
  let hasBroken = false;
  const registry = withSessions('mysql', (session) => {
    const read = session.read.bind(session);
    return {
      async *read(plan, partition) {
        if (plan.selection.table === 'postings' && !hasBroken) {
          hasBroken = true;
          await writeTransfers(route.source.sql).stop();
          throw new MillraceError('connection_failed', 'the connection was lost');
        }
        yield* read(plan, partition);
      },
    };
  });
  expect((await runAll(route, {}, registry)).postings.rows.read).toBe(2);
  expect(await violationsIn(route.target.sql)).toBe(0);
});

test('the log is read once for all tables', async () => {
  const route = await bank('postgres', 'postgres');
  await runAll(route, LOADS.cdc);
  await writeTransfers(route.source.sql).stop();
  const proxy = await TcpProxy.to(`${route.source.url}?sslmode=disable`);
  Object.assign(route.source.connection, { url: proxy.url });
  await runAll(route, LOADS.cdc);
  expect(proxy.traffic().match(/START_REPLICATION/g)).toHaveLength(1);
  await expectEqualTables(route);
});

test('a coordinator that takes over after the commit reads no idle table at a later instant', async () => {
  const route = await bank('postgres', 'postgres');
  await runAll(route, LOADS.cdc);
  await route.source.sql('UPDATE accounts SET changed_at = now()');
  const wildcard = route.mapping({ ...LOADS.cdc, source: { table: '*' }, target: { table: '{table}' } });
  const mappings = await expandMapping(wildcard, route.connections);
  const specs = mappings.map((mapping) => ({ id: newRunId(), mapping, connections: route.configs }));
  const [plans, staging, handOver] = [new Map(), await openStaging(await tempFolder()), new AbortController()];
  const runs = { spec: async (id) => specs.find((spec) => spec.id === id), plan: async (id) => plans.get(id) };
  const coordinate = (stop?: AbortController) => {
    const dispatch = async (job, control) => {
      const result = await executeJob(job, { connectors, staging, runs, concurrency: 4 }, control);
      if (job.step === 'apply') stop?.abort(new Error('killed'));
      return result;
    };
    const controlOf = ({ id }) => ({
      storedPlan: plans.get(id) ?? null,
      savePlan: async (plan) => void plans.set(id, JSON.parse(JSON.stringify(plan))),
      cancel: new AbortController().signal,
      handOver: stop?.signal,
      onProgress: () => undefined,
      onRetry: () => undefined,
    });
    const environment = { connectors, staging, dispatcher: { dispatch }, lockPatienceMs: 30_000 };
    return Promise.all(
      coordinateRuns(
        specs.map((spec) => ({ spec, control: controlOf(spec) })),
        environment,
      ),
    );
  };
  await expect(coordinate(handOver)).rejects.toThrow('killed');
  await writeTransfers(route.source.sql).stop();
  expect((await coordinate()).map(({ status, rows }) => [status, rows.read])).toEqual([
    ['succeeded', 5],
    ['succeeded', 0],
    ['succeeded', 0],
  ]);
  expect(await violationsIn(route.target.sql)).toBe(0);
});

/** The connectors, of which this one runs `action` after the snapshot is taken and before table `z` is first read. */
function beforeReadingZ(type: string, action: () => Promise<unknown>) {
  let acting: Promise<unknown> | undefined;
  return withSessions(type, (session) => {
    const read = session.read.bind(session);
    return {
      async *read(plan, partition) {
        if (plan.selection.table === 'z') await (acting ??= action());
        yield* read(plan, partition);
      },
    };
  });
}

test.each([
  'ALTER TABLE s.z ATTACH PARTITION other.z FOR VALUES IN (2)',
  'ALTER SCHEMA s RENAME TO old; ALTER SCHEMA other RENAME TO s',
])('a run plans again after %s', async (ddl) => {
  const route = await Route.between('postgres', 'postgres');
  await route.source
    .sql(`CREATE SCHEMA s; CREATE TABLE s.a AS SELECT 1 AS v; CREATE TABLE s.z (v int) PARTITION BY LIST (v);
    CREATE TABLE s.z1 PARTITION OF s.z FOR VALUES IN (1); INSERT INTO s.z VALUES (1);
    CREATE SCHEMA other; CREATE TABLE other.a AS SELECT 0 AS v; CREATE TABLE other.z AS SELECT 2 AS v`);
  const change = () => route.source.sql(`${ddl}; UPDATE s.a SET v = (SELECT sum(v) FROM s.z)`);
  await runAll(route, { source: { table: 's.*' } }, beforeReadingZ('postgres', change));
  expect(await route.target.sql('SELECT v > 1, v = (SELECT sum(v) FROM z) FROM a')).toEqual([['t', 't']]);
});

test('no MySQL table can be swapped for another while the snapshot is in use', async () => {
  const route = await Route.between('mysql', 'postgres');
  await route.source.sql('CREATE TABLE a (v int); CREATE TABLE z (v int)');
  let refusal;
  const swap = () =>
    route.source.sql('SET lock_wait_timeout = 1; RENAME TABLE z TO old_z').catch((error) => (refusal = error));
  await runAll(route, {}, beforeReadingZ('mysql', swap));
  expect(refusal.code).toBe('ER_LOCK_WAIT_TIMEOUT');
});
