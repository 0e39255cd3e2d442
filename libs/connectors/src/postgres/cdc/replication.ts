import type { Socket } from 'node:net';
import type pg from 'pg';
import { itemAt, MillraceError } from '#model';
import type { LogSink, LogTap } from '#kits/change-log/log-tap';
import { postgresDialect as dialect } from '../dialect.js';
import { READER_NAME } from '../late-commits.js';
import { PostgresReader } from '../reader.js';
import { PostgresSession } from '../session.js';
import { parseLsn } from './lsn.js';
import { PgoutputKeys, type PublishedTable } from './pgoutput.js';
import { flushLog, Slot } from './slot.js';

const DATA = 0x77;
const KEEPALIVE = 0x6b;
const DATA_HEADER_BYTES = 25;
/** Status updates keep the server from timing out a reader that is busy with the rows. */
const STATUS_EVERY_MS = 2000;

/** A transaction's id and the position of its commit. How far the server has read is a place with no id. */
export interface WalPlace {
  id?: number;
  commit: bigint;
}

export interface TapRequest {
  slot: string;
  publications: string[];
  from: string;
  tables: (PublishedTable & { from: bigint })[];
}

export function startCommand(slot: string, publications: string[], from: string): string {
  const options = `proto_version '1', publication_names ${dialect.literal(dialect.identifiers(publications))}`;
  return `START_REPLICATION SLOT ${dialect.identifier(slot)} LOGICAL ${from} (${options})`;
}

/**
 * Reads the log from a temporary copy of the slot, so that it cannot move the slot and a frozen
 * extractor blocks no other reader.
 */
export class ReplicationSession extends PostgresSession implements LogTap {
  protected override readonly startUp = { replication: 'database' };
  /** Runs SQL while this session streams. */
  private control?: Promise<PostgresReader>;
  private status?: NodeJS.Timeout;
  private isStreaming = false;
  private released = 0n;

  /** Opens the session for the time of the action. */
  async use<T>(action: (session: this) => Promise<T>): Promise<T> {
    await this.open({ application_name: READER_NAME });
    return action(this).finally(() => this.close());
  }

  /** Says why a replication connection fails, or returns undefined if it works. */
  async whyRefused(): Promise<string | undefined> {
    try {
      await this.use(() => Promise.resolve());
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

  async start(request: TapRequest, sink: LogSink<WalPlace>): Promise<this> {
    await this.open({ application_name: READER_NAME });
    try {
      const copy = await new Slot(this, request.slot).temporaryCopy();
      // If the slot is past the position, the server would silently start from the slot's.
      const lost = await copy.whyLost(request.from);
      if (lost) throw new MillraceError('plan_outdated', 'the slot has moved on since the plan');
      await flushLog(this);
      const { connection } = this.client;
      this.isStreaming = true;
      connection.on('copyData', listenerFor(request, sink));
      connection.once('replicationStart', () => {
        this.status = setInterval(() => this.askForProgress(), STATUS_EVERY_MS).unref();
      });
      this.execute(startCommand(copy.name, request.publications, request.from)).then(
        () => sink.fail(new MillraceError('connection_failed', 'the server ended the stream of changes')),
        (error: Error) => sink.fail(error),
      );
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  get socket(): Socket {
    return this.client.connection.stream as Socket;
  }

  /** Sends a status update, which moves only the temporary slot and asks how far the server has read. */
  askForProgress(): void {
    if (!this.status) return;
    const update = Buffer.concat([Buffer.from('r'), Buffer.alloc(32), Buffer.from([1])]);
    for (const offset of [1, 9]) update.writeBigUInt64BE(this.released, offset);
    (this.client.connection as pg.Connection & { sendCopyFromChunk(chunk: Buffer): void }).sendCopyFromChunk(update);
  }

  confirm(position: string): void {
    this.released = parseLsn(position);
  }

  /** Flushes the log, so that the stream will reach the position that is returned. */
  async flushLog(token: string): Promise<string> {
    return flushLog(await (this.control ??= new PostgresReader(this.config, this.signal).open()), token);
  }

  override async close(): Promise<void> {
    // A stream cannot be ended in good order while its socket is paused.
    if (this.isStreaming) this.cut();
    this.client.connection.removeAllListeners('replicationStart');
    clearInterval(this.status);
    this.status = undefined;
    await super.close();
    await (await this.control?.catch(() => undefined))?.close();
  }
}

function listenerFor({ tables }: TapRequest, sink: LogSink<WalPlace>): (message: { chunk: Buffer }) => void {
  const keys = new PgoutputKeys(tables, (table, before, after) => {
    const { transaction } = keys;
    if (transaction.commit >= itemAt(tables, table).from) sink.change(table, before, after, transaction);
  });
  return ({ chunk }) => {
    try {
      if (chunk[0] === DATA) keys.take(chunk, DATA_HEADER_BYTES);
      sink.reach(chunk[0] === KEEPALIVE ? { commit: chunk.readBigUInt64BE(1) } : keys.transaction);
    } catch (error) {
      sink.fail(MillraceError.from(error));
    }
  };
}
