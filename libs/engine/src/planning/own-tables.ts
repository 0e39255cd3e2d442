import {
  type Mapping,
  MillraceError,
  parseTableName,
  showTableName,
  type SourceDescription,
  type SourceSelection,
  type TableName,
  type TargetInspection,
} from '#model';
import type { Connections } from '../connections.js';
import type { PendingTable, PlanDraft } from './plan-draft.js';

/** Finds the table that the selection names among the run's own tables. If several match, it returns the last. */
export async function findSelected<T extends { connection: string; table: TableName }>(
  { connection, table, schema }: SourceSelection,
  own: T[],
  connections: Connections,
): Promise<T | undefined> {
  if (table === undefined) return undefined;
  const written = parseTableName(table, schema);
  const alike = own.filter((one) => one.connection === connection && same(one.table.name, written.name));
  if (alike.length === 0 || !connections.runsSql(connection)) return alike.at(-1);
  // Only the database knows which schema a bare name means.
  const meant = await connections.withTarget(connection, (target) => target.inspect(written), 'read');
  return alike.findLast(({ table: { schema, name } }) =>
    meant.columns ? schema === meant.table.schema && name === meant.table.name : same(schema, meant.table.schema),
  );
}

/**
 * Whether the selection reads a table that an earlier load of the same transaction changes, directly or through a view.
 */
export async function readsPendingTable(selection: SourceSelection, draft: PlanDraft): Promise<boolean> {
  const { connection, query = '', filter = '' } = selection;
  const { connections } = draft;
  const pending = draft.pendingTables().filter((one) => one.connection === connection);
  if (pending.length === 0) return false;
  const sql = /\bselect\b/i.test(filter) ? `${query} ${filter}` : query;
  const named = [...sql.matchAll(/(?:\bfrom\b|\bjoin\b|[,.])\s*(?:["`[]([^"`\]]+)|([\p{L}\d_$]+))/giu)];
  const reads = async (tables: { connection: string; table: TableName }[]): Promise<boolean> =>
    tables.some(({ table }) => named.some(([, quoted, bare]) => same(quoted ?? bare, table.name))) ||
    (await findSelected(selection, tables, connections)) !== undefined;
  if (await reads(pending)) return true;
  if (!connections.runsSql(connection)) return false;
  const views: TableName[] = [];
  await connections.withTarget(
    connection,
    async (target) => {
      for (const { table } of pending) views.push(...((await target.viewsOver?.(table)) ?? []));
    },
    'read',
  );
  return reads(views.map((table) => ({ connection, table })));
}

/** Refuses a source that is also one of the targets. `field` is the setting in which a transformation names it. */
export function refuseOwnSource(
  { name }: Mapping,
  { location }: SourceDescription,
  targets: TargetInspection[],
  field?: string,
): void {
  const target = targets.find((one) => location !== undefined && one.location === location);
  if (!target) return;
  throw new MillraceError(
    'invalid_config',
    field === undefined
      ? `table ${showTableName(target.table)} is also the target of "${name}"; set another target.table`
      : `${field}: it is also the target of "${name}", which only an exists test may be`,
  );
}

/**
 * Refuses to read, through another connection, a table that an earlier load changes, since that would give its old
 * rows.
 */
export function refusePendingElsewhere(
  { connection }: SourceSelection,
  { location }: SourceDescription,
  draft: PlanDraft,
): void {
  const pending = draft.pendingTables().find((one) => location !== undefined && one.location === location);
  if (!pending || pending.connection === connection) return;
  throw new MillraceError(
    'invalid_config',
    `an earlier mapping of the atomic workflow loads ${showTableName(pending.table)}, and its new rows can be seen only in that ` +
      `transaction; read it through connection "${pending.connection}" instead of "${connection}"`,
  );
}

/** Describes a pending table as it will be once it is loaded. */
export async function describePending(
  { connection, table, columns, newPrimaryKey }: PendingTable,
  connections: Connections,
): Promise<SourceDescription> {
  const selection = { connection, schema: table.schema, table: table.name };
  const primaryKey =
    newPrimaryKey ?? (await connections.withSource(connection, (source) => source.describe(selection))).primaryKey;
  return { identity: '', table, columns, primaryKey, constraints: {} };
}

function same(a: string | undefined, b: string | undefined): boolean {
  return a?.toLowerCase() === b?.toLowerCase();
}
