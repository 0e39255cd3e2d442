import { setTimeout as sleep } from 'node:timers/promises';
import { MillraceError, showTableName } from '#model';
import type { ChangeLog, CapturedTable, KeyList, LogSpan, TappedTable } from '#kits/change-log/change-log';
import type { BatchBoundary, Boundary, LogSink, LogTap } from '#kits/change-log/log-tap';
import { shortHash } from '#kits/change-log/continuity';
import { queryTexts } from '#kits/database/session';
import { isOf } from '../catalog.js';
import type { MysqlReader } from '../reader.js';
import type { MysqlConfig } from '../settings.js';
import { type BinlogPosition, isBefore, parsePosition, showPosition } from './binlog-position.js';
import type { WatchedTable } from './binlog-reader.js';
import { cascadeSources } from './cascades.js';
import { type Collations, keyValue } from './keys.js';
import { checkRequirements, logStatus, seesSessions } from './requirements.js';

const COMMIT_TIMEOUT_MS = 30_000;
const POLL_MS = 10;
/** How long to wait for commits to become visible, if the user cannot see which are in progress. */
const GRACE_MS = 1000;
/** This covers the two events that begin every log file, and a few transactions. */
const FIRST_EVENTS = 20;
const COMMITTING = `SELECT id FROM information_schema.processlist
  WHERE state LIKE '%handler commit%' OR state LIKE '%semi-sync%' OR state = 'Commit'`;

/**
 * Reads MySQL's binary log. The server keeps it for a fixed time, so there is nothing to create,
 * acknowledge or drop.
 */
export class MysqlLog implements ChangeLog<BinlogPosition> {
  /** The collations of each table's columns, by table name. */
  private readonly collations = new Map<string, Collations>();
  private readonly creationTimes = new Map<string, number>();

  constructor(
    private readonly session: MysqlReader,
    private readonly config: MysqlConfig,
    private readonly signal?: AbortSignal,
  ) {}

  async check(captured: CapturedTable): Promise<void> {
    await checkRequirements(this.session, captured, await this.readCollations(captured));
  }

  parse(position: string): string {
    return showPosition(parsePosition(position));
  }

  async whyLost(_captured: CapturedTable, position: string): Promise<string | undefined> {
    const { file, offset } = parsePosition(position);
    const size = (await this.session.query('SHOW BINARY LOGS')).find(([name]) => name === file)?.[1];
    if (!size) return `the server no longer has ${file}, as after binlog_expire_logs_seconds or a failover`;
    return Number(size) < offset ? `${file} is shorter than that, as after a restore or a failover` : undefined;
  }

  /**
   * Only the server's id is needed, since DDL appears in the log. On another server, a position
   * means something else.
   */
  async layout(): Promise<string[][]> {
    return [
      await queryTexts(this.session, `SELECT ${this.session.dialect.isMariadb ? '@@server_id' : '@@server_uuid'}`),
    ];
  }

  /**
   * Hashes the log file's creation time and first events, which differ if a file of the same name
   * is started again.
   */
  async history(position: string): Promise<string> {
    const { file, offset } = parsePosition(position);
    const { creationTimeOf } = await import('./replica.js');
    const created = this.creationTimes.get(file) ?? (await creationTimeOf(this.config, file, this.signal));
    this.creationTimes.set(file, created);
    const events = await this.session.query(
      `SHOW BINLOG EVENTS IN ${this.session.dialect.literal(file)} LIMIT ${FIRST_EVENTS}`,
    );
    return shortHash([created, events.filter(([, start]) => Number(start) < offset)]);
  }

  async continues(_captured: CapturedTable, position: string, history: string): Promise<boolean> {
    return history === (await this.history(position));
  }

  async end(): Promise<string> {
    const [file = '', offset] = await logStatus(this.session);
    return showPosition({ file, offset: Number(offset) });
  }

  async settledPosition(): Promise<string> {
    const position = await this.end();
    if (!(await seesSessions(this.session))) await sleep(GRACE_MS, undefined, { signal: this.signal });
    let committing = await queryTexts(this.session, COMMITTING);
    for (const deadline = Date.now() + COMMIT_TIMEOUT_MS; committing.length > 0; await sleep(POLL_MS)) {
      if (Date.now() > deadline) throw new MillraceError('busy', `session ${committing[0]} is slow to commit`);
      const still = await queryTexts(this.session, COMMITTING);
      committing = committing.filter((id) => still.includes(id));
    }
    return position;
  }

  async tap(tapped: TappedTable[], sink: LogSink<BinlogPosition>): Promise<LogTap> {
    const tables: WatchedTable[] = [];
    for (const { captured, from } of tapped) {
      const { table, key } = captured;
      await this.readCollations(captured);
      tables.push({ table, key, from: parsePosition(from), cascades: await cascadeSources(this.session, table) });
    }
    const { tapBinlog } = await import('./binlog-reader.js');
    return tapBinlog(this.config, tables, sink, this.signal);
  }

  boundaryOf(span: LogSpan): Promise<Boundary<BinlogPosition>> {
    const end = parsePosition(span.end);
    return Promise.resolve({ isPast: (place) => !isBefore(place, end), isSettled: () => true });
  }

  async beginBatch(): Promise<BatchBoundary<BinlogPosition>> {
    const watermark = await this.settledPosition();
    await this.session.snapshots.hold?.(null, []);
    const [to, end] = [parsePosition(watermark), parsePosition(await this.end())];
    return {
      isPast: (place) => !isBefore(place, end),
      isSettled: (place) => isBefore(place, to),
      position: async () => ({ watermark, history: await this.history(watermark) }),
    };
  }

  async bytesAfter(position: string): Promise<number | null> {
    const { file, offset } = parsePosition(position);
    const files = await this.session.query('SHOW BINARY LOGS');
    const first = files.findIndex(([name]) => name === file);
    return first < 0
      ? null
      : Math.max(
          files.slice(first).reduce((sum, [, size]) => sum + Number(size), -offset),
          0,
        );
  }

  explain(_captured: CapturedTable, { from, end }: LogSpan): string {
    return `-- the binary log is read as by a replica, from ${from} to ${end}`;
  }

  keyQuery({ table, key }: CapturedTable, keys: KeyList, names: string[]): string {
    const collations = this.collations.get(showTableName(table)) ?? new Map<string, string>();
    const texts = key.map((_, index) => `text_${index} text CHARACTER SET utf8mb4 PATH '$[${index}]' ERROR ON ERROR`);
    const values = key.map((column, index) => `${keyValue(`text_${index}`, column, collations)} AS ${names[index]}`);
    const list = this.session.dialect.literal(keys);
    return `SELECT ${values.join(', ')} FROM JSON_TABLE(${list}, '$[*]' COLUMNS (${texts.join(', ')})) listed`;
  }

  private async readCollations({ table }: CapturedTable): Promise<Collations> {
    const rows = await this.session.query(
      `SELECT column_name, collation_name FROM information_schema.columns
       WHERE ${isOf(this.session.dialect, table)} AND collation_name IS NOT NULL`,
    );
    const collations = new Map(rows.map(([name, collation]) => [String(name), String(collation)]));
    this.collations.set(showTableName(table), collations);
    return collations;
  }
}
