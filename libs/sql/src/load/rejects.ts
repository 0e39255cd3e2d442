import {
  addedColumn,
  type ColumnType,
  MillraceError,
  REJECT_KINDS,
  type RejectKind,
  showValue,
  type TableName,
  TEXT,
} from '#model';
import type { Dialect } from '../dialect.js';
import { judged, type LoadContext, PENDING } from './load-context.js';
import { templateStatements } from './load-templates.js';
import { blame, type Change, type LoadStatement } from './statement.js';

export const REJECT_COLUMNS = {
  run_id: { kind: 'text', length: 36 },
  mapping: TEXT,
  rejected_at: { kind: 'timestamptz', precision: 6 },
  kind: { kind: 'text', length: 20 },
  reason: TEXT,
  column_name: TEXT,
  row_values: TEXT,
} satisfies Record<string, ColumnType>;

interface Why {
  kind: RejectKind;
  reason: string;
  column?: string;
}

const REJECTED = judged(...REJECT_KINDS);

export function createRejectsTable(dialect: Dialect, table: TableName): string {
  const columns = Object.entries(REJECT_COLUMNS).map(([name, type]) => dialect.storedAs(addedColumn(name, type)));
  return dialect.createTable(dialect.table(table), columns, null);
}

/** Rejected rows stay in the work table, so that their keys never count as absent. */
export function reject(context: LoadContext, { kind, reason, column }: Why, where: string, picked?: string): Change {
  const { dialect } = context;
  const notes = {
    note_verdict: `'${kind}'`,
    note_reason: dialect.literal(reason),
    note_column: dialect.literal(column ?? null),
  };
  return { sql: context.note(notes, `${PENDING} AND ${where}`, picked) };
}

/** NULLs in required columns, and the user's checks. */
export function rejectInvalidRows(context: LoadContext): LoadStatement[] {
  const { dialect, load, values, fromWork } = context;
  const required = values.filter((column) => column.required && column.mayBeNull);
  // A change feed's delete has only its key.
  const change = context.work.columnFor('change')?.sql;
  const hasValues = change ? ` AND ${change} <> 'D'` : '';
  if (!load.rejects) {
    if (required.length === 0) return [];
    const nulls = required.map(({ value }) => `${value} IS NULL`);
    const first = required.map(({ target }, index) => `WHEN ${nulls[index]} THEN ${dialect.literal(target.name)}`);
    return [
      {
        sql: dialect.anyRowOf(
          `SELECT CASE ${first.join(' ')} END ${fromWork} WHERE ${PENDING}${hasValues} AND (${nulls.join(' OR ')})`,
        ),
        fault: ([name]) => {
          const notNull = required.some(({ target }) => target.name === name && !target.nullable);
          const reason = notNull ? ', since the target has it NOT NULL or in its primary key' : '';
          return new MillraceError(
            'bad_value',
            `column "${name}": the value ${showValue(null)} is not allowed${reason}`,
          );
        },
      },
    ];
  }
  const named = values.map(({ value, target }) => `${value} AS ${dialect.identifier(target.name)}`).join(', ');
  const rows = `(SELECT ${context.rowId} AS millrace_row, ${named} ${fromWork} WHERE ${PENDING}${hasValues}) checked`;
  return [
    ...required.map(({ target, value }) =>
      reject(
        context,
        { kind: 'null_value', reason: 'the value NULL is not allowed', column: target.name },
        `${value} IS NULL${hasValues}`,
      ),
    ),
    ...(load.rejects.checks ?? []).map(({ name, condition }) => {
      const failing = `SELECT DISTINCT millrace_row AS row_id FROM ${rows} WHERE NOT ${dialect.userSql.enclose(condition)}`;
      const statement = reject(context, { kind: 'check', reason: `check "${name}" failed` }, '1 = 1', failing);
      return { ...statement, explain: blame(`check "${name}"`) };
    }),
  ];
}

/** Counts the rejected rows, fails the run if they are too many, and stores them. */
export function settleRejects(context: LoadContext): LoadStatement[] {
  const { dialect, load, facts, fromWork } = context;
  const tally: LoadStatement = { sql: `SELECT count(*) ${fromWork} WHERE ${REJECTED}`, tallies: 'rejected' };
  if (!load.rejects) return load.rules.ifExists === 'reject' || load.rules.ifNotExists === 'reject' ? [tally] : [];
  const { table, log = [...REJECT_KINDS] } = load.rejects;
  const asJson = dialect.jsonObject(
    context.values.map(({ value, target }) => [target.name, context.textOf(value, target)]),
  );
  const rejectedAt = dialect.valueLiteral(facts.instant, dialect.storedAs(addedColumn('', REJECT_COLUMNS.rejected_at)));
  const run = `${dialect.literal(facts.runId)}, ${dialect.literal(load.stateKey.mapping)}, ${rejectedAt}`;
  const insert = dialect.insertInto(dialect.table(table), Object.keys(REJECT_COLUMNS));
  const store = `${insert} SELECT ${run}, w.note_verdict, w.note_reason, w.note_column, coalesce(w.note_values, ${asJson}) ${fromWork} WHERE ${judged(...log)}`;
  const stores = load.templates?.reject
    ? storeByTemplate(context, table, judged(...log))
    : [{ sql: store, explain: blame('the rejects table') }];
  return [tally, ...refuseTooMany(context), ...(log.length > 0 ? stores : [])];
}

function storeByTemplate(context: LoadContext, table: TableName, logged: string): Change[] {
  const { dialect, values, fromWork } = context;
  const named = values.map(({ value, target }) => `${value} AS ${dialect.identifier(target.name)}`);
  const why = 'w.note_verdict AS reject_kind, w.note_reason AS reject_reason, w.note_column AS reject_column';
  const workTable = `(SELECT ${named.join(', ')}, ${why} ${fromWork} WHERE ${logged})`;
  return templateStatements(context, 'reject', { workTable, rejectsTable: dialect.table(table) });
}

function refuseTooMany({ dialect, load, fromWork }: LoadContext): LoadStatement[] {
  const { max, maxPercent } = load.rejects ?? {};
  const read = `(SELECT count(*) ${fromWork} WHERE ${PENDING} OR NOT ${judged('repeated')})`;
  const limits = [
    ...(max === undefined ? [] : [{ setting: `max (${max})`, exceeded: `> ${max}` }]),
    ...(maxPercent === undefined
      ? []
      : [{ setting: `maxPercent (${maxPercent})`, exceeded: `* 100 > ${maxPercent} * ${read}` }]),
  ];
  return limits.map(({ setting, exceeded }) => {
    const count = `(SELECT count(*) ${fromWork} WHERE ${REJECTED})`;
    return {
      sql: dialect.anyRowOf(
        `SELECT ${count}, w.note_column, w.note_reason ${fromWork} WHERE ${REJECTED} AND ${count} ${exceeded}`,
      ),
      fault: ([rows, column, reason]) =>
        new MillraceError(
          'too_many_rejects',
          `rejected rows: ${rows}, which is more than rejects.${setting}; for one of them: ${column ? `column "${column}": ` : ''}${reason}`,
        ),
    };
  });
}
