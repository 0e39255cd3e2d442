import { type Connections, listTables } from '#engine';
import {
  fitsPattern,
  type ListedTable,
  MillraceError,
  showTableName,
  suggestion,
  tablesMatching,
  withTargetTable,
  type WrittenMapping,
} from '#model';
import { COPY_MAPPING, type CopyChoices } from './copy-request.js';
import type { LocatedEnd } from './locate-end.js';

export interface ChosenTables {
  /** The copy's mapping, still without its load. */
  mapping: WrittenMapping;
  tables: ListedTable[];
  /** The views that the patterns match, and whose rows are not copied. */
  views: ListedTable[];
}

export interface Ends {
  source: LocatedEnd;
  target: LocatedEnd;
}

/**
 * Decides which tables are copied, and where each goes. The tables keep the names of their mappings, and so their
 * states, whichever of them a line chooses.
 */
export async function chooseTables(request: CopyChoices, ends: Ends, connections: Connections): Promise<ChosenTables> {
  const isFolder = connections.isFolder(ends.source.name);
  const table = isFolder ? (ends.source.table ?? '*') : await patternOf(request, ends, connections);
  if (isFolder && request.schemas) throw refusal('--schema needs a database as the source');
  const all = table.includes('*')
    ? await listTables(ends.source.name, connections, isFolder || table === '*' ? undefined : table.slice(0, -2))
    : [{ name: table, kind: 'table', inDefaultSchema: true } satisfies ListedTable];
  const listed = all.filter(({ name, inDefaultSchema }) =>
    isFolder ? fitsPattern(name, table) : table !== '*' || inDefaultSchema,
  );
  if (!isFolder && table === '*' && all.length > 0 && listed.length === 0) {
    throw refusal("the source's URL names no database; add one to it, or give --schema");
  }
  if (!request.tables) await requireWholeList(request, ends, connections);
  const include = includeOf(request, table, listed);
  const excluded = (request.exclude ?? []).flatMap((pattern) => {
    const found = tablesMatching(pattern, listed);
    if (found.length === 0) throw refusal(`--exclude: the source has no table that matches "${pattern}"`);
    return found;
  });
  const included = include ? [...new Set(include.flatMap((pattern) => tablesMatching(pattern, listed)))] : listed;
  const matching = included.filter((one) => !excluded.includes(one));
  // A view is copied as a table only if it is named.
  const named = new Set(include?.flatMap((pattern) => (pattern.endsWith('*') ? [] : tablesMatching(pattern, listed))));
  const views = matching.filter((one) => one.kind === 'view' && !named.has(one));
  // A copy into another schema of its own database must not copy its copies.
  const isInPlace = JSON.stringify(ends.source.connection) === JSON.stringify(ends.target.connection);
  const ownSchema = isInPlace && table === '*.*' ? request.targetSchema : undefined;
  const tables = matching.filter((one) => !views.includes(one) && (!ownSchema || one.schema !== ownSchema));
  const [first] = tables;
  if (!first) throw refusal(`the source has no ${isFolder ? 'files to copy' : 'tables that this login can see'}`);

  const targetTable = targetTableOf(request, ends.target);
  if (targetTable !== undefined && !targetTable.includes('{table}') && tables.length > 1) {
    const names = tables.slice(0, 10).map(showTableName).join(', ') + (tables.length > 10 ? ', …' : '');
    throw refusal(
      `the target takes one table, but the source has ${tables.length} (${names}); choose one with --table`,
    );
  }
  const target = { connection: ends.target.name, schema: request.targetSchema };
  if (!table.includes('*') || (targetTable !== undefined && !targetTable.includes('{table}'))) {
    const source = { connection: ends.source.name, schema: first.schema, table: first.name, file: ends.source.file };
    const name = (targetTable ?? '{table}').replaceAll('{table}', () => first.name);
    const mapping = {
      name: request.name ?? COPY_MAPPING,
      source,
      target: withTargetTable(target, { schema: target.schema, name }),
    };
    return { mapping, tables, views: [] };
  }
  const takesViews = tables.some(({ kind }) => kind === 'view');
  const exclude = [
    ...(request.exclude ?? []),
    ...(takesViews ? views.map(showTableName) : []),
    ...(ownSchema ? [`${ownSchema}.*`] : []),
  ];
  const source = { connection: ends.source.name, table, include, exclude: exclude.length > 0 ? exclude : undefined };
  const mapping = {
    name: request.name ?? COPY_MAPPING,
    source: { ...source, views: isFolder ? undefined : takesViews },
    target: { ...target, table: targetTable, ...(table === '*.*' && !target.schema && schemasOf(ends, request)) },
  };
  return { mapping, tables, views };
}

async function patternOf({ schemas = [] }: CopyChoices, { source }: Ends, connections: Connections): Promise<string> {
  if (source.connector.location?.isOneSchema && schemas.length <= 1) return [...schemas, '*'].join('.');
  if (connections.runsSql(source.name)) return '*.*';
  return (await listTables(source.name, connections)).some(({ schema }) => schema !== undefined) ? '*.*' : '*';
}

async function requireWholeList({ schemas }: CopyChoices, ends: Ends, connections: Connections): Promise<void> {
  for (const schema of schemas?.filter((name) => !name.includes('*')) ?? [undefined]) {
    await connections
      .withSource(ends.source.name, async (source) => source.requireWholeList?.(schema))
      .catch((thrown: unknown) => {
        const { code, message } = MillraceError.from(thrown);
        if (code !== 'permission_denied') throw thrown;
        throw new MillraceError(
          code,
          `${message}, since it cannot see the tables that it may not read; or name the tables with --table`,
        );
      });
  }
}

/** Returns the patterns for `source.include`. Fails if one of the flags matches nothing. */
function includeOf({ schemas, tables }: CopyChoices, table: string, listed: ListedTable[]): string[] | undefined {
  const within = table === '*.*' ? schemas : undefined;
  const known = [...new Set(listed.flatMap(({ schema }) => schema ?? []))];
  for (const schema of within ?? []) {
    if (known.some((name) => fitsPattern(name, schema))) continue;
    throw refusal(`--schema: the source has no schema "${schema}" with tables${suggestion(schema, known)}`);
  }
  if (!tables) return within?.map((schema) => `${schema}.*`);
  const inSchemas = listed.filter(({ schema = '' }) => within?.some((wanted) => fitsPattern(schema, wanted)) ?? true);
  return tables.flatMap((pattern) => {
    const found = tablesMatching(pattern, inSchemas);
    if (found.length === 0) {
      const hint = suggestion(
        pattern,
        inSchemas.flatMap((one) => [one.name, showTableName(one)]),
      );
      throw refusal(`--table: the source has no table that matches "${pattern}"${hint}`);
    }
    if (table !== '*.*') return pattern;
    // As in SQL, a plain name means the table of the default schema, if that has one.
    const own = found.filter(({ inDefaultSchema }) => inDefaultSchema);
    if (!pattern.includes('*')) return (own.length > 0 ? own : found).map(showTableName);
    return within && !pattern.includes('.') ? within.map((schema) => `${schema}.${pattern}`) : pattern;
  });
}

function targetTableOf({ targetTable }: CopyChoices, { table }: LocatedEnd): string | undefined {
  if (table !== undefined && table !== '*' && targetTable !== undefined) {
    throw refusal('--target-table cannot go with a target that names its file');
  }
  return table === undefined || table === '*' ? targetTable : table.replace('*', '{table}');
}

/** Says where the tables of each schema go, when the source has schemas and no flag names one for the target. */
function schemasOf({ source, target }: Ends, { schemas = [] }: CopyChoices): Partial<WrittenMapping['target']> {
  if (target.connector.location?.isOneSchema) return schemas.length === 1 ? {} : { otherSchemas: 'prefix' };
  const keepsNames = source.connector === target.connector || source.connector.location?.isOneSchema;
  return keepsNames ? { schema: '{schema}' } : { otherSchemas: 'keep' };
}

function refusal(message: string): MillraceError {
  return new MillraceError('invalid_config', message);
}
