import { MillraceError } from './error.js';
import type { LoadInput } from './load-input.js';

/**
 * Whether the cursor is a timestamp, so that a row with the cursor value of a vanished row can be taken for that row
 * after an edit. With a date, it could as well be a new row of the same day.
 */
export function hasPreciseCursor({ columns }: LoadInput): boolean {
  return columns.some(({ role, type }) => role === 'cursor' && ['timestamp', 'timestamptz'].includes(type.kind));
}

export function ambiguousEdit(): MillraceError {
  return new MillraceError(
    'source_changed',
    'rows that were loaded have changed or gone, other rows have their cursor value, and nothing tells whether those are edited or new; ' +
      'set "key" to the columns that identify a row and run "millrace state reset", or, if the source still has every row that you need, run with --recreate-target',
  );
}
