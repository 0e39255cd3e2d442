import type { ObservedColumn } from '#model';
import type { DescribedRelation, SelectedColumn } from './described-relation.js';
import type { ReadingSession } from './session.js';

/** The fraction digits of a second that PostgreSQL, MySQL, DuckDB and Redshift keep. */
const MICROSECONDS = 6;
/** The length of a value's text with that many digits. The standard text forms have no trailing zeros. */
const LONGEST_TEXT = { time: 15, timestamp: 26, timestamptz: 29 };

/**
 * SQL Server and Snowflake declare more fraction digits by default than most targets have, and most data does not use
 * them. This finds the columns that have values, none of them finer than a microsecond, so that they need not be text.
 */
export async function withObservedDigits(
  session: ReadingSession,
  { relation }: DescribedRelation,
  selected: SelectedColumn[],
): Promise<SelectedColumn[]> {
  const { dialect } = session;
  const exists = async (condition: string): Promise<boolean> =>
    (await session.query(dialect.anyRowOf(`SELECT 1 ${relation.from()} AND ${condition}`))).length > 0;
  const observed: SelectedColumn[] = [];
  for (const { expression, column } of selected) {
    const { type, mask } = column;
    let observedType: ObservedColumn['observedType'];
    if ('precision' in type && type.precision > MICROSECONDS && !mask) {
      const text = dialect.toText(expression, column);
      const isFiner = `${dialect.firstCharacters(text, LONGEST_TEXT[type.kind])} <> ${text}`;
      if (!(await exists(isFiner)) && (await exists(`${expression} IS NOT NULL`))) {
        observedType = { ...type, precision: MICROSECONDS };
      }
    }
    observed.push({ expression, column: { ...column, ...(observedType && { observedType }) } });
  }
  return observed;
}
