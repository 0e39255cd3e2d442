import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { serverUrl } from './test-run.js';

type TextRow = (string | null)[];

/** Every call has a session of its own, in UTC, so a transaction cannot span calls. */
export interface TestDatabase {
  url: string;
  query(sql: string, params?: unknown[]): Promise<Record<string, unknown>[]>;
  /** Every value as the server's text. With several statements, the rows of the last. */
  rows(sql: string): Promise<TextRow[]>;
  drop(): Promise<void>;
}

const serverText = { getTypeParser: () => (text: string) => text };

async function execute<Row>(url: string, query: pg.QueryConfig | pg.QueryArrayConfig): Promise<Row[]> {
  const client = new pg.Client({ connectionString: url, options: '-c TimeZone=UTC' });
  // A lost connection also rejects the query, which is where a test should see it.
  client.on('error', () => {});
  try {
    await client.connect();
    // Despite its types, pg answers several statements with an array of results.
    const results = [await client.query(query)].flat();
    return (results.at(-1)?.rows ?? []) as Row[];
  } finally {
    await client.end();
  }
}

export function postgresRows(url: string, text: string): Promise<TextRow[]> {
  return execute(url, { text, rowMode: 'array', types: serverText });
}

export async function createPostgres({
  server = serverUrl('postgres'),
  encoding = 'UTF8',
} = {}): Promise<TestDatabase> {
  const name = `millrace_test_${randomBytes(6).toString('hex')}`;
  // From version 15 on, the whole template goes through the log by default, which every reader of a slot must then get past.
  const [[version] = []] = await postgresRows(server, 'SHOW server_version_num');
  const strategy = Number(version) >= 150_000 ? 'STRATEGY file_copy' : '';
  await execute(server, { text: `CREATE DATABASE ${name} TEMPLATE template0 ENCODING '${encoding}' ${strategy}` });
  const url = Object.assign(new URL(server), { pathname: name }).href;

  return {
    url,
    query: (text, values) => execute(url, { text, values }),
    rows: (text) => postgresRows(url, text),
    async drop() {
      const text = `DROP DATABASE IF EXISTS ${name} WITH (FORCE)`;
      await execute(server, { text }).catch(async () => {
        // FORCE does not end a session that has a replication slot.
        const readers = `pg_replication_slots WHERE database = '${name}'`;
        await execute(server, { text: `SELECT pg_terminate_backend(active_pid, 10000) FROM ${readers}` });
        await execute(server, { text });
      });
    },
  };
}
