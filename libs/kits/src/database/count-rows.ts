import { MillraceError, type TableName } from '#model';
import { queryTexts, type Session } from './session.js';

/** Undefined if the table is not there or the login may not read it. So it must be called outside a transaction. */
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
