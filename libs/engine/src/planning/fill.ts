import { type Column, itemAt, type LoadPlan, type Query } from '#model';

function isEnum({ enumeration, enumChange }: Column): boolean {
  return (enumeration ?? enumChange) !== undefined;
}

/**
 * Plans how a query's result goes straight into the work table. Returns undefined if the result must pass the loader's
 * value checks, since the database would round or reformat a value. With `mustStay` the result cannot leave the
 * database, so numbers are checked by a second query.
 */
export function fillOf(
  { inputs, transform }: LoadPlan,
  query: Query,
  columns: Column[],
  mustStay: boolean,
): LoadPlan['fill'] {
  const { columns: work, valueChecks } = itemAt(inputs, 0);
  const checked: number[] = [];
  for (const [index, { type }] of columns.entries()) {
    if (transform.some(({ column, expression }) => column === index && expression)) continue;
    // The database casts a label to its enum exactly, or refuses it.
    if (
      type.kind === 'text' &&
      isEnum(itemAt(work, index)) &&
      valueChecks.every(({ column, always }) => column !== index || !always)
    )
      continue;
    const kinds = [type.kind, itemAt(work, index).type.kind];
    const areNumbers = kinds.every((kind) => kind === 'integer' || kind === 'decimal');
    if (!areNumbers && kinds[0] !== kinds[1]) return undefined;
    if (!valueChecks.some(({ column, always }) => column === index && always)) continue;
    // The database itself refuses text that is too long.
    if (!mustStay || !(areNumbers || type.kind === 'text')) return undefined;
    if (areNumbers) checked.push(index);
  }
  return { query, columns, checked };
}
