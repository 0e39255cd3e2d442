import { randomInt } from 'node:crypto';
import ZongJi, {
  type AnyBinlogEvent,
  type ColumnInfo,
  type QueryEvent,
  type RotateEvent,
  type RowData,
  type TableMapEvent,
} from '@vlasky/zongji';
import type { Connection, ConnectionOptions } from 'mysql2';
import { type ConnectionOf, MillraceError } from '#model';
import { type FollowedTable, type LogSpan, positionLost, type Touched } from '../../change-log/change-log.js';
import { type Key, KeyBatches } from '../../change-log/key-batches.js';
import { connect, cut, socketOf } from '../connect.js';
import { errorNumberOf, explainMysqlError } from '../errors.js';
import { A_WEEK_IN_SECONDS } from '../session.js';
import { isBefore, parsePosition } from './binlog-position.js';
import { keyText } from './keys.js';
import { mayChangeRows, PreparedTransactions } from './statements.js';
import { undecoded } from './undecoded.js';

const CANNOT_READ_LOG = 1236;
const HEARTBEAT_NANOSECONDS = 1e9;
const DECODING: ConnectionOptions = { rowsAsArray: false, dateStrings: true, timezone: 'Z' };

/** Reads the log as a replica does, on two sessions of its own. */
export async function* touchedKeys(
  config: ConnectionOf<'mysql'>,
  followed: FollowedTable,
  span: LogSpan,
  signal?: AbortSignal,
): AsyncGenerator<Touched> {
  const sessions: Connection[] = [];
  const cutAll = (): void => sessions.forEach(cut);
  signal?.addEventListener('abort', cutAll);
  try {
    while (sessions.length < 2) sessions.push(await connect(config, signal, DECODING));
    const [control, dump] = sessions as [Connection, Connection];
    // By a heartbeat the server notices that this reader has gone.
    await dump
      .promise()
      .query(`SET net_write_timeout = ${A_WEEK_IN_SECONDS}, @master_heartbeat_period = ${HEARTBEAT_NANOSECONDS}`);
    const batches = new KeyBatches(socketOf(dump));
    const replica = Object.assign(new ZongJi({}), { ctrlConnection: control, connection: dump });
    for (const session of sessions) session.on('error', (error: Error) => batches.fail(error));
    replica.on('binlog', listenerFor(followed, span, batches));
    replica.on('error', (error) => {
      if (errorNumberOf(error) > 0 || 'fatal' in error || socketOf(control).destroyed) return batches.fail(error);
      // An event that cannot be decoded, such as a compressed one, may have changed any row.
      batches.addAll();
      batches.end();
    });
    const { file, offset } = parsePosition(span.from);
    const { schema, name } = followed.table;
    // A server ends the earlier of two replicas with one id.
    replica.start({
      serverId: randomInt(2 ** 30, 2 ** 31),
      filename: file,
      position: offset,
      includeSchema: { [schema]: [name] },
    });
    for await (const keys of batches) {
      // Nothing more is needed, and the rest of the log could be long.
      if (keys === 'all') cutAll();
      yield keys;
    }
  } catch (error) {
    const fault = explainMysqlError(error);
    throw errorNumberOf(error) === CANNOT_READ_LOG
      ? positionLost(span.from, `the server says: ${fault.message}`)
      : fault;
  } finally {
    signal?.removeEventListener('abort', cutAll);
    cutAll();
  }
}

function listenerFor(
  { table, key }: FollowedTable,
  span: LogSpan,
  batches: KeyBatches,
): (event: AnyBinlogEvent) => void {
  const end = parsePosition(span.end);
  const prepared = new PreparedTransactions();
  let at = parsePosition(span.from);
  // A minimal image of the new row has only the columns that were set.
  const keyOf = (row: RowData, before?: RowData): Key => {
    const values = key.map((column) => keyText(row[column.name] ?? before?.[column.name], column));
    const nulled = before !== undefined && key.some(({ name, nullable }) => nullable && row[name] === null);
    return nulled || values.includes(null) ? null : (values as string[]);
  };
  const take = (event: AnyBinlogEvent): void => {
    const kind = event.getEventName();
    if (kind === 'query') {
      const { query, schema } = event as QueryEvent;
      if (prepared.commitsEarlierOne(query) || mayChangeRows(query, schema, table)) batches.addAll();
    } else if (kind === 'tablemap') {
      const { tableMap, tableId } = event as TableMapEvent;
      const mapped = tableMap[tableId];
      const isKey = (column: ColumnInfo): boolean => key.some(({ name }) => name === column.name);
      if (mapped) mapped.columns = mapped.columns?.map((column) => (isKey(column) ? column : undecoded(column)));
    } else if ('rows' in event) {
      for (const row of event.rows as RowData[]) {
        if (kind === 'writerows') batches.add(undefined, keyOf(row));
        else if (kind === 'deleterows') batches.add(keyOf(row), undefined);
        else batches.add(keyOf(row.before as RowData), keyOf(row.after as RowData, row.before as RowData));
      }
    }
    if (kind === 'rotate') at = { file: (event as RotateEvent).binlogName, offset: (event as RotateEvent).position };
    else if (event.nextPosition > 0) at.offset = event.nextPosition;
  };
  return (event) => {
    try {
      take(event);
      if (batches.hasAll || !isBefore(at, end)) batches.end();
    } catch (error) {
      batches.fail(MillraceError.from(error));
    }
  };
}
