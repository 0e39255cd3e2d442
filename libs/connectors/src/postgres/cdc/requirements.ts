import { itemAt, showTableName } from '#model';
import { type CapturedTable, refuseUnmet } from '#kits/change-log/change-log';
import { queryTexts, type Session } from '#kits/database/session';
import { oidOf } from '../table-oid.js';
import { postgresDialect as dialect } from '../dialect.js';
import { type FeedObjects, treeOf } from './names.js';
import { type PublicationFacts, publicationFacts } from './publications.js';
import { Slot } from './slot.js';

const OLDEST_VERSION = 13;

export async function requireServer(session: Session, { slot }: FeedObjects): Promise<void> {
  const rows = await session.query(
    `SELECT current_setting('server_version_num')::int / 10000, current_setting('wal_level'), pg_is_in_recovery(),
       current_setting('max_wal_senders'), current_setting('max_replication_slots'),
       (SELECT count(*) FROM pg_replication_slots WHERE NOT temporary AND slot_name <> ${dialect.literal(slot)}),
       quote_ident(current_user), EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
         OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER'))`,
  );
  const [version, level, standby, senders, most, taken, user, mayReplicate] = itemAt(rows, 0);
  // Two slots are needed: the mapping's own, and the copy that an extract reads.
  const slots = Number(taken) + 2;
  refuseUnmet([
    [Number(version) < OLDEST_VERSION, `it needs PostgreSQL ${OLDEST_VERSION} or later`],
    [standby === 't', 'the server is a standby, so connect to its primary'],
    [level !== 'logical', `wal_level is ${level}, so set wal_level = logical and restart the server`],
    [senders === '0', 'max_wal_senders is 0, so raise it and restart the server'],
    [Number(most) < slots, `max_replication_slots is ${most}, so raise it to ${slots} or more and restart the server`],
    [mayReplicate !== 't', `the user may not replicate, so run ALTER ROLE ${user} REPLICATION`],
  ]);
  const found = await new Slot(session, slot).facts();
  refuseUnmet([
    [found?.fits === false, `slot "${slot}" is not a pgoutput slot of this database, so set another cdc.slot`],
  ]);
}

/**
 * Checks that the table can be captured. It needs a replica identity, or the server would refuse
 * all its updates and deletes once it is published.
 */
export async function requireTable(session: Session, { table, key, ownRowsOnly }: CapturedTable): Promise<void> {
  const shown = showTableName(table);
  const rows = await session.query(
    `SELECT relkind, relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
       EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate),
       EXISTS (SELECT FROM pg_class WHERE oid IN (${treeOf(table)}) AND (relkind NOT IN ('r', 'p') OR relpersistence <> 'p'))
     FROM pg_class c WHERE oid = ${oidOf(table)}`,
  );
  const [kind, inherited, hasPrimaryKey, unlogged] = itemAt(rows, 0);
  refuseUnmet([
    [unlogged === 't', `${shown} is a view, or is unlogged or foreign, so its changes are not in the log`],
    [
      inherited === 't' && !ownRowsOnly,
      `other tables inherit from ${shown}, so set source.ownRowsOnly: true and map each of them too`,
    ],
    [
      kind === 'p' && hasPrimaryKey !== 't',
      `${shown} has no primary key, so a new partition would have no replica identity`,
    ],
  ]);
  const names = key.map(({ name }) => name);
  const [unidentified] = await queryTexts(
    session,
    `SELECT c.oid::regclass FROM pg_class c WHERE oid IN (${treeOf(table)}) AND relkind = 'r' AND relreplident <> 'f'
       AND NOT EXISTS (
         SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
           AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END
           AND ARRAY[${names.map((name) => dialect.literal(name)).join(', ')}] <@ ARRAY(
             SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY((indkey::int2[])[0:indnkeyatts - 1])))`,
  );
  refuseUnmet([
    [
      unidentified,
      `${shown} has no replica identity with the key (${names.join(', ')}) in it, ` +
        `so make that its primary key (which must not be DEFERRABLE), or run ALTER TABLE ${unidentified} REPLICA IDENTITY FULL`,
    ],
    [key.some(({ generated }) => generated), 'a generated column is not in the log, so set another "key"'],
  ]);
}

export async function requirePublication(
  session: Session,
  captured: CapturedTable,
  { publication, bookmark }: FeedObjects,
): Promise<PublicationFacts | undefined> {
  const rows = await session.query(
    `SELECT has_database_privilege(current_database(), 'CREATE'), pg_has_role(relowner, 'USAGE'),
       quote_ident(current_database()), quote_ident(current_user) FROM pg_class WHERE oid = ${oidOf(captured.table)}`,
  );
  const [mayCreate, ownsTable, database, user] = itemAt(rows, 0);
  const found = await publicationFacts(session, publication, captured);
  const creates =
    !found || (bookmark !== null && bookmark !== publication && !(await publicationFacts(session, bookmark, captured)));
  const shown = showTableName(captured.table);
  refuseUnmet([
    [
      creates && mayCreate !== 't',
      `the user may not make a publication, so run GRANT CREATE ON DATABASE ${database} TO ${user}`,
    ],
    [
      !found?.hasTable && (ownsTable !== 't' || found?.owned === false),
      `only the owner may publish ${shown}, so have it put into a publication, and name that in cdc.publication`,
    ],
    [found?.partial, `publication "${publication}" leaves out some rows or changes, so set another cdc.publication`],
  ]);
  return found;
}
