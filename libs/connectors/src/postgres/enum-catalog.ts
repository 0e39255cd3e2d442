import type { Enumeration, NamedType, TableName } from '#model';
import type { Row } from '#sql';
import type { Session } from '#kits/database/session';
import { textLiteral } from './dialect.js';

type Queries = Pick<Session, 'query'>;

/** What the comment on a type that Millrace made records of the type that it copies. */
export type CopyRecord = Pick<Enumeration, 'identity' | 'labels'>;

const COMMENT_PREFIX = 'Millrace keeps this type equal to its source: ';
const COMMENT = "obj_description(t.oid, 'pg_type')";

export function commentFor({ identity, labels }: CopyRecord): string {
  return COMMENT_PREFIX + JSON.stringify({ identity, labels });
}

export function recordIn(comment: string | null | undefined): CopyRecord | undefined {
  if (!comment?.startsWith(COMMENT_PREFIX)) return undefined;
  try {
    return JSON.parse(comment.slice(COMMENT_PREFIX.length)) as CopyRecord;
  } catch {
    // Somebody has edited the comment, so Millrace no longer manages the type.
    return undefined;
  }
}

/**
 * Finds the enum behind each type, through any domains and one array. The result is keyed by the
 * given type id.
 */
export async function enumerationsOf(
  session: Queries,
  typeIds: number[],
  databaseIdentity: () => Promise<string>,
): Promise<Map<number, Enumeration>> {
  if (typeIds.length === 0) return new Map();
  const rows = await session.query(
    `WITH RECURSIVE part (asked, type, arrays) AS (
       SELECT oid, oid, 0 FROM pg_type WHERE oid IN (${typeIds.join(', ')})
       UNION ALL SELECT asked, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, arrays + (typtype <> 'd')::int
       FROM part JOIN pg_type t ON t.oid = type WHERE typtype = 'd' OR typelem <> 0)
     SELECT asked, t.oid, nspname, typname, arrays, ${COMMENT},
       (SELECT json_agg(json_build_object('id', e.oid::text, 'text', enumlabel) ORDER BY enumsortorder) FROM pg_enum e WHERE enumtypid = t.oid)
     FROM part JOIN pg_type t ON t.oid = type JOIN pg_namespace n ON n.oid = typnamespace WHERE typtype = 'e' AND arrays <= 1`,
  );
  const database = rows.length > 0 ? await databaseIdentity() : '';
  return new Map(
    rows.map(([asked, id, schema, name, arrays, comment, labels]) => [
      Number(asked),
      {
        type: { schema: String(schema), name: String(name) },
        isArray: arrays === '1',
        labels: JSON.parse(labels ?? '[]') as Enumeration['labels'],
        identity: `${database}/${id}`,
        copyOf: recordIn(comment)?.identity,
      },
    ]),
  );
}

/** The jobs of a bundle get the very same rows, and can so share one list of a schema that has thousands of tables. */
const typesOfRows = new WeakMap<Row[], NamedType[]>();

/** Lists the types of a schema. Row types of tables are included, since they occupy a name. */
export async function typesIn(session: Queries, schema: string): Promise<NamedType[]> {
  const rows = await session.query(typesQuery(schema));
  const types = typesOfRows.get(rows) ?? rows.map(namedType);
  typesOfRows.set(rows, types);
  return types;
}

export async function findType(
  session: Queries,
  { schema, name }: Required<TableName>,
): Promise<(NamedType & { record?: CopyRecord }) | undefined> {
  const [row] = await session.query(`${typesQuery(schema)} AND typname = ${textLiteral(name)}`);
  return row && { ...namedType(row), record: recordIn(row[1]) };
}

function typesQuery(schema: string): string {
  return `SELECT typname, CASE typtype WHEN 'e' THEN ${COMMENT} END, CASE typtype WHEN 'e' THEN
       (SELECT coalesce(json_agg(enumlabel ORDER BY enumsortorder), '[]') FROM pg_enum WHERE enumtypid = t.oid) END
     FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
     WHERE nspname = ${textLiteral(schema)} AND typelem = 0`;
}

function namedType([name, comment, labels]: Row): NamedType {
  return {
    name: String(name),
    labels: labels ? (JSON.parse(labels) as string[]) : undefined,
    copyOf: recordIn(comment)?.identity,
  };
}
