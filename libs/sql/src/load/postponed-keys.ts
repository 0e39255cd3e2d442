import { matchesKeys, mentionsName } from '#model';
import { type LoadContext, type LoadedValue, PENDING } from './load-context.js';
import { type Change, type LoadStatement, REFUSED_ROW } from './statement.js';
import type { ForeignKey } from './target-structure.js';
import { updatedColumns } from './update-columns.js';
import { writesByTemplate } from './work-table.js';

// A foreign key does not check a row that has a NULL in one of its columns. Where rows refer to each other in a cycle,
// some are therefore written with a NULL, and get their values once the rows that they refer to are there.

/** The columns of the foreign key that the load can write as NULL, and set afterwards. None if it cannot do that. */
export function postponableColumns(context: LoadContext, { columns }: ForeignKey): LoadedValue[] {
  const { load, facts } = context;
  const findsRows =
    matchesKeys(load.rules) ||
    facts.structure.uniques.some(
      ({ columns: unique, where }) =>
        where === undefined && unique.length > 0 && unique.every((name) => load.key.columns.includes(name)),
    );
  if (!findsRows || writesByTemplate(load) || ['version', 'delete'].includes(load.rules.ifExists)) return [];
  const isReferenced = (name: string): boolean =>
    facts.structure.referrers.some(({ parentColumns }) => parentColumns.includes(name));
  return context
    .loaded(columns)
    .filter(({ target, insert, onChange }) => insert && onChange === 'update' && target.nullable)
    .filter(({ target: { name } }) => mayBeCleared(context, name) && !isReferenced(name));
}

/** Before the writes of a load that leaves existing rows alone, so that `setPostponedColumns` does too. */
export function passOverExistingRows(context: LoadContext): Change[] {
  if (context.load.rules.ifExists !== 'skip' || !context.facts.postponed?.length) return [];
  return [{ sql: context.judge('same', `${PENDING} AND ${context.inTarget()}`) }];
}

/** The writes that left the columns empty have counted these rows already. */
export function setPostponedColumns(context: LoadContext): Change[] {
  const { dialect, load, facts, work } = context;
  const columns = context.loaded(facts.postponed ?? []);
  if (columns.length === 0) return [];
  const on = matchesKeys(load.rules)
    ? context.keysMatch()
    : context
        .loaded(load.key.columns)
        .map(({ present, value, target }) => dialect.sameKey(present, value, target))
        .join(' AND ');
  const set = columns.map(({ target, value }): [string, string] => [dialect.identifier(target.name), value]);
  const where = `${PENDING} AND ${context.anyDiffers(columns)}`;
  return [
    { sql: dialect.update({ table: context.target, alias: 't', set, join: { from: `${work.name} w`, on }, where }) },
  ];
}

/** A query that gives a row if the load writes one whose parent the target lacks. Undefined if only the target can tell. */
export function findMissingParent(context: LoadContext, key: ForeignKey): string | undefined {
  const { dialect, fromWork } = context;
  const values = context.loaded(key.columns).map(({ value }) => value);
  if (values.length < key.columns.length) return undefined;
  const same = key.parentColumns.map((name, at) => `p.${dialect.identifier(name)} = ${values[at]}`).join(' AND ');
  const given = values.map((value) => `${value} IS NOT NULL`).join(' AND ');
  const parent = `SELECT 1 FROM ${dialect.table(key.parent)} p WHERE ${same}`;
  return dialect.anyRowOf(`SELECT 1 ${fromWork} WHERE ${PENDING} AND ${given} AND NOT EXISTS (${parent})`);
}

/** The columns of the foreign key that may be set to NULL in a row that is about to be deleted. */
export function detachableColumns(context: LoadContext, { columns }: ForeignKey): string[] {
  return columns.filter((name) => context.loaded([name])[0]?.target.nullable !== false && mayBeCleared(context, name));
}

/** Lets the rows for which `where` holds, and which will be deleted, refer to nothing, if the target allows that. */
export function detachRows(context: LoadContext, key: ForeignKey, where: string): LoadStatement[] {
  const { dialect, target } = context;
  const set = detachableColumns(context, key).map((name): [string, string] => [dialect.identifier(name), 'NULL']);
  if (set.length === 0 || !dialect.hasSavepoints) return [];
  return [
    { attempt: [{ sql: dialect.update({ table: target, alias: 't', set, where }) }], on: REFUSED_ROW, otherwise: [] },
  ];
}

/**
 * Lets the rows whose reference will change refer to nothing until then, so that their parent can change the value
 * first. None if the load cannot do that: a row that is rejected afterwards would keep its NULL.
 */
export function detachChangingRows(context: LoadContext, key: ForeignKey): Change[] {
  const { rules, rejects } = context.load;
  const columns = postponableColumns(context, key);
  if (columns.length === 0 || rejects || rules.ifExists !== 'update') return [];
  const nulls = columns.map(({ target }) => ({ target, value: 'NULL' }));
  const changes = [PENDING, context.anyDiffers(context.loaded(key.columns))];
  const others = updatedColumns(context).filter((column) => !columns.includes(column));
  const isComplete = [
    ...columns.map(({ value }) => `${value} IS NULL`),
    `CASE WHEN ${context.anyDiffers(others)} THEN 1 ELSE 0 END = 0`,
  ];
  // The load's own update counts the rows that still differ after this.
  return [
    { sql: context.updateFromWork(nulls, ...changes, ...isComplete), counts: 'updated' },
    { sql: context.updateFromWork(nulls, ...changes) },
  ];
}

/** A row is found again by its key, and only while it is in the part of the table that the load replaces. */
export function mayBeCleared({ load, facts }: LoadContext, name: string): boolean {
  const span = facts.merged?.by === 'delete' ? facts.merged.span : undefined;
  return !load.key.columns.includes(name) && !mentionsName(load.scope ?? '', name) && span?.column.name !== name;
}
