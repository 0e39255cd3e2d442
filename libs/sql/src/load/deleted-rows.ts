import { judged, type LoadContext, PENDING } from './load-context.js';
import type { Change } from './statement.js';
import { closing, isCurrent } from './versions.js';

/** The row which says that the read has every row of the source is itself none, and does not count as read. */
export function passOverWholeMark(context: LoadContext): Change[] {
  const change = context.work.columnFor('change')?.sql;
  return change ? [{ sql: context.judge('repeated', `${change} = 'T'`), counts: 'repeated' }] : [];
}

/** Of a change feed's deletes, those that find a row are `deleting`, and the others are skipped. */
export function judgeDeletes(context: LoadContext, knownEmpty: boolean): Change[] {
  const change = context.work.columnFor('change')?.sql;
  if (!change) return [];
  const deletes = `${PENDING} AND ${change} = 'D'`;
  const skip: Change = { sql: context.judge('skipped', deletes), counts: 'skipped' };
  if (knownEmpty) return [skip];
  return [
    { sql: context.judge('deleting', `${deletes} AND ${context.inTarget(...deletable(context))}`), counts: 'deleting' },
    skip,
  ];
}

/** Flags, closes or deletes the target's rows whose keys a change feed has deleted, one by one or by a TRUNCATE. */
export function applyDeletes(context: LoadContext): Change[] {
  const { dialect, load, target, work, fromWork } = context;
  const { ifDeleted } = load.rules;
  const change = work.columnFor('change')?.sql;
  if (!change) return [];
  const remove = (condition: string): Change => {
    const where = [...deletable(context), condition].join(' AND ');
    if (ifDeleted === 'delete') return { sql: dialect.delete(target, 't', where), counts: 'deleted' };
    const marks = ifDeleted === 'close' ? closing(context) : context.own('changeType', "'D'");
    return { sql: context.updateTarget(marks, where), counts: 'deleted' };
  };
  const wholeMark = `SELECT 1 ${fromWork} WHERE ${change} = 'T'`;
  return [
    remove(context.inWork(judged('deleting'))),
    {
      ...remove(`EXISTS (${wholeMark}) AND NOT ${context.inWork(`${change} = 'U'`)}`),
      onlyIf: dialect.anyRowOf(wholeMark),
    },
  ];
}

/** The scope counts, since a row that leaves the source's filter is a delete, and may be another mapping's by now. */
function deletable(context: LoadContext): string[] {
  const { dialect, load } = context;
  const { changeType } = load.own;
  return [
    ...(load.scope === undefined ? [] : [dialect.userSql.enclose(load.scope)]),
    ...(load.rules.ifDeleted === 'close' ? [isCurrent(context)] : []),
    ...(load.rules.ifDeleted === 'flag' && changeType ? [dialect.differs(context.present(changeType), "'D'")] : []),
  ];
}
