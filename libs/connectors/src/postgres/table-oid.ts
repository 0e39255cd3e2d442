import type { TableName } from '#model';
import type { Row } from '#sql';
import { textLiteral } from './dialect.js';

export const TABLES =
  "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND c.relkind IN ('r', 'p', 'v', 'm', 'f')";

/** Makes a query of the catalogue from the SQL for a table's oid. */
export type TableQuery = (oid: string) => string;

export interface TableQueries {
  /** Runs a query about one table. A shared session asks it once for all the tables that wait for it. */
  queryAbout(table: Required<TableName>, query: TableQuery): Promise<Row[]>;
}

const oidNamed = (schema: string, name: string): string =>
  `(SELECT c.oid FROM ${TABLES} WHERE n.nspname = ${schema} AND c.relname = ${name})`;

/** The SQL for a table's oid. It avoids regclass, which would truncate a long name and could find another table. */
export function oidOf({ schema, name }: Required<TableName>): string {
  return oidNamed(textLiteral(schema), textLiteral(name));
}

/** Makes the query for many tables, which the server then plans only once. Each row begins with its table's index. */
export function queryAboutAll(tables: Required<TableName>[], query: TableQuery): string {
  const listed = tables.map(({ schema, name }, index) => `(${index}, ${textLiteral(schema)}, ${textLiteral(name)})`);
  return `WITH asked AS MATERIALIZED (SELECT listed.place, ${oidNamed('listed.in_schema', 'listed.named')} AS table_oid
      FROM (VALUES ${listed.join(', ')}) listed (place, in_schema, named))
    SELECT asked.place, answer.* FROM asked, LATERAL (${query('asked.table_oid')} OFFSET 0) answer`;
}
