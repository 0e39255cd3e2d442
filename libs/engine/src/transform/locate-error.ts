import { type Condition, MillraceError, type Query, type QueryColumn } from '#model';

/** Describes the query. If the database refuses it, the error names the first setting whose SQL it refuses. */
export async function describeOrLocateError<T>(query: Query, describe: (query: Query) => Promise<T>): Promise<T> {
  try {
    return await describe(query);
  } catch (thrown) {
    const error = MillraceError.from(thrown);
    if (!['database_error', 'not_found', 'bad_value', 'invalid_config'].includes(error.code)) throw error;
    for (const { field, part } of partsOf(query)) {
      await describe(part).catch((cause: unknown) => {
        const { remedy, message } = MillraceError.from(cause);
        throw remedy === 'stop' ? new MillraceError('invalid_config', `${field}: ${message}`) : cause;
      });
    }
    throw new MillraceError('invalid_config', error.message);
  }
}

/**
 * Splits a query into smaller ones, each of which tests one setting and otherwise uses only settings tested before it.
 */
function partsOf(query: Query): { field: string; part: Query }[] {
  const { entries, where, columns, template } = query;
  const only = (kept: Partial<Query>): Query => ({ entries, where: [], columns: [], ...kept });
  const groups = columns.filter(({ aggregate }) => !aggregate);
  const ofColumn = (column: QueryColumn): Query => only({ columns: column.aggregate ? [...groups, column] : [column] });
  const of = ({ field }: Pick<Condition, 'field'>, part: Query): { field: string; part: Query } => ({ field, part });
  return [
    ...entries.flatMap(({ rows }) => (rows.kind === 'step' ? partsOf(rows.query) : [])),
    ...entries.flatMap(({ on }, index) => (on ? of(on, only({ entries: entries.slice(0, index + 1) })) : [])),
    ...where.map((condition) => of(condition, only({ where: [condition] }))),
    ...[...groups, ...columns.filter(({ aggregate }) => aggregate)].map((column) => of(column, ofColumn(column))),
    ...(template ? [of({ field: 'templates.step' }, query)] : []),
  ];
}
