import { findByName, MillraceError, requireByName, showTableName, suggestion, type TableName } from '#model';
import type { Catalog } from './session.js';
import { refusePublicSynonym, resolveSynonym, type SynonymCatalog } from './synonyms.js';

const named = (names: string[]): { name: string }[] => names.map((name) => ({ name }));

export async function findSourceTable(catalog: SynonymCatalog, table: TableName): Promise<Required<TableName>> {
  const schemas =
    table.schema === undefined
      ? await catalog.searchPath()
      : [requireByName('schema', table.schema, named(await catalog.schemas())).name];
  // An exact name in the first schema wins, and needs no list of all tables.
  const [first] = schemas;
  if (first !== undefined && (await catalog.tables(first, [table.name])).includes(table.name)) {
    return { schema: first, name: table.name };
  }
  const tables: Required<TableName>[] = [];
  for (const schema of schemas) tables.push(...(await catalog.tables(schema)).map((name) => ({ schema, name })));
  const withPublic = table.schema === undefined ? [...schemas, ...(catalog.publicSchemas ?? [])] : schemas;
  const found = findByName(table.name, tables) ?? (await resolveSynonym(catalog, withPublic, table.name));
  if (found) return found;
  const hint = suggestion(
    table.name,
    tables.map(({ name }) => name),
  );
  const mayBeHidden =
    first !== undefined &&
    (await catalog.requireWholeList?.(first).then(
      () => false,
      () => true,
    ));
  const doubt = mayBeHidden ? ', or the login lacks SELECT on it' : '';
  throw new MillraceError('not_found', `table "${showTableName(table)}" does not exist${doubt}${hint}`);
}

export async function locationOf(catalog: Catalog, table: TableName): Promise<string> {
  return `${await catalog.location()} ${showTableName(table)}`;
}

/** Resolves a target's name. The parts that already exist get the letter case that they have in the target. */
export async function resolveTargetTable(catalog: Catalog, table: TableName): Promise<Required<TableName>> {
  const schema =
    table.schema === undefined
      ? (await catalog.searchPath())[0]
      : (findByName(table.schema, named(await catalog.schemas()))?.name ?? table.schema);
  if (schema === undefined) {
    throw new MillraceError('invalid_config', 'the connection has no default schema; set target.schema');
  }
  const likely = await catalog.tables(schema, [table.name]);
  const existing = findByName(table.name, named(likely.includes(table.name) ? likely : await catalog.tables(schema)));
  if (existing) return { schema, name: existing.name };
  const base = await resolveSynonym(catalog, [schema], table.name);
  if (!base && table.schema === undefined) await refusePublicSynonym(catalog, { schema, name: table.name });
  return base ?? { schema, name: table.name };
}

/** Asserts that a name has its schema, as every name does after `inspect`. */
export function qualified(table: TableName): Required<TableName> {
  return table as Required<TableName>;
}
