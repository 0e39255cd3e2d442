import { type LoadRules, MillraceError, NO_ROWS, type RowCounts } from '#model';
import type { LoadStatement, Outcome } from '#sql';
import { queryTexts, type Session } from './session.js';

export type Outcomes = Record<Outcome, number>;

const NONE: Outcomes = { inserted: 0, updated: 0, deleted: 0, skipped: 0, rejected: 0, repeated: 0, deleting: 0 };

export async function runStatements(session: Session, statements: LoadStatement[], soFar = NONE): Promise<Outcomes> {
  const outcomes = { ...soFar };
  for (const statement of statements) {
    if ('tallies' in statement) {
      outcomes[statement.tallies] += Number((await queryTexts(session, statement.sql))[0]);
      continue;
    }
    const explain = (thrown: unknown): never => {
      const error = MillraceError.from(thrown);
      throw statement.explain?.(error) ?? error;
    };
    if ('fault' in statement) {
      const [row] = await session.query(statement.sql).catch(explain);
      if (row) throw statement.fault(row);
    } else if (statement.onlyIf === undefined || (await session.query(statement.onlyIf)).length > 0) {
      const changed = await session.execute(statement.sql).catch(explain);
      if (statement.counts) outcomes[statement.counts] += changed;
    }
  }
  return outcomes;
}

/** read = inserted + updated + unchanged + skipped + rejected + the rows that deleted something. */
export function rowCounts(staged: number, { ifExists }: LoadRules, outcomes: Outcomes): RowCounts {
  const { inserted, deleted, skipped, rejected, repeated, deleting } = outcomes;
  const read = staged - repeated;
  // A template may insert more rows than it was given.
  const matched = Math.max(read - inserted - skipped - rejected - deleting, 0);
  // A target that holds a key twice has more rows updated than the source gave.
  const updated = Math.min(outcomes.updated, matched);
  const counts = { ...NO_ROWS, read, inserted, updated, deleted, skipped, rejected };
  counts[ifExists === 'update' || ifExists === 'version' ? 'unchanged' : 'skipped'] += matched - updated;
  return counts;
}
