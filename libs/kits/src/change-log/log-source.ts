import { isDeepStrictEqual } from 'node:util';
import {
  type CheckRequest,
  type DroppedFeed,
  type FeedName,
  itemAt,
  type Json,
  MillraceError,
  type Partition,
  type Position,
  type PreparedRead,
  type ReadPlan,
  type ReadRequest,
  requireByName,
  type SourceSelection,
  type SourceSlot,
} from '#model';
import { describeRelation } from '../database/described-relation.js';
import type { ReadingSession } from '../database/session.js';
import { type ReadContext, SqlSource } from '../database/sql-source.js';
import { type ChangeLog, type FollowedTable, type LogSpan, positionLost } from './change-log.js';
import {
  CHANGE_COLUMNS,
  presentRows,
  type RowQuery,
  rowsOfKeys,
  type TableRead,
  wholeTableMark,
} from './changed-rows.js';
import { type Continuity, continuityOf, layoutOnlyGrew } from './continuity.js';

/** `changes` and `whole` are what a read has beside the context of a plain one. */
type Context = ReadContext & { changes?: Omit<TableRead, keyof ReadContext> & { span: LogSpan }; whole?: true };

interface Receipt {
  followed: FollowedTable;
  position: string;
}

const ALTERED = 'the table was truncated, rewritten or altered';
const REWOUND = "the source's log may have been reset or restored since the last run";

/**
 * A database that also has a log of changes. The log tells which keys were touched, and their rows are then selected
 * like any others. So a filter, an expression or a large value needs nothing from the log, and has one spelling.
 */
export class LogSource extends SqlSource {
  constructor(
    session: ReadingSession,
    private readonly log: ChangeLog,
  ) {
    super(session);
  }

  override async check(request: CheckRequest): Promise<void> {
    if (request.changes !== 'cdc') return super.check(request);
    await super.check({ ...request, changes: undefined });
    await this.log.check(await this.followed(request));
  }

  override async prepare(request: ReadRequest): Promise<PreparedRead> {
    if (request.changes !== 'cdc') return super.prepare(request);
    const { log } = this;
    const followed = await this.followed(request);
    const from = request.from?.watermark ?? null;
    // What follows may wait for other transactions, which must not be waiting for this one's lock on the table.
    await this.session.execute('COMMIT');
    const { setUp } = await log.check(followed);
    const before = request.from?.detail as Continuity | undefined;
    const rewound = from !== null && !(await this.goesOn(followed, from, before?.history, request));
    if (from === null && !request.peeks) await log.follow?.(followed);
    const facts = await log.layout(followed);
    const whole = from !== null && (rewound || !layoutOnlyGrew(before, facts));
    const to = request.peeks ? await log.end() : await log.settledPosition(followed, from === null || whole);
    const detail = continuityOf(facts, await log.history(to));
    await this.pinAgain(request.selection, followed, facts);

    const span = { from: from ?? to, to };
    const readsAll = whole || (from === null && followed.feed.snapshot !== 'never');
    const read = readsAll ? await this.prepareAll(request, whole) : await this.prepareChanges(request, followed, span);
    const [first, ...others] = read.statements;
    return {
      ...read,
      statements: [[...(from === null ? setUp : []), first].join(';\n'), ...others],
      position: { kind: 'log', watermark: to, detail },
      receipt: log.acknowledge && !request.peeks ? asJson({ followed, position: to } satisfies Receipt) : undefined,
      warnings: [...(whole ? [`${rewound ? REWOUND : ALTERED}, so the whole table is read`] : []), ...read.warnings],
    };
  }

  override async *read(read: ReadPlan, partition: Partition): AsyncGenerator<Uint8Array> {
    const { changes, whole, snapshot, ...plain } = read.context as unknown as Context;
    const copy = ({ expressions, from }: RowQuery): AsyncIterable<Uint8Array> => {
      const columns = read.columns.map((column, index) => ({ expression: itemAt(expressions, index), column }));
      return this.session.copyOut({ columns, from, format: read.format, snapshot: null, table: read.selection.table });
    };
    const expressions = changes || whole ? plain.expressions.slice(0, -CHANGE_COLUMNS.length) : [];
    if (!changes) {
      yield* super.read(read, partition);
      if (whole && partition.slice === read.partitions[0]?.slice) yield* copy(wholeTableMark(expressions));
      return;
    }
    const { span, followed } = changes;
    if (span.from === span.to) return;
    if (read.selection.needsEveryRow) await this.session.refuseHiddenRows?.();
    await this.log.holdSnapshot(snapshot, plain.from);
    let batch = 0;
    for await (const keys of this.log.touchedKeys(followed, span)) {
      const queries =
        keys === 'all'
          ? [presentRows(expressions, plain.from, ++batch), wholeTableMark(expressions)]
          : rowsOfKeys(this.session.dialect, this.log, { ...changes, ...plain, expressions }, keys, ++batch);
      for (const query of queries) yield* copy(query);
    }
  }

  override feedPositionAt(_selection: SourceSelection, watermark: string): Promise<Position> {
    return Promise.resolve().then(() => ({ kind: 'log', watermark: this.log.parse(watermark) }));
  }

  async acknowledge(receipt: Json): Promise<void> {
    const { followed, position } = receipt as unknown as Receipt;
    await this.log.acknowledge?.(followed, position);
  }

  async dropFeed(feed: DroppedFeed): Promise<void> {
    await this.log.drop?.(feed);
  }

  async slots(): Promise<SourceSlot[]> {
    return (await this.log.slots?.()) ?? [];
  }

  async slotName(feed: FeedName): Promise<string | undefined> {
    return this.log.slotName?.(feed);
  }

  async dropSlot(name: string): Promise<void> {
    await this.log.dropSlot?.(name);
  }

  private async followed({ selection, feed, key = [] }: CheckRequest): Promise<FollowedTable> {
    const { table, columns, ownRowsOnly } = await this.relationOf(selection);
    if (!table || !feed) throw new MillraceError('invalid_config', 'cdc needs a table');
    if (key.length === 0) {
      throw new MillraceError(
        'invalid_config',
        'cdc needs a "key" of the source\'s own columns, by which the log names rows',
      );
    }
    return {
      table,
      ownRowsOnly,
      feed,
      key: [...new Set(key)].map((name) => requireByName('key column', name, columns)),
    };
  }

  /** Whether the log has every change since the position. Fails if the source no longer holds that position at all. */
  private async goesOn(
    followed: FollowedTable,
    from: string,
    history: string | undefined,
    { peeks }: ReadRequest,
  ): Promise<boolean> {
    const cause = await this.log.whyLost(followed, from);
    if (cause !== undefined) throw positionLost(from, cause);
    if (history !== undefined && !(await this.log.continues(followed, from, history))) return false;
    // The last run may have died after its commit. A fault here shows when this run acknowledges.
    if (!peeks) await this.log.acknowledge?.(followed, from).catch(() => undefined);
    return true;
  }

  private async pinAgain(selection: SourceSelection, followed: FollowedTable, facts: string[][]): Promise<void> {
    const before = [(await this.relationOf(selection)).columns, facts];
    const now = [(await describeRelation(this.session, selection)).columns, await this.log.layout(followed)];
    if (!isDeepStrictEqual(before, now)) throw new MillraceError('conflict', 'the table changed during the plan');
  }

  /** In parallel, as any table is read. Only if `whole` do the keys that it lacks count as deleted. */
  private async prepareAll(request: ReadRequest, whole: boolean): Promise<PreparedRead> {
    const read = await super.prepare({ ...request, changes: undefined });
    if (!whole) return read;
    const plain = read.context as ReadContext;
    return {
      ...read,
      columns: [...read.columns, ...CHANGE_COLUMNS],
      context: { ...plain, ...presentRows(plain.expressions, plain.from, 1), whole },
    };
  }

  private async prepareChanges(
    request: ReadRequest,
    followed: FollowedTable,
    { from, to }: Omit<LogSpan, 'end'>,
  ): Promise<PreparedRead> {
    const { session, log } = this;
    const source = await this.relationOf(request.selection);
    const selected = await this.select(source, request);
    const sourceIsEmpty = await this.isFoundEmpty(source, request);
    const snapshot = request.mayHold ? ((await session.shareSnapshot?.(1)) ?? null) : null;
    // With every key that the snapshot sees changed, the target gets the table as it was at one moment.
    const span = { from, to, end: snapshot === null ? to : await log.end() };
    if (snapshot === null) await session.close();

    const rows = { expressions: selected.map(({ expression }) => expression), from: source.relation.from() };
    const { filter, visibleRowsOnly = false } = request.selection;
    const changes = { followed, tableColumns: source.columns, filtered: filter !== undefined || visibleRowsOnly, span };
    const lookUps = rowsOfKeys(session.dialect, log, { ...changes, ...rows }, { keys: '[]', vacated: '[]' }, 1).map(
      (query) => `SELECT ${query.expressions.join(', ')} ${query.from}`,
    );
    return {
      columns: [...selected.map(({ column }) => column), ...CHANGE_COLUMNS],
      formats: session.formats,
      context: asJson({ ...presentRows(rows.expressions, rows.from, 1), snapshot, changes } satisfies Context),
      partitions: [{ label: `changes since ${from}`, slice: null }],
      statements: [
        `${log.explain(followed, span)};\n-- with each batch of keys in place of []\n${lookUps.join(';\n')}`,
      ],
      // A key may be in two batches.
      consistent: false,
      position: null,
      oldMarks: 'drop',
      sourceIsEmpty,
      warnings: [],
      risks: [],
    };
  }
}

function asJson(value: object): Json {
  return value as Json;
}
