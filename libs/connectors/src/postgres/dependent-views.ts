import type { TableName } from '#model';
import { queryTexts, type Session } from '#kits/database/session';
import type { Dependents } from '#kits/database/target-features';
import { oidOf } from './table-oid.js';
import { postgresDialect as dialect } from './dialect.js';
import { objects } from './target-structure.js';

type Queries = Pick<Session, 'query'>;

interface View {
  oid: string;
  schema: string;
  name: string;
  /** The view's quoted name, with its schema. */
  qualified: string;
  kind: 'VIEW' | 'MATERIALIZED VIEW';
}

/**
 * Lists the views that depend on the table or on the named columns, directly or not. Each comes
 * after the views that it reads.
 */
export function viewsOn(session: Queries, table: Required<TableName>, columns?: string[]): Promise<View[]> {
  const names = columns?.map((name) => dialect.literal(name)).join(', ');
  const onColumns = `(depth > 0 OR refobjsubid IN (SELECT attnum FROM pg_attribute WHERE attrelid = relation AND attname IN (${names})))`;
  return objects(
    session,
    `WITH RECURSIVE reader (relation, depth) AS (
       SELECT ${oidOf(table)}, 0
       UNION SELECT ev_class, depth + 1 FROM reader
       JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = relation AND classid = 'pg_rewrite'::regclass
       JOIN pg_rewrite r ON r.oid = objid AND rulename = '_RETURN' AND ev_class <> relation
       WHERE depth < 100 AND ${columns ? onColumns : 'TRUE'})
     SELECT c.oid::text, nspname AS schema, relname AS name, format('%I.%I', nspname, relname) AS qualified,
       CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END AS kind
     FROM (SELECT relation, max(depth) AS depth FROM reader WHERE depth > 0 GROUP BY relation) deepest
     JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace ORDER BY depth, c.oid`,
  );
}

/**
 * The statements that drop and restore the dependent views. A recreated table also gets its grants
 * back, since the owners of its views may need them.
 */
export async function dependentsOf(
  session: Queries,
  table: Required<TableName>,
  columns?: string[],
): Promise<Dependents> {
  const views = await viewsOn(session, table, columns);
  const restore = columns ? [] : await queryTexts(session, tableGrants(oidOf(table), dialect.table(table)));
  for (const view of views) restore.push(...(await queryTexts(session, definitionOf(view))));
  const drops = views.toReversed().map(({ kind, qualified }) => `DROP ${kind} ${qualified}`);
  return {
    names: views.map(({ qualified }) => qualified),
    // The lock timeout is short, since all readers of a view wait while a DROP waits for it.
    drop: drops.length > 0 ? ["SET LOCAL lock_timeout = '2s'", ...drops, 'SET LOCAL lock_timeout = 0'] : [],
    restore,
  };
}

const GRANTEE = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END";
const WITH_OPTION = "CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END";

function tableGrants(oid: string, name: string): string {
  return `SELECT format('GRANT %s ON %s TO %s%s', privilege_type, ${dialect.literal(name)}, ${GRANTEE}, ${WITH_OPTION})
    FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
    WHERE oid = ${oid} AND (grantee <> relowner OR pg_get_userbyid(relowner) <> current_user)`;
}

/** A query for the statements that make the view again, with all that was attached to it. */
function definitionOf({ oid, qualified, kind }: View): string {
  const name = dialect.literal(qualified);
  const ofView = `FROM pg_class c WHERE c.oid = ${oid}`;
  const isMaterialized = kind === 'MATERIALIZED VIEW';
  const steps = [
    `SELECT format('CREATE ${kind} %s%s%s AS %s${isMaterialized ? ' WITH NO DATA' : ''}', ${name}, ' WITH (' || array_to_string(reloptions, ', ') || ')',
       (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace), rtrim(pg_get_viewdef(c.oid), ';')) ${ofView}`,
    // Default privileges would otherwise give back what the owner had revoked.
    `SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', ${name}, ${GRANTEE}) FROM pg_default_acl, aclexplode(defaclacl)
     WHERE defaclobjtype = 'r' AND pg_get_userbyid(defaclrole) = current_user AND grantee <> defaclrole`,
    `SELECT format('ALTER ${kind} %s OWNER TO %s', ${name}, relowner::regrole) ${ofView} AND pg_get_userbyid(relowner) <> current_user`,
    `${tableGrants(oid, qualified)} AND grantee <> relowner`,
    `SELECT format('GRANT %s (%I) ON %s TO %s%s', privilege_type, attname, ${name}, ${GRANTEE}, ${WITH_OPTION})
     FROM pg_attribute, aclexplode(attacl) WHERE attrelid = ${oid}`,
    `SELECT format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s', ${name}, attname, pg_get_expr(adbin, adrelid))
     FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE adrelid = ${oid}`,
    `SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = ${oid}`,
    `SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = ${oid}`,
    `SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = ${oid} AND rulename <> '_RETURN'`,
    `SELECT format('COMMENT ON %s IS %L', coalesce('COLUMN ' || ${name} || '.' || quote_ident(attname), '${kind} ' || ${name}), description)
     FROM pg_description LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid WHERE classoid = 'pg_class'::regclass AND objoid = ${oid}`,
    `SELECT 'REFRESH MATERIALIZED VIEW ' || ${name} ${ofView} AND relkind = 'm' AND relispopulated`,
  ];
  const numbered = steps.map((step, index) => `SELECT ${index}, * FROM (${step}) step`);
  return `SELECT statement FROM (${numbered.join(' UNION ALL ')}) steps (step, statement) ORDER BY step`;
}
