import { isDeepStrictEqual } from 'node:util';
import type { TableName } from '#model';
import type { Row } from '#sql';
import { isOf, isSystemVersioned } from '../catalog.js';
import { unlessDenied } from '../errors.js';
import type { MysqlSession } from '../session.js';

const FOREIGN_KEY =
  /^ {2}CONSTRAINT ([`"])(.+?)\1 FOREIGN KEY .*\)(?: ON DELETE ([A-Z ]+?))?(?: ON UPDATE ([A-Z ]+))?,?$/gm;

/**
 * A table whose changes can cascade to the captured table through foreign keys. MySQL does not log
 * cascaded changes.
 */
export interface CascadeSource {
  table: Required<TableName>;
  /** Whether deleting one of its rows can cascade. */
  deletes: boolean;
  /** The columns whose changes can cascade, in lower case. */
  columns: Set<string>;
  isVersioned: boolean;
}

interface ForeignKey {
  columns: string[];
  parent: Required<TableName>;
  parentColumns: string[];
  onDelete: string;
  onUpdate: string;
}

/**
 * Finds the ancestors from which a change can cascade to the table. The table may be one of them.
 */
export async function cascadeSources(session: MysqlSession, captured: Required<TableName>): Promise<CascadeSource[]> {
  const sources: CascadeSource[] = [];
  // `undefined` stands for the captured table, where any change matters. In an ancestor, only a
  // change that cascades further does.
  const pending: (CascadeSource | undefined)[] = [undefined];
  for (const child of pending) {
    for (const { parent, columns, parentColumns, onDelete, onUpdate } of await foreignKeysOf(
      session,
      child?.table ?? captured,
    )) {
      const keyMatters = !child || columns.some((name) => child.columns.has(name));
      const deletes = onDelete === 'CASCADE' ? !child || child.deletes : onDelete === 'SET NULL' && keyMatters;
      const changing = keyMatters && ['CASCADE', 'SET NULL'].includes(onUpdate) ? parentColumns : [];
      const known = sources.find(({ table }) => isDeepStrictEqual(table, parent));
      const source = known ?? {
        table: parent,
        deletes: false,
        columns: new Set<string>(),
        isVersioned: await isSystemVersioned(session, parent),
      };
      if ((source.deletes || !deletes) && changing.every((name) => source.columns.has(name))) continue;
      source.deletes ||= deletes;
      for (const name of changing) source.columns.add(name);
      if (!known) sources.push(source);
      pending.push(source);
    }
  }
  return sources;
}

async function foreignKeysOf(session: MysqlSession, table: Required<TableName>): Promise<ForeignKey[]> {
  const parts = await session.query(
    `SELECT constraint_name, referenced_table_schema, referenced_table_name, LOWER(column_name), LOWER(referenced_column_name)
     FROM information_schema.key_column_usage WHERE ${isOf(session.dialect, table)} AND referenced_table_name IS NOT NULL`,
  );
  if (parts.length === 0) return [];
  const rules = await (session.dialect.isMariadb ? rulesInDefinition(session, table) : rulesInCatalog(session, table));
  return [...new Set(parts.map(([constraint]) => String(constraint)))].map((constraint) => {
    const own = parts.filter(([of]) => of === constraint);
    const [, parentSchema, parentName] = own[0] ?? [];
    // A rule that the user cannot see is taken to cascade, which costs at most a comparison.
    const [, onDelete, onUpdate] = rules.find(([of]) => of === constraint) ?? [constraint, 'CASCADE', 'CASCADE'];
    return {
      columns: own.map(([, , , column]) => String(column)),
      parent: { schema: String(parentSchema), name: String(parentName) },
      parentColumns: own.map(([, , , , column]) => String(column)),
      onDelete: String(onDelete),
      onUpdate: String(onUpdate),
    };
  });
}

/** Returns the name, the delete rule and the update rule of each foreign key. */
function rulesInCatalog(session: MysqlSession, { schema, name }: Required<TableName>): Promise<Row[]> {
  const [inSchema, named] = [schema, name].map((text) => session.dialect.literal(text));
  return session.query(
    `SELECT constraint_name, delete_rule, update_rule FROM information_schema.referential_constraints
     WHERE constraint_schema = ${inSchema} AND table_name = ${named}`,
  );
}

/** MariaDB's catalog hides the rules from a user who may only SELECT, but the table's definition shows them. */
async function rulesInDefinition(session: MysqlSession, table: Required<TableName>): Promise<Row[]> {
  const rows = await unlessDenied(session.query(`SHOW CREATE TABLE ${session.dialect.table(table)}`));
  return [...(rows?.[0]?.[1] ?? '').matchAll(FOREIGN_KEY)].map(
    ([, quote = '', name = '', onDelete = 'RESTRICT', onUpdate = 'RESTRICT']) => [
      name.replaceAll(quote + quote, quote),
      onDelete,
      onUpdate,
    ],
  );
}
