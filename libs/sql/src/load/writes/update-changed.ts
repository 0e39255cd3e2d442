import { MillraceError } from '#model';
import { flagIsNot } from '../deletes/absent-rows.js';
import { type Assignment, type LoadContext, type LoadedValue, PENDING } from '../load-context.js';
import type { LoadStatement } from '../statement.js';
import { allowingSwaps } from './unique-swaps.js';
import { updateColumns, updatedColumns } from './update-columns.js';

export interface RowChanges {
  columns: LoadedValue[];
  flags: Assignment[];
  /** Returns a condition that a row must be written, because one of these columns differs or its key returns. */
  changed: (some: LoadedValue[]) => string;
}

/** Returns what an update sets in a row of the target, and when. */
export function changesToRows(context: LoadContext): RowChanges {
  const { deleted, changeType } = context.load.managedColumns;
  const flags = context.own('deleted', "'N'");
  const returning = deleted ? [flagIsNot(context, 'N')] : [];
  if (changeType) {
    // A key that returns is inserted again, whatever its values.
    const wasDeleted = `${context.present(changeType)} = 'D'`;
    flags.push(...context.own('changeType', `CASE WHEN ${wasDeleted} THEN 'I' ELSE 'U' END`));
    returning.push(wasDeleted);
  }
  const changed = (some: LoadedValue[]): string => `(${[context.anyDiffers(some), ...returning].join(' OR ')})`;
  return { columns: updatedColumns(context).filter(({ target }) => !target.isFixed), flags, changed };
}

/**
 * Updates the rows that differ, and does not write the others. With `allowsSwaps`, rows may take each other's unique
 * values.
 */
export function updateChanged(context: LoadContext, allowsSwaps: boolean): LoadStatement[] {
  const { columns, flags, changed } = changesToRows(context);
  const update = updateColumns(context, columns, [PENDING, changed(columns)], { flags, counts: 'updated' });
  const rewritten = columns.filter((column) => context.key.includes(column));
  return [
    ...refuseChangesToFixed(context),
    ...rewriteReferencedKey(context, rewritten, changed(columns.filter((column) => !rewritten.includes(column)))),
    ...(allowsSwaps ? allowingSwaps(context, update, columns, flags) : update),
  ];
}

/** A column that no update may set is left out of it, so its values must be equal already. */
function refuseChangesToFixed(context: LoadContext): LoadStatement[] {
  const { dialect, fromWork, target } = context;
  const fixed = updatedColumns(context).filter((column) => column.target.isFixed);
  return fixed.map((column) => ({
    sql: dialect.anyRowOf(
      `SELECT 1 ${fromWork} JOIN ${target} t ON ${context.keysMatch()} WHERE ${PENDING} AND ${context.anyDiffers([column])}`,
    ),
    toError: () =>
      new MillraceError(
        'bad_value',
        `column "${column.target.name}" cannot be updated, and a row has another value in the source; to keep the target's, give the column update: false`,
      ),
  }));
}

/**
 * Rewrites a referenced key with foreign keys switched off. MySQL treats a change from `bob` to `BOB` as a new key, and
 * refuses it or sets the children's column to NULL, although they still find their parent under the collation.
 */
function rewriteReferencedKey(
  context: LoadContext,
  rewritten: LoadedValue[],
  changesOtherwise: string,
): LoadStatement[] {
  const { dialect, facts } = context;
  const isInTheWay = facts.structure.referrers.some(
    ({ cascadesUpdates, parentColumns }) =>
      !cascadesUpdates && context.loaded(parentColumns).some((column) => rewritten.includes(column)),
  );
  if (!isInTheWay || !dialect.ignoringForeignKeys) return [];
  const rewrite = (...conditions: string[]): string =>
    dialect.ignoringForeignKeys?.(
      context.updateFromWork(rewritten, PENDING, context.anyDiffers(rewritten), ...conditions),
    ) ?? '';
  // The load's later update counts the rows in which more than the key changes.
  return [
    { sql: rewrite(`CASE WHEN ${changesOtherwise} THEN 1 ELSE 0 END = 0`), counts: 'updated' },
    { sql: rewrite() },
  ];
}
