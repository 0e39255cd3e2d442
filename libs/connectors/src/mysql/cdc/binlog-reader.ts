import { isDeepStrictEqual } from 'node:util';
import type { AnyBinlogEvent, ColumnInfo, QueryEvent, RotateEvent, RowData, TableMapEvent } from '@vlasky/zongji';
import { MillraceError, type TableName } from '#model';
import { type FollowedTable, type LogSpan, positionLost, type Touched } from '#kits/change-log/change-log';
import { type Key, KeyBatches } from '#kits/change-log/key-batches';
import { errorNumberOf, explainMysqlError } from '../errors.js';
import type { MysqlConfig } from '../settings.js';
import { isBefore, parsePosition } from './binlog-position.js';
import type { CascadeSource } from './cascades.js';
import { keyText } from './keys.js';
import { Replica } from './replica.js';
import { mayChangeRows, PreparedTransactions } from './statements.js';
import { undecoded } from './undecoded.js';

const CANNOT_READ_LOG = 1236;

export interface KeyRequest {
  followed: FollowedTable;
  cascades: CascadeSource[];
  span: LogSpan;
}

/** An event with rows. Its bitmaps say which columns are logged before and after an update, since the others read as NULL. */
type RowsEvent = Pick<TableMapEvent, 'tableMap' | 'tableId'> & {
  rows: RowData[];
  columns_present_bitmap: Buffer;
  columns_present_bitmap2?: Buffer;
};

export async function* touchedKeys(
  config: MysqlConfig,
  request: KeyRequest,
  signal?: AbortSignal,
): AsyncGenerator<Touched> {
  const { from } = request.span;
  const replica = new Replica(config, signal);
  try {
    const batches = new KeyBatches(await replica.open());
    replica.start(parsePosition(from), tablesOf(request), {
      onEvent: listenerFor(request, batches),
      onFailure: (error) => batches.fail(error),
      // It may have changed any row.
      onUndecodable() {
        batches.addAll();
        batches.end();
      },
    });
    for await (const keys of batches) {
      // Nothing more is needed, and the rest of the log could be long.
      if (keys === 'all') replica.close();
      yield keys;
    }
  } catch (error) {
    const fault = explainMysqlError(error);
    throw errorNumberOf(error) === CANNOT_READ_LOG ? positionLost(from, `the server says: ${fault.message}`) : fault;
  } finally {
    replica.close();
  }
}

function tablesOf({ followed, cascades }: KeyRequest): Required<TableName>[] {
  return [followed.table, ...cascades.map(({ table }) => table)];
}

function isOfTable(
  { tableMap, tableId }: Pick<TableMapEvent, 'tableMap' | 'tableId'>,
  { schema, name }: TableName,
): boolean {
  const mapped = tableMap[tableId];
  return mapped?.parentSchema === schema && mapped?.tableName === name;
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
      // Characters that could not be decoded all look alike.
      return !isDeepStrictEqual(before, after) || (typeof before === 'string' && before.includes('\uFFFD'));
    });
  });
}

function listenerFor(request: KeyRequest, batches: KeyBatches): (event: AnyBinlogEvent) => void {
  const { followed, cascades, span } = request;
  const { table, key } = followed;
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
      const touches = (watched: Required<TableName>): boolean => mayChangeRows(query, schema, watched);
      if (prepared.commitsEarlierOne(query) || tablesOf(request).some(touches)) batches.addAll();
    } else if (kind === 'unknown') {
      // Such as a LOAD DATA that is logged as a statement, or the server's note that it lost events. A shutdown is empty.
      if (event.size > 0) batches.addAll();
    } else if (kind === 'tablemap') {
      const { tableMap, tableId } = event as TableMapEvent;
      const mapped = tableMap[tableId];
      const isKey = (column: ColumnInfo): boolean =>
        isOfTable({ tableMap, tableId }, table) && key.some(({ name }) => name === column.name);
      if (mapped) mapped.columns = mapped.columns?.map((column) => (isKey(column) ? column : undecoded(column)));
    } else if ('rows' in event) {
      const changes = event as unknown as RowsEvent;
      if (cascades.some((source) => isOfTable(changes, source.table) && mayCascade(kind, changes, source)))
        batches.addAll();
      for (const row of isOfTable(changes, table) ? changes.rows : []) {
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
