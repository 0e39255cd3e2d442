import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Run } from '#model';
import { millrace, tempFolder } from '#testing';
import { duckDbRows } from './databases.js';
import { databaseForTest } from './gate.js';

const CONNECTIONS = {
  shop: { type: 'postgres', url: '${SHOP_URL}' },
  warehouse: { type: 'duckdb', path: 'warehouse.duckdb' },
  inbox: { type: 'file', path: '.' },
};

/** A project file with a PostgreSQL `shop` made by `sql`, a DuckDB `warehouse`, and its own folder as `inbox`. */
export async function projectFolder(sql: string, mappings: object[] = []) {
  const [shop, folder] = [await databaseForTest(), await tempFolder()];
  await shop.query(sql);
  const file = join(folder, 'millrace.json');
  const define = (next: object[], more: object = {}) =>
    writeFile(file, JSON.stringify({ connections: CONNECTIONS, mappings: next, ...more }));
  await define(mappings);
  const env = { SHOP_URL: shop.url };
  const cli = (command: string, ...args: string[]) => millrace([...command.split(' '), file, ...args], { env });
  const warehouse = (query: string) => duckDbRows(join(folder, 'warehouse.duckdb'), query);
  return { shop, folder, file, env, define, cli, warehouse };
}

/** What `--json` printed, by mapping. */
export function runsOf({ stdout }: { stdout: string }): Record<string, Run> {
  const runs: Run[] = stdout.split('\n').flatMap((line) => (line ? JSON.parse(line) : []));
  return Object.fromEntries(runs.map((run) => [run.mapping, run]));
}
