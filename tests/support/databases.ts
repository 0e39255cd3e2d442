import { join, parse } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import pLimit from 'p-limit';
import { onTestFinished } from 'vitest';
import { createMysql, createPostgres, type MysqlTestDatabase, tempFolder, THOROUGH } from '#testing';
import { asMysql } from './as-mysql.js';
import { createSqlite } from './sqlite.js';
import type { Database } from './test-database.js';
import { createOracle, createSqlServer } from './vendor-databases.js';
import { WAREHOUSES } from './warehouses.js';

export type { Database };

/**
 * Databases that no test can start. Each joins when `MILLRACE_TEST_<TYPE>_URL` is set.
 * Its function makes an empty database on that server, whose `sql` takes what PostgreSQL and DuckDB share.
 */
const EXTERNAL: Record<string, (url: string) => Promise<Database>> = {
  sqlserver: createSqlServer,
  oracle: createOracle,
  ...WAREHOUSES,
};

export const urlVariable = (type: string): string => `MILLRACE_TEST_${type.toUpperCase()}_URL`;

const joined = Object.entries(EXTERNAL).flatMap(([type, create]) => {
  const url = process.env[urlVariable(type)];
  return url ? [[type, () => create(url)] as const] : [];
});

/** Every conformance test runs on each of these. */
export const DATABASES = {
  ...Object.fromEntries(joined),
  // SQLite has shorter tests in its own folder, which every run includes.
  ...Object.fromEntries(process.env.MILLRACE_TEST_SQLITE ? [['sqlite', createSqlite] as const] : []),

  async postgres(): Promise<Database & { url: string }> {
    const database = await createPostgres();
    onTestFinished(() => database.drop());
    return { connection: { type: 'postgres', url: database.url }, url: database.url, sql: (sql) => database.rows(sql) };
  },

  /** `rows` takes MySQL's own SQL. */
  async mysql(): Promise<Database & MysqlTestDatabase> {
    const database = await createMysql();
    onTestFinished(() => database.drop());
    return { ...database, connection: { type: 'mysql', url: database.url }, sql: (sql) => database.rows(asMysql(sql)) };
  },

  async duckdb(): Promise<Database & { path: string }> {
    const path = join(await tempFolder(), 'test.duckdb');
    return { connection: { type: 'duckdb', path }, path, sql: (sql) => duckDbRows(path, sql) };
  },
};

export type System = keyof typeof DATABASES;

export const SYSTEMS = Object.keys(DATABASES) as System[];
export const PAIRS = SYSTEMS.flatMap((from) => SYSTEMS.map((to) => ({ from, to })));
/** Each database once as the source and once as the target, for rules that do not depend on the pair. */
export const RING = SYSTEMS.map((from, index) => ({ from, to: SYSTEMS[(index + 1) % SYSTEMS.length] as System }));

/** The ring, and the one pair that has a binary format. With MILLRACE_TEST_THOROUGH set, it is every pair. */
export const MAIN_PAIRS = THOROUGH ? PAIRS : [...RING, { from: 'postgres', to: 'postgres' } as const];

/** Making an instance takes ten times as long as attaching a file to one, and the tests ask thousands of times. */
let sharedInstance: Promise<DuckDBInstance> | undefined;
const oneAtATime = pLimit(1);

export function duckDbRows(path: string, sql: string): Promise<(string | null)[][]> {
  return oneAtATime(async () => {
    const options = { autoinstall_known_extensions: 'false', enable_external_file_cache: 'false' };
    const instance = await (sharedInstance ??= DuckDBInstance.create(':memory:', options));
    // The second connection detaches, since the first may be left in a failed transaction.
    const [connection, other] = [await instance.connect(), await instance.connect()];
    const name = path === ':memory:' ? 'scratch' : parse(path).name;
    try {
      await connection.run(`ATTACH '${path.replaceAll("'", "''")}' AS "${name}"; USE "${name}"; SET TimeZone = 'UTC'`);
      const result = await connection.runAndReadAll(sql);
      return result.getRows().map((row) => row.map((value) => (value === null ? null : String(value))));
    } finally {
      connection.closeSync();
      await other.run(`DETACH DATABASE IF EXISTS "${name}"`).finally(() => other.closeSync());
    }
  });
}
