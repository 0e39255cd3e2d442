import type { StateKey } from '#model';
import type { Bookkeeping } from '../bookkeeping.js';
import { type LoadContext, PENDING } from './load-context.js';
import { passOverPresentRows } from './present-rows.js';
import type { Change, LoadStatement } from './statement.js';
import { WorkTable } from './work-table.js';

/**
 * Rows above the floor are read again by later runs. Each run records their marks, and passes over the rows whose
 * marks an earlier one recorded. Identical rows are counted: of three found after two were delivered, one is loaded.
 */
export function passOverRepeats(context: LoadContext): LoadStatement[] {
  const { dialect, bookkeeping, load, work, fromWork } = context;
  const [repeat, identity] = [markOf(context, work, 'repeat'), markOf(context, work, 'identity')];
  const passOver = (mark: string, count: string): Change => {
    const counted = `SELECT ${context.rowId} AS row_id, ${mark} AS mark, ${count} AS nth ${fromWork} WHERE ${repeat} IS NOT NULL`;
    const delivered = wasDelivered(bookkeeping, load.stateKey, 'picked.mark', 'picked.nth');
    return { sql: context.judge('repeated', `${PENDING} AND ${delivered}`, counted), counts: 'repeated' };
  };
  const forget = `DELETE FROM ${bookkeeping.table('_millrace_seen')} WHERE ${bookkeeping.keyIs(load.stateKey)}`;
  return [
    ...(repeat ? [passOver(repeat, work.columnFor('copy')?.sql ?? dialect.rowNumber(repeat))] : []),
    ...(repeat && identity ? [passOver(identity, `count(*) OVER (PARTITION BY ${identity})`)] : []),
    ...(load.oldMarks === 'drop' ? [{ sql: forget }] : []),
    ...recordMarks(context),
    ...passOverPresentRows(context),
  ];
}

function recordMarks(context: LoadContext): Change[] {
  const { dialect, bookkeeping, load } = context;
  const landed = load.inputs.find((input) => input.landed?.recordsMarks);
  const work = landed ? new WorkTable(dialect, bookkeeping, load, landed) : context.work;
  const [record, identity] = [markOf(context, work, 'record'), markOf(context, work, 'identity')];
  if (!record) return [];
  const insert = (mark: string, copies: string): Change => {
    const found = `SELECT ${mark} AS mark, ${copies} AS copies FROM ${work.name} w WHERE ${record} IS NOT NULL GROUP BY ${mark}`;
    const isNew = `NOT ${wasDelivered(bookkeeping, load.stateKey, 'found.mark', 'found.copies')}`;
    return {
      sql: `INSERT INTO ${bookkeeping.table('_millrace_seen')} SELECT ${bookkeeping.keyValues(load.stateKey)}, mark, copies FROM (${found}) found${load.oldMarks === 'keep' ? ` WHERE ${isNew}` : ''}`,
    };
  };
  const copy = work.columnFor('copy')?.sql;
  return [
    insert(record, copy === undefined ? 'count(*)' : `max(${copy})`),
    ...(identity ? [insert(identity, 'count(*)')] : []),
  ];
}

function markOf({ dialect }: LoadContext, work: WorkTable, role: 'repeat' | 'record' | 'identity'): string | undefined {
  const mark = work.columnFor(role);
  return mark && dialect.comparable(mark.sql, mark.column);
}

/** Whether earlier runs have delivered at least `count` rows with this mark. */
export function wasDelivered(bookkeeping: Bookkeeping, key: StateKey, mark: string, count: string): string {
  const seen = bookkeeping.table('_millrace_seen');
  return `EXISTS (SELECT 1 FROM ${seen} WHERE ${bookkeeping.keyIs(key)} AND row_hash = ${mark} AND row_count >= ${count})`;
}
