import { itemAt, MillraceError } from '#model';
import { queryTexts, type Session, type Snapshots } from '#kits/database/session';

const LOCK_TIMEOUT = '5s';
const TABLES_PER_ROUND_TRIP = 50;
/** All sessions draw their locks from one table of a fixed size, of which a run takes about a quarter at most. */
const HAS_LOCKS_TO_SPARE = `SELECT 1 FROM pg_locks WHERE pid = pg_backend_pid()
  HAVING count(*) * 4 < current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int`;

/** A table that is truncated or rewritten after a snapshot reads as empty in it, with no error. */
const REWRITTEN_TABLES = `SELECT 1 FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation
  WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation'
    AND (c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid))
      OR c.oid IS NULL AND (pg_identify_object('pg_class'::regclass, l.relation, 0)).type IN ('table', 'materialized view'))`;

interface Reader extends Session {
  shapeOf(query: string): Promise<string>;
}

export class PostgresSnapshots implements Snapshots {
  readonly alwaysShares = true;
  private held?: 'own' | 'shared';

  constructor(private readonly session: Reader) {}

  /** Locks the tables first, so that none is rewritten under the snapshot. `guard` notices it for those left unlocked. */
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
    this.held = snapshot === null ? 'own' : 'shared';
    await session.execute(`BEGIN ISOLATION LEVEL REPEATABLE READ${snapshot === null ? '; SELECT 1' : ''}`);
    if (snapshot === null) return;
    await session.execute(`SET TRANSACTION SNAPSHOT ${session.dialect.literal(snapshot)}`).catch((error: unknown) => {
      if (MillraceError.from(error).code === 'connection_failed') throw error;
      throw new MillraceError('plan_outdated', 'the snapshot that the partitions share was lost');
    });
  }

  /** Each read gives up its locks and settings at its end, so that one session can read any number of tables. */
  async *guard(query: string, shape: string | undefined, rows: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    const { session, held } = this;
    const limitWait = held === 'shared' ? `; SET LOCAL lock_timeout = '${LOCK_TIMEOUT}'` : '';
    await session.execute(held ? `SAVEPOINT reading${limitWait}` : session.dialect.begin());
    const now = await session.shapeOf(query).catch((error: unknown) => {
      if (held !== 'shared' || MillraceError.from(error).code !== 'conflict') return asOutdatedPlan(error);
      // DDL waits for the lock that guards the snapshot, and this session waits behind it. Only a new plan helps.
      throw new MillraceError('plan_outdated', 'another session is waiting to alter the source');
    });
    if (shape !== undefined && shape !== now) {
      throw new MillraceError('plan_outdated', 'the columns of the source changed during the run');
    }
    if (limitWait) await session.execute('SET LOCAL lock_timeout = 0');
    yield* rows;
    if (held && (await session.query(REWRITTEN_TABLES)).length > 0) {
      throw new MillraceError('plan_outdated', 'the source was rewritten during the run');
    }
    await session.execute(held ? 'ROLLBACK TO reading; RELEASE reading' : 'COMMIT');
  }
}

/** The query was valid when it was planned. A new plan names the table that has changed, or does without it. */
function asOutdatedPlan(thrown: unknown): never {
  const error = MillraceError.from(thrown);
  throw error.remedy === 'stop'
    ? new MillraceError('plan_outdated', `the source changed during the run: ${error.message}`)
    : error;
}
