import { copyFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { renameState, resetNamed, resetWatermark, StateSurvey } from '#engine';
import { after, REALLY_DELETING as CDC } from '../support/cdc.js';
import { DATABASES } from '../support/databases.js';
import { counts, Route } from '../support/route.js';
import { verify } from '../support/verify.js';

const TABLE = "CREATE TABLE t (id int PRIMARY KEY, v varchar(9)); INSERT INTO t VALUES (1, 'a'), (2, 'b')";
const SLOTS =
  'SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND NOT temporary ORDER BY 1';

test.each(['postgres', 'mysql', 'duckdb'] as const)('two %s targets of one mapping have a slot each', async (to) => {
  const production = await Route.between('postgres', to);
  const development = new Route(production.source, await DATABASES[to]());
  await after(production, TABLE, CDC);
  await development.run(CDC);
  await after(development, "UPDATE t SET v = 'A' WHERE id = 1", CDC);
  const { slots } = await StateSurvey.of([development.mapping(CDC)], development.connections);
  expect(slots.map(({ status }) => status).sort()).toEqual(['in use', 'other target']);
  await resetWatermark(development.mapping(CDC), development.connections);
  expect((await production.run(CDC)).rows).toEqual(counts({ read: 1, updated: 1 }));
  expect(await production.source.sql(SLOTS)).toHaveLength(1);
});

test("a copy of a target reads the table whole into a slot of its own, and never drops the original's", async () => {
  const source = await DATABASES.postgres();
  const [original, copy] = [new Route(source, await DATABASES.duckdb()), new Route(source, await DATABASES.duckdb())];
  await after(original, TABLE, CDC);
  const [[slot]] = await source.sql(SLOTS);
  await copyFile(original.target.path, copy.target.path);
  await resetWatermark(copy.mapping(CDC), copy.connections);
  await copyFile(original.target.path, copy.target.path);
  await copy.target.sql("UPDATE t SET v = 'wrong'");
  await verify(copy, CDC, 'repair');
  await source.sql('DELETE FROM t WHERE id = 2');
  expect((await copy.run(CDC)).warnings.join()).toContain('copied or moved');
  expect(await copy.target.sql('SELECT id FROM t')).toEqual([['1']]);
  expect((await original.run(CDC)).rows).toEqual(counts({ read: 1, deleted: 1 }));

  await expect(resetNamed([original.mapping(CDC)], original.connections, slot)).rejects.toThrow('"m" reads slot');
  await resetNamed([copy.mapping(CDC)], copy.connections, slot);
  expect((await source.sql(SLOTS)).flat()).toEqual([expect.not.stringContaining(slot)]);
});

test("a renamed mapping's slot is not its old name's to share or to drop", async () => {
  const route = await Route.between('postgres', 'postgres');
  await after(route, TABLE, CDC);
  const [renamed, successor] = [
    { ...CDC, name: 'new' },
    { ...CDC, target: { table: 'other' } },
  ];
  await renameState([], route.connections, 'm', 'new');
  await resetWatermark(route.mapping(CDC), route.connections);
  await route.run(successor);
  await after(route, "UPDATE t SET v = 'A' WHERE id = 1", successor);
  expect((await route.run(renamed)).rows).toEqual(counts({ read: 1, updated: 1 }));
});

test('a mapping that began with no rows misses no change after a reset', async () => {
  const route = await Route.between('postgres', 'postgres');
  const settings = { ...CDC, cdc: { snapshot: 'never' } };
  await after(route, TABLE, settings);
  await after(route, "UPDATE t SET v = 'A' WHERE id = 1", settings);
  await resetWatermark(route.mapping(settings), route.connections);
  await after(route, "UPDATE t SET v = 'B' WHERE id = 1", settings);
  expect(await route.target.sql('SELECT v FROM t WHERE id = 1')).toEqual([['B']]);
});

test('a second feed of one source into one table begins with a reset', async () => {
  const route = await Route.between('postgres', 'postgres');
  const side = (name: string) => ({
    ...CDC,
    name,
    key: ['side', 'id'],
    columns: [{ name: 'side', expression: `'${name}'::text` }],
    target: { scope: `side = '${name}'` },
  });
  await after(route, TABLE, side('debit'));
  expect((await route.attempt(side('credit'))).error?.message).toContain('"millrace state reset FILE credit"');
  await resetWatermark(route.mapping(side('credit')), route.connections);
  await route.run(side('credit'));
  expect(await route.target.sql('SELECT count(*) FROM t')).toEqual([['4']]);
});
