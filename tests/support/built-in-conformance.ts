import { expect } from 'vitest';
import { connectors } from '#connectors';
import type { Fixture } from '../../libs/conformance/src/fixture.js';
import { checkConformance } from '../../libs/conformance/src/index.js';
import type { Database } from './test-database.js';

const CHECKS = 10;

/** Runs the suite on a built-in connector as a source and as a target. Its table `t` has `id` and `changed`. */
export async function expectConformance(
  { connection }: Database,
  columns: Fixture['columns'],
  store: Fixture['store'],
): Promise<void> {
  const fixture = { connection, columns, store, table: 't', key: 'id', cursor: 'changed', rowCount: 50 };
  const passed = await checkConformance(connectors[connection.type], { ...fixture, target: { table: 'loaded' } });
  expect(passed.length).toBeGreaterThanOrEqual(CHECKS);
}

/** The same for a SQL database, in which it makes the table. `amount` is the widest decimal that it keeps exactly. */
export async function expectSqlConformance(database: Database, amount: `decimal(${number},${number})`): Promise<void> {
  const columns: Fixture['columns'] = {
    ...{ id: 'bigint', note: 'text', amount, ratio: 'double', changed: 'timestamptz' },
    ...{ day: 'date', local: 'timestamp', flag: 'boolean', doc: 'json', uid: 'uuid' },
  };
  const definitions = Object.entries(columns).map(
    ([name, type]) => `${name} ${type.replace('double', '$& precision')}`,
  );
  await database.sql(`CREATE TABLE t (${definitions.join()}, PRIMARY KEY (id))`);
  const literal = ([name, text]: [string, string | null]): string =>
    text === null || name === 'flag' ? String(text) : `'${text.replaceAll("'", "''")}'`;
  await expectConformance(database, columns, async (rows) => {
    const values = rows.map((row) => `(${Object.entries(row).map(literal).join()})`);
    await database.sql(`DELETE FROM t; ${rows.length > 0 ? `INSERT INTO t VALUES ${values.join()}` : 'SELECT 1'}`);
  });
}
