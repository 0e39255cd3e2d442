import { itemAt, type LoadPlan } from '#model';
import type { Dialect } from '../dialect.js';
import { compileQuery } from '../transform/compile-query.js';
import type { WorkTable } from './work-table.js';

/** The rows of a transformation go straight into the work table, where the target is what transforms them. */
export function fillWorkTable(dialect: Dialect, work: WorkTable, { fill, transform }: LoadPlan): string | undefined {
  if (!fill) return undefined;
  const filled = fill.columns.flatMap((from, index) => {
    if (transform.some(({ column, expression }) => column === index && expression)) return [];
    const [to, value] = [itemAt(work.columns, index), `made.${dialect.identifier(from.name)}`];
    return {
      to,
      value:
        from.native.name === to.native.name || to.type.kind !== 'other' ? value : dialect.converted(value, from, to),
    };
  });
  const query = `SELECT ${filled.map(({ value }) => value).join(', ')} FROM (${compileQuery(dialect, fill.query)}) made`;
  return dialect.insertRows(
    work.name,
    filled.map(({ to }) => to),
    query,
  );
}
