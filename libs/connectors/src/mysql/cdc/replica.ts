import { randomInt } from 'node:crypto';
import ZongJi, { type AnyBinlogEvent, type ColumnSchema, type TableMapEntry, type TableMapEvent } from '@vlasky/zongji';
import type { Connection, ConnectionOptions } from 'mysql2';
import { connect, cut, socketOf } from '../connect.js';
import { errorNumberOf, explainMysqlError } from '../errors.js';
import { A_WEEK_IN_SECONDS } from '../session.js';
import type { MysqlConfig } from '../settings.js';
import { type BinlogPosition, FIRST_OFFSET } from './binlog-position.js';

const HEARTBEAT_NANOSECONDS = 1e9;
const DECODING: ConnectionOptions = { rowsAsArray: false, dateStrings: true, timezone: 'Z' };

const { _fetchTableInfo: fetchTableInfo } = ZongJi.prototype as unknown as {
  _fetchTableInfo: (event: TableMapEvent, next: () => void) => void;
};

export interface LogListener {
  /** Whether to decode the rows of a table that the log is about to give. */
  wantsRows(schema: string, name: string): boolean;
  onEvent(event: AnyBinlogEvent): void;
  /** Called for an event that cannot be decoded, such as one of a table that has other columns by now. */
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
    const [control, dump] = this.sessions as [Connection, Connection];
    // Heartbeats let the server notice when this reader has gone.
    await dump
      .promise()
      .query(`SET net_write_timeout = ${A_WEEK_IN_SECONDS}, @master_heartbeat_period = ${HEARTBEAT_NANOSECONDS}`);
    // This session is used only when the log names a table for the first time.
    await control.promise().query(`SET wait_timeout = ${A_WEEK_IN_SECONDS}`);
    return socketOf(dump);
  }

  start({ file, offset }: BinlogPosition, listener: LogListener): void {
    const [control, dump] = this.sessions as [Connection, Connection];
    const tableMap: Record<string, TableMapEntry> = {};
    const reader = Object.assign(new ZongJi({}), {
      ctrlConnection: control,
      connection: dump,
      tableMap,
      _skipSchema: (schema: string, name: string) => !listener.wantsRows(schema, name),
      // The library would report only the first of these events, and the listener gets each of them anyway.
      _warnUnsupportedEvent: () => undefined,
      _fetchTableInfo(event: TableMapEvent, next: () => void): void {
        fetchTableInfo.call(reader, event, () => {
          if (reader.isMariaDb) addHiddenColumns(tableMap[event.tableId]?.columnSchemas ?? [], event.columnCount);
          next();
        });
      },
    });
    for (const session of this.sessions) session.on('error', (error: Error) => listener.onFailure(error));
    reader.on('binlog', (event) => {
      // A restart begins a new file and numbers the tables anew, and the library does not notice if the number now
      // belongs to a namesake in another database.
      if (event.getEventName() === 'format') for (const id of Object.keys(tableMap)) delete tableMap[id];
      listener.onEvent(event);
    });
    reader.on('error', (error) => {
      if (errorNumberOf(error) > 0 || 'fatal' in error || socketOf(control).destroyed) return listener.onFailure(error);
      listener.onUndecodable(error);
      // The library leaves the stream paused when it finds no columns for a table, as for one that has been dropped.
      if (error.message.startsWith('Insufficient permissions')) dump.resume();
    });
    // The id is random, since a server disconnects a replica when another connects with the same id.
    reader.start({ serverId: randomInt(2 ** 30, 2 ** 31), filename: file, position: offset });
  }

  readonly close = (): void => {
    this.signal?.removeEventListener('abort', this.close);
    this.sessions.forEach(cut);
  };
}

/**
 * MariaDB logs columns that its catalog does not list, after all others: the period of a system-versioned table, and
 * the hash of a long unique key.
 */
function addHiddenColumns(columns: ColumnSchema[], count: number): void {
  const unknown = { COLLATION_NAME: null, CHARACTER_SET_NAME: null, COLUMN_COMMENT: '', COLUMN_TYPE: '' };
  while (columns.length < count) columns.push({ ...unknown, COLUMN_NAME: `\0${columns.length}` });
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
      const listener = { wantsRows: () => false, onEvent, onUndecodable: reject, onFailure: reject };
      replica.start({ file, offset: FIRST_OFFSET }, listener);
    });
  } catch (error) {
    throw explainMysqlError(error);
  } finally {
    replica.close();
  }
}
