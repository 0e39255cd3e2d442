import { expect, test } from 'vitest';
import { previewRun, readRejects, type RejectedRow, resetWatermark } from '#engine';
import { tempFolder } from '#testing';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { bucket } from '../../../../../tests/support/file-places.js';
import { counts, Route } from '../../../../../tests/support/route.js';
import { LocalSalesforce } from '../../../../../tests/support/web/local-salesforce.js';
import { NOW } from '../../../../../tests/support/web/local-service.js';

const INSERT = { target: { table: 'Account' }, load: 'append' };
const UPSERT = { ...INSERT, load: 'upsert', key: ['code__c'] };

async function setUp(sql: string, state?: object) {
  const service = await new LocalSalesforce().start();
  const route = new Route(await DATABASES.postgres(), service.asDatabase({ state }));
  await route.source.sql(sql);
  const accounts = (...fields: string[]) =>
    service.records.Account?.filter(({ IsDeleted }) => IsDeleted === 'false').map((record) =>
      fields.map((field) => record[field] ?? null),
    );
  return { service, route, accounts };
}

test("rows are inserted in Salesforce's spelling, in jobs, and once through lost replies and an expired token", async () => {
  const { service, route, accounts } = await setUp(`
    CREATE TABLE t (id int, name text, revenue__c numeric, since__c date, opens__c time, seen__c timestamptz);
    INSERT INTO t VALUES (1, E'a,"b"\\n🙂', 9007199254740993.01, '1955-02-03', '08:30:00.25', '2024-03-31 04:30:00+02'),
      (2, 'NULL', NULL, NULL, NULL, NULL), (3, 'c', 0, NULL, NULL, NULL)`);
  const preview = await previewRun(route.definition(INSERT), route.connections);
  expect(preview).toMatchObject({ guarantee: 'at-least-once', risks: [expect.stringContaining('at-least-once')] });
  expect(service.jobs).toEqual([]);

  service.next(/PUT/, { status: 503 }, { status: 429, headers: NOW }, () => service.tokens.clear());
  service.next(/PATCH/, null, 'cut');
  service.next(/failedResults/, null, 'cut');
  expect((await route.run({ ...INSERT, options: { batchSize: 2, retries: 0 } })).rows).toEqual(
    counts({ read: 3, inserted: 3 }),
  );
  expect(service.mishapsLeft).toBe(0);
  expect(service.jobs.map(({ state }) => state)).toEqual(['Aborted', 'JobComplete', 'JobComplete']);
  expect(accounts('Name', 'Revenue__c', 'Since__c', 'Opens__c', 'Seen__c')).toEqual([
    ['a,"b"\n🙂', '9007199254740993.01', '1955-02-03', '08:30:00.250Z', '2024-03-31T02:30:00.000Z'],
    ['NULL', null, null, null, null],
    ['c', '0', null, null, null],
  ]);

  service.next(/GET .*jobs/, ...Array.from({ length: 6 }, () => ({ status: 503, headers: NOW })));
  expect((await route.run(INSERT)).rows).toEqual(counts({ read: 3, inserted: 3 }));
  expect(accounts()).toHaveLength(6);
});

test('an incremental upsert keeps its watermark and its rejects in the state folder', async () => {
  const { service, route, accounts } = await setUp(
    `CREATE TABLE t (code__c text, name text, revenue__c numeric, n int);
     INSERT INTO t VALUES ('a', 'new', NULL, 10), ('a', 'old', 1, 9), ('b', 'b', 2, 11), ('b', 'b', 2, 11),
       ('c', NULL, 1, 1), ('d', 'd', 0.001, 1), (NULL, 'e', 1, 1), ('f', '#N/A', 1, 1), ('g', 'g', 1, 1), ('g', 'G', 1, 1)`,
    { path: await tempFolder() },
  );
  service.add({ Code__c: 'a', Name: 'before', Revenue__c: '5' });
  const settings = {
    ...UPSERT,
    load: 'incremental_upsert',
    incremental: { column: 'n', operator: '>=' },
    columns: [{ name: 'n', enabled: false }],
  };
  expect((await route.attempt({ ...settings, rejects: { max: 4 } })).error?.code).toBe('too_many_rejects');
  expect(service.jobs).toEqual([]);

  const tolerant = { ...settings, rejects: { max: 6 } };
  expect(await route.run(tolerant)).toMatchObject({
    rows: counts({ read: 10, inserted: 1, updated: 1, skipped: 2, rejected: 6 }),
    watermark: '11',
  });
  expect(accounts('Code__c', 'Name', 'Revenue__c')).toEqual([
    ['a', 'new', null],
    ['b', 'b', '2'],
  ]);
  const rejects: RejectedRow[] = [];
  await readRejects(route.mapping(tolerant), route.connections, undefined, async (rows) => void rejects.push(...rows));
  expect(rejects.map(({ kind, column_name }) => `${kind} ${column_name}`)).toEqual([
    'bad_value Revenue__c',
    'null_value Code__c',
    'bad_value Name',
    'duplicate_key Code__c',
    'duplicate_key Code__c',
    'null_value Name',
  ]);
  expect(rejects.at(-1)).toMatchObject({
    reason: 'REQUIRED_FIELD_MISSING:Required fields are missing: [Name]',
    row_values: '{"Code__c":"c","Name":null,"Revenue__c":"1"}',
  });

  await route.source.sql(`INSERT INTO t VALUES ('h', 'h', 1, 11)`);
  expect((await route.run(tolerant)).rows).toEqual(counts({ read: 1, inserted: 1 }));
  expect((await route.run(tolerant)).rows).toEqual(counts({}));
  expect(service.jobs).toHaveLength(2);
  await resetWatermark(route.mapping(tolerant), route.connections);
  expect((await route.run(tolerant)).rows).toMatchObject({ inserted: 0, updated: 3 });
});

test('without rejects, a record that Salesforce refuses fails the run and leaves the watermark, also on S3', async () => {
  const place = await bucket();
  const { route, accounts } = await setUp(
    `CREATE TABLE t (code__c text, name text, staff__c int); INSERT INTO t VALUES ('a', 'a', 1), ('b', NULL, 2)`,
    place.config,
  );
  const settings = { ...UPSERT, load: 'incremental_upsert', incremental: { column: 'staff__c' } };
  const message = expect.stringMatching(/column "Name": REQUIRED_FIELD_MISSING.*stays in Salesforce/);
  expect(await route.attempt(settings)).toMatchObject({ watermark: null, error: { code: 'bad_value', message } });
  await route.source.sql(`UPDATE t SET name = code__c`);
  expect(await route.run(settings)).toMatchObject({ rows: { inserted: 1, updated: 1 }, watermark: '2' });
  expect((await route.run(settings)).rows.read).toBe(0);
  expect(accounts('Name')).toEqual([['a'], ['b']]);
});

test('an upsert is sent again after a locked record, or a job that leaves records out', async () => {
  const { service, route, accounts } = await setUp(
    `CREATE TABLE t (code__c text, name text); INSERT INTO t VALUES ('a', 'a')`,
  );
  service.next(/failedResults/, { body: '"sf__Id","sf__Error"\n"","UNABLE_TO_LOCK_ROW:busy:--"\n' });
  service.next(/successfulResults/, { status: 204 });
  expect((await route.run(UPSERT)).rows).toEqual(counts({ read: 1, updated: 1 }));
  expect(service.jobs).toHaveLength(3);
  expect(accounts('Name')).toEqual([['a']]);
});

test('records are deleted by Id or by External ID, and those that are not there are skipped', async () => {
  const { service, route, accounts } = await setUp(`CREATE TABLE t (id text, code__c text)`);
  const [first] = ['a', `o'b\\`, 'C', 'd'].map((code) => service.add({ Code__c: code, Name: code }));
  await route.source.sql(`INSERT INTO t VALUES ('${first?.Id}', 'o''b\\'), ('001000000000000099', 'c')`);
  for (const key of ['id', 'code__c']) {
    expect((await route.run({ ...INSERT, load: 'delete', key: [key] })).rows).toEqual(
      counts({ read: 2, deleted: 1, skipped: 1 }),
    );
  }
  expect(accounts('Name')).toEqual([['C'], ['d']]);
});

test('what Salesforce cannot take is refused before a record is sent', async () => {
  const { service, route } = await setUp(
    `CREATE TABLE t (code__c text, name text, nmae text); INSERT INTO t VALUES ('a', repeat('x', 21), '')`,
  );
  const messageOf = async (settings: object) =>
    (await route.attempt({ options: { detectTargetChanges: true }, ...UPSERT, ...settings })).error?.message;
  expect(await messageOf({ options: {} })).toContain('Account has no column "nmae"');
  const byName = route.definition({ ...UPSERT, key: ['name'], options: { detectTargetChanges: true } });
  await expect(previewRun(byName, route.connections)).rejects.toThrow('its Id or an External ID');
  expect(await messageOf({ once: { truncateTarget: true } })).toContain('does not empty');
  expect(await messageOf({ once: { recreateTarget: true } })).toContain('cannot make a table anew');
  expect(await messageOf({})).toMatch(/column "Name": the value "x+" does not fit string\(20\)/);
  expect(service.jobs).toEqual([]);
});
