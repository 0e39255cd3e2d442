import { isDeepStrictEqual } from 'node:util';
import type { TableName } from '#model';
import type { MysqlSession } from '../session.js';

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
      const source = known ?? { table: parent, deletes: false, columns: new Set<string>() };
      if ((source.deletes || !deletes) && changing.every((name) => source.columns.has(name))) continue;
      source.deletes ||= deletes;
      for (const name of changing) source.columns.add(name);
      if (!known) sources.push(source);
      pending.push(source);
    }
  }
  return sources;
}

async function foreignKeysOf(session: MysqlSession, { schema, name }: Required<TableName>): Promise<ForeignKey[]> {
  const [inSchema, named] = [schema, name].map((text) => session.dialect.literal(text));
  const rules = await session.query(
    `SELECT constraint_name, delete_rule, update_rule FROM information_schema.referential_constraints
     WHERE constraint_schema = ${inSchema} AND table_name = ${named}`,
  );
  if (rules.length === 0) return [];
  const parts = await session.query(
    `SELECT constraint_name, referenced_table_schema, referenced_table_name, LOWER(column_name), LOWER(referenced_column_name)
     FROM information_schema.key_column_usage
     WHERE table_schema = ${inSchema} AND table_name = ${named} AND referenced_table_name IS NOT NULL`,
  );
  return rules.map(([constraint, onDelete, onUpdate]) => {
    const own = parts.filter(([of]) => of === constraint);
    const [, parentSchema, parentName] = own[0] ?? [];
    return {
      columns: own.map(([, , , column]) => String(column)),
      parent: { schema: String(parentSchema), name: String(parentName) },
      parentColumns: own.map(([, , , , column]) => String(column)),
      onDelete: String(onDelete),
      onUpdate: String(onUpdate),
    };
  });
}
