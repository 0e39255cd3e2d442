import type { Row } from '#sql';
import { shortHash } from '#kits/change-log/continuity';
import type { MysqlSession } from '../session.js';
import type { MysqlConfig } from '../settings.js';
import { type BinlogPosition, FIRST_OFFSET } from './binlog-position.js';
import { domainOf, type GtidSet, parseGtid } from './gtid-set.js';
import { logStatus } from './requirements.js';
import { gtidsIn } from './server-gtids.js';

/** The list of earlier GTIDs is among this many events at the start of every file. */
const HEADER_EVENTS = 3;
/** This covers the events that begin every file, and a few transactions. */
const FIRST_EVENTS = 20;
/** How far into a file the first transaction of each MariaDB domain is looked for. */
const SEARCHED_EVENTS = 1000;

/** The files of one server's binary log. */
export class BinlogFiles {
  private readonly creationTimes = new Map<string, number>();

  constructor(
    private readonly session: MysqlSession,
    private readonly config: MysqlConfig,
    private readonly signal?: AbortSignal,
  ) {}

  async end(): Promise<BinlogPosition> {
    const [file = '', offset] = await logStatus(this.session);
    return { file, offset: Number(offset) };
  }

  /** Says why the log does not have the position, or returns undefined if it does. */
  async whyMissing({ file, offset }: BinlogPosition): Promise<string | undefined> {
    const end = (await this.ends()).find((other) => other.file === file);
    if (!end) return `the server no longer has ${file}, as after binlog_expire_logs_seconds or a failover`;
    return end.offset < offset ? `${file} is shorter than that, as after a restore or a failover` : undefined;
  }

  async bytesAfter({ file, offset }: BinlogPosition): Promise<number | null> {
    const ends = await this.ends();
    const first = ends.findIndex((end) => end.file === file);
    const bytes = ends.slice(first).reduce((sum, end) => sum + end.offset, -offset);
    return first < 0 ? null : Math.max(bytes, 0);
  }

  async creationTime(file: string): Promise<number> {
    const { creationTimeOf } = await import('./replica.js');
    const created = this.creationTimes.get(file) ?? (await creationTimeOf(this.config, file, this.signal));
    this.creationTimes.set(file, created);
    return created;
  }

  /**
   * Returns a function that hashes the file's creation time and its first events before an offset. These differ if a
   * file of the same name is started again.
   */
  async fingerprints(file: string): Promise<(offset: number) => string> {
    const created = await this.creationTime(file);
    const events = await this.firstEvents(file, FIRST_EVENTS);
    return (offset) => shortHash([created, events.filter(([, start]) => Number(start) < offset)]);
  }

  /** Finds the start of the last file before which the log has no transaction but these. */
  async startAfter(loaded: GtidSet): Promise<BinlogPosition | undefined> {
    for (const { file } of (await this.ends()).reverse()) {
      const earlier = earlierGtids(await this.firstEvents(file, HEADER_EVENTS));
      if (earlier && loaded.includes(earlier)) return { file, offset: FIRST_OFFSET };
    }
    return undefined;
  }

  /**
   * Whether MariaDB's log, from this file on, has everything after these transactions. A replica that began from a
   * later backup has a log that starts too late, and only the number of its first transaction shows that.
   */
  async leavesNoGap(file: string, loaded: GtidSet): Promise<boolean> {
    const events = await this.firstEvents(file, SEARCHED_EVENTS);
    const earlier = earlierGtids(events)?.latest ?? [];
    const logged = events.flatMap(([, , type, , , info]) => {
      const [, gtid] = (type === 'Gtid' && /GTID (\d+-\d+-\d+)/.exec(info ?? '')) || [];
      return gtid ? parseGtid(gtid) : [];
    });
    return loaded.latest.map(domainOf).every((domain) => {
      const first = [...earlier, ...logged].find((gtid) => domainOf(gtid) === domain);
      if (!first) return false;
      const isNext = loaded.latest.some((last) => domainOf(last) === domain && last.number + 1n === first.number);
      return isNext || loaded.has(first);
    });
  }

  private async ends(): Promise<BinlogPosition[]> {
    const rows = await this.session.query('SHOW BINARY LOGS');
    return rows.map(([file, size]) => ({ file: String(file), offset: Number(size) }));
  }

  private firstEvents(file: string, count: number): Promise<Row[]> {
    return this.session.query(`SHOW BINLOG EVENTS IN ${this.session.dialect.literal(file)} LIMIT ${count}`);
  }
}

/** The transactions of all earlier files, as the header of a file lists them. MariaDB puts the list in brackets. */
function earlierGtids(events: Row[]): GtidSet | undefined {
  const header = events.find(([, , type]) => type === 'Previous_gtids' || type === 'Gtid_list');
  return header && gtidsIn((header[5] ?? '').replace(/[[\]]/g, ''));
}
