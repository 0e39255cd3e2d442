import { type DroppedFeed, type FeedName, itemAt, MillraceError, showTableName, type SourceSlot } from '#model';
import {
  type ChangeLog,
  type CapturedTable,
  type KeyList,
  type LogSpan,
  type Receipt,
  refuseUnmet,
  type TouchedKeys,
} from '#kits/change-log/change-log';
import { queryTexts } from '#kits/database/session';
import { postgresDialect as dialect } from '../dialect.js';
import type { PostgresReader } from '../reader.js';
import type { PostgresConfig } from '../settings.js';
import { layoutOf } from './layout.js';
import { parseLsn, showLsn } from './lsn.js';
import { type FeedObjects, objectsOf, slotNameOf, treesOf } from './names.js';
import { TIMEOUT_SECONDS, seenBy, stillOpen, waitForWriters } from './open-writers.js';
import type { PublishedTable } from './pgoutput.js';
import {
  dropPublications,
  notedPublications,
  noteStatement,
  publicationFacts,
  publish,
  publishStatements,
  write,
} from './publications.js';
import { ReplicationSession, startCommand } from './replication.js';
import { requirePublication, requireServer, requireTable } from './requirements.js';
import { createSlotStatement, flushLog, listSlots, Slot } from './slot.js';

/** A short wait that is still far longer than a commit takes. */
const BRIEF_SECONDS = 0.3;
/** Bookmarks are updated in batches, since each update holds a lock until the commit. */
const NOTES_PER_TRANSACTION = 200;

/** Reads PostgreSQL's log by logical replication, with pgoutput. */
export class PostgresLog implements ChangeLog {
  private database = '';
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
    const refusal = session.isPooled ? await new ReplicationSession(this.config, this.signal).whyRefused() : undefined;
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
    const slot = (await new Slot(session, objects.slot).facts()) ? [] : [createSlotStatement(objects.slot)];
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
    // Open transactions must end first: what they wrote before the table was published is not sent,
    // even if they commit afterwards.
    if (!(await waitForWriters(session, null, TIMEOUT_SECONDS))) throw stillOpen();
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

  async history(): Promise<string> {
    return itemAt(await queryTexts(this.session, 'SELECT extract(epoch FROM pg_postmaster_start_time())'), 0);
  }

  /**
   * Detects a server that was restored from a disk copy, which keeps the slot but writes a
   * different log at the same positions. Such a server has restarted, and no longer knows that the
   * position was acknowledged.
   */
  async continues(captured: CapturedTable, position: string, history: string): Promise<boolean> {
    if (history === (await this.history())) return true;
    const { slot, bookmark } = await this.objects(captured);
    const own = (await notedPublications(this.session, slot)).find(({ name }) => name === bookmark);
    const acknowledged = own?.position ?? (await new Slot(this.session, slot).facts())?.confirmed;
    return parseLsn(acknowledged ?? '0/0') >= parseLsn(position);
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

  /**
   * Reads through the first table's slot. Any of the slots would do, since each has kept the log
   * since the common position.
   */
  async *touchedKeys(captured: CapturedTable[], span: LogSpan): AsyncGenerator<TouchedKeys> {
    const { session } = this;
    const database = await this.databaseName();
    const objects = captured.map(({ feed }) => objectsOf(feed, database));
    const tables = captured.map(({ key }): PublishedTable => ({ ids: [], key: key.map(({ name }) => name) }));
    for (const [index, id] of await session.query(treesOf(captured.map(({ table }) => table)))) {
      itemAt(tables, Number(index)).ids.push(Number(id));
    }
    yield* new ReplicationSession(this.config, this.signal).touchedKeys({
      slot: itemAt(objects, 0).slot,
      publications: [...new Set(objects.map(({ publication }) => publication))],
      span,
      tables,
      isSeen: seenBy(itemAt(await queryTexts(session, 'SELECT pg_current_snapshot()'), 0)),
    });
  }

  explain({ feed }: CapturedTable, { from, end }: LogSpan): string {
    const { slot, publication } = objectsOf(feed, this.database);
    return `-- on a temporary copy of the slot, up to ${end}\n${startCommand(slot, [publication], from)}`;
  }

  keyQuery({ key }: CapturedTable, keys: KeyList, names: string[]): string {
    const values = key.map((column, index) => `${dialect.cast(`value ->> ${index}`, column)} AS ${names[index]}`);
    return `SELECT ${values.join(', ')} FROM jsonb_array_elements(${dialect.literal(keys)})`;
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
    await new Slot(session, slot).advance(showLsn(all.reduce((a, b) => (a < b ? a : b))));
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

  private async objects({ feed }: CapturedTable): Promise<FeedObjects> {
    return objectsOf(feed, await this.databaseName());
  }

  private async databaseName(): Promise<string> {
    return (this.database ||= itemAt(await queryTexts(this.session, 'SELECT current_database()'), 0));
  }
}
