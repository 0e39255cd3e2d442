import type { TableName } from '#model';
import { type CheckConstraint, type ForeignKey, PLAIN_TABLE, type TargetStructure, type UniqueIndex } from '#sql';
import { queryTexts, type Session } from '#kits/database/session';
import { oidOf } from './table-oid.js';
import { postgresDialect as dialect } from './dialect.js';
import { INDEXES, REBUILD } from './index-rebuilds.js';
import { type SequenceFacts, sequenceOf } from './sequences.js';

type Queries = Pick<Session, 'query'>;

interface Overview {
  oid: string;
  /**
   * Whether the table has triggers or rules. Foreign keys in either direction count as triggers.
   */
  hasTriggers: boolean;
  hasChildren: boolean;
  hasUniques: boolean;
  hasDefaults: boolean;
  mayLackIdentity: boolean;
  /** Whether MERGE works on it whatever the order of the rows, and the server counts the rows that it writes. */
  takesMerge: boolean;
}

const LACKS_IDENTITY = `(relreplident = 'n' OR relreplident = 'd'
  AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate))`;

/**
 * Describes a target table. A first query shows which further queries are needed, and most tables
 * need one or none.
 */
export async function structureOf(
  session: Queries,
  table: Required<TableName>,
  forRejects: boolean,
): Promise<TargetStructure> {
  const [overview] = await objects<Overview>(
    session,
    `SELECT oid::text, relhastriggers OR relhasrules AS "hasTriggers", relhassubclass AS "hasChildren", relhasindex AS "hasUniques",
       EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND (atthasdef OR attidentity <> '')) AS "hasDefaults",
       EXISTS (SELECT FROM pg_publication) AND (relhassubclass OR ${LACKS_IDENTITY}) AS "mayLackIdentity",
       current_setting('server_version_num')::int >= 150000 AND current_setting('track_counts')::boolean
         AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap') AND NOT relrowsecurity
         AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisexclusion) AS "takesMerge"
     FROM pg_class c WHERE oid = ${oidOf(table)}`,
  );
  if (!overview) return PLAIN_TABLE;
  const { oid, hasTriggers, hasChildren, hasUniques, hasDefaults, mayLackIdentity, takesMerge } = overview;
  const keys = hasTriggers || hasChildren ? await foreignKeys(session, oid) : [];
  return {
    ...PLAIN_TABLE,
    ...(hasDefaults && (await defaults(session, table, oid))),
    uniques: hasUniques ? await uniques(session, oid) : [],
    referrers: keys.filter(({ isReferrer }) => isReferrer),
    foreignKeys: keys.filter(({ isOwn }) => isOwn),
    checks: forRejects ? await checks(session, oid) : [],
    routesInserts: hasTriggers && hasChildren && (await routesInserts(session, oid)),
    standsAlone: !hasTriggers && !hasChildren,
    writtenRowsQuery: takesMerge ? writtenRowsQuery(oid) : undefined,
    unidentified: mayLackIdentity ? await unidentified(session, oid) : [],
  };
}

/** MERGE can return what it did to each row only since version 17, whereas these counters are in every version. */
function writtenRowsQuery(oid: string): string {
  return `SELECT ${['inserted', 'updated', 'deleted'].map((kind) => `pg_stat_get_xact_tuples_${kind}(${oid})`).join(', ')}`;
}

/** The query's rows as objects, without the members that are NULL. */
export async function objects<T>(session: Queries, query: string): Promise<T[]> {
  const texts = await queryTexts(session, `SELECT json_strip_nulls(row_to_json(found)) FROM (${query}) found`);
  return texts.map((text) => JSON.parse(text) as T);
}

/** The table, its partitions and the tables that inherit from it. */
function family(oid: string): string {
  return `WITH RECURSIVE family (member) AS (SELECT ${oid}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
    SELECT member FROM family`;
}

function columnNames(table: string, numbers: string): string {
  return `ARRAY(SELECT attname FROM unnest(${numbers}) WITH ORDINALITY AS listed (number, place)
    JOIN pg_attribute ON attrelid = ${table} AND attnum = number ORDER BY place)`;
}

function tableName(oid: string): string {
  return `(SELECT json_build_object('schema', nspname, 'name', relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ${oid})`;
}

/** Lists the unique indexes. Those that identify rows are never rebuilt, since updates may need them. */
function uniques(session: Queries, oid: string): Promise<UniqueIndex[]> {
  return objects(
    session,
    `SELECT i.relname AS name, pg_get_expr(indpred, indrelid) AS "where", k.condeferred AS deferred,
       pg_get_indexdef(i.oid) LIKE '% NULLS NOT DISTINCT%' AS "nullsCollide",
       ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND (attnum = ANY (indkey[0:indnkeyatts - 1])
         OR attnum <> ALL (indkey) AND attnum IN (SELECT refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = i.oid AND refobjid = indrelid))
         ORDER BY attnum) AS columns,
       ARRAY(SELECT coalesce((SELECT '"' || replace(attname, '"', '""') || '"' FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[place - 1]),
         pg_get_indexdef(i.oid, place, false)) FROM generate_series(1, indnkeyatts) place) AS parts,
       CASE WHEN NOT (indisprimary OR indisreplident) THEN ${REBUILD} END AS rebuild
     FROM ${INDEXES}
     WHERE indrelid = ${oid} AND indisunique AND indisready ORDER BY i.oid`,
  );
}

/**
 * Lists foreign keys in both directions, without the copies that PostgreSQL keeps for each
 * partition. It searches `pg_depend`, since `pg_constraint` has no index on the referenced table.
 */
function foreignKeys(session: Queries, oid: string): Promise<(ForeignKey & { isReferrer: boolean; isOwn: boolean })[]> {
  return objects(
    session,
    `WITH found AS (
       SELECT *, confrelid IN (${family(oid)}) AS is_referrer FROM pg_constraint
       WHERE oid = ANY (ARRAY(SELECT objid FROM pg_depend WHERE classid = 'pg_constraint'::regclass
         AND refclassid = 'pg_class'::regclass AND refobjid = ANY (ARRAY(${family(oid)}))))
       AND contype = 'f' AND (conrelid = ${oid} OR confrelid IN (${family(oid)})))
     SELECT conname AS name, is_referrer AS "isReferrer", conrelid = ${oid} AS "isOwn", condeferred AS deferred,
       ${tableName('conrelid')} AS child, ${columnNames('conrelid', 'conkey')} AS columns,
       ${tableName('pg_partition_root(conrelid)')} AS "partitionedChild",
       CASE WHEN condeferrable AND NOT condeferred THEN json_build_object(
         'before', format('SET CONSTRAINTS %s.%I DEFERRED', connamespace::regnamespace, conname),
         'after', format('SET CONSTRAINTS %s.%I IMMEDIATE', connamespace::regnamespace, conname)) END AS deferral,
       ${tableName('confrelid')} AS parent, ${columnNames('confrelid', 'confkey')} AS "parentColumns",
       confupdtype = 'c' AS "cascadesUpdates", confupdtype IN ('c', 'n', 'd') AS "actsOnUpdate",
       confdeltype IN ('c', 'n', 'd') AS "actsOnDelete",
       NOT has_table_privilege(other, 'SELECT') OR row_security_active(other) AS hidden
     FROM found, LATERAL (SELECT CASE conrelid WHEN ${oid} THEN confrelid ELSE conrelid END AS other) sides
     WHERE conparentid NOT IN (SELECT oid FROM found) ORDER BY found.oid`,
  );
}

/**
 * Lists check constraints, including those of the columns' domains, which refer to the value as
 * VALUE.
 */
function checks(session: Queries, oid: string): Promise<CheckConstraint[]> {
  return objects(
    session,
    `WITH RECURSIVE typed (attname, type) AS (
       SELECT attname, atttypid FROM pg_attribute WHERE attrelid = ${oid} AND attnum > 0 AND NOT attisdropped
       UNION ALL SELECT attname, typbasetype FROM typed JOIN pg_type t ON t.oid = type AND typtype = 'd')
     SELECT conname AS name, ${columnNames('conrelid', 'conkey')} AS columns, pg_get_expr(conbin, conrelid) AS condition
     FROM pg_constraint WHERE conrelid = ${oid} AND contype = 'c' AND pg_get_constraintdef(oid) NOT LIKE '% NOT ENFORCED'
     UNION ALL SELECT conname, ARRAY[attname], format('SELECT %s FROM (SELECT %I AS value) domain_value', pg_get_expr(conbin, 0), attname)
     FROM typed JOIN pg_constraint ON contypid = type AND contype = 'c'
     UNION ALL SELECT typname, ARRAY[attname], format('%I IS NOT NULL', attname) FROM typed JOIN pg_type t ON t.oid = type AND typnotnull`,
  );
}

interface DefaultedColumn {
  column: string;
  isAlwaysIdentity: boolean;
  sequence?: SequenceFacts;
}

async function defaults(
  session: Queries,
  table: Required<TableName>,
  oid: string,
): Promise<Pick<TargetStructure, 'defaulted' | 'restrictedColumns' | 'sequences'>> {
  const may = (privilege: string): string => `has_sequence_privilege(seqrelid, '${privilege}')`;
  const columns = await objects<DefaultedColumn>(
    session,
    `SELECT attname AS column, attidentity = 'a' AS "isAlwaysIdentity",
       (SELECT json_build_object('name', seqrelid::regclass::text, 'descending', seqincrement < 0, 'step', seqincrement::text,
          'limit', CASE WHEN seqincrement < 0 THEN seqmin ELSE seqmax END::text,
          'may', json_build_object('select', ${may('SELECT')}, 'use', ${may('USAGE')}, 'update', ${may('UPDATE')}))
        FROM pg_sequence WHERE seqrelid IN (
          SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = attrelid AND refobjsubid = attnum AND deptype = 'i'
          UNION ALL SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND pg_get_expr(adbin, adrelid) ~ '^\\(?nextval')
        LIMIT 1) AS sequence
     FROM pg_attribute LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
     WHERE attrelid = ${oid} AND NOT attisdropped AND (atthasdef OR attidentity <> '')`,
  );
  const generated = (column: string, when: string): string =>
    `ALTER TABLE ${dialect.table(table)} ALTER COLUMN ${dialect.identifier(column)} SET GENERATED ${when}`;
  return {
    defaulted: columns.map(({ column }) => column),
    restrictedColumns: columns
      .filter(({ isAlwaysIdentity }) => isAlwaysIdentity)
      .map(({ column }) => ({
        name: column,
        lift: { before: generated(column, 'BY DEFAULT'), after: generated(column, 'ALWAYS') },
      })),
    sequences: columns.flatMap(({ column, sequence }) => (sequence ? sequenceOf(column, sequence) : [])),
  };
}

async function routesInserts(session: Queries, oid: string): Promise<boolean> {
  // The three bits of tgtype mean FOR EACH ROW, BEFORE and INSERT.
  const rows = await session.query(
    `SELECT 1 FROM pg_trigger WHERE tgrelid = ${oid} AND tgtype & 7 = 7 AND tgenabled <> 'D' AND (SELECT relkind = 'r' FROM pg_class WHERE oid = tgrelid)
     UNION ALL SELECT 1 FROM pg_rewrite WHERE ev_class = ${oid} AND ev_type = '3' AND is_instead`,
  );
  return rows.length > 0;
}

async function unidentified(session: Queries, oid: string): Promise<TargetStructure['unidentified']> {
  const tables = await queryTexts(
    session,
    `SELECT oid::regclass FROM pg_class c WHERE oid IN (${family(oid)}) AND relkind = 'r' AND relpersistence = 'p' AND ${LACKS_IDENTITY}
     AND EXISTS (SELECT FROM pg_publication p WHERE (pubupdate OR pubdelete) AND (puballtables OR EXISTS (
       SELECT FROM pg_get_publication_tables(p.pubname::text) published WHERE published.relid IN (c.oid, ${oid}))))`,
  );
  return tables.map((table) => ({
    before: `ALTER TABLE ${table} REPLICA IDENTITY FULL`,
    after: `ALTER TABLE ${table} REPLICA IDENTITY DEFAULT`,
  }));
}
