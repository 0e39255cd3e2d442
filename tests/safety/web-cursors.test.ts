import { expect, test } from 'vitest';
import { counts } from '../support/route.js';
import { LocalSalesforce, stamp } from '../support/web/local-salesforce.js';

const minutesAgo = (minutes: number) => new Date(Date.now() - minutes * 60_000).toISOString();
const by = (column: string, load: string) => ({ source: { table: 'Account' }, load, incremental: { column } });

async function setUp() {
  const service = await new LocalSalesforce().start();
  const route = await service.intoPostgres();
  const names = async () => (await route.target.sql('SELECT "Name" FROM t ORDER BY 1')).flat();
  return { service, route, names };
}

test.each(['incremental_insert', 'incremental_upsert'])(
  '%s loads ties, NULL cursors and the rows after one dated in the future, each once',
  async (load) => {
    const { service, route, names } = await setUp();
    const tied = minutesAgo(1);
    const add = (Name: string, Seen__c: string | null) => service.add({ Name, Seen__c });
    add('a', tied);
    add('b', null);
    add('c', '2062-01-01T00:00:00.000Z');
    expect((await route.run(by('Seen__c', load))).watermark).not.toMatch(/^2062/);
    add('d', tied);
    add('e', null);
    add('f', minutesAgo(0));
    expect((await route.run(by('Seen__c', load))).rows).toEqual(counts({ read: 3, inserted: 3 }));
    expect((await route.run(by('Seen__c', load))).rows).toEqual(counts({}));
    expect(await names()).toEqual([...'abcdef']);
  },
);

test('a stored watermark that a row moved into the future is mended by reading every row', async () => {
  const { service, route, names } = await setUp();
  const settings = by('SystemModstamp', 'incremental_upsert');
  service.add({ Name: 'a', SystemModstamp: stamp(0) });
  await route.run(settings);
  const position = {
    kind: 'api',
    watermark: '2062-01-01 00:00:00+00',
    detail: { floor: '2061-12-31 23:45:00+00', marks: 'values' },
  };
  await route.target.sql(
    `UPDATE _millrace_state SET content = jsonb_set(content::jsonb, '{position}', '${JSON.stringify(position)}') WHERE mapping = 'm'`,
  );
  service.add({ Name: 'b', SystemModstamp: stamp(1) });
  expect((await route.run(settings)).watermark).toBe('2024-05-01 12:01:00+00');
  expect(await names()).toEqual(['a', 'b']);
});

test('with a masked key, an insert leaves recent rows for later, and so misses no late row', async () => {
  const { service, route, names } = await setUp();
  const settings = {
    ...by('SystemModstamp', 'incremental_insert'),
    columns: [{ name: 'Id', mask: { method: 'hmac', secret: 'a secret of sufficient length' } }],
  };
  service.add({ Name: 'a', SystemModstamp: minutesAgo(60) });
  service.add({ Name: 'c', SystemModstamp: minutesAgo(5) });
  expect((await route.run(settings)).warnings).toEqual([expect.stringContaining('wait for a later run')]);
  service.add({ Name: 'b', SystemModstamp: minutesAgo(6) });
  await route.run({ ...settings, incremental: { column: 'SystemModstamp', lookback: '1m' } });
  expect(await names()).toEqual(['a', 'b', 'c']);
});

test('an insert whose state has no record of NULL cursors loads the new ones, each once', async () => {
  const { service, route, names } = await setUp();
  const settings = by('Seen__c', 'incremental_insert');
  service.add({ Name: 'a', Seen__c: minutesAgo(1) });
  service.add({ Name: 'b', Seen__c: null });
  await route.run(settings);
  await route.target.sql(`DELETE FROM _millrace_seen;
    UPDATE _millrace_state SET content = content::jsonb #- '{position,detail,nullsMarked}'
      #- '{position,detail,marks}' WHERE mapping = 'm'`);
  for (const Name of ['c', 'd']) {
    service.add({ Name, Seen__c: null });
    await route.run(settings);
  }
  expect(await names()).toEqual([...'abcd']);
});
