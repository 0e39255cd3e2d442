import { matchesKeys, MillraceError, type TableChange } from '#model';
import { emptyTarget, flagIsNot, treatAbsentRows } from './absent-rows.js';
import { addDatedVersions, EFFECTIVE, noteEffectiveDates } from './dated-versions.js';
import { applyDeletes, judgeDeletes, passOverWholeMark } from './deleted-rows.js';
import { oneRowPerKey } from './duplicates.js';
import { judged, type LoadContext, PENDING } from './load-context.js';
import { writeByTemplate } from './load-templates.js';
import { passOverRepeats } from './marks.js';
import { promoteWorkTable } from './promotion.js';
import { reject, rejectInvalidRows, settleRejects } from './rejects.js';
import { type Change, type LoadStatement, unchecked } from './statement.js';
import { dropOldTable } from './table-ddl.js';
import { computeAtTarget } from './target-expressions.js';
import { userStatements } from './user-statements.js';
import { addVersions } from './versions.js';

/**
 * The statements that apply a load's rules, in order, for one transaction. Every load type comes through here.
 * `change` has been made to the target by then.
 */
export function compileLoad(context: LoadContext, change: TableChange): LoadStatement[] {
  return [...judgeRows(context, change), ...applyRows(context, change)];
}

/** The first half. Where the work table may become a new target, that need not exist yet. */
export function judgeRows(context: LoadContext, change: TableChange): LoadStatement[] {
  const { dialect, load, work } = context;
  const keyed = matchesKeys(load.rules);
  const dated = load.scd?.effectiveColumn !== undefined;
  const knownEmpty = isKnownEmpty(context, change);
  const joins = (keyed && !(work.mayBecomeTarget && knownEmpty && load.key.unique)) || work.columnFor('repeat');
  return [
    ...unchecked(joins ? dialect.analyze(work.name, work.steeringColumns) : []),
    ...userStatements(dialect, load, 'preSql').inside,
    ...passOverRepeats(context),
    ...passOverWholeMark(context),
    ...computeAtTarget(context, knownEmpty),
    ...rejectInvalidRows(context),
    ...(dated ? [noteEffectiveDates(context)] : []),
    ...(keyed ? oneRowPerKey(context, dated ? EFFECTIVE : undefined) : []),
    ...(knownEmpty ? [] : emptyTarget(context)),
    ...(load.templates?.apply ? [] : [...judgeDeletes(context, knownEmpty), ...rejectByRule(context)]),
    ...settleRejects(context),
  ];
}

export function applyRows(context: LoadContext, change: TableChange): LoadStatement[] {
  const { templates } = context.load;
  if (templates?.apply) return [...writeByTemplate(context, 'apply'), ...finishTable(context, change)];
  const knownEmpty = isKnownEmpty(context, change);
  const writes = templates?.load
    ? writeByTemplate(context, 'load')
    : writeRows(context, knownEmpty).map((write) => ({ ...write, explain: blameTargetKey }));
  return [
    // Before the rows are written, so that a new row may take a unique value from one that goes.
    ...(knownEmpty ? [] : [...treatAbsentRows(context), ...applyDeletes(context)]),
    ...writes,
    ...finishTable(context, change),
  ];
}

/** In place of creating the target and `applyRows`, if every row of the work table is still to be loaded. */
export function promoteRows(context: LoadContext, change: TableChange): LoadStatement[] {
  const { dialect, load } = context;
  return [
    ...dropOldTable(dialect, load, change),
    ...unchecked(dialect.atOnce(promoteWorkTable(context))),
    ...finishTable(context, change),
  ];
}

function finishTable({ dialect, load, target }: LoadContext, change: TableChange): LoadStatement[] {
  return [
    ...unchecked(change.kind === 'create' && change.index ? dialect.indexFilledTable(target, change.index) : []),
    ...userStatements(dialect, load, 'postSql').inside,
  ];
}

function isKnownEmpty({ load }: LoadContext, change: TableChange): boolean {
  return change.kind === 'create' && load.preSql.length === 0;
}

function blameTargetKey(error: MillraceError): MillraceError {
  if (error.code !== 'duplicate_key') return error;
  const advice = "if the source's key has changed, alter the target's or run with --recreate-target";
  return new MillraceError('duplicate_key', `a unique key of the target refuses a row (${advice}): ${error.message}`);
}

function rejectByRule(context: LoadContext): Change[] {
  const { ifExists, ifNotExists } = context.load.rules;
  return [
    ...(ifExists === 'reject'
      ? [reject(context, { kind: 'rule', reason: 'its key is in the target' }, context.inTarget())]
      : []),
    ...(ifNotExists === 'reject'
      ? [reject(context, { kind: 'rule', reason: 'its key is not in the target' }, `NOT ${context.inTarget()}`)]
      : []),
  ];
}

function writeRows(context: LoadContext, knownEmpty: boolean): Change[] {
  const { dialect, load, target } = context;
  const { ifExists, ifNotExists } = load.rules;
  const insert = (...conditions: string[]): Change[] => [
    {
      sql: context.insertFromWork(context.newRowFlags(), `WHERE ${[PENDING, ...conditions].join(' AND ')}`),
      counts: 'inserted',
    },
  ];
  const insertNew = (...conditions: string[]): Change[] => (ifNotExists === 'insert' ? insert(...conditions) : []);
  switch (ifExists) {
    case 'insert':
      return insert();
    case 'reject':
      return insertNew();
    case 'skip':
      return knownEmpty ? insertNew() : insertNew(`NOT ${context.inTarget()}`);
    case 'update':
      return knownEmpty ? insertNew() : [...updateChanged(context), ...insertNew(`NOT ${context.inTarget()}`)];
    case 'delete':
      return [
        { sql: context.judge('deleting', `${PENDING} AND ${context.inTarget()}`), counts: 'deleting' },
        { sql: dialect.delete(target, 't', context.inWork(judged('deleting'))), counts: 'deleted' },
        ...insertNew(),
      ];
    case 'version':
      return load.scd?.effectiveColumn === undefined ? addVersions(context) : addDatedVersions(context);
  }
}

/** A row that would not change is not written. */
function updateChanged(context: LoadContext): Change[] {
  const columns = context.values.filter((column) => column.onChange === 'update' && !context.key.includes(column));
  const { deleted, changeType } = context.load.own;
  const flags = context.own('deleted', "'N'");
  const changed = [context.anyDiffers(columns), ...(deleted ? [flagIsNot(context, 'N')] : [])];
  if (changeType) {
    // A key that returns is inserted again, whatever its values.
    const wasDeleted = `${context.present(changeType)} = 'D'`;
    flags.push(...context.own('changeType', `CASE WHEN ${wasDeleted} THEN 'I' ELSE 'U' END`));
    changed.push(wasDeleted);
  }
  if (columns.length + flags.length === 0) return [];
  return [
    { sql: context.updateFromWork([...columns, ...flags], PENDING, `(${changed.join(' OR ')})`), counts: 'updated' },
  ];
}
