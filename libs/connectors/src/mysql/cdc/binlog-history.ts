import { itemAt } from '#model';
import { queryTexts } from '#kits/database/session';
import type { MysqlSession } from '../session.js';
import type { BinlogFiles } from './binlog-files.js';
import { type BinlogPosition, isBefore, type Watermark } from './binlog-position.js';
import { GtidSet } from './gtid-set.js';
import { gtidsIn, type ServerGtids } from './server-gtids.js';

/** Where the log ended at some moment, with the fingerprint of that file. */
export interface LogMark extends BinlogPosition {
  fingerprint: string;
}

/** What is stored beside a watermark. See `ChangeLog.history`. */
export interface History {
  server: string;
  /** When that server was started, in seconds. */
  started: number;
  end: LogMark;
  /** Where that server's log can be read from, without searching it for the watermark's GTIDs. */
  resumeAt?: BinlogPosition;
  /** See `ServerGtids.replicatedUnlogged`. */
  unlogged: string;
  /** The transactions that the target may have seen. It is missing until the rows have been read, and '' without GTIDs. */
  seen?: string;
}

type Incarnation = Pick<History, 'server' | 'started'>;

/** Returns undefined for a history that is only the fingerprint of its position. */
export function parseHistory(text: string | undefined): History | undefined {
  return text?.startsWith('{') ? (JSON.parse(text) as History) : undefined;
}

/** Records which log a target was loaded from, and later tells whether a server's log continues that one. */
export class BinlogHistory {
  private current?: Incarnation;

  constructor(
    private readonly session: MysqlSession,
    private readonly files: BinlogFiles,
    private readonly gtids: ServerGtids,
  ) {}

  /** It is read once, since no session outlives its server. */
  async incarnation(): Promise<Incarnation> {
    const id = this.session.dialect.isMariadb ? '@@server_id' : '@@server_uuid';
    while (!this.current) {
      const [server, before] = itemAt(await this.session.query(`SELECT ${id}, UNIX_TIMESTAMP()`), 0);
      const [, uptime] = itemAt(await this.session.query("SHOW GLOBAL STATUS LIKE 'Uptime'"), 0);
      const [after] = await queryTexts(this.session, 'SELECT UNIX_TIMESTAMP()');
      // The difference is exact only if the clock and the uptime are from the same second.
      if (before === after) this.current = { server: String(server), started: Number(after) - Number(uptime) };
    }
    return this.current;
  }

  /** Marks the end of the log. Returns undefined if the log has been reset since the earlier mark. */
  async markAfter(earlier?: LogMark): Promise<LogMark | undefined> {
    const end = await this.files.end();
    const fingerprintAt = await this.files.fingerprints(end.file);
    const isReplaced = earlier?.file === end.file && earlier.fingerprint !== fingerprintAt(earlier.offset);
    if (earlier && (isReplaced || isBefore(end, earlier))) return undefined;
    return { ...end, fingerprint: fingerprintAt(end.offset) };
  }

  async record(end: LogMark, resumeAt: BinlogPosition | undefined, seen?: GtidSet): Promise<History> {
    const unlogged = await this.gtids.replicatedUnlogged();
    return { ...(await this.incarnation()), end, resumeAt, unlogged, seen: seen?.toString() };
  }

  /** See `ChangeLog.sealHistory`. */
  async seal(history: History): Promise<History> {
    const { server, started } = await this.incarnation();
    if (history.server !== server || history.started !== started || !(await this.has(history.end))) return history;
    const seen = await this.gtids.possiblySeen();
    const end = await this.markAfter(history.end);
    return end ? { ...history, end, seen: seen.toString() } : history;
  }

  /** Whether this server has all that the target may have seen, and has logged all that came after the watermark. */
  async continues(watermark: Watermark, history: History): Promise<boolean> {
    const { files, gtids } = this;
    const { server, started } = await this.incarnation();
    if (![history.unlogged, ''].includes(await gtids.replicatedUnlogged())) return false;
    // GTIDs prove nothing on the same server, which uses their numbers again after a reset, a restore or a crash.
    if (history.server === server)
      return (history.seen !== undefined || history.started === started) && this.has(history.end);
    if (!(watermark instanceof GtidSet) || !history.seen) return false;
    if (!(await gtids.areGlobal()) || !(await gtids.hasAll(gtidsIn(history.seen)))) return false;
    if (!this.session.dialect.isMariadb) return true;
    const start = await files.startAfter(watermark);
    return start !== undefined && files.leavesNoGap(start.file, watermark);
  }

  async has(mark: LogMark): Promise<boolean> {
    if (await this.files.whyMissing(mark)) return false;
    return (await this.files.fingerprints(mark.file))(mark.offset) === mark.fingerprint;
  }
}
