import { itemAt, MillraceError } from '#model';
import { queryTexts, type Session, type Snapshots } from '#kits/database/session';

const LOCK_TIMEOUT = '5s';
const TABLES_PER_ROUND_TRIP = 50;
/** All sessions share a lock table of fixed size, of which a run uses at most about a quarter. */
const HAS_LOCKS_TO_SPARE = `SELECT 1 FROM pg_locks WHERE pid = pg_backend_pid()
  HAVING count(*) * 4 < current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int`;

/**
 * Finds the tables of a read that are not what its snapshot knows, since `pg_class` is read in the snapshot and the
 * functions see the present. A table that was rewritten would silently read as empty. One that was renamed, moved or
 * attached as a partition would give rows that were not there under that name.
 */
const CHANGED_TABLES = `WITH l AS MATERIALIZED (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation')
  SELECT 1 FROM l LEFT JOIN pg_class c ON c.oid = l.relation LEFT JOIN pg_namespace n ON n.oid = c.relnamespace,
    pg_identify_object('pg_class'::regclass, l.relation, 0) present
  WHERE present.type IN ('table', 'materialized view', 'view')
    AND (c.oid IS NULL OR present.identity <> format('%I.%I', n.nspname, c.relname)
      OR c.relfilenode NOT IN (0, pg_relation_filenode(c.oid))
      OR NOT c.relispartition AND pg_partition_root(c.oid) <> c.oid)`;

interface Reader extends Session {
  readonly bundler?: unknown;
  shapeOf(query: string, before: string, after: string): Promise<string>;
}

export class PostgresSnapshots implements Snapshots {
  readonly alwaysShares = true;
  private snapshotKind?: 'own' | 'shared';

  constructor(private readonly session: Reader) {}

  /**
   * Exports a snapshot. The tables are locked first, so that none is rewritten under it. For any
   * left unlocked, `guard` detects a rewrite.
   */
  async share(froms: string[]): Promise<string> {
    const { session } = this;
    await session.execute(session.dialect.begin());
    for (let start = 0; start < froms.length; start += TABLES_PER_ROUND_TRIP) {
      if (start > 0 && (await session.query(HAS_LOCKS_TO_SPARE)).length === 0) break;
      const queries = froms.slice(start, start + TABLES_PER_ROUND_TRIP).map((from) => `SELECT 1 ${from} LIMIT 0`);
      await session.execute(queries.join(';\n')).catch(asOutdatedPlan);
    }
    return itemAt(await queryTexts(session, 'SELECT pg_export_snapshot()'), 0);
  }

  async hold(snapshot: string | null): Promise<void> {
    const { session } = this;
    this.snapshotKind = snapshot === null ? 'own' : 'shared';
    const begin = 'BEGIN ISOLATION LEVEL REPEATABLE READ';
    if (snapshot === null) return void (await session.execute(`${begin}; SELECT 1`));
    await session
      .execute(`${begin}; SET TRANSACTION SNAPSHOT ${session.dialect.literal(snapshot)}`)
      .catch((error: unknown) => {
        if (MillraceError.from(error).code === 'connection_failed') throw error;
        throw new MillraceError('plan_outdated', 'the snapshot that the partitions share was lost');
      });
  }

  /**
   * Streams a read, and fails if its table has changed. Each read releases its locks and settings
   * at its end, so that one session can read any number of tables.
   */
  async *guard(query: string, shape: string | undefined, rows: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    const { session, snapshotKind } = this;
    // The few reads that share a session keep their locks and settings until all have ended.
    const isShared = session.bundler !== undefined;
    const limitWait = snapshotKind === 'shared' && !isShared ? `; SET LOCAL lock_timeout = '${LOCK_TIMEOUT}'` : '';
    const begin = isShared ? '' : snapshotKind ? `SAVEPOINT reading${limitWait}` : session.dialect.begin();
    const release = isShared ? '' : '; ROLLBACK TO reading; RELEASE reading';
    const now = await session
      .shapeOf(query, begin, limitWait && 'SET LOCAL lock_timeout = 0')
      .catch((error: unknown) => {
        if (snapshotKind !== 'shared' || MillraceError.from(error).code !== 'conflict') return asOutdatedPlan(error);
        // DDL waits for the lock that guards the snapshot, and this session waits behind it. Only a new plan helps.
        throw new MillraceError('plan_outdated', 'another session is waiting to alter the source');
      });
    if (shape !== undefined && shape !== now) {
      throw new MillraceError('plan_outdated', 'the columns of the source changed during the run');
    }
    yield* rows;
    if (!snapshotKind) await session.execute('COMMIT');
    else if ((await session.query(CHANGED_TABLES + release)).length > 0) {
      throw new MillraceError('plan_outdated', 'the source was rewritten, renamed or given a partition during the run');
    }
  }
}

/**
 * Turns an error into a request for a new plan, since the query was valid when it was planned.
 * Planning then reports or skips the changed table.
 */
function asOutdatedPlan(thrown: unknown): never {
  const error = MillraceError.from(thrown);
  throw error.remedy === 'stop'
    ? new MillraceError('plan_outdated', `the source changed during the run: ${error.message}`)
    : error;
}
