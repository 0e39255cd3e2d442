import { expect, test } from 'vitest';
import { resetWatermark, setWatermark } from '#engine';
import { DATABASES } from '../support/databases.js';
import { counts, Route, type Settings } from '../support/route.js';

const TABLE = `CREATE TABLE t (id int, day date, v varchar(9));
  INSERT INTO t VALUES (1, '2024-01-01', 'a'), (2, '2024-01-02', 'b')`;
const INSERTING = { load: 'incremental_insert', incremental: { column: 'day' } };

async function loaded(settings: Settings = INSERTING): Promise<Route> {
  const route = await Route.between('postgres', 'postgres');
  await route.source.sql(TABLE);
  await route.run(settings);
  return route;
}

const errorOf = async (route: Route, settings: Settings): Promise<string | undefined> =>
  (await route.attempt(settings)).error?.message;

test('a source that has moved is named with its old watermark, from which it goes on with its ties', async () => {
  const { source, target } = await loaded();
  const moved = new Route(await DATABASES.postgres(), target);
  await moved.source.sql(`${TABLE}, (3, '2024-01-02', 'c')`);
  const [[[before]], [[now]]] = await Promise.all(
    [source, moved.source].map((one) => one.sql('SELECT current_database()')),
  );
  const message = await errorOf(moved, INSERTING);
  expect(message).toMatch(
    new RegExp(`the source .* from "\\d+/${before} public.t" at 127.0.0.1:\\d+ to "\\d+/${now} public.t"`),
  );
  expect(message).toContain('"millrace state set FILE m 2024-01-02"');
  await setWatermark(moved.mapping(INSERTING), moved.connections, '2024-01-02');
  expect((await moved.run(INSERTING)).rows).toEqual(counts({ read: 1, inserted: 1 }));
});

test.each([
  [{ source: { filter: 'id > 0' } }, 'the filter of mapping "m" has changed from none to "id > 0"'],
  [{ incremental: { column: 'id' } }, 'the cursor of mapping "m" has changed from "day" to "id"'],
])(
  'a change to %j is named, also from a state that has only the hash, and a reset doubles no row',
  async (change, text) => {
    const route = await loaded();
    const settings = { ...INSERTING, ...change };
    expect(await errorOf(route, settings)).toContain(text);
    await route.target.sql("UPDATE _millrace_state SET content = content::jsonb - 'source' WHERE mapping = 'm'");
    expect(await errorOf(route, settings)).toContain(text);
    await resetWatermark(route.mapping(settings), route.connections);
    await route.run(settings);
    expect(await route.target.sql('SELECT count(*) FROM t')).toEqual([['2']]);
  },
);

test('a load that cannot find its rows in the target stops after a reset, and is not told to empty a shared table', async () => {
  const blind = { ...INSERTING, postSql: 'SELECT 1' };
  const route = await loaded(blind);
  const filtered = { ...blind, source: { filter: 'id > 0' } };
  await resetWatermark(route.mapping(filtered), route.connections);
  expect(await errorOf(route, filtered)).toMatch(/would load them twice.*--truncate-target/);
  await route.run({ name: 'other', load: 'append', source: { filter: 'id = 1' } });
  expect(await errorOf(route, filtered)).toMatch(/would load them twice.*state set"$/);
});

test("a query's strings are neither stored nor shown", async () => {
  const withSecret = (secret: string): Settings => ({
    ...INSERTING,
    source: { query: `SELECT * FROM t WHERE v <> '${secret}'` },
  });
  const route = await loaded(withSecret('hunter2'));
  const message = await errorOf(route, withSecret('hunter3'));
  expect(message).toContain('the source of mapping "m" has changed');
  expect([message, await route.target.sql('SELECT content FROM _millrace_state')].join()).not.toContain('hunter');
});
