import { randomBytes } from 'node:crypto';
import type pg from 'pg';
import { MillraceError } from '#model';
import type { LogSpan, TouchedKeys } from '#kits/change-log/change-log';
import { KeyBatches } from '#kits/change-log/key-batches';
import { postgresDialect as dialect } from '../dialect.js';
import { READER_NAME } from '../late-commits.js';
import { PostgresSession } from '../session.js';
import { parseLsn } from './lsn.js';
import { PgoutputKeys, type PublishedTable } from './pgoutput.js';
import { flushLog, Slot } from './slot.js';

const DATA = 0x77;
const KEEPALIVE = 0x6b;
const DATA_HEADER_BYTES = 25;
const STATUS_EVERY_MS = 500;
/** A status update that confirms nothing, and asks how far the server has read. */
const STATUS = Buffer.concat([Buffer.from('r'), Buffer.alloc(32), Buffer.from([1])]);

export interface KeyRequest {
  slot: string;
  publications: string[];
  span: LogSpan;
  tables: PublishedTable[];
  /** Whether the snapshot in which the rows are read sees this transaction. */
  isSeen(transaction: number): boolean;
}

export function startCommand(slot: string, publications: string[], from: string): string {
  const options = `proto_version '1', publication_names ${dialect.literal(dialect.identifiers(publications))}`;
  return `START_REPLICATION SLOT ${dialect.identifier(slot)} LOGICAL ${from} (${options})`;
}

/**
 * Reads the log from a temporary copy of the slot, so that it cannot move the slot and a frozen
 * extractor blocks no other reader.
 */
export class ReplicationSession extends PostgresSession {
  protected override readonly startUp = { replication: 'database' };

  /** Says why a replication connection fails, or returns undefined if it works. */
  async whyRefused(): Promise<string | undefined> {
    try {
      await (await this.open({ application_name: READER_NAME })).close();
      return undefined;
    } catch (error) {
      return MillraceError.from(error).message;
    }
  }

  /**
   * A pooler that supports replication gives it a dedicated connection. With one that does not,
   * IDENTIFY_SYSTEM fails here.
   */
  protected override async sharesConnection(behindPooler: boolean): Promise<boolean> {
    if (behindPooler) await this.query('IDENTIFY_SYSTEM');
    return false;
  }

  async *touchedKeys(request: KeyRequest): AsyncGenerator<TouchedKeys> {
    await this.open({ application_name: READER_NAME });
    let status: NodeJS.Timeout | undefined;
    try {
      const copy = `millrace_reading_${randomBytes(8).toString('hex')}`;
      await new Slot(this, request.slot).copyTo(copy);
      // If the slot is past the position, the server would silently start from the slot's.
      const lost = await new Slot(this, copy).whyLost(request.span.from);
      if (lost) throw new MillraceError('plan_outdated', 'the slot has moved on since the plan');
      await flushLog(this);
      const connection = this.client.connection as pg.Connection & { sendCopyFromChunk(chunk: Buffer): void };
      const batches = new KeyBatches(connection.stream, request.tables.length);
      connection.on('copyData', listenerFor(request, batches));
      // The status updates also keep the server from timing out a reader that is busy with the
      // rows.
      connection.once('replicationStart', () => {
        status = setInterval(() => connection.sendCopyFromChunk(STATUS), STATUS_EVERY_MS).unref();
      });
      this.execute(startCommand(copy, request.publications, request.span.from)).then(
        () => batches.fail(new MillraceError('connection_failed', 'the server ended the stream of changes')),
        (error: Error) => batches.fail(error),
      );
      yield* batches;
    } finally {
      this.client.connection.removeAllListeners('replicationStart');
      clearInterval(status);
      this.cut();
      await this.close();
    }
  }
}

function listenerFor(request: KeyRequest, batches: KeyBatches): (message: { chunk: Buffer }) => void {
  const [to, end] = [parseLsn(request.span.to), parseLsn(request.span.end)];
  let checked: object | undefined;
  const keys = new PgoutputKeys(request.tables, (table, before, after) => {
    const { transaction } = keys;
    // If the snapshot cannot see a transaction before the new position, its changes would be lost,
    // since no later run reads its keys again.
    if (transaction !== checked && transaction.commit < to && !request.isSeen(transaction.id)) {
      throw new MillraceError('plan_outdated', 'a transaction was in the log before its rows could be seen');
    }
    checked = transaction;
    batches.add(table, before, after);
  });
  return ({ chunk }) => {
    try {
      if (chunk[0] === DATA) keys.take(chunk, DATA_HEADER_BYTES);
      const reached = chunk[0] === KEEPALIVE ? chunk.readBigUInt64BE(1) : keys.transaction.commit;
      if (reached >= end) batches.end();
    } catch (error) {
      batches.fail(MillraceError.from(error));
    }
  };
}
