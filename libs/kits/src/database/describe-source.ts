import {
  itemAt,
  MillraceError,
  parseTableName,
  parseTypeName,
  requireByName,
  showTableName,
  type SourceSelection,
} from '#model';
import { compileQuery, type Dialect, Relation, volatileColumns } from '#sql';
import type { DescribedRelation, Operand } from './described-relation.js';
import type { ReadingSession, TableKeys } from './session.js';
import { findSourceTable, locationOf } from './table-names.js';

export async function describeRelation(
  session: ReadingSession,
  selection: SourceSelection,
): Promise<DescribedRelation> {
  const { catalog, dialect } = session;
  const { composed, filter, alias } = selection;
  const query = composed ? compileQuery(dialect, composed) : (selection.query ?? '');
  const table =
    selection.table === undefined
      ? null
      : await findSourceTable(catalog, parseTableName(selection.table, selection.schema));
  const access = table ? await catalog.access?.(table) : undefined;
  // A partitioned table has no rows of its own, and is always read with its partitions.
  const ownRowsOnly = access?.isInherited && selection.ownRowsOnly;
  const origin = table ? { table: dialect.rowsOf(table, ownRowsOnly) } : { query };
  if (selection.needsEveryRow) await session.refuseHiddenRows?.(true);
  // The table is locked first, so that the types read below cannot change while the read is planned.
  await session.pin?.(new Relation(dialect.userSql, origin, { filter, alias }).from());
  const keys: TableKeys = table
    ? await catalog.keys(table, ownRowsOnly)
    : { primaryKey: [], indexed: [], constraints: {} };
  const unreadable = access?.unreadable ?? [];
  // A key that the login may not select can neither order rows nor tell them apart.
  if (keys.primaryKey.some((name) => unreadable.includes(name))) keys.primaryKey = [];
  const slice = sliceOf(dialect, selection, keys.primaryKey);
  const relation = new Relation(dialect.userSql, origin, { filter, slice, alias });
  const columns = table ? await catalog.tableColumns(table) : await catalog.queryColumns(`SELECT * ${relation.from()}`);
  if (!columns?.length) throw new MillraceError('invalid_config', 'the source has no columns');
  const twice = columns.find(({ name }, index) => columns.findIndex((other) => other.name === name) < index);
  if (twice) throw new MillraceError('invalid_config', `the query has two columns "${twice.name}"; rename one`);
  const identity = `${await catalog.identity()} ${table ? showTableName(table) : dialect.userSql.enclose(query)}`;
  const location = table ? await locationOf(catalog, table) : undefined;
  const tableVersion =
    table && selection.use?.incremental
      ? { columns: columns.map(({ name }) => ({ name })), ...(await catalog.tableVersion?.(table)) }
      : undefined;
  return {
    identity,
    location,
    relation,
    table,
    isInherited: access?.isInherited,
    ownRowsOnly,
    divisibleBytes: access?.divisibleBytes,
    isSmall: access?.isSmall,
    columns,
    unreadable,
    tableVersion,
    volatile: volatileColumns(
      dialect.userSql,
      selection.query ?? '',
      columns.map(({ name }) => name),
    ),
    sliced: slice !== undefined,
    ...keys,
  };
}

function sliceOf(dialect: Dialect, { limit, offset }: SourceSelection, primaryKey: string[]): string | undefined {
  if (limit === undefined && offset === undefined) return undefined;
  const orderBy = primaryKey.length > 0 ? dialect.identifiers(primaryKey) : undefined;
  return dialect.window({ orderBy, limit, offset });
}

export async function describeOperand(
  { catalog, dialect }: ReadingSession,
  { relation, columns }: DescribedRelation,
  what: string,
  { column: name, expression = '' }: { column?: string; expression?: string },
): Promise<Operand> {
  if (name !== undefined) {
    const column = requireByName(`${what} column`, name, columns);
    return { sql: dialect.identifier(column.name), column };
  }
  const sql = dialect.userSql.enclose(expression);
  const described = await catalog.queryColumns(`SELECT ${sql} ${relation.from()}`).catch((error: unknown) => {
    throw MillraceError.from(error).at(`${what} expression`);
  });
  return { sql, column: { ...itemAt(described, 0), name: sql } };
}

/** Finds how the database spells a type, or returns undefined if it has none of that name. */
export async function spellTypeByCast(
  { catalog, dialect }: ReadingSession,
  { relation, columns }: DescribedRelation,
  typeName: string,
): Promise<string | undefined> {
  const written = parseTypeName(typeName);
  if (columns.some(({ native }) => parseTypeName(native.name).base === written.base)) return typeName;
  try {
    const { native } = itemAt(
      await catalog.queryColumns(`SELECT CAST(NULL AS ${typeName}) AS v ${relation.from()}`),
      0,
    );
    // The sizes that a database fills in by itself would keep the rule from matching the type's other sizes.
    const addsSizes = written.sizes.length === 0 && parseTypeName(native.name).sizes.length > 0;
    return addsSizes ? typeName : native.name;
  } catch (error) {
    if (MillraceError.from(error).code === 'connection_failed') throw error;
    // Some types cannot be cast to, or only with a length.
    return dialect.declaredAs('v', typeName).type.kind === 'other' ? undefined : typeName;
  }
}
