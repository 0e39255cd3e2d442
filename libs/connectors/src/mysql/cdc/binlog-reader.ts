import { isDeepStrictEqual } from 'node:util';
import type { AnyBinlogEvent, ColumnInfo, QueryEvent, RotateEvent, RowData, TableMapEvent } from '@vlasky/zongji';
import { type Column, itemAt, MillraceError, type TableName } from '#model';
import { positionLost } from '#kits/change-log/change-log';
import type { Key, LogSink, LogTap } from '#kits/change-log/log-tap';
import { errorNumberOf, explainMysqlError } from '../errors.js';
import type { MysqlConfig } from '../settings.js';
import { type BinlogPosition, isBefore, showPosition } from './binlog-position.js';
import type { CascadeSource } from './cascades.js';
import { keyText } from './keys.js';
import { type LogListener, Replica } from './replica.js';
import { changedBy, PreparedTransactions } from './statements.js';
import { undecoded } from './undecoded.js';

const CANNOT_READ_LOG = 1236;

export interface WatchedTable {
  table: Required<TableName>;
  key: Column[];
  from: BinlogPosition;
  cascades: CascadeSource[];
}

/** What the events of one table in the log mean for the watched tables, which are named by their indexes. */
interface Subscription {
  table: Required<TableName>;
  keys: { index: number; key: Column[] }[];
  cascades: { index: number; source: CascadeSource }[];
}

/**
 * An event with rows. Its bitmaps say which columns are logged before and after an update, since
 * unlogged columns are decoded as NULL.
 */
type RowsEvent = Pick<TableMapEvent, 'tableMap' | 'tableId'> & {
  rows: RowData[];
  columns_present_bitmap: Buffer;
  columns_present_bitmap2?: Buffer;
};

export async function tapBinlog(
  config: MysqlConfig,
  tables: WatchedTable[],
  sink: LogSink<BinlogPosition>,
  signal?: AbortSignal,
): Promise<LogTap> {
  const from = tables.map((table) => table.from).reduce((a, b) => (isBefore(b, a) ? b : a));
  const subscriptions = subscriptionsOf(tables);
  const replica = new Replica(config, signal);
  const explained = (error: unknown): Error => {
    const failure = explainMysqlError(error);
    if (errorNumberOf(error) !== CANNOT_READ_LOG) return failure;
    return positionLost(showPosition(from), `the server says: ${failure.message}`);
  };
  try {
    const socket = await replica.open();
    replica.start(
      from,
      [...subscriptions.values()].map(({ table }) => table),
      { ...listenerFor(subscriptions, tables, from, sink), onFailure: (error) => sink.fail(explained(error)) },
    );
    return { socket, close: () => Promise.resolve(replica.close()) };
  } catch (error) {
    replica.close();
    throw explained(error);
  }
}

function subscriptionsOf(tables: WatchedTable[]): Map<string, Subscription> {
  const subscriptions = new Map<string, Subscription>();
  const subscriptionFor = (table: Required<TableName>): Subscription => {
    const subscription = subscriptions.get(idOf(table.schema, table.name)) ?? { table, keys: [], cascades: [] };
    subscriptions.set(idOf(table.schema, table.name), subscription);
    return subscription;
  };
  for (const [index, { table, key, cascades }] of tables.entries()) {
    subscriptionFor(table).keys.push({ index, key });
    for (const source of cascades) subscriptionFor(source.table).cascades.push({ index, source });
  }
  return subscriptions;
}

function idOf(schema: string | undefined, name: string | undefined): string {
  return `${schema}\0${name}`;
}

/**
 * Extracts a row's key. Values may come from `before`, since a minimal row image has only the
 * columns that were set.
 */
function keyOf(key: Column[], row: RowData, before?: RowData): Key {
  const values = key.map((column) => keyText(row[column.name] ?? before?.[column.name], column));
  const nulled = before !== undefined && key.some(({ name, nullable }) => nullable && row[name] === null);
  return nulled || values.includes(null) ? null : (values as string[]);
}

/** Whether the event deletes a row, or changes a column, from which a foreign key cascades. */
function mayCascade(kind: string, event: RowsEvent, { deletes, columns }: CascadeSource): boolean {
  if (kind !== 'updaterows') return kind === 'deleterows' && deletes;
  const isLogged = (bitmap: Buffer | undefined, index: number): boolean =>
    ((bitmap?.[index >> 3] ?? 0) & (1 << (index & 7))) !== 0;
  return (event.tableMap[event.tableId]?.columns ?? []).some(({ name }, index) => {
    if (!columns.has(name.toLowerCase()) || !isLogged(event.columns_present_bitmap2, index)) return false;
    if (!isLogged(event.columns_present_bitmap, index)) return true;
    return event.rows.some((row) => {
      const [before, after] = [row.before, row.after].map((image) => (image as RowData)[name]);
      // Texts with undecodable characters count as changed, since all such characters look alike.
      return !isDeepStrictEqual(before, after) || (typeof before === 'string' && before.includes('\uFFFD'));
    });
  });
}

function listenerFor(
  subscriptions: Map<string, Subscription>,
  tables: WatchedTable[],
  from: BinlogPosition,
  sink: LogSink<BinlogPosition>,
): Omit<LogListener, 'onFailure'> {
  const prepared = new PreparedTransactions();
  /** Where the event that is being read begins. */
  let at = from;
  const add = (index: number, before: Key | undefined, after: Key | undefined): void => {
    if (!isBefore(at, itemAt(tables, index).from)) sink.change(index, before, after, at);
  };
  const subscriptionFor = ({
    tableMap,
    tableId,
  }: Pick<TableMapEvent, 'tableMap' | 'tableId'>): Subscription | undefined =>
    subscriptions.get(idOf(tableMap[tableId]?.parentSchema, tableMap[tableId]?.tableName));
  const addAll = (isChanged: (table: Required<TableName>) => boolean): void => {
    for (const { table, keys, cascades } of subscriptions.values()) {
      if (isChanged(table)) for (const { index } of [...keys, ...cascades]) add(index, null, null);
    }
  };
  const takeRows = (kind: string, event: RowsEvent): void => {
    const { keys = [], cascades = [] } = subscriptionFor(event) ?? {};
    for (const { index, source } of cascades) if (mayCascade(kind, event, source)) add(index, null, null);
    for (const { index, key } of keys) {
      for (const row of event.rows) {
        if (kind === 'writerows') add(index, undefined, keyOf(key, row));
        else if (kind === 'deleterows') add(index, keyOf(key, row), undefined);
        else add(index, keyOf(key, row.before as RowData), keyOf(key, row.after as RowData, row.before as RowData));
      }
    }
  };
  const take = (event: AnyBinlogEvent): void => {
    const kind = event.getEventName();
    if (kind === 'query') {
      const { query, schema } = event as QueryEvent;
      const isChanged = prepared.commitsEarlierOne(query) ? () => true : changedBy(query, schema);
      if (isChanged) addAll(isChanged);
    } else if (kind === 'unknown') {
      // An unknown event may have changed any row, as a LOAD DATA logged as a statement or a notice
      // of lost events does. The exception is the empty event of a shutdown.
      if (event.size > 0) addAll(() => true);
    } else if (kind === 'tablemap') {
      const { tableMap, tableId } = event as TableMapEvent;
      const [mapped, keys = []] = [tableMap[tableId], subscriptionFor({ tableMap, tableId })?.keys];
      const isKey = (column: ColumnInfo): boolean =>
        keys.some(({ key }) => key.some(({ name }) => name === column.name));
      if (mapped) mapped.columns = mapped.columns?.map((column) => (isKey(column) ? column : undecoded(column)));
    } else if ('rows' in event) takeRows(kind, event as unknown as RowsEvent);
    if (kind === 'rotate') at = { file: (event as RotateEvent).binlogName, offset: (event as RotateEvent).position };
    else if (event.nextPosition > 0) at = { file: at.file, offset: event.nextPosition };
  };
  return {
    onEvent(event) {
      try {
        take(event);
        sink.reach(at);
      } catch (error) {
        sink.fail(MillraceError.from(error));
      }
    },
    // An event that cannot be decoded may have changed any row.
    onUndecodable: () => tables.forEach((_, index) => sink.change(index, null, null, at)),
  };
}
