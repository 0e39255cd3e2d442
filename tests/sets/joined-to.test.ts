import { expect, test } from 'vitest';
import type { TableName } from '#model';
import { Route } from '../support/route.js';

/** What the table refers to, as a source and as a target. */
async function parentsOf({ connections }: Route, table: string): Promise<(string[] | undefined)[]> {
  const names = (found: { table?: TableName | null; joinedTo?: TableName[] }): string[] | undefined =>
    found.joinedTo?.map(({ schema, name }) => (schema === found.table?.schema ? name : `${schema}.${name}`)).sort();
  return [
    names(await connections.withSource('to', (source) => source.describe({ connection: 'to', table }))),
    names(await connections.withTarget('to', (target) => target.inspect({ name: table }))),
  ];
}

test.each(['postgres', 'mysql', 'duckdb'] as const)('%s tells which tables a table refers to', async (system) => {
  const route = await Route.between(system, system);
  await route.target.sql(
    `CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (x int, y int, PRIMARY KEY (x, y));
     CREATE TABLE t (id int PRIMARY KEY, a1 int, a2 int, FOREIGN KEY (a1) REFERENCES a (id),
       FOREIGN KEY (a2) REFERENCES a (id), FOREIGN KEY (a1, a2) REFERENCES b (x, y))`,
  );
  expect(await parentsOf(route, 't')).toEqual(Array(2).fill(['a', 'b']));
  expect(await parentsOf(route, 'a')).toEqual([[], []]);
});

test('a foreign key between partitions joins their partitioned tables', async () => {
  const route = await Route.between('postgres', 'postgres');
  await route.target.sql(
    `CREATE SCHEMA other; CREATE TABLE other.p (id int PRIMARY KEY) PARTITION BY RANGE (id);
     CREATE TABLE p1 PARTITION OF other.p DEFAULT; CREATE TABLE t (id int) PARTITION BY RANGE (id);
     CREATE TABLE t1 PARTITION OF t DEFAULT; ALTER TABLE t1 ADD FOREIGN KEY (id) REFERENCES p1`,
  );
  expect(await parentsOf(route, 't')).toEqual(Array(2).fill(['other.p', 'p1']));
});
