import { type DroppedFeed, type FeedName, itemAt, MillraceError, showTableName, type SourceSlot } from '#model';
import {
  type ChangeLog,
  type CapturedTable,
  type KeyList,
  type LogSpan,
  type Receipt,
  refuseUnmet,
  type TappedTable,
} from '#kits/change-log/change-log';
import type { BatchBoundary, Boundary, LogSink, LogTap } from '#kits/change-log/log-tap';
import { queryTexts } from '#kits/database/session';
import { postgresDialect as dialect } from '../dialect.js';
import type { PostgresReader } from '../reader.js';
import type { PostgresConfig } from '../settings.js';
import { advanceSlot } from './failover-slots.js';
import { layoutOf, stampsOf } from './layout.js';
import { parseLsn, showLsn } from './lsn.js';
import { type FeedObjects, objectsOf, slotNameOf, treesOf } from './names.js';
import { TIMEOUT_SECONDS, seenBy, stillOpen, waitForWriters } from './open-writers.js';
import {
  dropPublications,
  notedPublications,
  noteStatement,
  publicationFacts,
  publish,
  publishStatements,
  refreshDecodersCatalog,
  write,
} from './publications.js';
import { ReplicationSession, startCommand, type TapRequest, type WalPlace } from './replication.js';
import { requirePublication, requireServer, requireTable } from './requirements.js';
import { createSlotStatement, flushLog, listSlots, Slot } from './slot.js';
import { findSeal, hasLogUpTo, newSeal, parseHistory, showHistory } from './wal-history.js';

/** A short wait that is still far longer than a commit takes. */
const BRIEF_SECONDS = 0.3;
/** A batch gives up on a table that DDL has locked for this long, so that the other tables can go on. */
const BATCH_LOCK_TIMEOUT = '1s';
/** Bookmarks are updated in batches, since each update holds a lock until the commit. */
const NOTES_PER_TRANSACTION = 200;

/** Reads PostgreSQL's log by logical replication, with pgoutput. */
export class PostgresLog implements ChangeLog<WalPlace> {
  private database = '';
  private startTime?: string;
  /** The tables that `check` has found in their publications. */
  private readonly published = new WeakSet<CapturedTable>();

  constructor(
    private readonly session: PostgresReader,
    private readonly config: PostgresConfig,
    private readonly signal?: AbortSignal,
  ) {}

  async check(captured: CapturedTable): Promise<void> {
    const { session } = this;
    const objects = await this.objects(captured);
    await requireTable(session, captured);
    await requireServer(session, objects);
    const found = await requirePublication(session, captured, objects);
    if (found?.hasTable) this.published.add(captured);
    const refusal = session.isPooled ? await this.replication().whyRefused() : undefined;
    refuseUnmet([
      [
        refusal,
        `the connection goes through a pooler that does not pass on replication (${refusal}), ` +
          "so give it the server's own host and port",
      ],
    ]);
  }

  async setUpStatements(captured: CapturedTable): Promise<string[]> {
    const { session } = this;
    const objects = await this.objects(captured);
    const slot = (await new Slot(session, objects.slot).facts())
      ? []
      : [await createSlotStatement(session, objects.slot)];
    return [...(await publishStatements(session, captured, objects)), ...slot];
  }

  async startCapture(captured: CapturedTable): Promise<void> {
    const { session } = this;
    const objects = await this.objects(captured);
    await publish(session, captured, objects);
    if (!(await publicationFacts(session, objects.publication, captured))?.hasTable) {
      const problem = `publication "${objects.publication}" has these rows under another table's name`;
      throw new MillraceError('invalid_config', `${problem}, so set another cdc.publication`);
    }
    await new Slot(session, objects.slot).create();
    await refreshDecodersCatalog(session, objects);
    // Open transactions must end first: what they wrote before the table was published is not sent,
    // even if they commit afterwards.
    if (!(await waitForWriters(session, null, TIMEOUT_SECONDS))) throw stillOpen();
  }

  async isCaptureNew(captured: CapturedTable): Promise<boolean> {
    const { slot, bookmark } = await this.objects(captured);
    const noted = await notedPublications(this.session, slot);
    return noted.some(({ name, position }) => name === bookmark && position === '0/0');
  }

  parse(position: string): string {
    return showLsn(parseLsn(position));
  }

  async whyLost(captured: CapturedTable, position: string): Promise<string | undefined> {
    const { slot, publication } = await this.objects(captured);
    const published =
      this.published.has(captured) || (await publicationFacts(this.session, publication, captured))?.hasTable;
    const lost = await new Slot(this.session, slot).whyLost(position);
    // A shared slot moves on without a table that was dropped and made again, which is then the cause.
    const hasSlot = lost === undefined || (await new Slot(this.session, slot).facts()) !== undefined;
    if (!published && hasSlot) return `${showTableName(captured.table)} is not in publication "${publication}"`;
    if (lost) return lost;
    const isAhead = parseLsn(position) > parseLsn(await this.end());
    return isAhead ? 'the log has not come that far, as after a restore' : undefined;
  }

  async layout(captured: CapturedTable): Promise<string[][]> {
    return layoutOf(this.session, captured.table, (await this.objects(captured)).publication);
  }

  async incarnation(): Promise<string> {
    // Only a session through a pooler can outlive its server.
    if (this.startTime && !this.session.isPooled) return this.startTime;
    const times = await queryTexts(this.session, 'SELECT extract(epoch FROM pg_postmaster_start_time())');
    return (this.startTime = itemAt(times, 0));
  }

  history(): Promise<string> {
    return this.incarnation();
  }

  async sealHistory(history: string): Promise<string> {
    const { incarnation } = parseHistory(history);
    const seal = await newSeal((token) => flushLog(this.session, token));
    return incarnation === (await this.incarnation()) ? showHistory(incarnation, seal) : history;
  }

  /**
   * A server that was restored from a copy of its disk, or a standby that was promoted, can have the slot and yet lack
   * the end of the log. It then writes a different log at the same positions.
   */
  async continues(captured: CapturedTable, _position: string, history: string): Promise<boolean> {
    const [{ incarnation: earlier, seal }, running] = [parseHistory(history), await this.incarnation()];
    if (earlier === running) return true;
    if (!seal) return false;
    const objects = await this.objects(captured);
    return hasLogUpTo({ earlier, running }, seal, async () => {
      // A slot cannot show what it has passed, but it passes a seal only on a server whose log has it.
      const { confirmed } = (await new Slot(this.session, objects.slot).facts()) ?? {};
      if (confirmed && parseLsn(confirmed) >= parseLsn(seal.position)) return true;
      return this.replication().use((session) => findSeal(session, objects, seal));
    });
  }

  async end(): Promise<string> {
    return itemAt(await queryTexts(this.session, 'SELECT pg_current_wal_insert_lsn()'), 0);
  }

  async settledPosition(tables: CapturedTable[], surely: boolean): Promise<string> {
    const position = await flushLog(this.session);
    const names = tables.map(({ table }) => table);
    const settled = await waitForWriters(this.session, names, surely ? TIMEOUT_SECONDS : BRIEF_SECONDS);
    if (surely && !settled) throw stillOpen();
    return position;
  }

  /** Reads through the slot of the table that is furthest behind, which has kept the log that all of them need. */
  async tap(tapped: TappedTable[], sink: LogSink<WalPlace>): Promise<LogTap> {
    const database = await this.databaseName();
    const objects = tapped.map(({ captured }) => objectsOf(captured.feed, database));
    const tables: TapRequest['tables'] = tapped.map(({ captured: { key }, from }) => ({
      ids: [],
      key: key.map(({ name }) => name),
      from: parseLsn(from),
    }));
    for (const [index, id] of await this.session.query(treesOf(tapped.map(({ captured }) => captured.table)))) {
      itemAt(tables, Number(index)).ids.push(Number(id));
    }
    const oldest = tables.reduce((a, b) => (b.from < a.from ? b : a));
    const { slot } = itemAt(objects, tables.indexOf(oldest));
    const publications = [...new Set(objects.map(({ publication }) => publication))];
    const request = { slot, publications, from: showLsn(oldest.from), tables };
    return this.replication().start(request, sink);
  }

  async boundaryOf(span: LogSpan): Promise<Boundary<WalPlace>> {
    const isSeen = seenBy(itemAt(await queryTexts(this.session, 'SELECT pg_current_snapshot()'), 0));
    const [to, end] = [parseLsn(span.to), parseLsn(span.end)];
    return {
      isPast: ({ commit }) => commit >= end,
      isSettled({ id = 0, commit }) {
        if (commit >= to || isSeen(id)) return true;
        // Its changes would be lost, since no later run reads the log before the new position.
        throw new MillraceError('plan_outdated', 'a transaction was in the log before its rows could be seen');
      },
    };
  }

  async beginBatch(tap: LogTap): Promise<BatchBoundary<WalPlace>> {
    const [snapshot = ''] = await queryTexts(
      this.session,
      `BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL lock_timeout = '${BATCH_LOCK_TIMEOUT}'; SELECT pg_current_snapshot()`,
    );
    const seal = await newSeal((token) => (tap as ReplicationSession).flushLog(token));
    const [isSeen, end] = [seenBy(snapshot), parseLsn(seal.position)];
    return {
      isPast: ({ commit }) => commit >= end,
      isSettled: ({ id = 0 }) => isSeen(id),
      position: async (unsettled) => ({
        watermark: showLsn(unsettled?.commit ?? end),
        history: showHistory(await this.incarnation(), seal),
      }),
    };
  }

  async stamps(tables: CapturedTable[]): Promise<string[]> {
    const database = await this.databaseName();
    return stampsOf(
      this.session,
      tables.map(({ table, feed }) => ({ table, publication: objectsOf(feed, database).publication })),
    );
  }

  async bytesAfter(position: string): Promise<number> {
    return Math.max(Number(parseLsn(await this.end()) - parseLsn(position)), 0);
  }

  explain({ feed }: CapturedTable, { from, end }: LogSpan): string {
    const { slot, publication } = objectsOf(feed, this.database);
    return `-- on a temporary copy of the slot, up to ${end}\n${startCommand(slot, [publication], from)}`;
  }

  keyQuery({ key }: CapturedTable, keys: KeyList, names: string[]): string {
    const values = key.map((column, index) => `${dialect.cast(`value ->> ${index}`, column)} AS ${names[index]}`);
    return `SELECT ${values.join(', ')} FROM jsonb_array_elements(${dialect.literal(keys)})`;
  }

  /** With an array, one walk along the index finds all rows, in a quarter of the time that a join takes. */
  keyCondition({ key, isPrimaryKey }: CapturedTable, keys: KeyList): string | undefined {
    const [column] = key;
    // A JSON string is an array's element too, unless it has an escape.
    if (!isPrimaryKey || key.length > 1 || !column || column.type.kind === 'other' || keys.includes('\\')) return;
    const elements = keys.slice(2, -2).replaceAll('"],["', '","');
    return `${dialect.identifier(column.name)} = ANY(${dialect.literal(`{${elements}}`)})`;
  }

  async acknowledge(receipts: Receipt[]): Promise<void> {
    const database = await this.databaseName();
    const readers = receipts.map(({ followed, position }) => ({ ...objectsOf(followed.feed, database), position }));
    for (const slot of new Set(readers.map((reader) => reader.slot))) {
      const own = readers.filter((reader) => reader.slot === slot);
      await this.advance(slot, new Map(own.map(({ bookmark, position }) => [bookmark, position])));
    }
  }

  /**
   * Records each reader's position in its bookmark, and advances the slot to the position of its
   * slowest reader.
   */
  private async advance(slot: string, positions: Map<string | null, string>): Promise<void> {
    const { session } = this;
    const notes = (await notedPublications(session, slot)).flatMap((noted) => {
      const position = positions.get(noted.name);
      const isAhead = position && noted.position && parseLsn(noted.position) < parseLsn(position);
      return isAhead ? noteStatement(noted.name, { ...noted, position }) : [];
    });
    while (notes.length > 0) await write(session, notes.splice(0, NOTES_PER_TRANSACTION));
    // The bookmarks are read again, so that if two readers finish together, at least one sees both
    // positions.
    const holding = (await notedPublications(session, slot)).filter(({ holdsSlot }) => holdsSlot);
    const all = [...positions.values(), ...holding.flatMap((reader) => reader.position ?? [])].map(parseLsn);
    const slowest = all.reduce((a, b) => (a < b ? a : b));
    await advanceSlot(session, slot, slowest, () => this.replication());
  }

  async drop(feed: DroppedFeed): Promise<void> {
    const { session } = this;
    const slot = await this.slotName(feed);
    const noted = await notedPublications(session, slot);
    const own = noted.filter((note) =>
      feed.reader === undefined ? note.feed === feed.name : note.reader === feed.reader,
    );
    const acknowledged = own[0]?.position ?? (await new Slot(session, slot).facts())?.confirmed;
    if (feed.unlessPast && acknowledged && parseLsn(acknowledged) > parseLsn(feed.unlessPast)) return;
    const isLast = noted.every((note) => own.includes(note) || !note.holdsSlot);
    await (isLast ? this.dropSlot(slot) : dropPublications(session, own));
  }

  async dropSlot(name: string): Promise<void> {
    // The slot is dropped first, since a leftover slot does more harm than a leftover publication.
    await new Slot(this.session, name).drop();
    await dropPublications(this.session, await notedPublications(this.session, name));
  }

  async slots(): Promise<SourceSlot[]> {
    const slots = await listSlots(this.session);
    const noted = slots.length > 0 ? await notedPublications(this.session) : [];
    return slots.map((slot) => ({
      ...slot,
      readers: noted.flatMap((note) => (note.slot === slot.name && note.holdsSlot ? (note.reader ?? []) : [])),
    }));
  }

  async slotName(feed: FeedName): Promise<string> {
    return slotNameOf(feed, await this.databaseName());
  }

  private replication(): ReplicationSession {
    return new ReplicationSession(this.config, this.signal);
  }

  private async objects({ feed }: CapturedTable): Promise<FeedObjects> {
    return objectsOf(feed, await this.databaseName());
  }

  private async databaseName(): Promise<string> {
    return (this.database ||= itemAt(await queryTexts(this.session, 'SELECT current_database()'), 0));
  }
}
