import type { TableName, TableVersion } from '#model';
import type { TableQueries } from './table-oid.js';

/** A view is identified by its query, since tools often drop and recreate the same view. */
export async function tableVersionOf(session: TableQueries, table: Required<TableName>): Promise<TableVersion> {
  const rows = await session.queryAbout(
    table,
    (oid) =>
      `WITH RECURSIVE tree (id) AS (SELECT ${oid} UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = id)
     SELECT (SELECT CASE relkind WHEN 'v' THEN md5(pg_get_viewdef(oid)) ELSE oid::text END FROM pg_class WHERE oid = ${oid}),
       (SELECT md5(string_agg(relfilenode::text, ' ' ORDER BY oid)) FROM tree JOIN pg_class ON oid = id),
       attname, attnum, xmin
     FROM pg_attribute WHERE attrelid = ${oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
  );
  const [[id, storage] = []] = rows;
  return {
    id: String(id),
    storage: String(storage),
    columns: rows.map(([, , name, number, xmin]) => ({
      name: String(name),
      id: String(number),
      revision: String(xmin),
    })),
  };
}
