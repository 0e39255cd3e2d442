import { findByName, MillraceError, showTableName, type TableName } from '#model';
import type { Row } from '#sql';
import type { Catalog } from './session.js';

export interface Synonym {
  name: string;
  /** The table that the synonym stands for, or null if that is in another database. */
  base: Required<TableName> | null;
}

/** What the catalogue of a database with synonyms adds. */
export interface SynonymCatalog extends Catalog {
  /** The schema's synonyms of this name, in any letter case. */
  synonyms?(schema: string, name: string): Promise<Synonym[]>;
  /** The schemas whose synonyms are used for an unqualified name that is not on the search path. */
  readonly publicSchemas?: string[];
}

/** Chains are limited because Oracle lets synonyms refer to each other, even in a circle. */
const LONGEST_CHAIN = 10;

/**
 * Builds a synonym from a row of its name, its table's schema and name, and a value that is set if the table is in
 * another database.
 */
export function synonymOf([name, schema, table, elsewhere]: Row): Synonym {
  return { name: String(name), base: elsewhere ? null : { schema: String(schema), name: String(table) } };
}

/** The table that a synonym in one of these schemas stands for. Undefined if there is no such synonym. */
export async function resolveSynonym(
  catalog: SynonymCatalog,
  schemas: string[],
  name: string,
): Promise<Required<TableName> | undefined> {
  let synonym = await findSynonym(catalog, schemas, name);
  for (let step = 0; synonym && step < LONGEST_CHAIN; step++) {
    const { base } = synonym;
    if (!base) {
      throw new MillraceError(
        'invalid_config',
        `"${name}" is a synonym for a table of another database; connect to that database, or read it with a "query"`,
      );
    }
    const table = findByName(
      base.name,
      (await catalog.tables(base.schema)).map((found) => ({ name: found })),
    );
    if (table) return { schema: base.schema, name: table.name };
    synonym = await findSynonym(catalog, [base.schema], base.name);
    if (!synonym) {
      throw new MillraceError('not_found', `"${name}" is a synonym for ${showTableName(base)}, which does not exist`);
    }
  }
  return undefined;
}

/**
 * Refuses a target whose name is a public synonym. A new table would hide the synonym from its owner's programs, and
 * the table behind it may be anybody's.
 */
export async function refusePublicSynonym(
  catalog: SynonymCatalog,
  { schema, name }: Required<TableName>,
): Promise<void> {
  const synonym = await findSynonym(catalog, catalog.publicSchemas ?? [], name);
  if (!synonym) return;
  const base = synonym.base ? showTableName(synonym.base) : 'a table of another database';
  throw new MillraceError(
    'invalid_config',
    `"${name}" is a public synonym for ${base}; name that table with its schema to load into it, ` +
      `or set target.schema to ${schema} to create a new table that hides the synonym`,
  );
}

async function findSynonym(catalog: SynonymCatalog, schemas: string[], name: string): Promise<Synonym | undefined> {
  for (const schema of schemas) {
    const found = findByName(name, (await catalog.synonyms?.(schema, name)) ?? []);
    if (found) return found;
  }
  return undefined;
}
