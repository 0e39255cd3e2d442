import { isDeepStrictEqual } from 'node:util';
import {
  type ChangeBatch,
  type ChangeStream,
  type ChangesSince,
  ChangesUnknown,
  type CheckRequest,
  type ComparedRows,
  type FollowedRead,
  type DroppedFeed,
  type FeedName,
  type FixedRead,
  itemAt,
  type Json,
  type KeyRanges,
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
import { describeRelation } from '../database/describe-source.js';
import type { ReadingSession } from '../database/session.js';
import { type ReadContext, type RowQuery, selectOf, SqlSource } from '../database/sql-source.js';
import { SqlRowSet } from '../database/verify-rows.js';
import {
  type CapturedTable,
  type ChangeLog,
  type KeyBatch,
  type LogSpan,
  type Receipt,
  requireIncarnation,
  type Touched,
} from './change-log.js';
import { touchedKeys } from './change-queue.js';
import {
  CHANGE_COLUMNS,
  presentRows,
  rowsOfKeys,
  tableOfKeys,
  type TableRead,
  wholeTableMarker,
} from './changed-rows.js';
import { type Continuity, continuityOf, layoutOnlyGrew } from './continuity.js';
import { asJson, contextOf, type LogContext } from './log-context.js';
import { LogPass } from './log-pass.js';
import { LogStream } from './log-stream.js';
import { lossOf, withSealedHistories } from './stored-positions.js';

const ALTERED = 'the table was truncated, rewritten or altered';
const UNNAMED = 'rows have changed that the log does not name, as by a cascade or by DDL';

/**
 * A database source that also has a change log. The log only says which keys changed, and their
 * rows are then selected like any others. So filters, expressions and large values need nothing
 * from the log, and every value has one text form.
 */
export class LogSource extends SqlSource {
  private readonly passes: LogPass[] = [];
  /** The changed keys of each read that was passed to `readTogether`. */
  private readonly keysOf = new Map<ReadPlan, AsyncIterable<Touched>>();

  constructor(
    session: ReadingSession,
    private readonly log: ChangeLog,
  ) {
    super(session);
  }

  override async check(request: CheckRequest): Promise<void> {
    if (request.changes !== 'cdc') return super.check(request);
    await super.check({ ...request, changes: undefined });
    await this.log.check(await this.captured(request));
  }

  override async prepare(request: ReadRequest): Promise<PreparedRead> {
    if (request.changes !== 'cdc') return super.prepare(request);
    const { log } = this;
    const captured = await this.captured(request);
    const from = request.from?.watermark ?? null;
    await log.check(captured);
    const before = request.from?.detail as Continuity | undefined;
    const plannedOn = { incarnation: await log.incarnation(), history: before?.history };
    const lost = request.from && (await lossOf(this.log, captured, request.from));
    const setUp = (from === null && (await log.setUpStatements?.(captured))) || [];
    if (from === null && !request.dryRun) await this.beginCapture(request.selection, captured);
    // The stamp comes first, so that DDL between the two shows as a stamp that has changed.
    const [stamp] = (from !== null && (await log.stamps?.([captured]))) || [];
    const facts = await log.layout(captured, from);
    const isAltered = !layoutOnlyGrew(before, facts);
    // This position is only for display. `fixInstant` chooses the one that the run stores.
    const to = await log.end();

    const readsAll = from === null && captured.feed.snapshot !== 'never';
    const span = { from: from ?? to, to, end: to };
    const read = readsAll
      ? await super.prepare({ ...request, changes: undefined })
      : await this.prepareChanges(request, captured, span);
    const pending = { captured, from, layout: facts, readsAll, stamp };
    const [first, ...others] = read.statements;
    return {
      ...read,
      statements: [[...setUp, first].join(';\n'), ...others],
      position: { kind: 'log', watermark: to },
      // A repair is planned as a dry run. It takes no new position, but seals the one that it keeps.
      ...(readsAll && { log: 'position' }),
      ...(!request.dryRun && {
        context: asJson({ ...(read.context as ReadContext), pending, plannedOn } satisfies LogContext),
        ...(!readsAll && { log: 'changes' }),
        receipt: log.acknowledge && asJson({ followed: captured, position: from ?? to } satisfies Receipt),
      }),
      // A run that found the position lost may have published the table again, and then stopped. It is still lost.
      reload: lost ?? (isAltered ? { reason: ALTERED, isLost: await log.isCaptureNew?.(captured) } : undefined),
    };
  }

  /**
   * Gives all tables one position. It is settled before the snapshot is taken, so the snapshot sees
   * every commit before it.
   */
  override async fixInstant(reads: ReadPlan[], shares: boolean): Promise<FixedRead[]> {
    const { log } = this;
    const tables = reads.flatMap((read) => contextOf(read).pending ?? []);
    if (tables.length === 0) return super.fixInstant(reads, shares);
    for (const incarnation of new Set(reads.map((read) => contextOf(read).plannedOn?.incarnation)))
      await requireIncarnation(log, incarnation);
    const loaded = tables.flatMap(({ captured, from, readsAll }) =>
      from === null || readsAll ? [] : { followed: captured, position: from },
    );
    // The last run may have died between its commit and its acknowledgement. An error is ignored
    // here, since it will recur when this run acknowledges.
    await log.acknowledge?.(loaded).catch(() => undefined);
    const to = await log.settledPosition(
      tables.map(({ captured }) => captured),
      loaded.length < tables.length,
    );
    const history = await log.history();
    const fixed = await super.fixInstant(reads, shares);
    const end = shares ? await log.end() : to;
    return fixed.map((read, index) => {
      const { pending, changes, ...context } = contextOf(read);
      if (!pending) return read;
      const { captured, from, layout } = pending;
      return {
        context: asJson({ ...context, changes: changes && { ...changes, span: { from: from ?? to, to, end } } }),
        position: { kind: 'log', watermark: to, detail: continuityOf(layout, history) },
        receipt: reads[index]?.receipt && asJson({ followed: captured, position: to } satisfies Receipt),
      };
    });
  }

  sealPositions(positions: Position[]): Promise<Position[]> {
    return withSealedHistories(this.log, positions);
  }

  /**
   * Tables at the same position share one pass over the log. After a run that loaded them all, that
   * is every table.
   */
  override async readTogether(reads: ReadPlan[]): Promise<void> {
    await super.readTogether(reads);
    const changing = reads.flatMap((read) => {
      const { changes, snapshot, plannedOn } = contextOf(read);
      return changes ? { read, ...changes, snapshot, plannedOn } : [];
    });
    if (changing.length === 0) return;
    // The log is read as far as the snapshot sees, so that the target gets the tables as they were
    // at one moment.
    const { span, snapshot, plannedOn } = itemAt(changing, 0);
    await requireIncarnation(this.log, plannedOn?.incarnation);
    const end = snapshot === null ? await this.log.end() : span.end;
    for (const from of new Set(changing.map((table) => table.span.from))) {
      const tables = changing.filter((table) => table.span.from === from);
      const tapped = tables.map((table) => ({ captured: table.followed, from, history: table.plannedOn?.history }));
      const pass = new LogPass(() => (from === end ? [] : touchedKeys(this.log, tapped, { ...span, from, end })));
      this.passes.push(pass);
      for (const [index, { read }] of tables.entries()) this.keysOf.set(read, pass.keysOf(index));
    }
  }

  override async *read(read: ReadPlan, partition: Partition): AsyncGenerator<Uint8Array> {
    const { changes, from, expressions: all } = contextOf(read);
    if (!changes) {
      yield* super.read(read, partition);
      return;
    }
    const expressions = all.slice(0, -CHANGE_COLUMNS.length);
    if (!this.keysOf.has(read)) await this.readTogether([read]);
    const touched: AsyncIterable<Touched> | [] = this.keysOf.get(read) ?? [];
    const unnamed = { wereChanged: false };
    const keys = read.mayCompareInstead ? namedKeys(touched, () => (unnamed.wereChanged = true)) : touched;
    const queries = this.changedRows({ ...changes, expressions, from }, keys);
    // A table that the log does not name needs no lock and no statement.
    const first = await queries.next();
    try {
      if (!first.done) yield* this.copyOut(read, startingWith(first.value, queries));
    } finally {
      await queries.return(undefined);
    }
    // This waits until the log has been read to its end, since other tables may share the pass.
    if (unnamed.wereChanged) throw new ChangesUnknown({ reason: UNNAMED, isRoutine: true });
  }

  async *listChanged(request: ComparedRows, since: ChangesSince, within: KeyRanges): AsyncGenerator<Uint8Array> {
    const { session, log } = this;
    const captured = await this.captured({ ...since, selection: request.selection, columns: [] });
    const lost = await lossOf(this.log, captured, since.position);
    const [from, before] = [since.position.watermark ?? '', since.position.detail as Continuity | undefined];
    const isAltered = !layoutOnlyGrew(before, await log.layout(captured, from));
    if (lost ?? isAltered) throw new ChangesUnknown(lost ?? { reason: ALTERED });
    const [tapped, end] = [[{ captured, from, history: before?.history }], await log.end()];
    const source = await this.relationOf(request.selection);
    const rows = await SqlRowSet.of(session, source, request);
    for await (const { keys } of from === end ? [] : touchedKeys(this.log, tapped, { from, to: from, end })) {
      if (keys === 'all') throw new ChangesUnknown({ reason: UNNAMED });
      yield* rows.listAside(tableOfKeys(session.dialect, log, captured, source.columns, keys.keys), within);
    }
  }

  followChanges(reads: FollowedRead[]): Promise<ChangeStream> {
    return LogStream.open(this.log, reads);
  }

  readBatch(
    stream: ChangeStream,
    take: (read: number, rows: AsyncIterable<Uint8Array>) => Promise<void>,
    checksAllTables: boolean,
  ): Promise<ChangeBatch> {
    return (stream as LogStream<unknown>).readBatch(this.session, this.log, take, checksAllTables);
  }

  logBytesAfter(watermark: string): Promise<number | null> {
    return this.log.bytesAfter(watermark);
  }

  override async close(): Promise<void> {
    await super.close();
    for (const pass of this.passes) await pass.close();
  }

  override async feedPositionAt(_selection: SourceSelection, watermark: string): Promise<Position> {
    return { kind: 'log', watermark: await this.log.parse(watermark) };
  }

  async acknowledge(receipts: Json[]): Promise<void> {
    await this.log.acknowledge?.(receipts as unknown as Receipt[]);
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

  private async *changedRows(table: TableRead, touched: AsyncIterable<Touched> | []): AsyncGenerator<RowQuery> {
    const { expressions, from } = table;
    let batch = 0;
    for await (const keys of touched) {
      if (keys === 'all') yield* [presentRows(expressions, from, ++batch), wholeTableMarker(expressions)];
      else yield* rowsOfKeys(this.session.dialect, this.log, table, keys, ++batch);
    }
  }

  private async captured({ selection, feed, key = [] }: CheckRequest): Promise<CapturedTable> {
    const { table, columns, ownRowsOnly, primaryKey } = await this.relationOf(selection);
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
      isPrimaryKey: isDeepStrictEqual(key, primaryKey),
      key: [...new Set(key)].map((name) => requireByName('key column', name, columns)),
    };
  }

  private async beginCapture(selection: SourceSelection, captured: CapturedTable): Promise<void> {
    if (!this.log.startCapture) return;
    // A capture that is still running needs no new start, which would wait for every open transaction.
    const earlier = selection.use?.reloadsUpTo;
    if (earlier?.watermark && !(await lossOf(this.log, captured, earlier))) return;
    // Starting the capture waits for other transactions, which may be waiting for this one's lock
    // on the table.
    await this.session.execute('COMMIT');
    await this.log.startCapture(captured);
    const [before, now] = [await this.relationOf(selection), await describeRelation(this.session, selection)];
    if (!isDeepStrictEqual(before.columns, now.columns))
      throw new MillraceError('conflict', 'the table changed during the plan');
  }

  private async prepareChanges(request: ReadRequest, captured: CapturedTable, span: LogSpan): Promise<PreparedRead> {
    const { session, log } = this;
    const source = await this.relationOf(request.selection);
    const selected = await this.select(source, request);
    const sourceIsEmpty = await this.isFoundEmpty(source, request);
    const rows = { expressions: selected.map(({ expression }) => expression), from: source.relation.from() };
    const { filter, visibleRowsOnly = false } = request.selection;
    const changes = {
      followed: captured,
      tableColumns: source.columns,
      filtered: filter !== undefined || visibleRowsOnly,
      span,
    };
    const lookUps = rowsOfKeys(session.dialect, log, { ...changes, ...rows }, { keys: '[]', vacated: '[]' }, 1).map(
      selectOf,
    );
    const { expressions, from } = presentRows(rows.expressions, rows.from, 1);
    return {
      columns: [...selected.map(({ column }) => column), ...CHANGE_COLUMNS],
      formats: session.formats,
      context: asJson({ ...(await this.contextOf(expressions, from)), changes } satisfies LogContext),
      snapshot: await this.snapshotFor(request, from, 1),
      partitions: [{ label: `changes since ${span.from}`, slice: null }],
      statements: [
        `${log.explain(captured, span)};\n-- with each batch of keys in place of []\n${lookUps.join(';\n')}`,
      ],
      // A key may be in two batches.
      consistent: false,
      position: null,
      oldHashes: 'drop',
      sourceIsEmpty,
      warnings: [],
      risks: [],
    };
  }
}

async function* namedKeys(touched: AsyncIterable<Touched> | [], onUnnamed: () => void): AsyncGenerator<KeyBatch> {
  for await (const keys of touched) {
    if (keys === 'all') onUnnamed();
    else yield keys;
  }
}

async function* startingWith<T>(first: T, rest: AsyncIterable<T>): AsyncGenerator<T> {
  yield first;
  yield* rest;
}
