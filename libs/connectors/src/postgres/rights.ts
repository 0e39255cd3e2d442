import { MillraceError } from '#model';
import { queryTexts, type Session } from '#kits/database/session';
import { textLiteral } from './dialect.js';

/** Fails if the login may not make tables in the schema, or may not change the rows of those in `existing`. */
export async function checkRights(
  session: Pick<Session, 'query'>,
  schemaName: string,
  existing: string[],
): Promise<void> {
  const schema = textLiteral(schemaName);
  const missing = await queryTexts(
    session,
    `SELECT format('%s ON SCHEMA %I', wanted, nspname) FROM pg_namespace, unnest(ARRAY['USAGE', 'CREATE']) wanted
     WHERE nspname = ${schema} AND NOT has_schema_privilege(oid, wanted)
     UNION ALL
     SELECT format('CREATE ON DATABASE %I', current_database())
     WHERE NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = ${schema})
       AND NOT has_database_privilege(current_database(), 'CREATE')
     UNION ALL
     SELECT format('INSERT ON %I.%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
     WHERE nspname = ${schema} AND relname = ANY (ARRAY[${existing.map(textLiteral).join(', ')}]::text[])
       AND NOT has_any_column_privilege(c.oid, 'INSERT')`,
  );
  if (missing.length === 0) return;
  throw new MillraceError(
    'permission_denied',
    `permission denied: the login must be granted ${missing.join(', and ')}`,
  );
}
