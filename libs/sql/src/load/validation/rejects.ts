import {
  addedColumn,
  type ColumnType,
  MillraceError,
  REJECT_KINDS,
  type RejectKind,
  showRejects,
  SHOWN_REJECTS,
  showValue,
  type TableName,
  TEXT,
} from '#model';
import type { Dialect } from '../../dialect.js';
import { hasStatus, type LoadContext, PENDING } from '../load-context.js';
import { templateStatements } from '../user-sql/load-templates.js';
import { attributeTo, type Change, type LoadStatement } from '../statement.js';

export const REJECT_COLUMNS = {
  run_id: { kind: 'text', length: 36 },
  mapping: TEXT,
  rejected_at: { kind: 'timestamptz', precision: 6 },
  kind: { kind: 'text', length: 20 },
  reason: TEXT,
  column_name: TEXT,
  row_values: TEXT,
} satisfies Record<string, ColumnType>;

export interface RejectCause {
  kind: RejectKind;
  reason: string;
  column?: string;
}

const REJECTED = hasStatus(...REJECT_KINDS);

export function createRejectsTable(dialect: Dialect, table: TableName): string {
  const columns = Object.entries(REJECT_COLUMNS).map(([name, type]) => dialect.storedAs(addedColumn(name, type)));
  return dialect.createTable(dialect.table(table), columns, null);
}

/** Marks rows as rejected. They stay in the work table, so that their keys never count as absent. */
export function reject(
  context: LoadContext,
  { kind, reason, column }: RejectCause,
  where: string,
  picked?: string,
): Change {
  const { dialect } = context;
  const notes = {
    note_verdict: `'${kind}'`,
    note_reason: dialect.literal(reason),
    note_column: dialect.literal(column ?? null),
  };
  return { sql: context.updateWork(notes, `${PENDING} AND ${where}`, picked) };
}

/**
 * Rejects rows that have NULL in a required column or that fail one of the user's checks. Without `rejects`, such a
 * NULL fails the run.
 */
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
        toError: ([name]) => {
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
      return { ...statement, explain: attributeTo(`check "${name}"`) };
    }),
  ];
}

/** Counts the rejected rows, fails the run if they are too many, and stores them. */
export function recordRejects(context: LoadContext): LoadStatement[] {
  const { dialect, load, facts, fromWork } = context;
  const tally: LoadStatement = { sql: `SELECT count(*) ${fromWork} WHERE ${REJECTED}`, tallies: 'rejected' };
  if (!load.rejects) return load.rules.ifExists === 'reject' || load.rules.ifNotExists === 'reject' ? [tally] : [];
  const { table, log = [...REJECT_KINDS] } = load.rejects;
  const rejectedAt = dialect.valueLiteral(facts.instant, dialect.storedAs(addedColumn('', REJECT_COLUMNS.rejected_at)));
  const run = `${dialect.literal(facts.runId)}, ${dialect.literal(load.stateKey.mapping)}, ${rejectedAt}`;
  const insert = dialect.insertInto(dialect.table(table), Object.keys(REJECT_COLUMNS));
  const store = `${insert} SELECT ${run}, w.note_verdict, w.note_reason, w.note_column, ${rowValues(context)} ${fromWork} WHERE ${hasStatus(...log)}`;
  const stores = load.templates?.reject
    ? storeByTemplate(context, table, hasStatus(...log))
    : [{ sql: store, explain: attributeTo('the rejects table') }];
  return [tally, ...refuseTooMany(context), ...(log.length > 0 ? stores : [])];
}

function rowValues(context: LoadContext): string {
  const asJson = context.dialect.jsonObject(
    context.values.map(({ value, target }) => [target.name, context.textOf(value, target)]),
  );
  return `coalesce(w.note_values, ${asJson})`;
}

function storeByTemplate(context: LoadContext, table: TableName, logged: string): Change[] {
  const { dialect, values, fromWork } = context;
  const named = values.map(({ value, target }) => `${value} AS ${dialect.identifier(target.name)}`);
  const why = 'w.note_verdict AS reject_kind, w.note_reason AS reject_reason, w.note_column AS reject_column';
  const workTable = `(SELECT ${named.join(', ')}, ${why} ${fromWork} WHERE ${logged})`;
  return templateStatements(context, 'reject', { workTable, rejectsTable: dialect.table(table) });
}

function refuseTooMany(context: LoadContext): LoadStatement[] {
  const { dialect, load, fromWork, rowId } = context;
  const { max, maxPercent } = load.rejects ?? {};
  const read = `(SELECT count(*) ${fromWork} WHERE ${PENDING} OR NOT ${hasStatus('repeated')})`;
  const limits = [
    ...(max === undefined ? [] : [{ setting: `max (${max})`, exceeded: `> ${max}` }]),
    ...(maxPercent === undefined
      ? []
      : [{ setting: `maxPercent (${maxPercent})`, exceeded: `* 100 > ${maxPercent} * ${read}` }]),
  ];
  const count = `(SELECT count(*) ${fromWork} WHERE ${REJECTED})`;
  const details = `w.note_reason AS reason, w.note_column AS column_name, ${rowValues(context)} AS row_values`;
  // A check returns only one row, so the first few rejected rows are joined side by side.
  const aliases = Array.from({ length: SHOWN_REJECTS }, (_, offset) => `r${offset}`);
  const first = aliases.map((alias, offset) => {
    const nth = `(SELECT ${details} ${fromWork} WHERE ${REJECTED} ${dialect.window({ orderBy: rowId, limit: 1, offset })}) ${alias}`;
    return offset === 0 ? nth : `LEFT JOIN ${nth} ON 1 = 1`;
  });
  const shown = aliases.map((alias) => `${alias}.reason, ${alias}.column_name, ${alias}.row_values`);
  return limits.map(({ setting, exceeded }) => ({
    sql: `SELECT ${count}, ${shown.join(', ')} FROM ${first.join(' ')} WHERE ${count} ${exceeded}`,
    toError: ([total, ...fields]) => {
      const rejects = aliases.flatMap((_, index) => {
        const [reason, column = null, values = null] = fields.slice(3 * index);
        return reason ? [{ reason, column, values }] : [];
      });
      return new MillraceError(
        'too_many_rejects',
        `rejected rows: ${total}, which is more than rejects.${setting}; ${showRejects(rejects, load.key.columns)}`,
      );
    },
  }));
}
