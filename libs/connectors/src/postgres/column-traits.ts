import { type Column, type ColumnTraits, itemAt, type TableName, type TraitsRequest } from '#model';
import type { DescribedRelation } from '#kits/database/described-relation';
import type { Session } from '#kits/database/session';
import { oidOf } from './table-oid.js';

/** Finds what another kind of database must know in order to build the table's indexes and foreign keys. */
export async function traitsOf(
  session: Session,
  source: DescribedRelation,
  { newColumns, sameSystem }: TraitsRequest,
): Promise<Map<string, ColumnTraits>> {
  const { table } = source;
  if (!table || sameSystem) return new Map();
  return new Map([
    ...(await indexedLengths(session, table, source, newColumns)),
    ...(await widerIntegers(session, table)),
  ]);
}

/**
 * PostgreSQL lets a foreign key join integers of different sizes, and MySQL does not. So each is meant to be as wide as
 * the widest column that a chain of foreign keys joins it to.
 */
async function widerIntegers(session: Session, table: Required<TableName>): Promise<Map<string, ColumnTraits>> {
  const rows = await session.query(
    `WITH RECURSIVE joined (name, size, relation, number) AS (
       SELECT attname, attlen, attrelid, attnum FROM pg_attribute WHERE attrelid = ${oidOf(table)} AND attnum > 0
       UNION SELECT name, size, other_relation, other_number
       FROM joined JOIN (
         SELECT ends.* FROM pg_constraint, unnest(conkey, confkey) pair (child, parent),
           LATERAL (VALUES (conrelid, child, confrelid, parent), (confrelid, parent, conrelid, child))
             ends (relation, number, other_relation, other_number)
         WHERE contype = 'f') links USING (relation, number))
     SELECT name, max(attlen) FROM joined JOIN pg_attribute ON attrelid = relation AND attnum = number
     JOIN pg_type t ON t.oid = atttypid AND typoutput IN ('int4out'::regproc, 'int8out'::regproc)
     WHERE size > 0 AND attlen > size GROUP BY name`,
  );
  return new Map(
    rows.map(([name, bytes]) => [String(name), { intendedType: { kind: 'integer', bits: bytes === '8' ? 64 : 32 } }]),
  );
}

/**
 * Finds the indexes and foreign keys of the columns that vary in length, and the longest values of the new ones. Another
 * kind of database may be able to index them only up to some length.
 */
async function indexedLengths(
  session: Session,
  table: Required<TableName>,
  { columns, relation }: DescribedRelation,
  newColumns: string[],
): Promise<Map<string, ColumnTraits>> {
  const rows = await session.query(
    `SELECT (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = ${oidOf(table)} AND attnum = ANY (numbers)) FROM (
       SELECT (indkey::int2[])[0:indnkeyatts - 1] FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
       WHERE indrelid = ${oidOf(table)} AND amname = 'btree'
       UNION ALL SELECT conkey FROM pg_constraint WHERE conrelid = ${oidOf(table)} AND contype = 'f') parts (numbers)`,
  );
  const indexes = rows.map(([list]) => {
    const names = JSON.parse(list ?? '[]') as string[];
    return columns.filter(({ name }) => names.includes(name));
  });
  const varying = [...new Set(indexes.flat())].filter(({ type }) => ['text', 'binary', 'other'].includes(type.kind));
  const measured = varying.filter(({ name }) => newColumns.includes(name));
  const { dialect } = session;
  const longestOf = (column: Column): string => {
    const value = dialect.identifier(column.name);
    return `max(length(${column.type.kind === 'binary' ? value : dialect.deliveredText(value, column)}))`;
  };
  const lengths =
    measured.length === 0
      ? []
      : itemAt(await session.query(`SELECT ${measured.map(longestOf).join(', ')} ${relation.from()}`), 0);
  return new Map(
    varying.map((column) => [
      column.name,
      {
        indexes: indexes.filter((parts) => parts.includes(column)),
        longest: Number(lengths[measured.indexOf(column)] ?? 0),
      },
    ]),
  );
}
