import { type ChangeBatch, type ChangeStream, type FollowedRead, itemAt, MillraceError, type ReadPlan } from '#model';
import type { ReadingSession } from '../database/session.js';
import { copyQueryOf, type RowQuery } from '../database/sql-source.js';
import { type ChangeLog, type Receipt, requireIncarnation } from './change-log.js';
import { ChangeQueue } from './change-queue.js';
import { CHANGE_COLUMNS, rowsOfKeys, type TableRead } from './changed-rows.js';
import { type Continuity, continuityOf } from './continuity.js';
import { asJson, contextOf } from './log-context.js';

interface StreamedTable extends TableRead {
  read: ReadPlan;
  continuity: Continuity;
  stamp?: string;
}

/** The log of several tables, read without end. Each batch selects the rows of its keys in a snapshot of its own. */
export class LogStream<Place> implements ChangeStream {
  private constructor(
    private readonly queue: ChangeQueue<Place>,
    private readonly tables: StreamedTable[],
    /** The log that opened the stream, which knows the tables' keys. Its session may be closed by now. */
    private readonly opener: Pick<ChangeLog, 'keyQuery' | 'keyCondition'>,
    private readonly incarnation: string,
  ) {}

  static async open<Place>(log: ChangeLog<Place>, reads: FollowedRead[]): Promise<LogStream<Place>> {
    const tables = reads.map(({ read }): StreamedTable => {
      const { changes, pending, expressions, from } = contextOf(read);
      if (!changes || !pending) throw new MillraceError('internal', 'only a read of changes can be followed');
      const [continuity, stamp] = [continuityOf(pending.layout, ''), pending.stamp];
      return { ...changes, expressions: expressions.slice(0, -CHANGE_COLUMNS.length), from, read, continuity, stamp };
    });
    const plans = reads.map(({ read }) => contextOf(read).plannedOn);
    for (const planned of new Set(plans.map((plan) => plan?.incarnation))) await requireIncarnation(log, planned);
    const incarnation = await log.incarnation();
    const tapped = tables.map(({ followed }, index) => ({
      captured: followed,
      from: itemAt(reads, index).from,
      history: plans[index]?.history,
    }));
    return new LogStream(await ChangeQueue.open(log, tapped), tables, log, incarnation);
  }

  waitForChange(ms: number, signal: AbortSignal): Promise<boolean> {
    return this.queue.waitForChange(ms, signal);
  }

  release(watermark: string): void {
    this.queue.tap.confirm?.(watermark);
  }

  close(): Promise<void> {
    return this.queue.tap.close();
  }

  async readBatch(
    session: ReadingSession,
    log: ChangeLog<Place>,
    take: (read: number, rows: AsyncIterable<Uint8Array>) => Promise<void>,
    checksAllTables: boolean,
  ): Promise<ChangeBatch> {
    const { queue, tables } = this;
    await requireIncarnation(log, this.incarnation);
    const boundary = await log.beginBatch(queue.tap);
    const outdated = new Set<number>();
    const batchesOf = new Map<number, number>();
    let refusesHiddenRows = false;
    for await (const { table: index, keys } of queue.keysBefore(boundary)) {
      if (keys === 'all') outdated.add(index);
      if (keys === 'all' || outdated.size > 0) continue;
      const table = itemAt(tables, index);
      const batch = (batchesOf.get(index) ?? 0) + 1;
      batchesOf.set(index, batch);
      if (refusesHiddenRows !== Boolean(table.read.selection.needsEveryRow))
        await session.refuseHiddenRows?.((refusesHiddenRows = !refusesHiddenRows));
      await take(index, rowsOf(session, table.read, rowsOfKeys(session.dialect, this.opener, table, keys, batch)));
    }
    if (refusesHiddenRows) await session.refuseHiddenRows?.(false);
    await session.execute('COMMIT');
    // This comes after the reads and outside their snapshot, so that it also shows DDL that ran while they did.
    for (const index of await this.altered(log, [...(checksAllTables ? tables : batchesOf).keys()]))
      outdated.add(index);
    const { watermark, history } = await boundary.position(queue.firstUnsettled);
    return {
      outdated: [...outdated],
      endOf(index) {
        const { continuity, followed, read } = itemAt(tables, index);
        return {
          position: { kind: 'log', watermark, detail: { ...continuity, history } },
          receipt: read.receipt && asJson({ followed, position: watermark } satisfies Receipt),
        };
      },
    };
  }

  /** Returns those of these tables whose definitions are no longer the planned ones. */
  private async altered(log: ChangeLog<Place>, indexes: number[]): Promise<number[]> {
    if (!log.stamps || indexes.length === 0) return [];
    const stamps = await log.stamps(indexes.map((index) => itemAt(this.tables, index).followed));
    return indexes.filter((index, at) => stamps[at] !== itemAt(this.tables, index).stamp);
  }
}

async function* rowsOf(session: ReadingSession, read: ReadPlan, queries: RowQuery[]): AsyncGenerator<Uint8Array> {
  for (const query of queries) yield* session.copyOut(copyQueryOf(read, query));
}
