import { itemAt } from '#model';
import type { Removal } from './deleted-rows.js';
import {
  ifKeysChanged,
  keepsOldKey,
  moveChildren,
  unlessKeysChanged,
  watchesKeyChanges,
} from '../foreign-keys/key-changes.js';
import { hasStatus, type LoadContext, PENDING } from '../load-context.js';
import { contestedIndexes, freeUniqueValues } from '../writes/placeholders.js';
import { detachRows, mayBeCleared } from '../foreign-keys/postponed-keys.js';
import { isLive } from '../repeats/present-rows.js';
import { refuseIfReferenced } from '../foreign-keys/referenced-refresh.js';
import { orphanAdvice } from '../foreign-keys/unread-children.js';
import { removals, tracksDeletes } from './removals.js';
import type { Change, LoadStatement } from '../statement.js';
import { type ForeignKey, refersToItself } from '../target-structure.js';

/**
 * Deletes the rows that the load removes. Those whose children may still get another parent are kept for now, and only
 * free their unique values.
 */
export function deleteBeforeWrites(context: LoadContext): LoadStatement[] {
  const { dialect, facts } = context;
  const clearable = context.values.filter(({ target }) => mayBeCleared(context, target.name));
  const free = (where: string): LoadStatement[] =>
    contestedIndexes(context, clearable).flatMap(({ index, columns }) =>
      freeUniqueValues(context, index, columns, where),
    );
  const freeAll = forRemainingRows(context, ({ where }) => free(where));
  if (ownReferences(context).length > 0) return freeAll;
  const childless = [...(facts.children?.keys() ?? [])].map(({ child, columns, parentColumns }) => {
    const same = columns.map(
      (name, at) => `c.${dialect.identifier(name)} = t.${dialect.identifier(itemAt(parentColumns, at))}`,
    );
    return `NOT EXISTS (SELECT 1 FROM ${dialect.table(child)} c WHERE ${same.join(' AND ')})`;
  });
  const freeParents = childless.length > 0 ? freeAll : [];
  if (!watchesKeyChanges(context)) return [...deleteRows(context, ...childless), ...freeParents];
  const stays = keepsOldKey(context);
  return [
    unlessKeysChanged(context, deleteRows(context, ...childless)),
    ifKeysChanged(context, [
      ...deleteRows(context, `NOT ${stays}`, ...childless),
      ...(childless.length > 0 ? [] : free(stays)),
    ]),
    ...freeParents,
  ];
}

/**
 * Deletes the rows that `deleteBeforeWrites` had to keep. By now the child tables have been written, and their own
 * deletes are done.
 */
export function deleteAfterWrites(context: LoadContext): LoadStatement[] {
  if (ownReferences(context).length > 0 || context.facts.children?.size) {
    return [...prepareLateDeletes(context), ...forRemainingRows(context, (rows) => [deletion(context, rows)])];
  }
  if (!watchesKeyChanges(context)) return [];
  return [ifKeysChanged(context, [...moveChildren(context), ...deleteRows(context)])];
}

/**
 * Moves the children of changed keys, and fails if a cascade would reach a row that the source still has. `cycle` has
 * the foreign keys whose child tables have not run their own deletes yet.
 */
export function prepareLateDeletes(context: LoadContext, cycle = new Set<ForeignKey>()): LoadStatement[] {
  const { dialect, facts } = context;
  const references = ownReferences(context);
  const refuseCascades = (where: string): LoadStatement[] => [
    ...refuseIfReferenced(
      context,
      references.filter(({ actsOnDelete }) => actsOnDelete),
      where,
      'rows that the source still has refer to a row that it does not; load that row too',
      `${context.inWork()} AND ${isNot(where)}`,
    ),
    ...[...(facts.children ?? [])].flatMap(([key, loads]) =>
      (key.actsOnDelete ? loads : []).flatMap((child) => {
        const advice = orphanAdvice(key);
        const stays = cycle.has(key) ? removals(child).map((rows) => isNot(rows.where)) : [];
        return refuseIfReferenced(context, [key], where, advice, [...isInSource(child, key), ...stays].join(' AND '));
      }),
    ),
  ];
  return [
    ...(watchesKeyChanges(context) ? [ifKeysChanged(context, moveChildren(context))] : []),
    ...forRemainingRows(context, ({ where }) => [
      ...refuseCascades(where),
      // A database that checks row by row could reach a parent before a child that is deleted with it, so the
      // references are cleared first.
      ...(dialect.checksForeignKeysByRow ? references.flatMap((key) => detachRows(context, key, where)) : []),
    ]),
  ];
}

/**
 * Counts the rows to delete in advance, because in a cycle a cascade may delete them before their own statement does.
 */
export function countLateDeletes(context: LoadContext): LoadStatement[] {
  const earlier: string[] = [];
  return removals(context).map(({ where, onlyIf, explain }) => {
    const sql = `SELECT count(*) FROM ${context.target} t WHERE ${[where, ...earlier].join(' AND ')}`;
    earlier.push(isNot(where));
    return { when: onlyIf, statements: [{ sql, tallies: 'deleted' }], explain };
  });
}

export function deleteCountedRows(context: LoadContext): LoadStatement[] {
  return forRemainingRows(context, (rows) => [{ ...deletion(context, rows), counts: undefined }]);
}

/** Runs the statements for each kind of row that the load removes, if the target still has such a row. */
export function forRemainingRows(
  context: LoadContext,
  statementsFor: (rows: Removal) => LoadStatement[],
): LoadStatement[] {
  return removals(context).flatMap((rows) => {
    const statements = statementsFor(rows);
    const when = context.dialect.anyRowOf(`SELECT 1 FROM ${context.target} t WHERE ${rows.where}`);
    return statements.length > 0
      ? { when: rows.onlyIf, statements: [{ when, statements }], explain: rows.explain }
      : [];
  });
}

/** Returns conditions that hold for a row of a loaded child table if its source is known to still have that row. */
function isInSource(child: LoadContext, { columns }: ForeignKey): string[] {
  const { dialect, load, fromWork } = child;
  const inScope = load.scope === undefined ? '1 = 1' : dialect.userSql.enclose(load.scope);
  if (tracksDeletes(child)) return [inScope, ...isLive(child)];
  const same = child.loaded(columns).map(({ present, value }) => `${present} = ${value}`);
  if (same.length < columns.length || load.rules.ifExists === 'delete') return ['1 = 0'];
  const isGiven = `(${PENDING} OR ${hasStatus('same', 'changed', 'versioned', 'repeated')})`;
  return [inScope, `EXISTS (SELECT 1 ${fromWork} WHERE ${[isGiven, ...same].join(' AND ')})`];
}

function isNot(condition: string): string {
  return `CASE WHEN ${condition} THEN 1 ELSE 0 END = 0`;
}

/**
 * Returns the foreign keys by which the table refers to itself, if they affect the order of deletes. They do not for a
 * template, which does its own writing.
 */
function ownReferences({ facts, load }: LoadContext): ForeignKey[] {
  return load.templates?.load || load.rules.ifExists !== 'update'
    ? []
    : facts.structure.referrers.filter(refersToItself);
}

function deleteRows(context: LoadContext, ...conditions: string[]): LoadStatement[] {
  return removals(context).map(({ where, onlyIf, explain }) => ({
    ...deletion(context, { where: [where, ...conditions].join(' AND ') }),
    onlyIf,
    explain,
  }));
}

function deletion({ dialect, target }: LoadContext, { where }: Removal): Change {
  return { sql: dialect.delete(target, 't', where), counts: 'deleted' };
}
