import { ifKeysChanged, keepsOldKey, moveChildren, unlessKeysChanged, watchesKeyChanges } from './key-changes.js';
import type { LoadContext } from './load-context.js';
import { contestedIndexes, freeUniqueValues } from './placeholders.js';
import { refuseIfReferenced } from './referenced-refresh.js';
import { removals } from './removals.js';
import { type LoadStatement, REFUSED_ROW } from './statement.js';
import { type ForeignKey, refersToItself } from './target-structure.js';

/** Deletes the rows that go. Those whose children may yet get another parent stay, and only free their unique values. */
export function deleteBeforeWrites(context: LoadContext): LoadStatement[] {
  const free = (where: string): LoadStatement[] =>
    contestedIndexes(context, context.values).flatMap(({ index, columns }) =>
      freeUniqueValues(context, index, columns, where),
    );
  if (ownReferences(context).length > 0) return removals(context).flatMap(({ where }) => free(where));
  if (!watchesKeyChanges(context)) return deleteRows(context);
  const stays = keepsOldKey(context);
  return [
    unlessKeysChanged(context, deleteRows(context)),
    ifKeysChanged(context, [...deleteRows(context, `NOT ${stays}`), ...free(stays)]),
  ];
}

export function deleteAfterWrites(context: LoadContext): LoadStatement[] {
  const { dialect, target } = context;
  const references = ownReferences(context);
  if (references.length === 0) {
    if (!watchesKeyChanges(context)) return [];
    return [ifKeysChanged(context, [...moveChildren(context), ...deleteRows(context)])];
  }
  // Where rows are checked one by one, a parent could otherwise be reached before a child that goes with it.
  const detach = removals(context).flatMap(({ where }) =>
    references.map(({ columns }): LoadStatement => {
      const set = columns.map((name): [string, string] => [dialect.identifier(name), 'NULL']);
      return {
        attempt: [{ sql: dialect.update({ table: target, alias: 't', set, where }) }],
        on: REFUSED_ROW,
        otherwise: [],
      };
    }),
  );
  const cascading = references.filter(({ actsOnDelete }) => actsOnDelete);
  const advice = 'rows that the source still has refer to a row that it does not; load that row too';
  const isGiven = context.inWork();
  return [
    ...(watchesKeyChanges(context) ? [ifKeysChanged(context, moveChildren(context))] : []),
    ...removals(context).flatMap(({ where }) =>
      refuseIfReferenced(context, cascading, where, advice, `${isGiven} AND CASE WHEN ${where} THEN 1 ELSE 0 END = 0`),
    ),
    ...(dialect.checksForeignKeysByRow && dialect.hasSavepoints ? detach : []),
    ...deleteRows(context),
  ];
}

/** The foreign keys by which the table refers to itself. A template writes by itself, and so gets no new order. */
function ownReferences({ facts, load }: LoadContext): ForeignKey[] {
  return load.templates?.load || load.rules.ifExists !== 'update'
    ? []
    : facts.structure.referrers.filter(refersToItself);
}

function deleteRows(context: LoadContext, ...conditions: string[]): LoadStatement[] {
  return removals(context).map(({ where, onlyIf, explain }) => ({
    sql: context.dialect.delete(context.target, 't', [where, ...conditions].join(' AND ')),
    counts: 'deleted',
    onlyIf,
    explain,
  }));
}
