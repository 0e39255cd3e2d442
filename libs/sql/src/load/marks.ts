import type { StateKey } from '#model';
import type { Bookkeeping } from '../bookkeeping.js';
import type { LoadContext } from './load-context.js';
import { passOverPresentRows } from './present-rows.js';
import type { Change } from './statement.js';
import { WorkTable } from './work-table.js';

/**
 * Rows above the floor are read again by later runs. Each run records their marks, and passes over the rows whose
 * marks an earlier one recorded. Identical rows are counted: of three found after two were delivered, one is loaded.
 */
export function passOverRepeats(context: LoadContext): Change[] {
  const { dialect, bookkeeping, load, fromWork } = context;
  const seen = bookkeeping.table('_millrace_seen');
  const ofState = bookkeeping.keyIs(load.stateKey);
  const deliveredAtLeast = (hash: string, count: string): string =>
    wasDelivered(bookkeeping, load.stateKey, hash, count);
  const markFor = (role: 'repeat' | 'record', work: WorkTable): string | undefined => {
    const mark = work.columnFor(role);
    return mark && dialect.comparable(mark.sql, mark.column);
  };
  const statements: Change[] = [];

  const copy = context.work.columnFor('copy')?.sql;
  const repeat = markFor('repeat', context.work);
  if (repeat) {
    const numbered = `SELECT ${context.rowId} AS row_id, ${repeat} AS mark, ${copy ?? dialect.rowNumber(repeat)} AS nth ${fromWork} WHERE ${repeat} IS NOT NULL`;
    statements.push({
      sql: context.judge('repeated', deliveredAtLeast('picked.mark', 'picked.nth'), numbered),
      counts: 'repeated',
    });
  }
  if (load.oldMarks === 'drop') statements.push({ sql: `DELETE FROM ${seen} WHERE ${ofState}` });
  const landed = load.inputs.find((input) => input.landed?.recordsMarks);
  const marked = landed ? new WorkTable(dialect, bookkeeping, load, landed) : context.work;
  const record = markFor('record', marked);
  if (record) {
    const copies = copy === undefined ? 'count(*)' : `max(${copy})`;
    const found = `SELECT ${record} AS mark, ${copies} AS copies FROM ${marked.name} w WHERE ${record} IS NOT NULL GROUP BY ${record}`;
    const fresh = load.oldMarks === 'keep' ? ` WHERE NOT ${deliveredAtLeast('found.mark', 'found.copies')}` : '';
    statements.push({
      sql: `INSERT INTO ${seen} SELECT ${bookkeeping.keyValues(load.stateKey)}, mark, copies FROM (${found}) found${fresh}`,
    });
  }
  return [...statements, ...passOverPresentRows(context)];
}

/** Whether earlier runs have delivered at least `count` rows with this mark. */
export function wasDelivered(bookkeeping: Bookkeeping, key: StateKey, mark: string, count: string): string {
  const seen = bookkeeping.table('_millrace_seen');
  return `EXISTS (SELECT 1 FROM ${seen} WHERE ${bookkeeping.keyIs(key)} AND row_hash = ${mark} AND row_count >= ${count})`;
}
