import { type ListedTable, requireByName, type ScanRequest } from '#model';
import type { DescribedRelation } from './described-relation.js';
import type { ReadingSession } from './session.js';

const SYSTEM_SCHEMA = /^(information_schema|pg_catalog|pg_toast.*|pg_temp_\d+)$/;

export async function listTables(session: ReadingSession, wanted?: string): Promise<ListedTable[]> {
  const { catalog } = session;
  const all = await catalog.schemas();
  const schemas =
    wanted === undefined
      ? ((await catalog.ownSchemas?.()) ?? all).filter((schema) => !SYSTEM_SCHEMA.test(schema))
      : [
          requireByName(
            'schema',
            wanted,
            all.map((name) => ({ name })),
          ).name,
        ];
  const [defaultSchema] = await catalog.searchPath();
  const tables: ListedTable[] = [];
  for (const schema of schemas.sort()) {
    const relations = await (catalog.relations?.(schema) ?? standardRelations(session, schema));
    for (const relation of relations.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      tables.push({ schema, ...relation, inDefaultSchema: schema === defaultSchema });
    }
  }
  return tables;
}

async function standardRelations(
  session: ReadingSession,
  schema: string,
): Promise<Pick<ListedTable, 'name' | 'kind'>[]> {
  const rows = await session.query(
    `SELECT table_name, table_type FROM information_schema.tables
     WHERE table_schema = ${session.dialect.literal(schema)} AND table_type <> 'SEQUENCE'`,
  );
  return rows.map(([name, type]) => ({ name: String(name), kind: type?.includes('VIEW') ? 'view' : 'table' }));
}

export function scanRows(
  session: ReadingSession,
  { relation, columns }: DescribedRelation,
  { only, descending, limit }: ScanRequest,
): AsyncIterable<Uint8Array> {
  const { dialect } = session;
  const clauses = [relation.from()];
  if (only) {
    const column = requireByName('column', only.column, columns);
    clauses.push(`AND ${dialect.sameKey(dialect.identifier(column.name), dialect.literal(only.text), column)}`);
  }
  const orderBy = descending === undefined ? undefined : `${dialect.identifier(descending)} DESC`;
  clauses.push(dialect.window({ orderBy, limit }));
  return session.copyOut({
    columns: columns.map((column) => ({ expression: dialect.identifier(column.name), column })),
    from: clauses.join(' '),
    format: 'csv',
    snapshot: null,
  });
}
