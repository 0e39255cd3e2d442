import { showTableName } from '#model';
import { removals } from '../deletes/removals.js';
import { type LoadContext, type LoadedValue, PENDING } from '../load-context.js';
import { isLive } from '../repeats/present-rows.js';
import type { LoadStatement } from '../statement.js';
import { type ForeignKey, refersToItself } from '../target-structure.js';
import { updatedColumns } from '../writes/update-columns.js';
import { keepsOldKey, movesToOtherValues, refersToKey, watchesKeyChanges } from './key-changes.js';
import { setPostponedColumns } from './postponed-keys.js';
import { refuseIfReferenced } from './referenced-refresh.js';

// A change feed gives only the rows that have changed. The source still has the others as the target has them, and no
// statement of the run would undo what a foreign key's action does to them.

/** Fails if the load removes a key that an unread row of a table which is loaded later refers to. */
export function protectUnreadChildrenOfKeys(context: LoadContext): LoadStatement[] {
  return [...(context.facts.laterChildren ?? [])].flatMap(([key, loads]) =>
    (refersToKey(context, key) ? loads : []).flatMap((child) =>
      removals(context).map(({ where, onlyIf }) => ({
        when: onlyIf,
        statements: refuseIfUnread(context, key, child, where, orphanAdvice(key)),
      })),
    ),
  );
}

/** Fails if the load changes or removes a value outside its key that an unread row of a loaded table refers to. */
export function protectUnreadChildrenOfValues(context: LoadContext): LoadStatement[] {
  const { children = [], laterChildren = [] } = context.facts;
  const own = actingOwnReferences(context).map((key): [ForeignKey, LoadContext[]] => [key, [context]]);
  return [...children, ...laterChildren, ...own].flatMap(([key, loads]) =>
    (refersToKey(context, key) ? [] : loads).flatMap((child) => {
      const advice =
        `the source of ${showTableName(key.child)} has not changed those rows, but the foreign key would; if they now belong to other parents, ` +
        `use "millrace state reset" on mapping "${child.load.stateKey.mapping}", so that the next run writes all its rows after the parents, ` +
        'and otherwise mend them in the source';
      const changed = key.actsOnUpdate ? changedReferencedColumns(context, key) : [];
      const updates = context.inWork(PENDING, context.anyDiffers(changed));
      return [
        ...(changed.length > 0 ? refuseIfUnread(context, key, child, updates, advice) : []),
        ...removals(context).map(({ where, onlyIf }) => ({
          when: onlyIf,
          statements: refuseIfUnread(context, key, child, `${where} AND ${affectsChildren(context, key)}`, advice),
        })),
      ];
    }),
  );
}

/** Writes the table's references to itself again, since an ON UPDATE action changes them after the load's update. */
export function restoreOwnReferences(context: LoadContext): LoadStatement[] {
  const columns = actingOwnReferences(context).flatMap((key) => context.loaded(key.columns));
  const names = updatedColumns(context)
    .filter((column) => columns.includes(column))
    .map(({ target }) => target.name);
  return setPostponedColumns(context.with({ postponed: names }));
}

function actingOwnReferences(context: LoadContext): ForeignKey[] {
  return context.facts.structure.referrers.filter(
    (key) => refersToItself(key) && key.actsOnUpdate && changedReferencedColumns(context, key).length > 0,
  );
}

/** Returns the columns outside the load's key that the foreign key refers to and that the load updates. */
export function changedReferencedColumns(context: LoadContext, { parentColumns }: ForeignKey): LoadedValue[] {
  if (context.load.rules.ifExists !== 'update') return [];
  return updatedColumns(context).filter(
    (column) => !context.key.includes(column) && parentColumns.includes(column.target.name),
  );
}

export function orphanAdvice({ child }: ForeignKey): string {
  return `the source of ${showTableName(child)} still has those rows, which the foreign key would delete or change; mend them there, or load their parents too`;
}

/** Returns a condition on a row that the load removes: its children would be deleted or end with other values. */
function affectsChildren(context: LoadContext, key: ForeignKey): string {
  const acts = key.actsOnDelete || key.actsOnUpdate;
  // The placeholder that a removed row gets would set its children to NULL, even if only its key has changed.
  if (!watchesKeyChanges(context) || (key.actsOnUpdate && !key.cascadesUpdates)) return acts ? '1 = 1' : '1 = 0';
  const moves = movesToOtherValues(context, context.loaded(key.parentColumns));
  return acts ? `(${moves} OR NOT ${keepsOldKey(context)})` : moves;
}

function refuseIfUnread(
  context: LoadContext,
  key: ForeignKey,
  child: LoadContext,
  where: string,
  advice: string,
): LoadStatement[] {
  const { dialect, facts, fromWork, load, work } = child;
  const unread = [load.scope === undefined ? '1 = 1' : dialect.userSql.enclose(load.scope), ...isLive(child)];
  if (!facts.isComplete) {
    const change = work.columnFor('change')?.sql;
    if (!change || !load.rules.ifDeleted) return [];
    unread.push(`NOT EXISTS (SELECT 1 ${fromWork} WHERE ${change} = 'T')`, `NOT ${child.inWork()}`);
  }
  return refuseIfReferenced(context, [key], where, advice, unread.join(' AND '), 'change or delete');
}
