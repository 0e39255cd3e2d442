import { MillraceError, showTableName } from '#model';
import { type CapturedTable, refuseUnmet } from '#kits/change-log/change-log';
import { queryTexts } from '#kits/database/session';
import { isOf } from '../catalog.js';
import { unlessDenied } from '../errors.js';
import type { MysqlSession } from '../session.js';
import { cascadeSources } from './cascades.js';
import { canBeKey, type Collations } from './keys.js';

const SETTINGS = [
  'log_bin',
  'binlog_format',
  'binlog_row_image',
  'binlog_transaction_compression',
  'binlog_row_value_options',
  'log_replica_updates',
  'log_slave_updates',
  'gtid_mode',
];

/**
 * Returns the log's current file and offset, and the lists of databases that are logged and
 * ignored.
 */
export async function logStatus(session: MysqlSession): Promise<string[]> {
  const [row = []] = await queryEither(session, 'SHOW BINARY LOG STATUS', 'SHOW MASTER STATUS');
  return row.map((value) => value ?? '');
}

/** `readLog` reads the start of a file of the log as a replica does, or that of the first file if it is given no name. */
export async function checkRequirements(
  session: MysqlSession,
  { table, key }: CapturedTable,
  collations: Collations,
  readLog: (file: string) => Promise<unknown>,
): Promise<void> {
  const { dialect } = session;
  const shown = showTableName(table);
  const variables = await session.query(`SHOW GLOBAL VARIABLES WHERE variable_name IN ('${SETTINGS.join("', '")}')`);
  const [on, format, image, compression, valueOptions, logsReplicated, logsReplicatedOlder, gtidMode] = SETTINGS.map(
    (setting) => variables.find(([name]) => name === setting)?.[1],
  );
  const [kind] = await queryTexts(
    session,
    `SELECT table_type FROM information_schema.tables WHERE ${isOf(dialect, table)}`,
  );
  const { primaryKey } = await session.catalog.keys(table);
  const status = await unlessDenied(logStatus(session));
  const [logged, ignored] = [status?.[2], status?.[3]].map((list) => (list ? list.split(',') : undefined));
  // MariaDB has privileges of their own for listing replicas and for a replica's status.
  const mayReplicate = dialect.isMariadb
    ? on !== 'ON' || (await unlessDenied(readLog(status?.[0] ?? '')))
    : await unlessDenied(queryEither(session, 'SHOW REPLICAS', 'SHOW SLAVE HOSTS'));
  const replicates =
    (await unlessDenied(queryEither(session, 'SHOW REPLICA STATUS', 'SHOW SLAVE STATUS'))) ??
    (await session.query("SHOW GLOBAL STATUS WHERE variable_name = 'Slaves_running' AND value <> '0'"));
  const needsProcessList = !dialect.isMariadb && gtidMode !== 'ON';
  const waitsForReplicas = await session.query(
    "SHOW GLOBAL VARIABLES WHERE variable_name IN ('rpl_semi_sync_source_enabled', 'rpl_semi_sync_master_enabled') AND value = 'ON'",
  );
  const parents = (await cascadeSources(session, table)).map((source) => source.table);
  const unlogged = [table, ...parents].find(({ schema }) =>
    logged ? !logged.includes(schema) : ignored?.includes(schema),
  );
  const hiddenParents: typeof parents = [];
  for (const parent of parents) if (!(await session.catalog.tableColumns(parent))) hiddenParents.push(parent);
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
      needsProcessList && waitsForReplicas.length > 0 && !(await seesSessions(session)),
      'commits wait for a replica, and the user cannot see which are under way, so grant PROCESS ON *.*',
    ],
    [
      replicates.length && (logsReplicated ?? logsReplicatedOlder) !== 'ON',
      `the server is a replica that does not log what it replicates, so turn on ${logsReplicated ? 'log_replica_updates' : 'log_slave_updates'} and restart it, or connect to its source`,
    ],
    [unlogged, `binlog-do-db or binlog-ignore-db leaves ${unlogged?.schema} out of the log`],
    ...hiddenParents.map((parent): [boolean, string] => [
      true,
      `changes of ${showTableName(parent)} cascade to ${shown}, and the user cannot see that table, so grant SELECT ON ${dialect.table(parent)}`,
    ]),
    [inexact, `the log does not give "${inexact?.name}" (${inexact?.native.name}) exactly, so set another "key"`],
  ]);
}

/**
 * Whether the user can see other users' sessions. The process list hides them without an error, so
 * this queries a table that needs the same privilege.
 */
export async function seesSessions(session: MysqlSession): Promise<boolean> {
  return (await unlessDenied(session.query('SELECT count(*) FROM information_schema.innodb_cmp'))) !== undefined;
}

/**
 * Tries the newer statement and then the older one. MySQL 8.4 has only the newer, and old servers
 * only the older.
 */
function queryEither(session: MysqlSession, newer: string, older: string): ReturnType<MysqlSession['query']> {
  return session.query(newer).catch((error: unknown) => {
    if (MillraceError.from(error).code !== 'database_error') throw error;
    return session.query(older);
  });
}
