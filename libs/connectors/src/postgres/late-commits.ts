import { setTimeout as sleep } from 'node:timers/promises';
import { isNumber, itemAt } from '#model';
import type { Cursor } from '#sql';
import type { DescribedRelation } from '#kits/database/described-relation';
import { queryTexts, type Session } from '#kits/database/session';
import {
  type LateCommits,
  RECORDED_TAIL,
  type Settlement,
  type SettleRequest,
  thinned,
} from '#kits/database/late-commits';
import { clockFromSeconds, OFFSET_HORIZON_HOURS, type SourceClock } from '#kits/database/source-clock';
import { oidOf } from './table-oid.js';

/** Sessions with this application name only read, so they are not waited for. */
export const READER_NAME = 'millrace source';

const LONGEST_WAIT_MS = 2000;
const POLL_MS = 20;
const PREPARED = 'prepared ';

// A type alias, since an interface would not count as JSON.
type PendingBound = { bound: string; open: string[] };

// The test of `usesysid` excludes autovacuum, which has no user.
const OTHER_SESSIONS = `pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
  AND usesysid IS NOT NULL AND application_name <> '${READER_NAME}'`;
const PREPARED_HERE = 'pg_prepared_xacts WHERE database = current_database()';

export class PostgresLateCommits implements LateCommits {
  constructor(private readonly session: Session) {}

  /**
   * Finds the settled cursor value. A bound is settled once all transactions that were open when it
   * was fixed have ended. If sessions cache the sequence's values, they may use a lower one at any
   * time, so the sessions themselves must have ended.
   */
  async settle(request: SettleRequest): Promise<Settlement> {
    const { session } = this;
    const earlier = (request.pending ?? []) as PendingBound[];
    const sequence = await sequenceOf(session, request.source, request.cursor);
    const cached = sequence !== undefined && sequence.cache > 1 && !request.hasLookback;
    let open = await (cached ? openSessions(session) : openTransactions(session));
    let pending = earlier.at(-1)?.bound === request.bound ? earlier : [...earlier, { bound: request.bound, open }];
    pending = stillOpen(pending, open);
    // A transaction that has outlasted a run is not likely to end in the next two seconds.
    const longLived = cached || earlier.some((entry) => entry.open.some((id) => open.includes(id)));
    for (const end = Date.now() + LONGEST_WAIT_MS; !longLived && pending.at(-1)?.open.length && Date.now() < end;) {
      await sleep(POLL_MS);
      open = await openTransactions(session);
      pending = stillOpen(pending, open);
    }
    const newest = pending.findLastIndex((entry) => entry.open.length === 0);
    const settled =
      pending[newest]?.bound ??
      (request.firstRun && !cached ? await settledTail(session, request, sequence?.oid) : request.settled);
    return { settled, pending: thinned(pending.slice(newest + 1)) };
  }

  /**
   * Whether a sequence fills the cursor and this server is the primary. A replica cannot see its
   * primary's transactions.
   */
  async assignsInOrder(source: DescribedRelation, cursor: Cursor): Promise<boolean> {
    const { session } = this;
    const [replica] = await queryTexts(session, 'SELECT pg_is_in_recovery()');
    return replica === 'f' && (await sequenceOf(session, source, cursor)) !== undefined;
  }

  /**
   * The last value of the cursor's sequence. A restarted sequence has none until it is used, so the
   * value before its start is returned.
   */
  async lastAssigned(source: DescribedRelation, cursor: Cursor): Promise<string | undefined> {
    const { session } = this;
    const sequence = await sequenceOf(session, source, cursor);
    if (!sequence) return undefined;
    const [last] = await queryTexts(
      session,
      `SELECT coalesce(pg_sequence_last_value(seqrelid), seqstart - 1) FROM pg_sequence
     WHERE seqrelid = ${sequence.oid} AND has_sequence_privilege(seqrelid, 'SELECT, USAGE') AND NOT pg_is_in_recovery()`,
    );
    return last;
  }

  async clock(): Promise<SourceClock> {
    const { session } = this;
    const offsetAt = (instant: string): string =>
      `extract(epoch FROM (${instant}) AT TIME ZONE reset_val) - extract(epoch FROM ${instant})`;
    const rows = await session.query(
      `SELECT extract(epoch FROM present), ${offsetAt('present')}, ${offsetAt(`present + interval '${OFFSET_HORIZON_HOURS} hours'`)}
     FROM pg_settings, clock_timestamp() AS present WHERE name = 'TimeZone'`,
    );
    return clockFromSeconds(itemAt(rows, 0));
  }
}

/**
 * Lists open transactions by virtual id. A snapshot's ids miss those that have not written yet, and
 * start times are hidden from ordinary users.
 */
async function openTransactions(session: Session): Promise<string[]> {
  await session.query('SELECT pg_stat_clear_snapshot()');
  const running = await queryTexts(
    session,
    `SELECT virtualxid FROM pg_locks WHERE locktype = 'virtualxid' AND granted AND mode = 'ExclusiveLock' AND pid IN (SELECT pid FROM ${OTHER_SESSIONS})`,
  );
  // Prepared transactions are read second, so that one which is prepared in between is in at least
  // one list.
  return [...running, ...(await preparedTransactions(session))];
}

async function openSessions(session: Session): Promise<string[]> {
  await session.query('SELECT pg_stat_clear_snapshot()');
  // Millrace's own sessions use no sequence of a source, and one of them may be loading this very database.
  const sessions = await queryTexts(
    session,
    `SELECT 'session ' || pid FROM ${OTHER_SESSIONS} AND application_name NOT LIKE 'millrace%'`,
  );
  return [...sessions, ...(await preparedTransactions(session))];
}

function preparedTransactions(session: Session): Promise<string[]> {
  return queryTexts(session, `SELECT '${PREPARED}' || transaction FROM ${PREPARED_HERE}`);
}

function stillOpen(pending: PendingBound[], open: string[]): PendingBound[] {
  return pending.map(({ bound, open: before }) => {
    // A transaction that has disappeared may continue as a prepared transaction, under another id.
    const anyGone = before.some((id) => !id.startsWith(PREPARED) && !open.includes(id));
    return { bound, open: open.filter((id) => before.includes(id) || (anyGone && id.startsWith(PREPARED))) };
  });
}

/**
 * Finds a settled value for a first load, which has no earlier bound and must not record a hash for
 * every row. Rows written before any open transaction first wrote count as settled, less a margin
 * for cursor values that were assigned earlier.
 */
async function settledTail(
  session: Session,
  { source, cursor, bound }: SettleRequest,
  sequence: string | undefined,
): Promise<string | null> {
  // A transaction that has taken a number holds a lock on the sequence. If it has not written yet,
  // there is no way to tell how old its number is.
  const undated = `SELECT 1 FROM pg_locks WHERE relation = ${sequence} AND mode = 'RowExclusiveLock' AND pid IN (SELECT pid FROM ${OTHER_SESSIONS} AND backend_xid IS NULL)`;
  if (sequence !== undefined && (await session.query(undated)).length > 0) return null;
  const [oldestWriter] = await queryTexts(
    session,
    `SELECT id FROM (SELECT backend_xid AS id FROM ${OTHER_SESSIONS} UNION ALL SELECT transaction FROM ${PREPARED_HERE}) AS writers
     WHERE id IS NOT NULL ORDER BY age(id) DESC LIMIT 1`,
  );
  let rows = source.relation.from(cursor.range(null, bound));
  if (cursor.column.type.kind === 'timestamptz') {
    // `now()` is the start time of a transaction, however late it writes. Only a role that may read
    // statistics sees that time.
    const [began] = await queryTexts(session, `SELECT min(xact_start) FROM ${OTHER_SESSIONS}`);
    if (began !== undefined) rows += ` AND ${cursor.sql} < ${cursor.value(began)}`;
  }
  if (oldestWriter !== undefined) {
    if (!(await hasRowVersions(session, source))) return null;
    rows += ` AND age(xmin) > age('${oldestWriter}'::xid)`;
  }
  return (await queryTexts(session, cursor.highestQuery(rows, RECORDED_TAIL)))[0] ?? null;
}

async function hasRowVersions(session: Session, { table }: DescribedRelation): Promise<boolean> {
  if (!table) return false;
  // A grant of columns does not cover xmin.
  const readable = "relkind IN ('r', 'p') AND has_table_privilege(oid, 'SELECT')";
  return (await session.query(`SELECT 1 FROM pg_class WHERE oid = ${oidOf(table)} AND ${readable}`)).length > 0;
}

/** The rising sequence that fills the cursor, and how many of its values each session takes at once. */
async function sequenceOf(
  session: Session,
  { table }: DescribedRelation,
  { column }: Cursor,
): Promise<{ oid: string; cache: number } | undefined> {
  if (!table || !isNumber(column.type)) return undefined;
  const [[oid, cache] = []] = await session.query(
    `SELECT seqrelid, seqcache FROM pg_attribute JOIN pg_sequence ON seqincrement > 0 AND seqrelid IN (
       SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND deptype = 'i'
       UNION ALL SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON d.oid = objid AND classid = 'pg_attrdef'::regclass
       WHERE adrelid = attrelid AND adnum = attnum)
     WHERE attrelid = ${oidOf(table)} AND attname = ${session.dialect.literal(column.name)}`,
  );
  return oid ? { oid, cache: Number(cache) } : undefined;
}
