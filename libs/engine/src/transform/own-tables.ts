import { parseTableName, type SourceDescription, type SourceSelection, type TableName } from '#model';
import type { Connections } from '../connections.js';
import type { PendingTable, PlanDraft } from '../planning/plan-draft.js';

/** The last of a run's own tables that the selection names. */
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

/** Whether it reads a table that an earlier load of the same transaction changes. */
export async function readsPendingTable(selection: SourceSelection, draft: PlanDraft): Promise<boolean> {
  const { connection, query = '' } = selection;
  const pending = draft.pendingTables();
  const inQuery = [...query.matchAll(/(?:\bfrom\b|\bjoin\b|[,.])\s*(?:["`[]([^"`\]]+)|([\p{L}\d_$]+))/giu)];
  return (
    pending.some((one) => one.connection === connection && inQuery.some(([, a, b]) => same(a ?? b, one.table.name))) ||
    (await findSelected(selection, pending, draft.connections)) !== undefined
  );
}

/** As the table will be once it is loaded. */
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
