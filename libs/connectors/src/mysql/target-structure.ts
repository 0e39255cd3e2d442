import type { TableName } from '#model';
import { type CheckConstraint, type ForeignKey, PLAIN_TABLE, type TargetStructure, type UniqueIndex } from '#sql';
import { groupForeignKeys } from '#kits/database/foreign-keys';
import type { Session } from '#kits/database/session';
import { isOf } from './catalog.js';

type Queries = Pick<Session, 'query' | 'dialect'>;

/**
 * Describes a target table. The catalog shows only tables on which the login has some privilege, so
 * foreign keys of other tables are missed.
 */
export async function structureOf(
  session: Queries,
  table: Required<TableName>,
  forRejects: boolean,
  knownKeys?: ForeignKey[],
): Promise<TargetStructure> {
  const keys = knownKeys ?? (await foreignKeysAround(session, [table]));
  const isTable = ({ schema, name }: TableName): boolean => schema === table.schema && name === table.name;
  const indexes = await uniqueIndexes(session, table);
  const structure = {
    ...PLAIN_TABLE,
    referrers: keys.filter(({ parent }) => isTable(parent)),
    foreignKeys: keys.filter(({ child }) => isTable(child)),
  };
  const isPlain = indexes.every(({ name }) => name === 'PRIMARY');
  if (isPlain && !forRejects) return { ...structure, uniques: indexes };

  const { dialect } = session;
  const columns = await session.query(
    `SELECT column_name, extra REGEXP '(VIRTUAL|STORED) GENERATED', coalesce(column_default, 'NULL') <> 'NULL' OR extra <> '',
       EXISTS (SELECT 1 FROM information_schema.triggers WHERE event_object_schema = ${dialect.literal(table.schema)} AND event_object_table = ${dialect.literal(table.name)})
     FROM information_schema.columns WHERE ${isOf(dialect, table)} ORDER BY ordinal_position`,
  );
  const namesWhere = (fact: number, value: string): string[] =>
    columns.flatMap((row) => (row[fact] === value ? String(row[0]) : []));
  const names = columns.map(([name]) => String(name));
  const readBy = (sql: string): string[] =>
    names.filter((name) => sql.includes(dialect.identifier(name)) || sql.includes(`"${name}"`));
  return {
    ...structure,
    uniques: indexes.map((index) => ({ ...index, columns: readBy(index.parts.join()) })),
    checks: forRejects ? await checks(session, table, readBy) : [],
    defaulted: namesWhere(2, '1'),
    copyableColumns: namesWhere(3, '1').length === 0 ? namesWhere(1, '0') : undefined,
  };
}

async function uniqueIndexes(session: Queries, table: Required<TableName>): Promise<UniqueIndex[]> {
  const { dialect } = session;
  // MariaDB has no index on an expression, and skips this comment.
  const rows = await session.query(
    `SELECT index_name, column_name, sub_part /*!80013 , expression */ FROM information_schema.statistics
     WHERE ${isOf(dialect, table)} AND non_unique = 0 ORDER BY index_name, seq_in_index`,
  );
  return [...new Set(rows.map(([name]) => String(name)))].map((name) => {
    const own = rows.filter(([index]) => index === name);
    const parts = own.map(([, column, prefix, expression]) => {
      if (!column) return String(expression).replace(/\\(.)/g, '$1');
      return prefix ? `left(${dialect.identifier(column)}, ${prefix})` : dialect.identifier(column);
    });
    return { name, parts, columns: own.flatMap(([, column]) => column ?? []) };
  });
}

export async function foreignKeysAround(session: Queries, tables: Required<TableName>[]): Promise<ForeignKey[]> {
  const { dialect } = session;
  const listed = tables.map(({ schema, name }) => `(${dialect.literal(schema)}, ${dialect.literal(name)})`).join(', ');
  const constraints = await session.query(
    `SELECT constraint_schema, table_name, constraint_name, update_rule, delete_rule FROM information_schema.referential_constraints
     WHERE (constraint_schema, table_name) IN (${listed}) OR (unique_constraint_schema, referenced_table_name) IN (${listed})`,
  );
  const keys: ForeignKey[] = [];
  for (const [childSchema, child, key = null, ...rules] of constraints) {
    const rows = await session.query(
      `SELECT constraint_name, table_schema, table_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
       FROM information_schema.key_column_usage WHERE ${isOf(dialect, { schema: String(childSchema), name: String(child) })}
       AND constraint_name = ${dialect.literal(key)} AND referenced_table_name IS NOT NULL ORDER BY ordinal_position`,
    );
    keys.push(...groupForeignKeys(rows.map((row) => [...row, ...rules])));
  }
  return keys;
}

/**
 * Reads check constraints from the table's definition, since the catalog garbles their non-ASCII
 * text.
 */
async function checks(
  session: Queries,
  table: Required<TableName>,
  readBy: (sql: string) => string[],
): Promise<CheckConstraint[]> {
  const [[, definition] = []] = await session.query(`SHOW CREATE TABLE ${session.dialect.table(table)}`);
  const found = (definition ?? '').matchAll(/^ {2}(?:CONSTRAINT )?[`"](.+?)[`"] (?:.* )?CHECK (\(.*\)),?$/gm);
  return [...found].map(([, name = '', condition = '']) => ({ name, condition, columns: readBy(condition) }));
}
