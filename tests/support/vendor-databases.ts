import { randomBytes } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { translated } from '#testing';
import { loginOf } from '../../libs/connectors/src/oracle/login.js';
import { poolConfigOf } from '../../libs/connectors/src/sqlserver/pool-config.js';
import type { Database } from './test-database.js';

type TextRows = (string | null)[][];

const newName = (): string => `MILLRACE_TEST_${randomBytes(6).toString('hex').toUpperCase()}`;

/** What sqlglot would translate into something that cannot be compared, or that the server lacks. */
async function inVendorSql(dialect: 'tsql' | 'oracle', sql: string): Promise<string[]> {
  const series = (_: string, from: string, to: string): string =>
    `(VALUES ${Array.from({ length: Number(to) - Number(from) + 1 }, (_, n) => `(${Number(from) + n})`).join(', ')})`;
  const code = (text: string): string =>
    text
      .replace(/\bgenerate_series\((\d+), (\d+)\)/g, series)
      .replace(/\btext\b/g, 'varchar(200)')
      .replace(/\b_millrace_\w+/g, '"$&"');
  const literal = (text: string): string => text.replace(/(:\d\d(\.\d+)?[+-]\d\d)'$/, "$1:00'");
  const statements = await translated(
    dialect,
    sql.replace(/'[^']*'|[^']+/g, (part) => (part.startsWith("'") ? literal(part) : code(part))),
  );
  return statements.map((one) => one.replace(/ALTER COLUMN (\S+) SET DATA TYPE/, 'MODIFY $1'));
}

function asText(rows: unknown[][] = []): TextRows {
  const text = (value: unknown): string =>
    value instanceof Date
      ? value
          .toISOString()
          .replace('T', ' ')
          .replace(/(\.000)?Z/, '')
      : String(value);
  return rows.map((row) => row.map((value) => (value === null ? null : text(value))));
}

async function onSqlServer(url: string, statements: string[]): Promise<TextRows> {
  const { default: mssql } = await import('mssql');
  const pool = await new mssql.ConnectionPool({
    ...poolConfigOf({ type: 'sqlserver', url }),
    pool: { max: 1 },
  }).connect();
  try {
    let rows: unknown;
    for (const statement of statements) rows = (await pool.batch(statement)).recordset;
    return asText(rows as unknown[][] | undefined);
  } finally {
    await pool.close();
  }
}

/** The user must be allowed to create databases. */
export async function createSqlServer(server: string): Promise<Database> {
  const name = newName();
  await onSqlServer(server, [
    `CREATE DATABASE ${name} COLLATE Latin1_General_100_CI_AS_SC_UTF8`,
    `ALTER DATABASE ${name} SET READ_COMMITTED_SNAPSHOT ON`,
  ]);
  onTestFinished(async () => {
    await onSqlServer(server, [
      `ALTER DATABASE ${name} SET SINGLE_USER WITH ROLLBACK IMMEDIATE`,
      `DROP DATABASE ${name}`,
    ]);
  });
  const url = Object.assign(new URL(server), { pathname: name }).href;
  return {
    connection: { type: 'sqlserver', url },
    sql: async (sql) => onSqlServer(url, await inVendorSql('tsql', sql)),
  };
}

async function onOracle(url: string, statements: string[]): Promise<TextRows> {
  const { default: oracledb } = await import('oracledb');
  const { EXACT_VALUES, SETTINGS } = await import('../../libs/connectors/src/oracle/session.js');
  const connection = await oracledb.getConnection(loginOf({ type: 'oracle', url }));
  try {
    let rows: unknown[][] | undefined;
    for (const statement of [SETTINGS, ...statements]) {
      ({ rows } = await connection.execute<unknown[]>(statement, [], { ...EXACT_VALUES, autoCommit: true }));
    }
    return asText(rows);
  } finally {
    await connection.close();
  }
}

/** The tests' own SQL needs 23ai, and a user who may create users and grant them the three packages. */
export async function createOracle(server: string): Promise<Database> {
  const [username, password] = [newName(), `p${randomBytes(12).toString('hex')}`];
  await onOracle(server, [
    `CREATE USER ${username} IDENTIFIED BY "${password}"`,
    `GRANT CREATE SESSION, CREATE TABLE, CREATE VIEW, UNLIMITED TABLESPACE TO ${username}`,
    ...['DBMS_CRYPTO', 'DBMS_FLASHBACK', 'DBMS_LOCK'].map((name) => `GRANT EXECUTE ON SYS.${name} TO ${username}`),
  ]);
  onTestFinished(async () => {
    await onOracle(server, [`DROP USER ${username} CASCADE`]);
  });
  const url = Object.assign(new URL(server), { username, password }).href;
  return { connection: { type: 'oracle', url }, sql: async (sql) => onOracle(url, await inVendorSql('oracle', sql)) };
}
