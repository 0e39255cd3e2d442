import { type ErrorCode, MillraceError } from '#connector-api';
import { CODE_PREFIX, type Failure } from './process/requests.js';

/** SQLite's primary result codes, with words of our own where SQLite's do not say what is wrong. */
const RESULT_CODES: Record<number, [ErrorCode, string?]> = {
  3: ['permission_denied'],
  5: ['busy', 'another program has locked the SQLite file'],
  7: ['out_of_memory'],
  8: ['permission_denied', 'SQLite needs to write to the file or its folder, and may not'],
  11: ['bad_file'],
  13: ['disk_full'],
  14: ['permission_denied', 'SQLite cannot open the file, or make its log beside it'],
  18: ['bad_value'],
  19: ['bad_value'],
  20: ['bad_value'],
  23: ['permission_denied', 'a statement may not open another file where MILLRACE_FILE_ROOTS applies'],
  26: ['bad_file', 'its path is not a SQLite file, or the file is encrypted'],
};

export function explainFailure({ message, resultCode = 0 }: Failure): MillraceError {
  const [, own, rest = ''] = new RegExp(`${CODE_PREFIX}(\\w+) (.*)`, 's').exec(message) ?? [];
  if (own) return new MillraceError(own as ErrorCode, rest);
  if (/UNIQUE constraint failed/.test(message)) return new MillraceError('duplicate_key', message);
  if (/no such (table|column)/.test(message)) return new MillraceError('not_found', message);
  // The driver gives no result code for a failure in the middle of a read.
  if (/disk image is malformed/.test(message)) return new MillraceError('bad_file', message);
  const [code, cause = message] = RESULT_CODES[resultCode & 0xff] ?? ['database_error'];
  return new MillraceError(code, cause);
}
