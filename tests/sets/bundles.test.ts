import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { MillraceError } from '#model';
import { waitFor } from '#testing';
import { Route } from '../support/route.js';
import { attemptTogether, type Interceptor, tablesOf } from '../support/table-sets.js';

/** Enough for three tables in each of the four turns. */
const TABLES = [...'abcdefghijkl'];
const UPSERT = { load: 'incremental_upsert', incremental: { column: 'at' } };

/** Each table has columns and a key of its own, so that an answer which reaches the wrong table shows. */
async function smallTables(): Promise<Route> {
  const route = await Route.between('postgres', 'postgres');
  const statements = TABLES.map(
    (table, index) => `
      CREATE TABLE ${table} (${table}_id int PRIMARY KEY, ${table}_text varchar(${20 + index}), n int, at timestamptz);
      INSERT INTO ${table} SELECT g, '${table};' || g, 0, '2024-01-01' FROM generate_series(1, ${index + 1}) g`,
  );
  await route.source.sql(statements.join(';'));
  return route;
}

const everyRow = (tables: string[]): string =>
  `${tables.map((table) => `SELECT '${table}', ${table}_id, ${table}_text, n FROM ${table}`).join(' UNION ALL ')} ORDER BY 1, 2`;

async function expectCopied({ source, target }: Route, tables = TABLES): Promise<void> {
  expect(await target.sql(everyRow(tables))).toEqual(await source.sql(everyRow(tables)));
}

async function attempt(route: Route, settings: object = {}, intercept?: Interceptor) {
  const runs = await attemptTogether(route, await tablesOf(route, settings), undefined, intercept);
  return { runs, failed: TABLES.filter((_, index) => runs[index].status !== 'succeeded') };
}

const stepOf = (job): string => job.jobs?.[0].step ?? job.step;

async function connect(url: string): Promise<pg.Client> {
  const client = new pg.Client(url);
  await client.connect();
  client.on('error', () => undefined);
  onTestFinished(() => client.end());
  return client;
}

test.each([
  ['a refresh', {}],
  ['an incremental upsert', UPSERT],
  ['a mirror', { load: 'mirror' }],
])('%s of small tables needs hardly a job for a single table, and counts the rows of each', async (_, settings) => {
  const route = await smallTables();
  const alone: string[] = [];
  const bundled = new Set<string>();
  const noteAlone: Interceptor = async (job, deliver) => {
    const result = await deliver();
    if (job.step !== 'bundle') alone.push(job.step);
    else if (result) bundled.add(stepOf(job));
    return result;
  };
  const first = await attempt(route, settings, noteAlone);
  expect(first.runs.map(({ rows }) => rows.inserted)).toEqual(TABLES.map((_, index) => index + 1));
  await route.source.sql(TABLES.map((table) => `UPDATE ${table} SET n = 1, at = '2024-01-02'`).join(';'));
  expect((await attempt(route, settings, noteAlone)).failed).toEqual([]);
  await expectCopied(route);
  expect((await attempt(route, settings, noteAlone)).failed).toEqual([]);
  await expectCopied(route);
  // Each run sweeps the schema once, and the table that was read last waits for the snapshot to be released.
  expect(alone.filter((step) => step !== 'ingest' && step !== 'prepare')).toEqual(['finish', 'finish', 'finish']);
  expect(bundled).toEqual(new Set(['inspect', 'plan', 'prepare', 'extract', 'ingest', 'apply', 'finish']));
  expect(await route.target.sql("SELECT relname FROM pg_class WHERE relname ~ '^_millrace_w_'")).toEqual([]);
  expect(
    await route.target.sql(
      "SELECT character_maximum_length FROM information_schema.columns WHERE column_name ~ '^._text$' ORDER BY column_name",
    ),
  ).toEqual(TABLES.map((_, index) => [String(20 + index)]));
});

test('a table that fails in a bundle fails alone, with its own error', async () => {
  const route = await smallTables();
  await attempt(route);
  await route.target.sql('ALTER TABLE e ADD CONSTRAINT stays_zero CHECK (n = 0)');
  await route.source.sql(TABLES.map((table) => `UPDATE ${table} SET n = 1`).join(';'));
  const { runs, failed } = await attempt(route);
  expect(failed).toEqual(['e']);
  expect(runs[4].error.message).toContain('stays_zero');
  await expectCopied(route, TABLES.toSpliced(4, 1));
  expect(await route.target.sql('SELECT count(*), sum(n) FROM e')).toEqual([['5', '0']]);
});

test.each(['prepare', 'extract', 'ingest', 'apply'])(
  'no row is appended twice if the answer to a bundle of %s jobs is lost',
  async (step) => {
    const route = await smallTables();
    let lost = 0;
    const { runs } = await attempt(route, { load: 'append' }, async (job, deliver) => {
      const result = await deliver();
      if (job.step !== 'bundle' || stepOf(job) !== step) return result;
      lost++;
      throw new MillraceError('worker_lost', 'the worker died');
    });
    expect(lost).toBe(4);
    expect(runs.map(({ rows }) => rows.inserted)).toEqual(TABLES.map((_, index) => index + 1));
    await expectCopied(route);
  },
);

test('a row that an application has locked holds back no other table', async () => {
  const route = await smallTables();
  await attempt(route, { load: 'upsert' });
  await route.source.sql(TABLES.map((table) => `UPDATE ${table} SET n = 1`).join(';'));
  const application = await connect(route.target.url);
  await application.query('BEGIN; UPDATE a SET n = 5');
  const running = attempt(route, { load: 'upsert' });
  await waitFor('the others', () => expectCopied(route, TABLES.slice(1)).then(() => true));
  await application.query('COMMIT');
  expect((await running).failed).toEqual([]);
  await expectCopied(route);
});

test('bundles read the snapshot of their set, and notice a table that was rewritten under it', async () => {
  const route = await smallTables();
  let written: Promise<unknown> | undefined;
  const change = TABLES.map((table) => `UPDATE ${table} SET n = 1`).join(';');
  await attempt(route, {}, async (job, deliver) => {
    if (stepOf(job) === 'extract') await (written ??= route.source.sql(change));
    return deliver();
  });
  expect(new Set((await route.target.sql(everyRow(TABLES))).map((row) => row[3]))).toEqual(new Set(['0']));

  // The snapshot's session locks the tables, but not their names.
  await route.source.sql('CREATE SCHEMA other; CREATE TABLE other.a AS TABLE a WITH NO DATA');
  await route.source.sql(
    TABLES.slice(1)
      .map((table) => `CREATE TABLE other.${table} AS TABLE ${table}`)
      .join(';'),
  );
  let swapped: Promise<unknown> | undefined;
  const swap =
    "ALTER SCHEMA public RENAME TO old; ALTER SCHEMA other RENAME TO public; INSERT INTO a VALUES (7, 'new', 7)";
  const { failed } = await attempt(route, {}, async (job, deliver) => {
    if (stepOf(job) === 'extract') await (swapped ??= route.source.sql(swap));
    return deliver();
  });
  expect(failed).toEqual([]);
  await expectCopied(route);
});
