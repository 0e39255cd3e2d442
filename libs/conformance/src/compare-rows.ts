import { parse, stringify } from 'lossless-json';
import { type ColumnType, fitValue } from '#model';
import type { Fixture, TextRow } from './fixture.js';
import { typeOf } from './sample-rows.js';

const PROBLEMS_SHOWN = 5;

/** Fails unless `found` has each of the expected rows once, with the very same values, and no other row. */
export function requireSameRows(fixture: Fixture, expected: TextRow[], found: TextRow[], when: string): void {
  const valueOf = (row: TextRow, column: string): string | null => canonicalText(row[column], typeOf(fixture, column));
  const foundByKey = new Map<string | null, TextRow[]>();
  for (const row of found) {
    const key = valueOf(row, fixture.key);
    foundByKey.set(key, [...(foundByKey.get(key) ?? []), row]);
  }
  const problems = expected.flatMap((row) => {
    const key = valueOf(row, fixture.key);
    const [copy, ...repeats] = foundByKey.get(key) ?? [];
    foundByKey.delete(key);
    if (!copy) return `the row ${key} is missing`;
    if (repeats.length > 0) return `the row ${key} is there ${repeats.length + 1} times`;
    return Object.keys(row)
      .filter((column) => valueOf(row, column) !== valueOf(copy, column))
      .map(
        (column) =>
          `in the row ${key}, ${column} is ${JSON.stringify(copy[column])} instead of ${JSON.stringify(row[column])}`,
      );
  });
  problems.push(...[...foundByKey.keys()].map((key) => `there is a row ${key} that the source does not have`));
  if (problems.length === 0) return;
  const more = problems.length > PROBLEMS_SHOWN ? [`and ${problems.length - PROBLEMS_SHOWN} more`] : [];
  throw new Error(`${when}, ${[...problems.slice(0, PROBLEMS_SHOWN), ...more].join('; ')}`);
}

/**
 * Gives all forms of a value, such as 1.50 and 1.5, the same text. Text that is no value of the type stays as it is.
 */
function canonicalText(text: string | null | undefined, type: ColumnType): string | null {
  if (text === null || text === undefined) return null;
  const fitted = fitValue(text, { kind: type.kind === 'binary' ? 'binary' : 'other' }, type, {});
  if (fitted === undefined) return text;
  if (type.kind === 'float') return String(Number(fitted));
  if (type.kind === 'json') return stringify(parse(fitted)) ?? fitted;
  const hasFraction = type.kind === 'decimal' || 'precision' in type;
  return hasFraction ? fitted.replace(/(\.\d*?)0+(?=$|\+)/, '$1').replace(/\.(?=$|\+)/, '') : fitted;
}
