import { expect, test } from 'vitest';
import { tempFolder, waitFor } from '#testing';
import { DATABASES } from '../support/databases.js';
import { counts, Route } from '../support/route.js';
import { LocalSalesforce } from '../support/web/local-salesforce.js';
import { NOW } from '../support/web/local-service.js';

const INSERT = { target: { table: 'Account' }, load: 'append', options: { batchSize: 2 } };
const NO_RETRY = { ...INSERT, options: { batchSize: 2, retries: 0 } };
const OUTAGE = Array.from({ length: 6 }, () => ({ status: 503, headers: NOW }));
const ALL = ['a', 'b', 'b', 'c'];

async function setUp(keepsState = true) {
  const service = await new LocalSalesforce().start();
  const state = keepsState ? { path: await tempFolder() } : undefined;
  const route = new Route(await DATABASES.postgres(), service.asDatabase({ state }));
  await route.source.sql(
    `CREATE TABLE t (name text, staff__c int); INSERT INTO t VALUES ('a', 1), ('b', 2), ('b', 2), ('c', 3)`,
  );
  const records = () => (service.records.Account ?? []).filter(({ IsDeleted }) => IsDeleted === 'false');
  const failAfterFirstJob = async () => {
    service.next(/failedResults/, ...OUTAGE);
    expect((await route.attempt(NO_RETRY)).error?.message).toContain('stays in Salesforce: 7500');
  };
  const names = () =>
    records()
      .map(({ Name }) => Name)
      .sort();
  return { service, route, records, names, failAfterFirstJob };
}

test.each([
  ['before its job is closed', /PATCH/, true],
  ['after its job is closed', /failedResults/, true],
  ['before its job is closed', /PATCH/, false],
  ['after its job is closed', /failedResults/, false],
])('an attempt that is lost %s (%s, state.path: %s) is finished by the retry', async (_, call, keepsState) => {
  const { service, route, names } = await setUp(keepsState);
  service.next(call, ...OUTAGE);
  expect((await route.run(INSERT)).rows).toEqual(counts({ read: 4, inserted: 4 }));
  expect(names()).toEqual(ALL);
  expect(service.jobs).toHaveLength(2);
});

test('the next run sends only what a failed run did not insert, and what was deleted since', async () => {
  const { route, records, names, failAfterFirstJob } = await setUp();
  await failAfterFirstJob();
  Object.assign(records()[0] ?? {}, { IsDeleted: 'true' });
  await route.source.sql(`INSERT INTO t VALUES ('d', 4)`);
  await route.run(INSERT);
  expect(names()).toEqual([...ALL, 'd']);
  await route.run(INSERT);
  expect(names()).toHaveLength(10);
});

test('two runs at once insert each row once', async () => {
  const { service, route, names } = await setUp();
  const incremental = { ...INSERT, load: 'incremental_insert', incremental: { column: 'staff__c' } };
  // The first run waits for its first job until the second run has begun to send.
  const waiting = { body: { id: '7500', state: 'InProgress' } };
  service.next(/GET .*ingest\/7500\?/, waiting, waiting, waiting, waiting);
  const first = route.attempt(incremental);
  await waitFor('the first job', () => names().length > 0);
  const runs = await Promise.all([first, route.attempt(incremental)]);
  expect(runs.map(({ status }) => status)).toContain('succeeded');
  expect(names()).toEqual(ALL);
  await route.run(incremental);
  expect(names()).toEqual(ALL);
});

test('a row that changed after its insert stops the run until its record is deleted', async () => {
  const { route, records, names, failAfterFirstJob } = await setUp();
  await failAfterFirstJob();
  await route.source.sql(`UPDATE t SET staff__c = 9 WHERE name = 'a'`);
  const [stale = {}] = records();
  expect((await route.attempt(INSERT)).error?.message).toMatch(new RegExp(`job 7500.*1 in all: ${stale.Id}`));
  expect(names()).toEqual(['a', 'b']);
  stale.IsDeleted = 'true';
  await route.run(INSERT);
  expect(names()).toEqual(ALL);
});

test('a job that Salesforce has forgotten stops the run until it is listed as checked', async () => {
  const { service, route, records, names, failAfterFirstJob } = await setUp();
  await failAfterFirstJob();
  Object.assign(service.jobs[0] ?? {}, { state: 'Expired' });
  expect((await route.attempt(INSERT)).error?.message).toMatch(/job 7500 .*"checkedJobs"/);
  expect(names()).toEqual(['a', 'b']);
  for (const record of records()) record.IsDeleted = 'true';
  Object.assign(route.target.connection, { checkedJobs: ['7500'] });
  await route.run(INSERT);
  expect(names()).toEqual(ALL);
});

test('after two upserts at once, the next run mends a record that the older one overwrote', async () => {
  const { service, route, names } = await setUp();
  await route.source.sql(`CREATE TABLE u AS SELECT 'k' AS code__c, 'old' AS name, 1 AS staff__c`);
  const upsert = {
    source: { table: 'u' },
    target: { table: 'Account' },
    load: 'incremental_upsert',
    key: ['code__c'],
    incremental: { column: 'staff__c' },
  };
  // The older run's job is processed only after the newer run has ended.
  const waiting = { body: { id: '7500', state: 'InProgress' } };
  service.next(/PATCH .*7500/, waiting);
  const older = route.run(upsert);
  await waitFor('its job', () => service.callsTo(/PATCH/).length);
  await route.source.sql(`UPDATE u SET name = 'new', staff__c = 2`);
  await route.run(upsert);
  Object.assign(service.jobs[0] ?? {}, { state: 'UploadComplete', succeeded: [{ sf__Created: 'false' }] });
  Object.assign(service.records.Account?.[0] ?? {}, { Name: 'old' });
  await older;
  await route.run(upsert);
  expect(names()).toEqual(['new']);
});
