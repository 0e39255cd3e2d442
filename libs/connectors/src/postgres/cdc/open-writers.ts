import { setTimeout as sleep } from 'node:timers/promises';
import { MillraceError, type TableName } from '#model';
import { queryTexts, type Session } from '#kits/database/session';
import { treesOf } from './names.js';

export const TIMEOUT_SECONDS = 30;
const POLL_MS = 20;
const TRANSACTION_ID_LOCKS = "pg_locks WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted";

export function stillOpen(): MillraceError {
  return new MillraceError(
    'busy',
    `a full read under cdc waits for transactions that have written, and one has stayed open for ${TIMEOUT_SECONDS} s`,
  );
}

/**
 * Waits for the open transactions that have written to the tables, or to the database if `tables`
 * is null. Returns whether they all ended in time.
 */
export async function waitForWriters(
  session: Session,
  tables: Required<TableName>[] | null,
  seconds: number,
): Promise<boolean> {
  let open = await queryTexts(
    session,
    `SELECT transactionid FROM ${TRANSACTION_ID_LOCKS} AND virtualtransaction IN (
       SELECT virtualtransaction FROM pg_locks WHERE locktype = 'relation' AND granted
         AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
         ${tables ? `AND mode = 'RowExclusiveLock' AND relation IN (SELECT id FROM (${treesOf(tables)}) trees)` : ''})`,
  );
  for (const deadline = Date.now() + seconds * 1000; open.length > 0 && Date.now() < deadline;) {
    await sleep(POLL_MS);
    open = await queryTexts(
      session,
      `SELECT transactionid FROM ${TRANSACTION_ID_LOCKS} AND transactionid = ANY('{${open.join()}}')`,
    );
  }
  return open.length === 0;
}

/**
 * Makes a test of whether a transaction is visible in the text of `pg_current_snapshot()`. The log
 * has only the low 32 bits of an id, which wrap around.
 */
export function seenBy(snapshot: string): (transaction: number) => boolean {
  const [, next = '', running = ''] = snapshot.split(':');
  const low = (id: string): number => Number(BigInt.asUintN(32, BigInt(id)));
  const unseen = new Set(running.split(',').filter(Boolean).map(low));
  const limit = low(next);
  return (transaction) => ((transaction - limit) | 0) < 0 && !unseen.has(transaction);
}
