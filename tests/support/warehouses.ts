import { randomBytes } from 'node:crypto';
import { onTestFinished } from 'vitest';
import type { Row } from '#sql';
import { createPostgres } from '#testing';
import type { Session } from '#kits/database/session';
import { informixFlavor } from '../../libs/connectors/src/informix/flavor.js';
import type { Flavor } from '../../libs/connectors/src/odbc/flavor.js';
import { standardFlavor } from '../../libs/connectors/src/odbc/standard-flavor.js';
import { OdbcSession } from '../../libs/connectors/src/odbc/session.js';
import type { OdbcConfig } from '../../libs/connectors/src/odbc/settings.js';
import { postgresDialect } from '../../libs/connectors/src/postgres/dialect.js';
import type { RedshiftConfig } from '../../libs/connectors/src/redshift/settings.js';
import type { SnowflakeConfig } from '../../libs/connectors/src/snowflake/settings.js';
import type { Database } from './test-database.js';

type Respellings = [RegExp, string][];

/** Each makes a database for one test, so the URL's user must be allowed to. */
export const WAREHOUSES = {
  async redshift(url: string): Promise<Database> {
    if (url === 'stand-in') return (await import('./redshift-stand-in.js')).redshiftStandIn();
    const { RedshiftSession } = await import('../../libs/connectors/src/redshift/session.js');
    const path = process.env.MILLRACE_TEST_REDSHIFT_STAGE;
    const server: RedshiftConfig = { type: 'redshift', url, stage: path ? { path } : undefined };
    return newDatabase(server, (config) => new RedshiftSession(config).open(), [
      [/\b(text|json|uuid)\b/g, 'varchar(65535)'],
      [/\bbytea\b/g, 'varbyte'],
    ]);
  },

  async snowflake(url: string): Promise<Database> {
    const { SnowflakeSession } = await import('../../libs/connectors/src/snowflake/session.js');
    const privateKey = process.env.MILLRACE_TEST_SNOWFLAKE_PRIVATE_KEY;
    const server: SnowflakeConfig = { type: 'snowflake', url, privateKey, schema: 'PUBLIC' };
    return newDatabase(server, (config) => new SnowflakeSession(config).open(), [
      [/\b(json|uuid)\b/g, 'text'],
      [/\bbytea\b/g, 'binary'],
      [/\btimestamp(tz)?\b(?!\()/g, '$&(6)'],
      [/\bstring_agg\(/g, 'listagg('],
      [
        /\bgenerate_series\((\d+), (\d+)\) AS (\w+) \((\w+)\)/g,
        '(SELECT value::int AS $4 FROM TABLE(flatten(array_generate_range($1, $2 + 1)))) $3',
      ],
    ]);
  },

  /** A URL such as `odbc://?Driver=PostgreSQL Unicode` that has no host is given the suite's own PostgreSQL. */
  async odbc(url: string): Promise<Database> {
    if (new URL(url).host) return odbcDatabase(standardFlavor, { type: 'odbc', url }, []);
    const database = await createPostgres();
    onTestFinished(() => database.drop());
    const own = `${database.url.replace(/^\w+/, 'odbc')}${new URL(url).search}`;
    return { connection: { type: 'odbc', url: own, md5: 'md5(?)' }, sql: (sql) => database.rows(sql) };
  },

  informix: (url: string): Promise<Database> =>
    odbcDatabase(informixFlavor, { type: 'informix', url }, [
      [/\b(text|json|uuid)\b/g, 'lvarchar'],
      [/\btimestamp(tz)?\b(\(\d\))?/g, 'datetime year to fraction(5)'],
      [/^CREATE DATABASE \w+/g, '$& WITH LOG'],
    ]),
};

function odbcDatabase(flavor: Flavor, server: OdbcConfig, respellings: Respellings): Promise<Database> {
  return newDatabase(server, (config) => new OdbcSession(flavor, config).open(), respellings);
}

async function newDatabase<Config extends Database['connection']>(
  server: Config,
  open: (config: Config) => Promise<Session>,
  respellings: Respellings,
): Promise<Database> {
  const database = `millrace_test_${randomBytes(6).toString('hex')}`;
  const run = async (config: Config, sql: string): Promise<Row[]> => {
    const session = await open(config);
    try {
      let rows: Row[] = [];
      for (const statement of postgresDialect.userSql.splitStatements(sql)) {
        rows = await session.query(respell(statement, respellings, session));
      }
      return rows;
    } finally {
      await session.close();
    }
  };
  await run(server, `CREATE DATABASE ${database}`);
  onTestFinished(async () => void (await run(server, `DROP DATABASE ${database}`)));
  const connection = { ...server, database };
  return { connection, sql: (sql) => run(connection, sql) };
}

/** Strings and quoted names keep their meaning. */
function respell(sql: string, respellings: Respellings, { dialect }: Session): string {
  return sql.replace(/'((?:[^']|'')*)'|"[^"]*"|[^'"]+/g, (part, text?: string) => {
    if (text !== undefined) return dialect.literal(text.replaceAll("''", "'"));
    return part.startsWith('"') ? part : respellings.reduce((code, [from, to]) => code.replace(from, to), part);
  });
}
