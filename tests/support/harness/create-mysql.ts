import { randomBytes } from 'node:crypto';
import { type Connection, createConnection } from 'mysql2/promise';
import { serverUrl } from './test-run.js';

type TextRow = (string | null)[];

/** In UTC, and with the standard's quotes, backslashes and `||`, so that one text serves every database. */
export interface MysqlTestSession {
  /** Every value as the server's text. With several statements, the rows of the last. */
  rows(sql: string): Promise<TextRow[]>;
  close(): Promise<void>;
}

export interface MysqlTestDatabase {
  name: string;
  url: string;
  /** In a session of its own. */
  rows: MysqlTestSession['rows'];
  /** For a transaction that spans calls. */
  connect(): Promise<MysqlTestSession>;
  /** Also drops the databases whose names begin with its own. */
  drop(): Promise<void>;
}

async function lastRows(connection: Connection, sql: string): Promise<TextRow[]> {
  const [results, fields] = await connection.query({ sql, rowsAsArray: true, typeCast: false });
  const several = Array.isArray(fields) && (fields[0] === undefined || Array.isArray(fields[0]));
  const last: unknown = several ? (results as unknown[]).at(-1) : results;
  if (!Array.isArray(last)) return [];
  return (last as (Buffer | null)[][]).map((row) => row.map((value) => value && value.toString()));
}

async function connect(uri: string): Promise<MysqlTestSession> {
  const connection = await createConnection({ uri, multipleStatements: true, allowPublicKeyRetrieval: true });
  // A lost connection also rejects the query, which is where a test should see it.
  connection.on('error', () => {});
  await connection.query(
    `SET NAMES utf8mb4, time_zone = '+00:00',
       sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'`,
  );
  return { rows: (sql) => lastRows(connection, sql), close: () => connection.end().catch(() => undefined) };
}

export async function mysqlRows(url: string, sql: string): Promise<TextRow[]> {
  const session = await connect(url);
  return session.rows(sql).finally(() => session.close());
}

export async function createMysql(server = serverUrl('mysql')): Promise<MysqlTestDatabase> {
  const name = `millrace_test_${randomBytes(6).toString('hex')}`;
  await mysqlRows(server, `CREATE DATABASE ${name} CHARACTER SET utf8mb4`);
  const url = Object.assign(new URL(server), { pathname: name }).href;

  return {
    name,
    url,
    rows: (sql) => mysqlRows(url, sql),
    connect: () => connect(url),
    async drop() {
      // An open transaction would keep the database from being dropped.
      for (const [id] of await mysqlRows(
        server,
        `SELECT id FROM information_schema.processlist WHERE db = '${name}'`,
      )) {
        await mysqlRows(server, `KILL ${id}`).catch(() => undefined);
      }
      for (const [database] of await mysqlRows(server, `SHOW DATABASES LIKE '${name}%'`)) {
        await mysqlRows(server, `DROP DATABASE IF EXISTS ${database}`);
      }
    },
  };
}
