import { type ErrorCode, messageOf, MillraceError } from '#model';
import { outsideRoots } from '#kits/files/file-roots';
import type { MemoryLimit } from './memory-limit.js';

/** DuckDB's errors have no codes. The first pattern that matches decides. */
const KINDS: [RegExp, ErrorCode][] = [
  [/^(Conversion|Invalid Input|Out of Range) Error/, 'bad_value'],
  [/^(Constraint|TransactionContext) Error.*(duplicate key|PRIMARY KEY or UNIQUE)/is, 'duplicate_key'],
  [/^Constraint Error/, 'bad_value'],
  [/Could not set lock|used by another process/, 'busy'],
  [/No space left on device|Disk quota exceeded|File too large|max_temp_directory_size/, 'disk_full'],
  [/Out of Memory Error|failed to (allocate|pin)|could not allocate/, 'out_of_memory'],
  [/^TransactionContext Error.*conflict/is, 'conflict'],
  [/Permission denied|Read-only file system/, 'permission_denied'],
  [/^(Catalog|IO) Error.*does not exist|^Binder Error.*not found/s, 'not_found'],
];

export function explainDuckDbError(error: unknown, memoryLimit?: MemoryLimit): MillraceError {
  if (error instanceof MillraceError) return error;
  const message = messageOf(error);
  const refused = /^Permission Error: Cannot access \w+ (".*?") - file system/s.exec(message)?.[1];
  if (refused !== undefined) return outsideRoots(refused);
  const code = KINDS.find(([pattern]) => pattern.test(message))?.[1] ?? 'database_error';
  // Only the first paragraph is kept. The rest quotes our statement, and advises on settings that
  // users cannot change.
  const cause = message.replace(/\n\n.*/s, '').replace(/\s*\n\s*/g, ' ');
  // This error means that the path is a CSV or Parquet file, which DuckDB tries to open as a view
  // in an empty database.
  if (message.includes('Cannot launch in-memory'))
    return new MillraceError('bad_file', 'its path is not a DuckDB file');
  if (code === 'busy') {
    const holder = /held in (.*?\(PID \d+\))/.exec(message)?.[1] ?? 'another process';
    return new MillraceError(code, `the DuckDB file is in use by ${holder}`);
  }
  if (code === 'out_of_memory' && memoryLimit?.raise()) {
    return new MillraceError('low_memory', `DuckDB needs a memoryLimit above ${memoryLimit.setting}`);
  }
  return new MillraceError(code, code === 'out_of_memory' ? `${cause}; raise the connection's memoryLimit` : cause);
}
