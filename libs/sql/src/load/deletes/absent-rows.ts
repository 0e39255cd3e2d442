import { type Column, type CursorSpan, type Emptying, MillraceError } from '#model';
import { inSpan, inTextSpan } from '../../read/cursor.js';
import type { LoadContext } from '../load-context.js';
import { attributeTo, type Change, type Check } from '../statement.js';
import { lockBriefly } from '../target-table/table-ddl.js';
import { isChosen } from './chosen-rows.js';
import { closingAbsent, isCurrent } from '../history/versions.js';

/** Empties the target in place. Tables are never swapped, so that views, grants, indexes and triggers stay. */
export function emptyTarget(context: LoadContext): Change[] {
  const { dialect, load, target } = context;
  const { emptying } = load;
  if (!emptying) return [];
  const truncate = emptying.by === 'truncate' ? dialect.truncate(target) : undefined;
  if (truncate !== undefined) {
    const purpose = 'truncated (options.refreshBy: delete waits for no reader)';
    return [...lockBriefly(dialect, load, purpose), { sql: truncate }];
  }
  const scope = emptying.by === 'delete' ? emptying.scope : undefined;
  return [
    {
      sql: dialect.delete(target, 't', isEmptied(context, emptying)),
      counts: 'cleared',
      explain: attributeToScope(scope),
    },
  ];
}

/** Returns a condition on a row of the target: it lies in the part of the table that the load empties. */
export function isEmptied(context: LoadContext, emptying: Emptying): string {
  const { scope, span } = emptying.by === 'delete' ? emptying : {};
  const conditions = [
    ...(scope === undefined ? [] : [context.dialect.userSql.enclose(scope)]),
    ...(span ? replacedBy(context, span) : []),
    ...isChosen(context),
  ];
  return conditions.join(' AND ') || '1 = 1';
}

/** Returns a condition on a row of the target: it is in scope, and the source did not give its key. */
export function isAbsent(context: LoadContext): string {
  const { dialect, load } = context;
  const inScope = load.scope === undefined ? [] : [dialect.userSql.enclose(load.scope)];
  return [...inScope, `NOT ${context.inWork()}`].join(' AND ');
}

function replacedBy(context: LoadContext, { column, ...span }: CursorSpan & { column: Column }): string[] {
  const { dialect } = context;
  const cursor = context.present(column);
  if (column.type.kind === 'text') return inTextSpan(dialect, cursor, column, span);
  return [
    ...inSpan(cursor, span, (text) => dialect.valueLiteral(text, column)),
    // Rows with a non-finite cursor stay, because even an open-ended span does not read them again.
    ...dialect.nonFiniteValues(column.type).map((value) => `${cursor} <> ${dialect.literal(value)}`),
  ];
}

export function refuseAbsentRows(context: LoadContext): Check[] {
  const { dialect, load, target } = context;
  const { refusesAbsent, rules } = load;
  if (refusesAbsent === undefined) return [];
  const absent = [isAbsent(context), ...(rules.ifAbsent === 'close' ? [isCurrent(context)] : [])].join(' AND ');
  const sql = dialect.anyRowOf(`SELECT 1 FROM ${target} t WHERE ${absent}`);
  return [{ sql, toError: () => new MillraceError('source_changed', refusesAbsent) }];
}

/**
 * Flags or closes the target's rows whose keys the source did not give. Deleting such rows is done in `deletions.ts`.
 */
export function markAbsentRows(context: LoadContext): Change[] {
  const { load } = context;
  const absent = isAbsent(context);
  const statement = (sql: string): Change[] => [{ sql, counts: 'deleted', explain: attributeToScope(load.scope) }];
  switch (load.rules.ifAbsent) {
    case 'keep':
    case 'delete':
      return [];
    case 'close':
      return statement(context.updateTarget(closingAbsent(context), `${isCurrent(context)} AND ${absent}`));
    case 'flag': {
      const { changeType } = load.managedColumns;
      const flags = [...context.own('deleted', "'Y'"), ...context.own('changeType', "'D'")];
      const live = changeType ? context.dialect.differs(context.present(changeType), "'D'") : flagIsNot(context, 'Y');
      return statement(context.updateTarget(flags, `${live} AND ${absent}`));
    }
  }
}

export function flagIsNot(context: LoadContext, value: 'Y' | 'N'): string {
  const { deleted } = context.load.managedColumns;
  return deleted ? context.dialect.differs(context.present(deleted), `'${value}'`) : '1 = 0';
}

export function attributeToScope(scope: string | undefined): Change['explain'] {
  return scope === undefined ? undefined : attributeTo('with target.scope');
}
