import { createHash } from 'node:crypto';
import type { Dialect } from '#sql';
import { OracleDialect } from './dialect.js';

const WORK_TABLE_PREFIX = '_millrace_w_';
export const SHORT_NAME_BYTES = 30;

/** Below COMPATIBLE 12.2, a name has at most 30 bytes. A work table is then named by a hash of its usual name. */
class ShortNamesDialect extends OracleDialect {
  override storedName(name: string): string {
    if (!name.startsWith(WORK_TABLE_PREFIX) || name.length <= SHORT_NAME_BYTES) return name;
    return (WORK_TABLE_PREFIX + createHash('sha256').update(name).digest('hex')).slice(0, SHORT_NAME_BYTES);
  }

  override identifier(name: string): string {
    return super.identifier(this.storedName(name));
  }
}

export const shortNamesDialect: Dialect = new ShortNamesDialect();
