import { type Column, MillraceError } from '#model';
import { insertRows } from '../writes/insert-rows.js';
import { type Assignment, hasStatus, type LoadContext, type LoadedValue, PENDING } from '../load-context.js';
import type { LoadStatement } from '../statement.js';
import { updateColumns, updatedColumns } from '../writes/update-columns.js';

/** Returns a condition on a row of the target: it is the current version of its key. */
export function isCurrent(context: LoadContext): string {
  const { current, validTo } = context.load.managedColumns;
  return current ? `${context.present(current)} = 'Y'` : `${context.present(requireColumn(validTo))} IS NULL`;
}

/** Returns the assignments that end a version, by default at the run's instant. */
export function closing(context: LoadContext, at?: string): Assignment[] {
  return [...context.own('validTo', at), ...context.own('current', "'N'")];
}

/**
 * Returns the assignments that end the version of an absent key. It ends now, or at its own start if that is in the
 * future.
 */
export function closingAbsent(context: LoadContext): Assignment[] {
  const { dialect, load, facts } = context;
  const { validFrom, validTo } = load.managedColumns;
  if (!validFrom || !validTo || load.scd?.effectiveColumn === undefined) return closing(context);
  const [begin, now] = [context.present(validFrom), dialect.valueLiteral(facts.instant, validTo)];
  return closing(context, `CASE WHEN ${begin} > ${now} THEN ${begin} ELSE ${now} END`);
}

/**
 * Returns the columns whose change creates a new version. A column that is never inserted is left out, since it would
 * always differ.
 */
export function tracked(context: LoadContext): LoadedValue[] {
  return updatedColumns(context).filter(({ insert }) => insert);
}

/** Writes type II history that is dated by the run. The work table has one row for each key. */
export function addVersions(context: LoadContext): LoadStatement[] {
  const current = isCurrent(context);
  const changed = context.anyDiffers(tracked(context));
  return [
    { sql: context.setStatus('versioned', `${PENDING} AND ${context.inTarget(current, changed)}`), counts: 'updated' },
    { sql: context.setStatus('same', `${PENDING} AND ${context.inTarget(current)}`) },
    { sql: context.updateFromWork(closing(context), current, hasStatus('versioned')) },
    ...overwrite(context, `(${PENDING} OR ${hasStatus('same', 'changed', 'versioned')})`),
    ...insertVersions(context),
  ];
}

export function overwritten({ values }: LoadContext): LoadedValue[] {
  return values.filter(({ onChange }) => onChange === 'overwrite');
}

/** Overwrites the type I columns with the values of the work table's rows that match `latest`. */
export function overwrite(context: LoadContext, latest: string): LoadStatement[] {
  const columns = overwritten(context);
  if (columns.length === 0) return [];
  const outdated = [
    context.anyDiffers(columns),
    ...(context.load.scd?.overwriteAllVersions ? [] : [isCurrent(context)]),
  ];
  return [
    {
      sql: context.setStatus('changed', `${hasStatus('same')} AND ${latest} AND ${context.inTarget(...outdated)}`),
      counts: 'updated',
    },
    ...updateColumns(context, columns, [latest, ...outdated]),
  ];
}

/**
 * Inserts the new versions. A key's first version counts as inserted, and a later one has already been counted as
 * updated.
 */
export function insertVersions(context: LoadContext, validFrom?: string): LoadStatement[] {
  const { surrogate } = context.load.managedColumns;
  // The table's lock keeps two runs from taking the same numbers.
  const highest = surrogate
    ? `CROSS JOIN (SELECT coalesce(max(${context.present(surrogate)}), 0) AS id FROM ${context.target} t) highest `
    : '';
  const own = [
    ...context.own('surrogate', `highest.id + ${context.dialect.rowNumber(undefined, validFrom)}`),
    ...context.own('validFrom', validFrom),
    ...context.own('current', "'Y'"),
  ];
  return [
    ...insertRows(context, own, PENDING, highest),
    { sql: context.insertFromWork(own, `${highest}WHERE ${hasStatus('versioned')}`) },
  ];
}

/** Asserts that the plan has a history column, which the mapping's schema guarantees. */
export function requireColumn(column: Column | undefined): Column {
  if (!column) throw new MillraceError('internal', 'a column of the history is missing from the plan');
  return column;
}
