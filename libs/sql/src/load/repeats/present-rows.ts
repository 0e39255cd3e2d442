import {
  ambiguousEdit,
  hasPreciseCursor,
  isIdempotent,
  isNumber,
  isTemporal,
  MillraceError,
  showTableName,
} from '#model';
import { flagIsNot } from '../deletes/absent-rows.js';
import { type LoadContext, PENDING } from '../load-context.js';
import type { Change, Check, LoadStatement } from '../statement.js';
import { isCurrent } from '../history/versions.js';

/**
 * Skips the rows that an earlier run may have delivered without recording a row hash, if the target shows that it did.
 */
export function skipPresentRows(context: LoadContext): LoadStatement[] {
  const { dialect, load, work, fromWork } = context;
  const unrecorded = work.columnFor('unrecorded')?.sql;
  const isAll = load.recognition?.rows === 'all';
  const doubtful = isAll ? '1 = 1' : unrecorded && `${unrecorded} IS NOT NULL`;
  if (doubtful === undefined) return [];
  const skip = (where: string, picked?: string): Change[] => [
    {
      sql: context.setStatus('repeated', `${PENDING} AND ${where}`, picked),
      counts: 'repeated',
      onlyIf: dialect.anyRowOf(`SELECT 1 ${fromWork} WHERE ${PENDING} AND ${doubtful}`),
    },
  ];
  const isNewTable = load.tableChange.kind === 'create';
  if (load.recognition) {
    if (isNewTable) return [];
    const { columns, identity, cursor } = load.recognition;
    const byCursor = (names: string[]): LoadStatement[] => {
      if (isAll) return [refuseAmbiguousRows(context, withPresentCopies(context, doubtful, names))];
      // Rows with no cursor come and go as they get one, so their count tells nothing.
      const ordered = `${doubtful} AND ${work.columnFor('cursor')?.sql ?? '1'} IS NOT NULL`;
      const counted = withPresentCopies(context, ordered, names);
      const isEdited = `picked.copies = picked.present${hasPreciseCursor(work.input) ? '' : ' AND picked.copies = 1'}`;
      const when = dialect.anyRowOf(`SELECT 1 ${fromWork} WHERE ${PENDING} AND ${ordered}`);
      const refusal = { ...refuseAmbiguousRows(context, counted), toError: ambiguousEdit };
      return [{ when, statements: [...skip(isEdited, counted), refusal] }];
    };
    return [
      ...skip('picked.nth <= picked.present', withPresentCopies(context, doubtful, columns)),
      // While no more rows share an identity than the target has, one that differs was edited, and is not new.
      ...(identity ? skip('picked.copies <= picked.present', withPresentCopies(context, doubtful, identity)) : []),
      ...(cursor ? byCursor(cursor) : []),
    ];
  }
  const buildsOnTarget = load.transform.some(({ expression = [] }) =>
    expression.some((part) => typeof part === 'object' && 'present' in part),
  );
  // The target cannot show whether such a row is a repeat, so it is skipped rather than risk loading it twice.
  if (!isIdempotent(load.rules) || buildsOnTarget || load.emptying) return skip(doubtful);
  if (!['update', 'version'].includes(load.rules.ifExists) || isNewTable) return [];
  const isPresent = `${doubtful} AND ${context.inTarget(...isMerged(context))}`;
  if (!leavesPresentRowsAlone(context)) return skip(isPresent);
  const when = dialect.anyRowOf(`SELECT 1 ${fromWork} WHERE ${PENDING} AND ${doubtful}`);
  const sql = `SELECT count(*) ${fromWork} WHERE ${PENDING} AND ${isPresent}`;
  return [{ when, statements: [{ sql, tallies: 'repeated' }] }];
}

/**
 * Whether no later statement writes or counts a row that the target already has unchanged. Such rows then need no
 * status, and setting one would rewrite each of them in the work table.
 */
function leavesPresentRowsAlone({ load, facts }: LoadContext): boolean {
  const { rules, key, rejects, templates, transform } = load;
  const isPlain = !rejects && !templates && transform.every(({ expression }) => !expression);
  return rules.ifExists === 'update' && key.unique && isPlain && facts.structure.foreignKeys.length === 0;
}

/**
 * Fails if a pending row may be one that the target has with other values. `counted` numbers the rows of each cursor
 * value, and a row is certainly new only if its number exceeds the target's count.
 */
function refuseAmbiguousRows({ dialect, load }: LoadContext, counted: string): Check {
  return {
    sql: dialect.anyRowOf(`SELECT 1 FROM (${counted}) by_cursor WHERE is_pending = 1 AND nth <= present`),
    toError: () =>
      new MillraceError(
        'source_changed',
        `${showTableName(load.stateKey.table)} has rows with the cursor values of source rows but with other values, and nothing tells whether they are the same rows; ` +
          'set "key" to the columns that identify a row, or give the cursor of the last row that it has to "millrace state set"',
      ),
  };
}

/**
 * Returns conditions on the target row with the same key as a row of the work table. They hold if loading that row
 * would change nothing.
 */
export function isMerged(context: LoadContext): string[] {
  const { load, work } = context;
  const compared = context.values.filter(({ onChange, expression }) => onChange !== 'ignore' && !expression);
  const same = `CASE WHEN ${context.anyDiffers(compared)} THEN 1 ELSE 0 END = 0`;
  const cursor = work.columnFor('cursor')?.sql;
  return [
    ...isLive(context),
    // Of several source rows with one key, an old one with no cursor must not replace the one that won.
    load.key.unique || cursor === undefined ? same : `(${same} OR ${cursor} IS NULL)`,
  ];
}

/** Returns conditions on a row of the target: it is neither flagged as deleted nor an earlier version. */
export function isLive(context: LoadContext): string[] {
  const { deleted, changeType } = context.load.managedColumns;
  return [
    ...(context.load.rules.ifExists === 'version' ? [isCurrent(context)] : []),
    ...(deleted ? [flagIsNot(context, 'Y')] : []),
    ...(changeType ? [context.dialect.differs(context.present(changeType), "'D'")] : []),
  ];
}

/**
 * Numbers the identical rows among the doubtful ones, and counts how many of them the target has. Both sides are
 * sorted together and not joined, since neither has an index and any value may be NULL.
 */
function withPresentCopies(context: LoadContext, doubtful: string, columns: string[]): string {
  const { dialect, load, target, fromWork, rowId } = context;
  const compared = columns.flatMap((name) => context.values.filter((value) => value.target.name === name));
  const hashOf = (side: 'value' | 'present'): string =>
    dialect.hash(compared.map((column) => dialect.hashedText(column[side], column.target)));
  const narrowing = compared.find(({ target: { type } }) => isTemporal(type) || isNumber(type));
  const candidates = [
    load.scope === undefined ? '1 = 1' : dialect.userSql.enclose(load.scope),
    // This spares most of a large target from being hashed.
    narrowing
      ? `(${narrowing.present} IS NULL OR ${narrowing.present} >= (SELECT min(${narrowing.value}) ${fromWork} WHERE ${doubtful}))`
      : '1 = 1',
  ];
  // Any id will do for a row of the target, and a bare NULL has no type that every database takes.
  const anyId = `(SELECT row_id FROM (${dialect.anyRowOf(`SELECT ${rowId} AS row_id ${fromWork}`)}) any_row)`;
  const both = [
    `SELECT ${rowId} AS row_id, ${hashOf('value')} AS content, 0 AS in_target, CASE WHEN ${PENDING} THEN 1 ELSE 0 END AS is_pending ${fromWork} WHERE ${doubtful}`,
    `SELECT ${anyId}, ${hashOf('present')}, 1, 0 FROM ${target} t WHERE ${candidates.join(' AND ')}`,
  ].join(' UNION ALL ');
  const counted = `SELECT row_id, in_target, is_pending, ${dialect.rowNumber('content, in_target', 'is_pending')} AS nth, sum(1 - in_target) OVER (PARTITION BY content) AS copies, sum(in_target) OVER (PARTITION BY content) AS present FROM (${both}) both_sides`;
  return `SELECT row_id, is_pending, nth, copies, present FROM (${counted}) counted WHERE in_target = 0`;
}
