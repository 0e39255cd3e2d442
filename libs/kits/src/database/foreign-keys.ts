import type { ForeignKey, Row } from '#sql';

const CHANGES_CHILDREN = /^(CASCADE|SET)/;

/**
 * Builds foreign keys from rows that each describe one of their columns. A row has the key's name; the child's schema,
 * table and column; the parent's schema, table and column; and the standard names of the update and delete rules.
 */
export function groupForeignKeys(rows: Row[]): ForeignKey[] {
  const keys = new Map<string, ForeignKey>();
  for (const row of rows) {
    const [
      name = '',
      schema,
      table = '',
      column = '',
      parentSchema,
      parent = '',
      parentColumn = '',
      onUpdate = '',
      onDelete = '',
    ] = row.map(String);
    const id = JSON.stringify([schema, table, name]);
    const key = keys.get(id) ?? {
      name,
      child: { schema, name: table },
      columns: [],
      parent: { schema: parentSchema, name: parent },
      parentColumns: [],
      cascadesUpdates: onUpdate === 'CASCADE',
      actsOnUpdate: CHANGES_CHILDREN.test(onUpdate),
      actsOnDelete: CHANGES_CHILDREN.test(onDelete),
    };
    key.columns.push(column);
    key.parentColumns.push(parentColumn);
    keys.set(id, key);
  }
  return [...keys.values()];
}
