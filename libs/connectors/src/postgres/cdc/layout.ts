import type { TableName } from '#model';
import { queryTexts, type Session } from '#kits/database/session';
import { oidOf } from '../table-oid.js';
import { postgresDialect as dialect } from '../dialect.js';
import { treeOf } from './names.js';

const FIRST_USER_OID = 16_384;

/**
 * Reads the catalog facts that reveal row changes which are not in the log. See `ChangeLog.layout`.
 */
export async function layoutOf(
  session: Session,
  table: Required<TableName>,
  publicationName: string,
): Promise<string[][]> {
  const tree = treeOf(table);
  const publication = `SELECT oid FROM pg_publication WHERE pubname = ${dialect.literal(publicationName)}`;
  // A new file node reveals a TRUNCATE or a rewrite. An added column changes existing rows unless
  // it starts as NULL in all of them.
  const [storage = []] = await session.query(
    `SELECT (SELECT string_agg(oid || ' ' || relfilenode, ',' ORDER BY oid) FROM pg_class WHERE oid IN (${tree})),
       (SELECT count(*) FROM pg_attribute WHERE attrelid IN (${tree}) AND (atthasmissing OR attgenerated <> '')),
       (${publication}), (SELECT oid FROM pg_publication_rel WHERE prpubid = (${publication}) AND prrelid = ${oidOf(table)})`,
  );
  const columns = await queryTexts(
    session,
    `SELECT attname FROM pg_attribute WHERE attrelid = ${oidOf(table)} AND attnum > 0 ORDER BY attnum`,
  );
  // A catalogue row that was removed and made again, or changed and changed back, has another xmin or oid.
  const [versions = []] = await session.query(
    `SELECT (SELECT string_agg(inhrelid || ' ' || xmin, ',' ORDER BY inhrelid) FROM pg_inherits WHERE inhparent IN (${tree})),
       (SELECT xmin FROM pg_publication WHERE oid = (${publication})),
       (SELECT string_agg(oid::text, ',' ORDER BY oid) FROM pg_publication_rel WHERE prpubid = (${publication}) AND prrelid IN (${tree})),
       (SELECT string_agg(xmin::text, ',' ORDER BY objid) FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid IN (${tree}) AND refclassid = 'pg_namespace'::regclass),
       (SELECT string_agg(d.oid::text, ',' ORDER BY d.oid) FROM pg_attrdef d JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
        WHERE adrelid IN (${tree}) AND attgenerated <> '')`,
  );
  const types = await session.query(typesQuery(table));
  return [
    [storage.join(';'), ...columns],
    [versions.join(';')],
    ...types.map(([parts]) => JSON.parse(parts ?? '[]') as string[]),
  ];
}

/**
 * Returns for each table a text that changes with the table, its partitions, their columns and key, the types that users have
 * defined, and the publication. Any DDL gives the catalogue's row a new `xmin`. See `ChangeLog.stamps`.
 */
export function stampsOf(
  session: Session,
  tables: { table: Required<TableName>; publication: string }[],
): Promise<string[]> {
  const listed = tables.map(({ table, publication }) => [table.schema, table.name, publication]);
  const versions = (rows: string): string => `(SELECT count(*) || ':' || sum(xmin::text::bigint) FROM ${rows})`;
  return queryTexts(
    session,
    `SELECT concat_ws(' ', tree.ids, p.xmin, ${versions('pg_class WHERE oid = ANY(tree.ids)')},
       ${versions('pg_publication_rel WHERE prrelid = ANY(tree.ids) AND prpubid = p.oid')},
       ${versions('pg_index WHERE indrelid = ANY(tree.ids) AND (indisprimary OR indisreplident)')},
       ${versions('pg_inherits WHERE inhparent = ANY(tree.ids)')},
       columns.versions, CASE WHEN columns.has_own_types THEN concat(${versions('pg_enum')},
         ${versions("pg_attribute WHERE attrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c')")}) END)
     FROM json_array_elements(${dialect.literal(JSON.stringify(listed))}) WITH ORDINALITY AS listed (names, place)
       LEFT JOIN pg_publication p ON pubname = (names ->> 2)::name,
       LATERAL (SELECT (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
         WHERE nspname = (names ->> 0)::name AND relname = (names ->> 1)::name) OFFSET 0) AS root (id),
       LATERAL (SELECT root.id || ARRAY(SELECT relid::oid FROM pg_partition_tree(root.id) ORDER BY 1) OFFSET 0) AS tree (ids),
       LATERAL (SELECT sum(xmin::text::bigint), bool_or(atttypid >= ${FIRST_USER_OID}) FROM pg_attribute
         WHERE attrelid = root.id AND attnum > 0) AS columns (versions, has_own_types)
     ORDER BY place`,
  );
}

/**
 * A query for what each column's text form depends on: enum labels and the fields of composite
 * types, also inside arrays, domains and ranges. Labels are in creation order, so a new one only
 * extends the list.
 */
function typesQuery(table: Required<TableName>): string {
  const columns = `pg_attribute WHERE attrelid = ${oidOf(table)} AND attnum > 0`;
  return `WITH RECURSIVE used (place, type) AS (
      SELECT attnum, atttypid FROM ${columns}
      UNION SELECT place, part FROM used JOIN pg_type t ON t.oid = type, LATERAL (
        VALUES (typelem), (typbasetype)
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
        UNION ALL SELECT rngsubtype FROM pg_range r
          WHERE typtype IN ('r', 'm') AND t.oid::text IN (rngtypid::text, to_jsonb(r) ->> 'rngmultitypid')) AS parts (part)
      WHERE part <> 0),
    spelling (place, id, text) AS (
      SELECT place, e.oid, enumlabel::text FROM used JOIN pg_enum e ON enumtypid = type
      UNION ALL SELECT place, t.oid, (SELECT string_agg(attnum::text, ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = typrelid AND NOT attisdropped)
      FROM used JOIN pg_type t ON t.oid = type AND typtype = 'c')
    SELECT (SELECT json_agg(text ORDER BY id) FROM spelling WHERE place = attnum) FROM ${columns} ORDER BY attnum`;
}
