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

/** Returns the column as its source has it, if that is a number and the engine's work table has it as text. */
type NumberAsText = (entry: QueryEntry, column: string) => Column | undefined;

const CASTS = /\bcast\b|::/i;
const ORDERS = /<(?!>)|(?<![<>-])>|\b(min|max|least|greatest|between|order)\b/i;

/**
 * Refuses ordering a number that the engine holds as text, since text sorts differently. Returns warnings for other
 * uses.
 */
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

/** How a query uses one column of one of its entries, or of an entry of one of its steps. */
export function usesOf(
  query: Query,
  entry: QueryEntry,
  column: string,
): { isComputedWith: boolean; outputs: string[] } {
  const isColumn = (reference: ColumnReference | undefined, within: Query): boolean =>
    !!reference && !!originOf(reference, within, (other, name) => other === entry && name === column);
  const computes = (within: Query): boolean =>
    within.entries.some(({ rows }) => rows.kind === 'step' && computes(rows.query)) ||
    conditionsOf(within).some(
      ({ expression }) => !soleReference(expression) && referencesIn(expression).some((one) => isColumn(one, within)),
    );
  const outputs = query.columns.filter(({ expression }) => isColumn(soleReference(expression), query));
  return { isComputedWith: computes(query), outputs: outputs.map(({ name }) => name) };
}

function originOf<T>(
  { alias, column }: ColumnReference,
  { entries }: Query,
  describe: (entry: QueryEntry, column: string) => T,
): T | undefined {
  const entry = entries.find((one) => one.alias === alias);
  if (entry?.rows.kind !== 'step') return entry && describe(entry, column);
  const { query } = entry.rows;
  const sole = soleReference(query.columns.find(({ name }) => name === column)?.expression ?? []);
  return sole && originOf(sole, query, describe);
}
