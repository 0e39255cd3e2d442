import { tempFolder } from '#testing';
import { type Database, duckDbRows } from './databases.js';

/** An empty folder as a target for Parquet files, with a DuckDB to query the files that it gets. */
export async function parquetFolder(): Promise<Database & { path: string }> {
  const path = await tempFolder();
  return { connection: { type: 'file', path, format: 'parquet' }, path, sql: (sql) => duckDbRows(':memory:', sql) };
}
