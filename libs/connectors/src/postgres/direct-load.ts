import { itemAt, MillraceError, type TableName } from '#model';
import type { ChunkDestination } from '#sql';
import type { Session } from '#kits/database/session';
import { TAKES_CHUNKS } from './catalog.js';
import { oidOf } from './table-oid.js';
import { postgresDialect as dialect } from './dialect.js';
import { INDEXES, REBUILD } from './index-rebuilds.js';
import { objects } from './target-structure.js';

/** As long as the server lets a loader's transaction idle. */
const LONGEST_COPY_SECONDS = 30;

interface Suspension {
  drop: string;
  create: string;
}

/**
 * Runs `copy` on a table that this transaction has truncated. Its indexes are built afterwards, which is several times
 * as fast as keeping them up row by row. COPY has no constants, so those are the columns' defaults for that time.
 */
export async function whileFillingTable<T>(
  session: Session,
  table: Required<TableName>,
  { name, constants = [] }: ChunkDestination,
  copy: () => Promise<T>,
): Promise<T> {
  const [found] = await objects<{ indexes?: Suspension[]; defaults?: Record<string, string> }>(
    session,
    `SELECT (SELECT json_agg(rebuild ORDER BY oid) FROM (SELECT i.oid, ${REBUILD} AS rebuild FROM ${INDEXES} WHERE indrelid = c.oid) indexes
             WHERE rebuild IS NOT NULL) AS indexes,
       (SELECT json_object_agg(attname, pg_get_expr(adbin, adrelid)) FROM pg_attrdef
        JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE adrelid = c.oid) AS defaults
     FROM pg_class c WHERE c.oid = ${oidOf(table)} AND ${TAKES_CHUNKS}`,
  );
  if (!found) throw new MillraceError('database_error', 'the table no longer takes a direct load');
  const defaults = new Map(Object.entries(found.defaults ?? {}));
  const setDefault = (column: string, value: string | undefined): string =>
    `ALTER TABLE ${name} ALTER ${dialect.identifier(column)} ${value === undefined ? 'DROP DEFAULT' : `SET DEFAULT ${value}`}`;
  const suspensions = [
    ...(found.indexes ?? []),
    ...constants.map(({ target, value }) => ({
      drop: setDefault(target.name, value),
      create: setDefault(target.name, defaults.get(target.name)),
    })),
  ];
  await session.execute(suspensions.map(({ drop }) => drop).join('; '));
  const result = await copy();
  await session.execute([...dialect.allowLargeIndexes(), ...suspensions.map(({ create }) => create)].join('; '));
  return result;
}

/** Gives each COPY the chunks of a few seconds, so that one which moves ends long before it would count as stalled. */
export async function* inShortRuns<T>(all: AsyncIterable<T>): AsyncGenerator<AsyncIterable<T>> {
  const chunks = all[Symbol.asyncIterator]();
  let next = await chunks.next();
  async function* run(): AsyncGenerator<T> {
    const end = Date.now() + (LONGEST_COPY_SECONDS * 1000) / 10;
    for (; !next.done && Date.now() < end; next = await chunks.next()) yield next.value;
  }
  while (!next.done) yield run();
}

/**
 * Returns a statement, for another session, that ends this one if it stalls inside a COPY, and otherwise lasts as long
 * as its transaction. No timeout of the server interrupts a COPY that waits for its client, so a loader that froze there
 * would keep the table locked for ever. The statement runs in the server, and so does not freeze with the loader.
 */
export async function watchdogFor(session: Session): Promise<string> {
  const [pid, began] = itemAt(await session.query('SELECT pg_backend_pid(), now()'), 0);
  const transaction = `FROM pg_stat_activity WHERE pid = ${pid} AND xact_start = '${began}'`;
  return `DO $$ BEGIN WHILE EXISTS (SELECT ${transaction}) LOOP
    PERFORM pg_terminate_backend(pid) ${transaction} AND wait_event = 'ClientRead'
      AND query_start < clock_timestamp() - interval '${LONGEST_COPY_SECONDS} s';
    PERFORM pg_sleep(0.5), pg_stat_clear_snapshot();
  END LOOP; END $$`;
}
