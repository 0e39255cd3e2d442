import { destinationsOf, type Mapping, MillraceError, rejectsTableOf, type Target, targetTableOf } from '#model';
import { REJECT_COLUMNS } from '#sql';
import type { Fields } from '#staging';
import type { Connections } from '../connections.js';
import { scanBatches } from './browse.js';

export type RejectedRow = Record<keyof typeof REJECT_COLUMNS, string | null>;

export const REJECT_FIELDS = Object.keys(REJECT_COLUMNS) as (keyof RejectedRow)[];

type Consume = (rows: RejectedRow[]) => Promise<void>;

/** Hands the mapping's rejected rows to `consume`, for each target newest first, and a batch at a time. */
export async function readRejects(
  mapping: Mapping,
  connections: Connections,
  limit: number | undefined,
  consume: Consume,
  runId?: string,
): Promise<void> {
  const all = destinationsOf(mapping);
  const storing = all.filter(({ rejects }) => rejects);
  // Several targets may share a rejects table, which is then read once.
  const byTable = storing.map(
    (one) => [JSON.stringify([one.target.connection, rejectsTableOf(one, targetTableOf(one))]), one] as const,
  );
  let left = limit;
  const counting: Consume = (rows) => {
    if (left !== undefined) left -= rows.length;
    return consume(rows);
  };
  for (const destination of storing.length > 0 ? new Map(byTable).values() : all.slice(0, 1)) {
    if (left !== 0) await readOfTarget(destination, connections, left, counting, runId);
  }
}

async function readOfTarget(
  mapping: Mapping,
  connections: Connections,
  limit: number | undefined,
  consume: Consume,
  runId?: string,
): Promise<void> {
  const { connection } = mapping.target;
  const { table: loaded } = await connections.inspectTarget(mapping);
  const keptAside = async (target: Target): Promise<boolean> => {
    let left = limit ?? Infinity;
    for await (const row of target.rejects?.({ table: loaded, mapping: mapping.name }) ?? []) {
      if (runId !== undefined && row.run_id !== runId) continue;
      if (left-- === 0) break;
      await consume([row]);
    }
    return target.rejects !== undefined;
  };
  if (await connections.withTarget(connection, keptAside, 'read')) return;
  const wanted = rejectsTableOf(connections.withNameCase(mapping), loaded);
  const { table, columns } = await connections.withTarget(connection, (target) => target.inspect(wanted), 'read');
  if (!columns) {
    if (mapping.rejects) return;
    throw new MillraceError('invalid_config', `mapping "${mapping.name}" has no "rejects", so it sets no rows aside`);
  }
  await connections.withSource(connection, async (source) => {
    const selection = { connection, schema: table.schema, table: table.name };
    const names = (await source.describe(selection)).columns.map(({ name }) => name);
    const rowOf = (fields: Fields): RejectedRow =>
      Object.fromEntries(REJECT_FIELDS.map((field) => [field, fields[names.indexOf(field)] ?? null])) as RejectedRow;
    // Other mappings may share the rejects table, so its rows are filtered.
    const only = runId === undefined ? { column: 'mapping', text: mapping.name } : { column: 'run_id', text: runId };
    for await (const batch of scanBatches(source, { selection, only, descending: 'rejected_at', limit })) {
      await consume(batch.map(rowOf));
    }
  });
}
