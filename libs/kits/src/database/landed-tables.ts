import { type Column, itemAt, type LoadPlan, MillraceError, type Query } from '#model';
import { compileQuery, type Dialect, WorkTable } from '#sql';
import { queryTexts, type ReadingSession, type Session } from './session.js';
import type { StateStore } from './state-store.js';

/** The work tables that a transformation reads. */
export function landedTables(dialect: Dialect, store: StateStore, load: LoadPlan): WorkTable[] {
  return load.inputs.filter(({ landed }) => landed).map((input) => new WorkTable(dialect, store.sql, load, input));
}

export async function checkLanded(
  session: Session,
  store: StateStore,
  load: LoadPlan,
  rowsByRead: number[],
  analyze: boolean,
): Promise<void> {
  for (const work of landedTables(session.dialect, store, load)) {
    const [rows] = await queryTexts(session, work.countQuery()).catch((error: unknown) => {
      if (MillraceError.from(error).code !== 'not_found') throw error;
      throw new MillraceError('plan_outdated', 'a work table was removed during the run');
    });
    requireAllRows(Number(rows), itemAt(rowsByRead, work.input.read));
    for (const statement of analyze ? session.dialect.analyze(work.name) : []) await session.execute(statement);
  }
}

/** Fails unless the work table has all staged rows. A crash of the database empties a work table that is not logged. */
export function requireAllRows(rows: number | undefined, staged: number): void {
  if (rows !== staged) {
    throw new MillraceError('plan_outdated', `the work table holds ${rows} rows, but ${staged} were staged`);
  }
}

/** The result of a query over landed tables, as CSV. */
export function readDerived(
  session: ReadingSession,
  query: Query | undefined,
  columns: Column[],
): AsyncIterable<Uint8Array> {
  const { dialect } = session;
  if (!query) throw new MillraceError('internal', 'the plan lacks its query');
  return session.copyOut({
    columns: columns.map((column) => ({ expression: dialect.identifier(column.name), column })),
    from: `FROM (${compileQuery(dialect, query)}) made WHERE 1 = 1`,
    format: 'csv',
    snapshot: null,
  });
}
