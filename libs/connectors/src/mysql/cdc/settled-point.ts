import { setTimeout as sleep } from 'node:timers/promises';
import { MillraceError } from '#model';
import { queryTexts } from '#kits/database/session';
import type { MysqlSession } from '../session.js';
import type { BinlogFiles } from './binlog-files.js';
import { type BinlogPosition, isBefore, type Watermark } from './binlog-position.js';
import { seesSessions } from './requirements.js';
import type { ServerGtids } from './server-gtids.js';

const COMMIT_TIMEOUT_MS = 30_000;
const POLL_MS = 5;
/** How long to wait for commits to become visible, if the user cannot see which are in progress. */
const GRACE_MS = 1000;
/** A replica owns a GTID for as long as it applies the transaction, so this wait must be short. */
const BRIEF_SECONDS = 0.1;
const COMMITTING = `SELECT id FROM information_schema.processlist
  WHERE state LIKE '%handler commit%' OR state LIKE '%semi-sync%' OR state = 'Commit'`;

export interface SettledPoint {
  /** The next snapshot sees every transaction up to here. */
  watermark: Watermark;
  /** A position in this server's log before which there is no other transaction, if one is known. */
  resumeAt?: BinlogPosition;
}

/** A commit is in the log a moment before its rows can be seen. This finds a point that has no such commit before it. */
export class SettledPoints {
  private seesSessions?: boolean;

  constructor(
    private readonly session: MysqlSession,
    private readonly files: BinlogFiles,
    private readonly gtids: ServerGtids,
    private readonly signal?: AbortSignal,
  ) {}

  async next(): Promise<SettledPoint> {
    const end = await this.files.end();
    const committing = await this.gtids.committing();
    if (!committing.isEmpty)
      await this.session.query(`SELECT WAIT_FOR_EXECUTED_GTID_SET('${String(committing)}', ${BRIEF_SECONDS})`);
    const executed = await this.gtids.executed();
    if (this.session.dialect.isMariadb) await this.waitForSnapshotAt(await this.files.end());
    else if (executed.isEmpty) await this.waitForCommittingSessions();
    if (executed.isEmpty) return { watermark: end, resumeAt: end };
    return { watermark: executed, resumeAt: executed.includes(committing) ? end : undefined };
  }

  /** MariaDB tells the position in the log that a snapshot matches. */
  private waitForSnapshotAt(position: BinlogPosition): Promise<void> {
    const { session } = this;
    return waitWhileCommitting(async () => {
      await session.execute('START TRANSACTION WITH CONSISTENT SNAPSHOT');
      const [[, file] = [], [, offset] = []] = await session.query("SHOW STATUS LIKE 'Binlog\\_snapshot\\_%'");
      await session.execute('COMMIT');
      return isBefore({ file: String(file), offset: Number(offset) }, position) ? 'a transaction' : undefined;
    });
  }

  private async waitForCommittingSessions(): Promise<void> {
    this.seesSessions ??= await seesSessions(this.session);
    if (!this.seesSessions) await sleep(GRACE_MS, undefined, { signal: this.signal });
    let committing: string[] | undefined;
    await waitWhileCommitting(async () => {
      const now = await queryTexts(this.session, COMMITTING);
      committing = committing?.filter((id) => now.includes(id)) ?? now;
      return committing[0] && `session ${committing[0]}`;
    });
  }
}

/** Polls until `find` no longer names anything that is committing. */
async function waitWhileCommitting(find: () => Promise<string | undefined>): Promise<void> {
  const deadline = Date.now() + COMMIT_TIMEOUT_MS;
  for (let slow = await find(); slow; slow = await find()) {
    if (Date.now() > deadline) throw new MillraceError('busy', `${slow} is slow to commit`);
    await sleep(POLL_MS);
  }
}
