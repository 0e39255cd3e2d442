import { ambiguousEdit, hasPreciseCursor } from '#model';
import { type LoadContext, PENDING } from '../load-context.js';
import type { LoadStatement } from '../statement.js';
import type { WorkTable } from '../work-table.js';

type HashRole = 'repeat' | 'record' | 'identity' | 'tie';

export function hashOf({ dialect }: LoadContext, work: WorkTable, role: HashRole): string | undefined {
  const hash = work.columnFor(role);
  return hash && dialect.comparable(hash.sql, hash.column);
}

/** Returns how many source rows a group with one row hash stands for. A join may repeat each of those rows. */
export function copiesIn(work: WorkTable): string {
  const copy = work.columnFor('copy')?.sql;
  return copy === undefined ? 'count(*)' : `max(${copy})`;
}

/** Returns a query that counts, for each `hash_value`, the `copies` of each distinct `content`. */
export function contentsOf(work: WorkTable, hash: string, content: string): string {
  const hashed = `${content} IS NOT NULL AND ${hash} IS NOT NULL`;
  return `SELECT ${hash} AS hash_value, ${content} AS content, ${copiesIn(work)} AS copies FROM ${work.name} w WHERE ${hashed} GROUP BY ${hash}, ${content}`;
}

/**
 * Skips rows that are edits of delivered ones. In a source with no primary key, an edited row has a new row hash. Among
 * the rows that share an identity, or failing that a cursor value, the counts show whether the unknown ones are edits
 * or new rows. If they could be either, the load fails.
 */
export function skipEditedRows(context: LoadContext, work: WorkTable): LoadStatement[] {
  const { dialect, bookkeeping, load } = context;
  const [repeat, tie] = [hashOf(context, work, 'repeat'), hashOf(context, work, 'tie')];
  const group = tie ?? hashOf(context, work, 'identity');
  if (!repeat || !group) return [];
  // The two sides are sorted together, because stale statistics on the recorded hashes would make a join quadratic.
  const both = `SELECT hash_value, content, copies, 0 AS recorded FROM (${contentsOf(work, group, repeat)}) c UNION ALL SELECT row_hash, row_hash, 0, abs(row_count) FROM ${bookkeeping.table('_millrace_seen')} WHERE ${bookkeeping.keyIs(load.stateKey)}`;
  const matched = `SELECT hash_value, copies, recorded, max(recorded) OVER (PARTITION BY content) AS known FROM (${both}) both_sides`;
  const totals = `SELECT hash_value, sum(copies) AS copies, sum(CASE WHEN known < copies THEN known ELSE copies END) AS known_copies, max(recorded) AS delivered FROM (${matched}) m GROUP BY hash_value`;
  const changed = `FROM (${totals}) g WHERE g.known_copies < g.copies AND g.known_copies < g.delivered`;
  const sameCount = `g.copies = g.delivered${hasPreciseCursor(work.input) ? '' : ' AND g.copies = 1'}`;
  const isEdited = tie ? sameCount : 'g.copies <= g.delivered';
  const refusal = { sql: dialect.anyRowOf(`SELECT 1 ${changed} AND NOT (${isEdited})`), toError: ambiguousEdit };
  // The query over a landed table leaves its edited rows out by itself.
  if (work.input.landed) return [refusal];
  const picked = `SELECT DISTINCT ${context.rowId} AS row_id FROM ${work.name} w JOIN (SELECT g.hash_value ${changed}) edited ON edited.hash_value = ${group}`;
  return [refusal, { sql: context.setStatus('repeated', PENDING, picked), counts: 'repeated' }];
}
