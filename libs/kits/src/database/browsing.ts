import { fitsPattern, type ListedTable, requireByName, type ScanRequest } from '#model';
import type { DescribedRelation } from './described-relation.js';
import type { Catalog, ReadingSession, SchemaRelation } from './session.js';

const SYSTEM_SCHEMA = /^(information_schema|pg_catalog|pg_toast.*|pg_temp_\d+)$/;

/**
 * Lists tables and views. `schemaPattern` is a schema's name, or a pattern that matches any but the system's schemas.
 */
export async function listTables(session: ReadingSession, schemaPattern?: string): Promise<ListedTable[]> {
  const { catalog } = session;
  const schemas = await schemasFor(catalog, schemaPattern);
  const [defaultSchema] = await catalog.searchPath();
  const relations = schemas.length > 0 ? await relationsIn(session, schemas) : [];
  return relations
    .sort((a, b) => ((a.schema === b.schema ? a.name < b.name : a.schema < b.schema) ? -1 : 1))
    .map((relation) => ({ ...relation, inDefaultSchema: relation.schema === defaultSchema }));
}

async function schemasFor(catalog: Catalog, schemaPattern?: string): Promise<string[]> {
  if (schemaPattern !== undefined && !schemaPattern.includes('*')) {
    const all = (await catalog.schemas()).map((name) => ({ name }));
    return [requireByName('schema', schemaPattern, all).name];
  }
  const reachable = schemaPattern === undefined ? undefined : await catalog.userSchemas?.();
  const schemas = reachable ?? (await catalog.ownSchemas?.()) ?? (await catalog.schemas());
  return schemas.filter((schema) => !SYSTEM_SCHEMA.test(schema) && fitsPattern(schema, schemaPattern ?? '*'));
}

async function relationsIn(session: ReadingSession, schemas: string[]): Promise<SchemaRelation[]> {
  const { catalog, dialect } = session;
  if (catalog.relationsIn) return catalog.relationsIn(schemas);
  if (catalog.relations) {
    const found: SchemaRelation[][] = [];
    for (const schema of schemas) found.push((await catalog.relations(schema)).map((one) => ({ schema, ...one })));
    return found.flat();
  }
  const listed = schemas.map((schema) => dialect.literal(schema));
  const rows = await session.query(
    `SELECT table_schema, table_name, table_type FROM information_schema.tables
     WHERE ${dialect.isAmong('table_schema', listed)} AND table_type <> 'SEQUENCE'`,
  );
  return rows.map(([schema, name, type]) => ({
    schema: String(schema),
    name: String(name),
    kind: type?.includes('VIEW') ? 'view' : 'table',
  }));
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
