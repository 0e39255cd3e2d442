import { type Column, MillraceError } from '#connector-api';
import { ROWID, type StoredTable } from './process/requests.js';
import type { SqliteSession } from './session.js';
import { readTable } from './structure/read-table.js';
import { affinityOf } from './types.js';

/** Begins a transaction, or joins the one that is open. It takes its snapshot and its lock when it first reads. */
export const HOLD_SNAPSHOT = 'SAVEPOINT snapshot; SELECT count(*) FROM sqlite_schema';
export const RELEASE_SNAPSHOT = 'RELEASE snapshot';

/** Finds where a table's records have these columns. That is true for as long as the session holds its snapshot. */
export async function storedTable(
  session: SqliteSession,
  name: string,
  columns: Pick<Column, 'name' | 'type'>[],
): Promise<StoredTable> {
  const { columns: all = [], numberedColumn } = (await readTable(session, name)) ?? {};
  const fields = all.filter(({ generated }) => generated !== 'virtual');
  const [[rootPage] = []] = await session.query(
    `SELECT rootpage FROM sqlite_schema JOIN pragma_table_list(${session.dialect.literal(name)}) t USING (name)
     WHERE t.type = 'table' AND NOT t.wr AND sqlite_schema.type = 'table'`,
  );
  const stored = columns.map(({ name: column, type }) => {
    const found = all.find((one) => one.name === column);
    if (!found) throw new MillraceError('plan_outdated', `the column "${column}" was removed during the run`);
    return {
      type,
      field: column === numberedColumn ? ROWID : fields.indexOf(found),
      hasRealAffinity: affinityOf(found.declared) === 'real',
      hasDefault: found.default !== undefined,
    };
  });
  const hasAll = stored.every(({ field }) => field !== -1);
  return { rootPage: rootPage && hasAll ? Number(rootPage) : undefined, columns: stored };
}
