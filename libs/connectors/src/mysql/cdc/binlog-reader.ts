import { isDeepStrictEqual } from 'node:util';
import type {
  AnyBinlogEvent,
  ColumnInfo,
  GtidEvent,
  MariadbGtidEvent,
  QueryEvent,
  RotateEvent,
  TableMapEvent,
  XaPrepareEvent,
} from '@vlasky/zongji';
import { type Column, itemAt, MillraceError, type TableName } from '#model';
import { positionLost } from '#kits/change-log/change-log';
import type { Key, LogSink } from '#kits/change-log/log-tap';
import { errorNumberOf, explainMysqlError } from '../errors.js';
import { type BinlogPlace, type BinlogPosition, isBefore, showPosition, type Watermark } from './binlog-position.js';
import type { CascadeSource } from './cascades.js';
import { GtidSet, parseGtid } from './gtid-set.js';
import { type KeyChange, PreparedTransactions } from './prepared-transactions.js';
import type { LogListener } from './replica.js';
import { keysOf, mayCascade, type RowsEvent } from './row-events.js';
import { changedBy } from './statements.js';
import { undecoded } from './undecoded.js';

const CANNOT_READ_LOG = 1236;

export interface WatchedTable {
  table: Required<TableName>;
  key: Column[];
  from: Watermark;
  /** A position in this server's log before which `from` has every transaction. */
  start: BinlogPosition;
  cascades: CascadeSource[];
  /** Whether MariaDB keeps the table's history, and so logs a delete as an update of the row's period. */
  isVersioned: boolean;
}

/** What the events of one table in the log mean for the watched tables, which are named by their indexes. */
interface Subscription {
  table: Required<TableName>;
  keys: { index: number; key: Column[] }[];
  cascades: { index: number; source: CascadeSource }[];
}

/** Turns the events of the binary log into the keys that they change in the watched tables. */
export class BinlogReader implements LogListener {
  readonly start: BinlogPosition;
  private readonly subscriptions: Map<string, Subscription>;
  private readonly prepared = new PreparedTransactions();
  /** The tables whose rows the current transaction has announced. */
  private readonly announced = new Set<Subscription>();
  /** The column lists in which all but the keys are already marked to be skipped. */
  private readonly trimmed = new WeakSet<ColumnInfo[]>();
  /** Where the event that is being read begins. */
  private at: BinlogPlace;

  constructor(
    private readonly tables: WatchedTable[],
    private readonly sink: LogSink<BinlogPlace>,
  ) {
    this.subscriptions = subscriptionsOf(tables);
    this.at = this.start = tables.map(({ start }) => start).reduce((a, b) => (isBefore(b, a) ? b : a));
  }

  /** Rows that are loaded already are not decoded, since the table may have had other columns then. */
  wantsRows(schema: string, name: string): boolean {
    const subscription = this.subscriptions.get(idOf(schema, name));
    if (!subscription) return false;
    const isWanted = this.prepared.isOpen || indexesOf(subscription).some((index) => this.isNew(index));
    if (isWanted) this.announced.add(subscription);
    return isWanted;
  }

  onEvent(event: AnyBinlogEvent): void {
    try {
      this.take(event);
      const { file, gtid } = this.at;
      if ('binlogName' in event && event.getEventName() === 'rotate') {
        this.at = { file: event.binlogName, offset: (event as RotateEvent).position };
      } else if (event.nextPosition > 0) this.at = { file, offset: event.nextPosition, gtid };
      this.sink.reach(this.at);
    } catch (error) {
      this.sink.fail(MillraceError.from(error));
    }
  }

  /** An event that cannot be decoded may have changed any row of its transaction's tables. */
  onUndecodable(): void {
    this.changeAllRows(this.announced.size > 0 ? this.announced : this.subscriptions.values());
  }

  onFailure(error: Error): void {
    const failure = explainMysqlError(error);
    const isLost = errorNumberOf(error) === CANNOT_READ_LOG;
    this.sink.fail(isLost ? positionLost(showPosition(this.start), `the server says: ${failure.message}`) : failure);
  }

  private take(event: AnyBinlogEvent): void {
    const kind = event.getEventName();
    switch (kind) {
      case 'gtid':
      case 'mariadbgtid':
      case 'anonymousgtid':
        this.announced.clear();
        // An XA transaction that ended without a prepare must not hold back what follows.
        if (this.prepared.isOpen) this.addAll(this.prepared.prepare(true));
        this.at = { ...this.at, gtid: kind === 'anonymousgtid' ? undefined : parseGtid((event as GtidEvent).gtid) };
        // MariaDB logs no XA START.
        if ((event as MariadbGtidEvent).preparedXa) this.prepared.begin();
        return;
      case 'query':
        return this.takeStatement(event as QueryEvent);
      case 'xaprepare':
        return this.addAll(this.prepared.prepare((event as XaPrepareEvent).onePhase));
      case 'xid':
        this.at = { ...this.at, gtid: undefined };
        return;
      case 'tablemap':
        return this.skipOtherColumns(event as TableMapEvent);
      case 'partialupdaterows':
        return this.changeAllRows(this.announced);
      case 'transactionpayload':
        return this.changeAllRows(this.subscriptions.values());
      case 'unknown':
        // An unknown event may have changed any row, as a LOAD DATA logged as a statement or a notice of lost events
        // does. The exception is the empty event of a shutdown.
        if (event.size > 0) this.changeAllRows(this.subscriptions.values());
        return;
      default:
        if ('rows' in event) this.takeRows(kind, event as unknown as RowsEvent);
    }
  }

  private takeStatement({ query, schema }: QueryEvent): void {
    const committed = this.prepared.take(query);
    if (committed !== 'unknown') this.addAll(committed);
    const isChanged = committed === 'unknown' ? () => true : changedBy(query, schema);
    if (isChanged) this.changeAllRows([...this.subscriptions.values()].filter(({ table }) => isChanged(table)));
  }

  private takeRows(kind: string, event: RowsEvent): void {
    const { keys = [], cascades = [] } = this.subscriptionFor(event) ?? {};
    for (const { index, source } of cascades) if (mayCascade(kind, event, source)) this.add(index, null, null);
    for (const { index, key } of keys) {
      const mayDelete = kind === 'updaterows' && itemAt(this.tables, index).isVersioned;
      for (const row of event.rows) {
        const [before, after] = keysOf(kind, key, row);
        this.add(index, before, after);
        if (mayDelete && isDeepStrictEqual(before, after)) this.add(index, before, undefined);
      }
    }
  }

  private skipOtherColumns(event: TableMapEvent): void {
    const mapped = event.tableMap[event.tableId];
    if (!mapped?.columns || this.trimmed.has(mapped.columns)) return;
    const keyNames = this.subscriptionFor(event)?.keys.flatMap(({ key }) => key.map(({ name }) => name));
    mapped.columns = mapped.columns.map((column) => (keyNames?.includes(column.name) ? column : undecoded(column)));
    this.trimmed.add(mapped.columns);
  }

  private subscriptionFor({ tableMap, tableId }: Pick<RowsEvent, 'tableMap' | 'tableId'>): Subscription | undefined {
    return this.subscriptions.get(idOf(tableMap[tableId]?.parentSchema, tableMap[tableId]?.tableName));
  }

  private changeAllRows(subscriptions: Iterable<Subscription>): void {
    for (const index of [...subscriptions].flatMap(indexesOf)) this.add(index, null, null);
  }

  private addAll(changes: KeyChange[]): void {
    for (const { table, before, after } of changes) this.add(table, before, after);
  }

  private add(table: number, before: Key | undefined, after: Key | undefined): void {
    if (this.prepared.isOpen) this.prepared.add({ table, before, after });
    else if (this.isNew(table)) this.sink.change(table, before, after, this.at);
  }

  /** Whether the current event comes after what the table has loaded. */
  private isNew(table: number): boolean {
    const [{ from, start }, { gtid }] = [itemAt(this.tables, table), this.at];
    return from instanceof GtidSet && gtid ? !from.has(gtid) : !isBefore(this.at, start);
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

function indexesOf({ keys, cascades }: Subscription): number[] {
  return [...keys, ...cascades].map(({ index }) => index);
}
