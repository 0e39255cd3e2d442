import type { ComparedRows } from '#model';
import type { Dialect } from '../dialect.js';
import type { Cursor, Floor } from '../read/cursor.js';

export function statusInScope(dialect: Dialect, scope: string | undefined): string {
  return `CASE WHEN ${scope === undefined ? '1 = 1' : dialect.userSql.enclose(scope)} THEN 'settled' ELSE 'aside' END`;
}

/** `rereadsUnordered` says whether every run reads the rows with a NULL or infinite cursor, or only the first. */
export function statusByCursor(
  cursor: Cursor,
  highest: string | null,
  floor: Floor | null,
  rereadsUnordered: boolean,
): string {
  const recent = cursor.range(floor, highest, rereadsUnordered).on(cursor.sql);
  const loaded = cursor.range(null, highest, true).on(cursor.sql);
  return `CASE WHEN ${recent} THEN 'recent' WHEN ${loaded} THEN 'settled' ELSE 'aside' END`;
}

export function isLive(dialect: Dialect, live: ComparedRows['live']): string {
  if (!live) return '1 = 1';
  const column = dialect.identifier(live.column);
  return {
    Y: `${column} = 'Y'`,
    'not Y': dialect.differs(column, "'Y'"),
    'not D': dialect.differs(column, "'D'"),
    null: `${column} IS NULL`,
  }[live.is];
}
