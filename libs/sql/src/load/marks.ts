import type { StateKey } from '#model';
import type { Bookkeeping } from '../bookkeeping.js';
import { contentsOf, copiesIn, markOf, passOverEditedRows } from './edited-rows.js';
import { type LoadContext, PENDING } from './load-context.js';
import { passOverPresentRows } from './present-rows.js';
import type { Change, LoadStatement } from './statement.js';
import { WorkTable } from './work-table.js';

/**
 * Rows above the floor are read again by later runs. Each run records their marks, and passes over the rows whose
 * marks an earlier one recorded. Identical rows are counted: of three found after two were delivered, one is loaded.
 */
export function passOverRepeats(context: LoadContext): LoadStatement[] {
  const { dialect, bookkeeping, load, work } = context;
  const landed = load.inputs.find((input) => input.landed?.recordsMarks);
  const marked = landed ? new WorkTable(dialect, bookkeeping, load, landed) : work;
  return [
    ...passOverMarkedRows(context),
    ...passOverEditedRows(context, marked),
    ...forgetMarks(context, marked),
    ...recordMarks(context, marked),
    ...passOverPresentRows(context),
  ];
}

function passOverMarkedRows(context: LoadContext): Change[] {
  const { dialect, bookkeeping, load, work, fromWork } = context;
  const repeat = markOf(context, work, 'repeat');
  if (!repeat) return [];
  const nth = work.columnFor('copy')?.sql ?? dialect.rowNumber(repeat);
  const counted = `SELECT ${context.rowId} AS row_id, ${repeat} AS mark, ${nth} AS nth ${fromWork} WHERE ${repeat} IS NOT NULL`;
  const delivered = wasDelivered(bookkeeping, load.stateKey, 'picked.mark', 'picked.nth');
  return [{ sql: context.judge('repeated', `${PENDING} AND ${delivered}`, counted), counts: 'repeated' }];
}

/** The count of a `tie` must fall when a row goes, or the next new row with that cursor would pass for an edit. */
function forgetMarks(context: LoadContext, work: WorkTable): Change[] {
  const { bookkeeping, load } = context;
  const all = `DELETE FROM ${bookkeeping.table('_millrace_seen')} WHERE ${bookkeeping.keyIs(load.stateKey)}`;
  if (load.oldMarks === 'drop') return [{ sql: all }];
  const [tie, record] = [markOf(context, work, 'tie'), markOf(context, work, 'record')];
  if (!tie || !record) return [];
  const found = `row_hash IN (SELECT ${tie} FROM ${work.name} w WHERE ${record} IS NOT NULL)`;
  return [{ sql: `${all} AND ${load.oldMarks === 'recount' ? 'row_count < 0' : found}` }];
}

function recordMarks(context: LoadContext, work: WorkTable): Change[] {
  const { bookkeeping, load } = context;
  const record = markOf(context, work, 'record');
  if (!record) return [];
  const insert = (found: string, mayExist = load.oldMarks !== 'drop'): Change => {
    const isNew = `NOT ${wasDelivered(bookkeeping, load.stateKey, 'found.mark', 'found.copies')}`;
    return {
      sql: `INSERT INTO ${bookkeeping.table('_millrace_seen')} SELECT ${bookkeeping.keyValues(load.stateKey)}, mark, copies FROM (${found}) found${mayExist ? ` WHERE ${isNew}` : ''}`,
    };
  };
  const groups = (mark: string, sign = ''): string =>
    `SELECT mark, ${sign}sum(copies) AS copies FROM (${contentsOf(work, mark, record)}) c GROUP BY mark`;
  const [identity, tie] = [markOf(context, work, 'identity'), markOf(context, work, 'tie')];
  return [
    insert(
      `SELECT ${record} AS mark, ${copiesIn(work)} AS copies FROM ${work.name} w WHERE ${record} IS NOT NULL GROUP BY ${record}`,
    ),
    ...(identity ? [insert(groups(identity))] : []),
    ...(tie ? [insert(groups(tie, '-'), false)] : []),
  ];
}

/** Whether earlier runs have delivered at least `count` rows with this mark. */
export function wasDelivered(
  bookkeeping: Bookkeeping,
  key: StateKey,
  mark: string,
  count: string,
  operator = '>=',
): string {
  const seen = bookkeeping.table('_millrace_seen');
  return `EXISTS (SELECT 1 FROM ${seen} WHERE ${bookkeeping.keyIs(key)} AND row_hash = ${mark} AND row_count ${operator} ${count})`;
}
