import { itemAt, matchesKeys, type TargetExpression } from '#model';
import { type LoadContext, PENDING } from '../load-context.js';
import { attributeTo, type Change } from '../statement.js';
import { isCurrent } from '../history/versions.js';

/** Computes the columns that have `at: target` in the work table, so that every other rule takes them as they come. */
export function computeAtTarget(context: LoadContext, knownEmpty: boolean): Change[] {
  const { dialect, load, work, target } = context;
  const mayBePresent = !knownEmpty && !load.emptying && !context.facts.merged && matchesKeys(load.rules);
  const join = (): { from: string; on: string } => ({
    from: `${target} t`,
    on: [context.keysMatch(), ...(load.rules.ifExists === 'version' ? [isCurrent(context)] : [])].join(' AND '),
  });
  const compute = (present: boolean): Change[] =>
    context.values.flatMap(({ expression, column, target: { name } }) => {
      if (!expression || (present && !expression.some((part) => typeof part === 'object' && 'present' in part)))
        return [];
      const set: [string, string][] = [[work.column(column), sqlOf(context, expression, present)]];
      const sql = dialect.update({
        table: work.name,
        alias: 'w',
        set,
        join: present ? join() : undefined,
        where: PENDING,
      });
      return { sql, explain: attributeTo(`column "${name}"`) };
    });
  return [...compute(false), ...(mayBePresent ? compute(true) : [])];
}

function sqlOf(context: LoadContext, expression: TargetExpression, present: boolean): string {
  const parts = expression.map((part) => {
    if (typeof part === 'string') return part;
    if ('column' in part) {
      const { work } = context;
      const isNumber = ['integer', 'decimal', 'float'].includes(itemAt(work.columns, part.column).type.kind);
      // NULL counts as 0 here, because the sum of new rows that are all NULL would otherwise wipe out the total.
      return part.inSum && isNumber ? `coalesce(w.${work.column(part.column)}, 0)` : `w.${work.column(part.column)}`;
    }
    if (present) return context.present(part.present);
    return part.inSum ? '0' : context.dialect.cast('NULL', part.present);
  });
  return parts.join('');
}
