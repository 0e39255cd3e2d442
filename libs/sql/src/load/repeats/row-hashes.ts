import type { StateKey } from '#model';
import type { Bookkeeping } from '../../bookkeeping.js';
import { contentsOf, copiesIn, hashOf, skipEditedRows } from './edited-rows.js';
import { type LoadContext, PENDING } from '../load-context.js';
import { skipPresentRows } from './present-rows.js';
import type { Change, LoadStatement } from '../statement.js';
import { WorkTable } from '../work-table.js';

/**
 * Rows above the floor are read again by later runs. Each run records their row hashes, and skips the rows whose
 * row hashes an earlier one recorded. Identical rows are counted: of three found after two were delivered, one is loaded.
 */
export function skipRepeats(context: LoadContext): LoadStatement[] {
  const { dialect, bookkeeping, load, work } = context;
  const landed = load.inputs.find((input) => input.landed?.recordsHashes);
  const hashed = landed ? new WorkTable(dialect, bookkeeping, load, landed) : work;
  return [
    ...skipRecordedRows(context),
    ...skipEditedRows(context, hashed),
    ...forgetHashes(context, hashed),
    ...recordHashes(context, hashed),
    ...skipPresentRows(context),
  ];
}

function skipRecordedRows(context: LoadContext): Change[] {
  const { dialect, bookkeeping, load, work, fromWork } = context;
  const repeat = hashOf(context, work, 'repeat');
  if (!repeat) return [];
  const nth = work.columnFor('copy')?.sql ?? dialect.rowNumber(repeat);
  const counted = `SELECT ${context.rowId} AS row_id, ${repeat} AS hash_value, ${nth} AS nth ${fromWork} WHERE ${repeat} IS NOT NULL`;
  const delivered = wasDelivered(bookkeeping, load.stateKey, 'picked.hash_value', 'picked.nth');
  return [{ sql: context.setStatus('repeated', `${PENDING} AND ${delivered}`, counted), counts: 'repeated' }];
}

/**
 * Deletes outdated row hashes. The count of a `tie` must fall when a row is deleted, or the next new row with that
 * cursor would be taken for an edit.
 */
function forgetHashes(context: LoadContext, work: WorkTable): Change[] {
  const { bookkeeping, load } = context;
  const all = `DELETE FROM ${bookkeeping.table('_millrace_seen')} WHERE ${bookkeeping.keyIs(load.stateKey)}`;
  if (load.oldHashes === 'drop') return [{ sql: all }];
  const [tie, record] = [hashOf(context, work, 'tie'), hashOf(context, work, 'record')];
  if (!tie || !record) return [];
  const found = `row_hash IN (SELECT ${tie} FROM ${work.name} w WHERE ${record} IS NOT NULL)`;
  return [{ sql: `${all} AND ${load.oldHashes === 'recount' ? 'row_count < 0' : found}` }];
}

function recordHashes(context: LoadContext, work: WorkTable): Change[] {
  const { bookkeeping, load } = context;
  const record = hashOf(context, work, 'record');
  if (!record) return [];
  const insert = (found: string, mayExist = load.oldHashes !== 'drop'): Change => {
    const isNew = `NOT ${wasDelivered(bookkeeping, load.stateKey, 'found.hash_value', 'found.copies')}`;
    return {
      sql: `INSERT INTO ${bookkeeping.table('_millrace_seen')} SELECT ${bookkeeping.keyValues(load.stateKey)}, hash_value, copies FROM (${found}) found${mayExist ? ` WHERE ${isNew}` : ''}`,
    };
  };
  const groups = (hash: string, sign = ''): string =>
    `SELECT hash_value, ${sign}sum(copies) AS copies FROM (${contentsOf(work, hash, record)}) c GROUP BY hash_value`;
  const [identity, tie] = [hashOf(context, work, 'identity'), hashOf(context, work, 'tie')];
  return [
    insert(
      `SELECT ${record} AS hash_value, ${copiesIn(work)} AS copies FROM ${work.name} w WHERE ${record} IS NOT NULL GROUP BY ${record}`,
    ),
    ...(identity ? [insert(groups(identity))] : []),
    ...(tie ? [insert(groups(tie, '-'), false)] : []),
  ];
}

/** Whether earlier runs have delivered at least `count` rows with this row hash. */
export function wasDelivered(
  bookkeeping: Bookkeeping,
  key: StateKey,
  hash: string,
  count: string,
  operator = '>=',
): string {
  const seen = bookkeeping.table('_millrace_seen');
  return `EXISTS (SELECT 1 FROM ${seen} WHERE ${bookkeeping.keyIs(key)} AND row_hash = ${hash} AND row_count ${operator} ${count})`;
}
