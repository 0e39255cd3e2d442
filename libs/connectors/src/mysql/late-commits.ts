import { itemAt } from '#model';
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
import { tableStatus } from './activity.js';
import { isOf } from './catalog.js';
import { UncommittedRows } from './uncommitted-rows.js';

/**
 * A row can wait for a lock, 50 seconds by default, between getting its cursor value and being
 * written.
 */
const GRACE_SECONDS = 60;
/**
 * After the first load, a row with this many newer rows above it is treated as older than the grace
 * period.
 */
const LONGEST_TAIL = 10 * RECORDED_TAIL;

// A type alias, since an interface would not count as JSON.
type PendingBound = { bound: string; fixedAt: number };

export class MysqlLateCommits implements LateCommits {
  constructor(private readonly session: Session) {}

  /**
   * Finds the settled cursor value. A user with only SELECT cannot list open transactions, but can
   * see their rows. A bound is settled once every row below it has had time to be written, and none
   * of them is uncommitted.
   */
  async settle(request: SettleRequest): Promise<Settlement> {
    const { session } = this;
    const { source, cursor, bound, firstRun } = request;
    const now = Number(itemAt(await queryTexts(session, 'SELECT UNIX_TIMESTAMP()'), 0));
    const earlier = (request.pending ?? []) as PendingBound[];
    let pending = earlier.at(-1)?.bound === bound ? earlier : [...earlier, { bound, fixedAt: now }];
    const isOld = ({ fixedAt }: PendingBound): boolean => now - fixedAt > GRACE_SECONDS;
    pending = pending.slice(Math.max(pending.findLastIndex(isOld), 0));

    const uncommitted = new UncommittedRows(session, source, cursor);
    let { settled } = request;
    const oldest = itemAt(pending, 0);
    if (isOld(oldest)) {
      settled = await uncommitted.noneUpTo(settled, oldest.bound);
      if (settled === oldest.bound) pending.shift();
    }
    // All but the newest rows may settle early, so that a large load need not record a hash for every
    // row.
    const unsettled = uncommitted.rowsBetween(settled, bound);
    const [tail] = await queryTexts(session, cursor.highestQuery(unsettled, firstRun ? RECORDED_TAIL : LONGEST_TAIL));
    if (tail !== undefined) {
      const before = settled;
      settled = await uncommitted.noneUpTo(settled, tail);
      // An earlier bound may now be below the floor, which must never fall.
      if (settled !== before) pending = pending.slice(-1);
    }
    return { settled, pending: settled === bound ? [] : thinned(pending) };
  }

  /**
   * Whether the cursor is an AUTO_INCREMENT column on a writable server. A read-only server may be a
   * replica, which cannot see its primary's transactions.
   */
  async assignsInOrder({ table }: DescribedRelation, { column }: Cursor): Promise<boolean> {
    const { session } = this;
    const { dialect } = session;
    if (!table) return false;
    const numbered = await session.query(
      `SELECT 1 FROM information_schema.columns WHERE ${isOf(dialect, table)}
     AND column_name = ${dialect.literal(column.name)} AND extra LIKE '%auto_increment%' AND NOT @@read_only`,
    );
    return numbered.length > 0;
  }

  async lastAssigned(source: DescribedRelation, cursor: Cursor): Promise<string | undefined> {
    const { session } = this;
    if (!source.table || !(await this.assignsInOrder(source, cursor))) return undefined;
    return (await tableStatus(session, source.table, 'auto_increment - 1', '1 = 1')) ?? undefined;
  }

  async clock(): Promise<SourceClock> {
    const { session } = this;
    const offsetAt = (utc: string): string =>
      `COALESCE(TIMESTAMPDIFF(SECOND, ${utc}, CONVERT_TZ(${utc}, '+00:00', @@global.time_zone)), 0)`;
    const later = `UTC_TIMESTAMP() + INTERVAL ${OFFSET_HORIZON_HOURS} HOUR`;
    const rows = await session.query(
      `SELECT UNIX_TIMESTAMP(NOW(6)), ${offsetAt('UTC_TIMESTAMP()')}, ${offsetAt(later)}`,
    );
    return clockFromSeconds(itemAt(rows, 0));
  }
}
