import { MillraceError, showTableName } from '#model';
import { type FollowedTable, type LogFindings, refuseUnmet } from '../../change-log/change-log.js';
import { queryTexts } from '../../database/session.js';
import { isOf } from '../catalog.js';
import type { MysqlSession } from '../session.js';
import { canBeKey, type Collations } from './keys.js';

const SETTINGS = [
  'log_bin',
  'binlog_format',
  'binlog_row_image',
  'binlog_transaction_compression',
  'binlog_row_value_options',
];

/** The file, the offset, and the databases that are logged and left out. */
export async function logStatus(session: MysqlSession): Promise<string[]> {
  const [row = []] = await eitherSpelling(session, 'SHOW BINARY LOG STATUS', 'SHOW MASTER STATUS');
  return row.map((value) => value ?? '');
}

export async function checkRequirements(
  session: MysqlSession,
  { table, key }: FollowedTable,
  collations: Collations,
): Promise<Pick<LogFindings, 'warnings'>> {
  const { dialect } = session;
  const shown = showTableName(table);
  const variables = await session.query(`SHOW GLOBAL VARIABLES WHERE variable_name IN ('${SETTINGS.join("', '")}')`);
  const [on, format, image, compression, valueOptions] = SETTINGS.map(
    (setting) => variables.find(([name]) => name === setting)?.[1],
  );
  const [kind] = await queryTexts(
    session,
    `SELECT table_type FROM information_schema.tables WHERE ${isOf(dialect, table)}`,
  );
  const { primaryKey } = await session.catalog.keys(table);
  const status = await unlessDenied(logStatus(session));
  const [logged, ignored] = [status?.[2], status?.[3]].map((list) => (list ? list.split(',') : undefined));
  const mayReplicate = await unlessDenied(eitherSpelling(session, 'SHOW REPLICAS', 'SHOW SLAVE HOSTS'));
  const inexact = key.find((column) => !canBeKey(column, collations));
  refuseUnmet([
    [kind === 'VIEW', `${shown} is a view, so its changes are not in the log`],
    [on !== 'ON', 'log_bin is off, so turn it on and restart the server'],
    [format !== 'ROW', `binlog_format is ${format}, so set it to ROW`],
    [
      image !== 'FULL' && !key.every(({ name }) => primaryKey.includes(name)),
      `binlog_row_image is ${image}, so set it to FULL, or make the primary key the "key"`,
    ],
    [compression === 'ON', 'binlog_transaction_compression is on, so turn it off'],
    [valueOptions, `binlog_row_value_options is ${valueOptions}, so set it to ''`],
    [!status, 'the user lacks a privilege, so grant REPLICATION CLIENT ON *.*'],
    [!mayReplicate, 'the user lacks a privilege, so grant REPLICATION SLAVE ON *.*'],
    [
      logged ? !logged.includes(table.schema) : ignored?.includes(table.schema),
      `binlog-do-db or binlog-ignore-db leaves ${table.schema} out of the log`,
    ],
    [inexact, `the log does not give "${inexact?.name}" (${inexact?.native.name}) exactly, so set another "key"`],
  ]);
  const cascades = await queryTexts(
    session,
    `SELECT constraint_name FROM information_schema.referential_constraints
     WHERE constraint_schema = ${dialect.literal(table.schema)} AND table_name = ${dialect.literal(table.name)}
       AND (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL'))`,
  );
  return {
    warnings: cascades.map(
      (name) =>
        `MySQL does not log the rows that foreign key "${name}" changes or deletes; "millrace verify --repair" mends them`,
    ),
  };
}

/** Undefined if the user lacks the privilege. */
export function unlessDenied<T>(action: Promise<T>): Promise<T | undefined> {
  return action.catch((error: unknown) => {
    if (MillraceError.from(error).code !== 'permission_denied') throw error;
    return undefined;
  });
}

/** MySQL 8.4 has only the first, and older servers only the second. */
function eitherSpelling(session: MysqlSession, newer: string, older: string): ReturnType<MysqlSession['query']> {
  return session.query(newer).catch((error: unknown) => {
    if (MillraceError.from(error).code !== 'database_error') throw error;
    return session.query(older);
  });
}
