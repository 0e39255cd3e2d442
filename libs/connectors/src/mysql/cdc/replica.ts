import { randomInt } from 'node:crypto';
import ZongJi, { type AnyBinlogEvent } from '@vlasky/zongji';
import type { Connection, ConnectionOptions } from 'mysql2';
import type { TableName } from '#model';
import { connect, cut, socketOf } from '../connect.js';
import { errorNumberOf, explainMysqlError } from '../errors.js';
import { A_WEEK_IN_SECONDS } from '../session.js';
import type { MysqlConfig } from '../settings.js';
import { type BinlogPosition, FIRST_OFFSET } from './binlog-position.js';

const HEARTBEAT_NANOSECONDS = 1e9;
const DECODING: ConnectionOptions = { rowsAsArray: false, dateStrings: true, timezone: 'Z' };

export interface LogListener {
  onEvent(event: AnyBinlogEvent): void;
  /** Called for an event that cannot be decoded, such as a compressed one. */
  onUndecodable(error: Error): void;
  onFailure(error: Error): void;
}

/**
 * Reads the binary log as a replica does, on two sessions of its own. It must be closed even if
 * `open` fails.
 */
export class Replica {
  private readonly sessions: Connection[] = [];

  constructor(
    private readonly config: MysqlConfig,
    private readonly signal?: AbortSignal,
  ) {}

  /** Returns the socket on which the events will come. */
  async open(): Promise<ReturnType<typeof socketOf>> {
    this.signal?.addEventListener('abort', this.close);
    while (this.sessions.length < 2) this.sessions.push(await connect(this.config, this.signal, DECODING));
    const [, dump] = this.sessions as [Connection, Connection];
    // Heartbeats let the server notice when this reader has gone.
    await dump
      .promise()
      .query(`SET net_write_timeout = ${A_WEEK_IN_SECONDS}, @master_heartbeat_period = ${HEARTBEAT_NANOSECONDS}`);
    return socketOf(dump);
  }

  /** Starts the stream of events. Only the rows of `tables` are decoded. */
  start({ file, offset }: BinlogPosition, tables: Required<TableName>[], listener: LogListener): void {
    const [control, dump] = this.sessions as [Connection, Connection];
    const reader = Object.assign(new ZongJi({}), { ctrlConnection: control, connection: dump });
    for (const session of this.sessions) session.on('error', (error: Error) => listener.onFailure(error));
    reader.on('binlog', (event) => listener.onEvent(event));
    reader.on('error', (error) => {
      if (errorNumberOf(error) > 0 || 'fatal' in error || socketOf(control).destroyed) listener.onFailure(error);
      else listener.onUndecodable(error);
    });
    const namesIn = (schema: string): string[] =>
      tables.filter((table) => table.schema === schema).map(({ name }) => name);
    reader.start({
      // The id is random, since a server disconnects a replica when another connects with the same
      // id.
      serverId: randomInt(2 ** 30, 2 ** 31),
      filename: file,
      position: offset,
      includeSchema: Object.fromEntries(tables.map(({ schema }) => [schema, namesIn(schema)])),
    });
  }

  readonly close = (): void => {
    this.signal?.removeEventListener('abort', this.close);
    this.sessions.forEach(cut);
  };
}

/** Reads when the server created a log file, to the second. No SQL statement shows this. */
export async function creationTimeOf(config: MysqlConfig, file: string, signal?: AbortSignal): Promise<number> {
  const replica = new Replica(config, signal);
  try {
    await replica.open();
    return await new Promise((resolve, reject) => {
      const onEvent = (event: AnyBinlogEvent): void => {
        if (event.getEventName() === 'format') resolve(event.timestamp);
      };
      replica.start({ file, offset: FIRST_OFFSET }, [], { onEvent, onUndecodable: reject, onFailure: reject });
    });
  } catch (error) {
    throw explainMysqlError(error);
  } finally {
    replica.close();
  }
}
