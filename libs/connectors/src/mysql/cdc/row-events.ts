import { isDeepStrictEqual } from 'node:util';
import type { RowData, TableMapEvent } from '@vlasky/zongji';
import type { Column } from '#model';
import type { Key } from '#kits/change-log/log-tap';
import type { CascadeSource } from './cascades.js';
import { keyText } from './keys.js';

/**
 * An event with rows. Its bitmaps say which columns are logged before and after an update, since
 * unlogged columns are decoded as NULL.
 */
export type RowsEvent = Pick<TableMapEvent, 'tableMap' | 'tableId'> & {
  rows: RowData[];
  columns_present_bitmap: Buffer;
  columns_present_bitmap2?: Buffer;
};

/** The key that one row of an event had before it, and the one that it has after. */
export function keysOf(kind: string, key: Column[], row: RowData): [before: Key | undefined, after: Key | undefined] {
  if (kind === 'writerows') return [undefined, keyOf(key, row)];
  if (kind === 'deleterows') return [keyOf(key, row), undefined];
  return [keyOf(key, row.before as RowData), keyOf(key, row.after as RowData, row.before as RowData)];
}

/**
 * Extracts a row's key. Values may come from `before`, since a minimal row image has only the
 * columns that were set.
 */
function keyOf(key: Column[], row: RowData, before?: RowData): Key {
  const values = key.map((column) => keyText(row[column.name] ?? before?.[column.name], column));
  const nulled = before !== undefined && key.some(({ name, nullable }) => nullable && row[name] === null);
  return nulled || values.includes(null) ? null : (values as string[]);
}

/** Whether the event deletes a row, or changes a column, from which a foreign key cascades. */
export function mayCascade(kind: string, event: RowsEvent, { deletes, columns, isVersioned }: CascadeSource): boolean {
  if (kind === 'updaterows' && isVersioned && deletes) return true;
  if (kind !== 'updaterows') return kind === 'deleterows' && deletes;
  const isLogged = (bitmap: Buffer | undefined, index: number): boolean =>
    ((bitmap?.[index >> 3] ?? 0) & (1 << (index & 7))) !== 0;
  return (event.tableMap[event.tableId]?.columns ?? []).some(({ name }, index) => {
    if (!columns.has(name.toLowerCase()) || !isLogged(event.columns_present_bitmap2, index)) return false;
    if (!isLogged(event.columns_present_bitmap, index)) return true;
    return event.rows.some((row) => {
      const [before, after] = [row.before, row.after].map((image) => (image as RowData)[name]);
      // Texts with undecodable characters count as changed, since all such characters look alike.
      return !isDeepStrictEqual(before, after) || (typeof before === 'string' && before.includes('\uFFFD'));
    });
  });
}
