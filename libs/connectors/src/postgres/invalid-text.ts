import pg from 'pg';
import { MillraceError } from '#model';
import type { CopyQuery, Session } from '#kits/database/session';

/**
 * The SQLSTATEs for an invalid byte sequence, and for a character that has no equivalent in
 * Unicode.
 */
const NOT_UNICODE = ['22021', '22P05'];

export function isInvalidText(error: unknown): error is pg.DatabaseError {
  return error instanceof pg.DatabaseError && NOT_UNICODE.includes(error.code ?? '');
}

/** The server does not say where it met text that it cannot send as UTF-8, so each column is tried in turn. */
export async function locateInvalidText(
  session: Session,
  { columns, from, table }: CopyQuery,
  { message }: pg.DatabaseError,
): Promise<MillraceError> {
  const { dialect } = session;
  await session.execute('ROLLBACK');
  for (const { expression, column } of columns) {
    if (!['text', 'json', 'other'].includes(column.type.kind)) continue;
    const text = dialect.text(expression);
    try {
      await session.query(`SELECT count(convert_to(${text}, 'UTF8')) ${from}`);
    } catch (error) {
      if (MillraceError.from(error).code !== 'bad_value') break;
      const conversion = `convert_from(convert(convert_to(${text}, 'SQL_ASCII'), 'LATIN1', 'UTF8'), 'UTF8')`;
      return new MillraceError(
        'bad_value',
        `column "${column.name}" of ${table === undefined ? 'the query' : `table "${table}"`} holds text that is not UTF-8 (${message}); ` +
          `correct the value, or if the column is in another encoding such as LATIN1, give it this expression under "columns": ${conversion}`,
      );
    }
  }
  return new MillraceError('bad_value', message);
}
