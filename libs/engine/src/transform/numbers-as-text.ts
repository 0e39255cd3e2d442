import {
  type Column,
  type ColumnReference,
  conditionsOf,
  type Query,
  type QueryEntry,
  referencesIn,
  soleReference,
  textOf,
} from '#model';
import { refuse } from './scope.js';

/** The column as its source has it, if that is a number and the engine's work table has it as text. */
type NumberAsText = (entry: QueryEntry, column: string) => Column | undefined;

const CASTS = /\bcast\b|::/i;
const ORDERS = /<(?!>)|(?<![<>-])>|\b(min|max|least|greatest|between|order)\b/i;

/** Text sorts as no number does, so that is refused. Gives a warning for any other use. */
export function checkNumbersAsText(query: Query, engine: string, asText: NumberAsText): string[] {
  const ofSteps = query.entries.flatMap(({ rows }) =>
    rows.kind === 'step' ? checkNumbersAsText(rows.query, engine, asText) : [],
  );
  const own = conditionsOf(query).flatMap(({ expression, field }) => {
    const sql = textOf(expression);
    if (soleReference(expression) || CASTS.test(sql)) return [];
    return referencesIn(expression).flatMap((reference) => {
      const number = originOf(reference, query, asText);
      if (!number) return [];
      const cause = `"${reference.column}" (${number.native.name}) is text in "${engine}", which has no number that holds it`;
      return ORDERS.test(sql)
        ? refuse(`${field}: ${cause}, and would sort as text; use CAST`)
        : `${field}: ${cause}; use CAST`;
    });
  });
  return [...ofSteps, ...own];
}

function originOf({ alias, column }: ColumnReference, { entries }: Query, asText: NumberAsText): Column | undefined {
  const entry = entries.find((one) => one.alias === alias);
  if (entry?.rows.kind !== 'step') return entry && asText(entry, column);
  const { query } = entry.rows;
  const sole = soleReference(query.columns.find(({ name }) => name === column)?.expression ?? []);
  return sole && originOf(sole, query, asText);
}
