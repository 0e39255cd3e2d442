import { isDeepStrictEqual } from 'node:util';
import type { TableName } from '#model';
import type { MysqlSession } from '../session.js';

/** A table whose changes can reach the followed one through foreign keys. MySQL does not log the rows that those change. */
export interface CascadeSource {
  table: Required<TableName>;
  /** Whether deleting one of its rows can. */
  deletes: boolean;
  /** The columns whose change can, in lower case. */
  columns: Set<string>;
}

interface ForeignKey {
  columns: string[];
  parent: Required<TableName>;
  parentColumns: string[];
  onDelete: string;
  onUpdate: string;
}

/** The table's parents, their parents and so on, as far as a change can cascade from them. It may be among them itself. */
export async function cascadeSources(session: MysqlSession, captured: Required<TableName>): Promise<CascadeSource[]> {
  const sources: CascadeSource[] = [];
  // Any change of the followed table matters. Of another, only one that cascades further.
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
