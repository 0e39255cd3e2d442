import { MillraceError, type TableName } from '#model';
import { queryTexts, type Session } from './session.js';

/**
 * Counts a table's rows, or returns undefined if it is missing or the login may not read it. Call it outside a
 * transaction, which such an error would abort.
 */
export async function countRows(
  session: Session,
  table: Required<TableName>,
  ownRowsOnly?: boolean,
): Promise<number | undefined> {
  const select = `SELECT count(*) FROM ${session.dialect.rowsOf(table, ownRowsOnly)}`;
  const [rows] = await queryTexts(session, select).catch((error: unknown) => {
    if (MillraceError.from(error).remedy !== 'stop') throw error;
    return [];
  });
  return rows === undefined ? undefined : Number(rows);
}
