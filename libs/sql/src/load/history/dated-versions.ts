import { addedColumn, itemAt } from '#model';
import { hasStatus, type LoadContext, PENDING } from '../load-context.js';
import type { Change, LoadStatement } from '../statement.js';
import { IS_RECALLED, keepsUnchangedDates, keepUnchangedDates, recallUnchangedDates } from './unchanged-dates.js';
import { updateColumns } from '../writes/update-columns.js';
import { closing, insertVersions, isCurrent, requireColumn, overwrite, overwritten, tracked } from './versions.js';

export const EFFECTIVE = 'w.note_effective';
const LATEST = 'w.note_latest = 1';

/** Stores each row's effective date in the work table. A row with no date of its own gets the run's instant. */
export function setEffectiveDates(context: LoadContext): Change {
  const date = `coalesce(${sourceDate(context, 'value')}, ${runInstant(context)})`;
  return { sql: context.updateWork({ note_effective: date }, PENDING) };
}

/**
 * Returns the date that the source gave for a row of the work table or of the target. The row's version may begin
 * later.
 */
function sourceDate({ dialect, load, values }: LoadContext, side: 'value' | 'present'): string {
  const dates = values.filter(({ target }) => target.name === load.scd?.effectiveColumn);
  const date = itemAt(dates, 0);
  return dialect.converted(date[side], date.target, requireColumn(load.managedColumns.validFrom));
}

function runInstant({ dialect, load, facts }: LoadContext): string {
  return dialect.valueLiteral(facts.instant, requireColumn(load.managedColumns.validFrom));
}

/**
 * Writes type II history that is dated by the source. Each row takes its place in its key's timeline, even if it
 * arrives late.
 */
export function addDatedVersions(context: LoadContext): LoadStatement[] {
  const { rowId, fromWork } = context;
  const validFrom = context.present(requireColumn(context.load.managedColumns.validFrom));
  const numbered = (direction: string): string =>
    `SELECT ${rowId} AS row_id, row_number() OVER (PARTITION BY ${context.keyList().join(', ')} ORDER BY ${EFFECTIVE} ${direction}) AS nth ${fromWork} WHERE ${PENDING}`;
  const sameDate = `${validFrom} = ${EFFECTIVE}`;
  const changed = context.anyDiffers(tracked(context));
  const corrections: LoadStatement[] = [
    { sql: context.setStatus('changed', `${PENDING} AND ${context.inTarget(sameDate, changed)}`), counts: 'updated' },
    ...updateColumns(context, tracked(context), [sameDate, hasStatus('changed')]),
  ];
  return [
    ...recallUnchangedDates(context, EFFECTIVE),
    { sql: context.updateWork({ note_latest: '1' }, 'picked.nth = 1', numbered('DESC')) },
    ...(context.load.rules.ifAbsent === 'close'
      ? [...reopenFutureVersions(context), ...redateReturningKeys(context)]
      : []),
    ...keepNewerValues(context),
    // Two versions cannot begin at one moment, so other values with the same date correct that version.
    ...(tracked(context).length > 0 ? corrections : []),
    { sql: context.setStatus('same', `${PENDING} AND ${context.inTarget(sameDate)}`) },
    { sql: context.setStatus('same', 'picked.unchanged = 1', timeline(context)) },
    // Recalled rows are marked separately, because they were not read from the source and must not be counted.
    ...(keepsUnchangedDates(context.load) ? [{ sql: context.setStatus('versioned', IS_RECALLED) }] : []),
    { sql: context.setStatus('versioned', 'picked.nth > 1', numbered('ASC')), counts: 'updated' },
    {
      sql: context.setStatus('versioned', `${PENDING} AND ${context.inTarget(isCurrent(context))}`),
      counts: 'updated',
    },
    ...insertVersions(context, EFFECTIVE),
    { sql: closeSuperseded(context) },
    ...keepUnchangedDates(context, EFFECTIVE),
    ...overwrite(context, LATEST),
  ];
}

/** A key that was closed for being absent before its last version began gets that version back. */
function reopenFutureVersions(context: LoadContext): LoadStatement[] {
  const validFrom = context.present(requireColumn(context.load.managedColumns.validFrom));
  const sameDate = `${validFrom} = ${EFFECTIVE}`;
  const open = context.inTarget(`(${isCurrent(context)} OR ${validFrom} > ${EFFECTIVE})`);
  const returning = `${LATEST} AND ${EFFECTIVE} > ${runInstant(context)} AND ${context.inTarget(sameDate)} AND NOT ${open}`;
  const reopened = [...context.own('validTo', context.dialect.defaultValue), ...context.own('current', "'Y'")];
  return [
    { sql: context.setStatus('changed', returning), counts: 'inserted' },
    ...updateColumns(context, tracked(context), [sameDate, hasStatus('changed')], { flags: reopened }),
  ];
}

/**
 * A key that was closed for being absent may come back with its old date, which would reopen the past. Its version
 * then begins later than the source says, and a date in between still means the present.
 */
function redateReturningKeys(context: LoadContext): Change[] {
  const { validTo } = context.load.managedColumns;
  const validFrom = context.present(requireColumn(context.load.managedColumns.validFrom));
  const current = isCurrent(context);
  const endedLater = validTo ? `${context.present(validTo)} > ${EFFECTIVE}` : `${validFrom} >= ${EFFECTIVE}`;
  const returns = `${context.inTarget(endedLater)} AND NOT ${context.inTarget(current)}`;
  const notOlder = nullOr(sourceDate(context, 'present'), `<= ${EFFECTIVE}`);
  const returned = context.inTarget(current, notOlder, `${EFFECTIVE} < ${validFrom}`);
  // These are two statements, because a database cannot turn an OR of subqueries into a join.
  return [returns, returned].map((where) => ({
    sql: context.updateWork({ note_effective: runInstant(context) }, `${LATEST} AND ${where}`),
  }));
}

/**
 * Keeps a late row from overwriting type I columns. If all versions share those columns, the late row takes the newest
 * version's values.
 */
function keepNewerValues(context: LoadContext): Change[] {
  const { load, work, target, fromWork, rowId } = context;
  const columns = overwritten(context);
  if (columns.length === 0) return [];
  const validFrom = context.present(requireColumn(load.managedColumns.validFrom));
  const newer = `coalesce(${sourceDate(context, 'present')}, ${validFrom}) > ${EFFECTIVE}`;
  if (!load.scd?.overwriteAllVersions) {
    return [{ sql: context.updateWork({ note_latest: '0' }, `${LATEST} AND ${context.inTarget(newer)}`) }];
  }
  const kept = columns.map(({ present }, index) => `${present} AS v${index}`).join(', ');
  const nth = `row_number() OVER (PARTITION BY ${rowId} ORDER BY ${validFrom} DESC)`;
  const versions = `SELECT ${rowId} AS row_id, ${kept}, ${nth} AS nth ${fromWork} JOIN ${target} t ON ${context.keysMatch()} WHERE ${LATEST} AND ${newer}`;
  const notes = columns.map(({ column }, index): [string, string] => [work.column(column), `picked.v${index}`]);
  return [{ sql: context.updateWork(Object.fromEntries(notes), 'picked.nth = 1', versions) }];
}

/**
 * Returns a query that tells for each pending row whether the previous version, stored or new, has the same values and
 * lasts until this row's date.
 */
function timeline(context: LoadContext): string {
  const { dialect, load, key, target, fromWork, rowId } = context;
  const { validFrom, validTo } = load.managedColumns;
  const entry = (side: 'value' | 'present'): string => {
    const keys = key.map((column, index) => `${dialect.asKey(column[side], column.target)} AS k${index}`);
    const texts = tracked(context).map((column) => dialect.hashedText(column[side], column.target));
    return `${keys.join(', ')}, ${texts.length > 0 ? dialect.hash(texts) : "'none'"} AS content`;
  };
  const noEnd = dialect.nullOf(validTo ?? requireColumn(validFrom));
  const noRow = dialect.nullOf(dialect.storedAs(addedColumn('', { kind: 'integer', bits: 64 })));
  const fromSource = `SELECT ${rowId} AS row_id, ${entry('value')}, ${EFFECTIVE} AS since, ${noEnd} AS ended ${fromWork} WHERE ${PENDING}`;
  // Without validTo, all that is known of a closed version is that it has ended.
  const ended = validTo
    ? context.present(validTo)
    : `CASE WHEN NOT ${isCurrent(context)} THEN ${context.present(requireColumn(validFrom))} END`;
  const fromTarget = `SELECT ${noRow}, ${entry('present')}, ${context.present(requireColumn(validFrom))}, ${ended} FROM ${target} t WHERE ${context.inWork(PENDING)}`;
  const before = (column: string): string =>
    `lag(${column}) OVER (PARTITION BY ${key.map((_, index) => `k${index}`).join(', ')} ORDER BY since)`;
  // The window functions get a query of their own, since MariaDB evaluates them wrongly inside this condition.
  const entries = `SELECT row_id, content, since, ${before('content')} AS last_content, ${before('ended')} AS last_end FROM (${fromSource} UNION ALL ${fromTarget}) entries`;
  const unchanged = `last_content = content AND ${nullOr('last_end', '> since')}`;
  return `SELECT row_id, CASE WHEN ${unchanged} THEN 1 END AS unchanged FROM (${entries}) timeline`;
}

/** Ends each version where the next one begins, for the keys that got a new version. */
function closeSuperseded(context: LoadContext): string {
  const { dialect, load, key, target } = context;
  const { validTo } = load.managedColumns;
  const validFrom = context.present(requireColumn(load.managedColumns.validFrom));
  const groups = key.map((column) => dialect.asKey(column.present, column.target)).join(', ');
  const keys = key.map(({ present }, index) => `${present} AS k${index}`).join(', ');
  const touched = context.inWork(`(${PENDING} OR ${hasStatus('versioned')})`);
  const successors = `SELECT ${keys}, ${validFrom} AS since, lead(${validFrom}) OVER (PARTITION BY ${groups} ORDER BY ${validFrom}) AS ended FROM ${target} t WHERE ${touched}`;
  const overlaps = validTo ? nullOr(context.present(validTo), '> later.ended') : isCurrent(context);
  const on = `${context.keysMatch((_, index) => `later.k${index}`)} AND ${validFrom} = later.since`;
  const where = `later.ended IS NOT NULL AND ${overlaps}`;
  return context.updateTarget(closing(context, 'later.ended'), where, { from: `(${successors}) later`, on });
}

function nullOr(value: string, comparison: string): string {
  return `(${value} IS NULL OR ${value} ${comparison})`;
}
