import type { TableVersion } from '#model';
import type { Session } from '#kits/database/session';

/** `oid` is the SQL of the table's. A view is known by its query, since tools drop and create the same view again. */
export async function tableVersionOf(session: Pick<Session, 'query'>, oid: string): Promise<TableVersion> {
  const rows = await session.query(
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
