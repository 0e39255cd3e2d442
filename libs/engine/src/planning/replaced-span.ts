import { type Column, type CursorSpan, findByName, fitValue, isNumber, isTemporal, MillraceError } from '#model';
import type { PlanFacts } from './plan-facts.js';
import type { TargetLayout } from './target-layout.js';

/**
 * Converts a span to the target's column. It must select the same rows there as in the source, or some would be lost.
 */
export function replacedSpan(
  { mapping, source, projection, capabilities }: PlanFacts,
  layout: TargetLayout,
  span: CursorSpan,
): CursorSpan & { column: Column } {
  const cursor = findByName(mapping.incremental?.column ?? '', source.columns);
  const column = layout.transform.find(
    ({ column, insert }) => insert && projection.columns[column]?.sourceColumn === cursor?.name,
  )?.target;
  if (!cursor || !column) refuse('the cursor must be a column that is loaded');
  if (!sortsAlike(cursor, column)) {
    refuse(
      `the target must sort the cursor as the source does, but "${column.name}" is ${cursor.native.name} in the source and ${column.native.name} in the target`,
    );
  }
  const fitted = (end: string | undefined): string | undefined =>
    end === undefined || column.type.kind === 'text'
      ? end
      : (fitValue(end, cursor.type, column.type, capabilities.limitsOf(column)) ??
        refuse(`its ends must fit the target's ${column.native.name}, which "${end}" does not`));
  return { from: fitted(span.from), to: fitted(span.to), column };
}

function sortsAlike({ type: from, native }: Column, { type: to, native: stored }: Column): boolean {
  if (isNumber(from) && isNumber(to)) return true;
  // Text fits a date only as ISO 8601, which sorts as dates do.
  if ((isTemporal(from) && isTemporal(to)) || (from.kind === 'text' && to.kind === 'date')) return true;
  return (
    from.kind === to.kind && (from.kind !== 'other' || (native.system === stored.system && native.name === stored.name))
  );
}

function refuse(rule: string): never {
  throw new MillraceError('invalid_config', `to replace a range with no key, ${rule}`);
}
