import type { Timestamp } from 'mongodb';
import {
  type ChangeBatch,
  type ChangeStream,
  type ChangesSince,
  type CheckRequest,
  type ComparedRows,
  type FixedRead,
  type FollowedRead,
  type KeyRanges,
  type ListedTable,
  MillraceError,
  type Partition,
  type Position,
  type PreparedRead,
  type ReadPlan,
  type ReadRequest,
  type RowChooser,
  type RowSet,
  type ScanRequest,
  type Source,
  type SourceDescription,
  type SourceSelection,
  type TableName,
  withAllRows,
} from '#connector-api';
import { CHANGE_COLUMNS, ScannedRows, shapeRows, type Shaping, WebSource } from '#connector-api/rows';
import { allExplained, explained } from '../errors.js';
import type { Server } from '../server.js';
import { timeAt, watermarkOf } from './change-events.js';
import { changedKeys } from './changed-keys.js';
import { changedRows, rowsOfKeys } from './changed-rows.js';
import type { Collection } from './collection.js';
import { ORDER_COLUMN } from './cursor-order.js';
import { FollowedChanges } from './followed-changes.js';
import { collectionOf, contextOf, positionAt, type ReadContext } from './planned-read.js';
import { type Survey, surveyCollection } from './survey.js';

/** The collections of a database as tables. The kit for sources without SQL plans the reads that are not of changes. */
export class MongoSource implements Source {
  private readonly surveys = new Map<SourceSelection, Promise<Survey>>();
  private heldTime?: Timestamp;

  constructor(private readonly server: Server) {}

  async list(schema?: string): Promise<ListedTable[]> {
    return (schema === undefined ? await this.server.collectionNames() : [])
      .filter(({ name }) => !name.startsWith('system.'))
      .map(({ name, type }): ListedTable => ({ name, kind: type === 'view' ? 'view' : 'table', inDefaultSchema: true }))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async serverVersion(): Promise<string> {
    return `MongoDB ${String((await explained(this.server.db.admin().serverInfo())).version)}`;
  }

  async estimateRows(tables: TableName[]): Promise<(number | undefined)[]> {
    const stored = (await this.server.collectionNames()).flatMap(({ name, type }) =>
      type === 'collection' ? name : [],
    );
    const counts: (number | undefined)[] = [];
    for (const { name } of tables)
      counts.push(
        stored.includes(name) ? await explained(this.server.db.collection(name).estimatedDocumentCount()) : undefined,
      );
    return counts;
  }

  async describe(selection: SourceSelection): Promise<SourceDescription> {
    const description = await this.tables().describe(selection);
    return { ...description, columns: description.columns.filter(({ name }) => name !== ORDER_COLUMN) };
  }

  scan(request: ScanRequest): AsyncIterable<Uint8Array> {
    return this.tables().scan(request);
  }

  async check(request: CheckRequest): Promise<void> {
    await this.tables().check(request);
    if (request.changes) this.requireChanges((await this.surveyOf(request.selection)).collection, request.key);
  }

  async prepare(request: ReadRequest): Promise<PreparedRead> {
    const { collection, reload } = await this.surveyOf(request.selection);
    const { changes, from, feed, span, key, columns } = request;
    if (changes) this.requireChanges(collection, key);
    const cursor = collection.description.columns.find(({ name }) => name === collection.facts.cursor);
    if (span && cursor?.native.name === 'objectId')
      throw new MillraceError('invalid_config', 'a range cannot be loaded again by a cursor of ObjectIds');
    const readsChanges = changes !== undefined && (from !== null || feed?.snapshot === 'never');
    // The bounds of a partition are stored, and would show masked keys.
    const isWhole = readsChanges || columns.some(({ sourceColumn, mask }) => sourceColumn === '_id' && mask);
    const read = await this.tables().prepare({ ...request, extractors: isWhole ? 1 : request.extractors });
    const { facts, fields, hasSnapshot } = collection;
    const context: ReadContext = { shaping: read.context as Shaping, facts, fields: fields.stored() };
    const snapshot = hasSnapshot && request.mayHoldSnapshot ? 'shared' : undefined;
    if (!changes) return { ...read, context, snapshot };
    // This position is only for display. `fixInstant` chooses the one that the run stores.
    const now = await this.now();
    const position = positionAt(now, facts);
    if (!readsChanges) return { ...read, context, snapshot, position, log: 'position' };
    const since = from?.watermark ?? watermarkOf(now);
    return {
      ...read,
      columns: [...read.columns, ...CHANGE_COLUMNS],
      context: { ...context, since },
      partitions: [{ label: `changes since ${since}`, slice: null }],
      statements: [`watch ${facts.name} from ${since}, and find the documents that have changed by their _id`],
      // A key may be in two batches.
      consistent: false,
      sourceIsEmpty: request.probeEmpty && (await explained(collection.documents.isEmpty())),
      risks: [],
      snapshot,
      position,
      log: 'changes',
      reload,
    };
  }

  /** A cluster time is both a snapshot and a position, and no session has to hold it. */
  async fixInstant(reads: ReadPlan[]): Promise<FixedRead[]> {
    const time = await this.now();
    return reads.map((read) => ({
      context: { ...contextOf(read), time: watermarkOf(time) },
      position: read.log && positionAt(time, contextOf(read).facts),
    }));
  }

  read(read: ReadPlan, { slice }: Partition): AsyncIterable<Uint8Array> {
    return allExplained(this.rowsOf(read, slice));
  }

  async compare(request: ComparedRows): Promise<RowSet> {
    return new ScannedRows(await this.comparedCollection(request), request);
  }

  readChosen(read: ReadPlan, request: ComparedRows, choose: RowChooser): AsyncIterable<Uint8Array> {
    return new ScannedRows(collectionOf(this.server, read), request).chosen(contextOf(read).shaping, choose);
  }

  async holdSnapshot(): Promise<boolean> {
    this.heldTime = await this.server.latestTime();
    return this.server.hasSnapshots;
  }

  async *listChanged(request: ComparedRows, { position }: ChangesSince, within: KeyRanges): AsyncGenerator<Uint8Array> {
    const collection = await this.comparedCollection(request);
    const rows = new ScannedRows(collection, request);
    const keys = changedKeys(this.server, collection.facts, position, this.heldTime ?? (await this.now()));
    yield* rows.listAside(rowsOfKeys(collection, rows.columns, allExplained(keys)), within);
  }

  positionAt(...given: Parameters<WebSource['positionAt']>): Promise<Position> {
    return this.tables().positionAt(...given);
  }

  feedPositionAt(_selection: SourceSelection, watermark: string): Promise<Position> {
    return Promise.resolve({ kind: 'log', watermark: watermarkOf(timeAt(watermark)) });
  }

  followChanges(reads: FollowedRead[]): Promise<ChangeStream> {
    return FollowedChanges.open(this.server, reads);
  }

  readBatch(stream: ChangeStream, take: Parameters<FollowedChanges['readBatch']>[0]): Promise<ChangeBatch> {
    return (stream as FollowedChanges).readBatch(take);
  }

  logBytesAfter(): Promise<null> {
    return Promise.resolve(null);
  }

  close(): Promise<void> {
    return this.server.close();
  }

  private async *rowsOf(read: ReadPlan, slice: Partition['slice']): AsyncGenerator<Uint8Array> {
    const { shaping, facts, since, time = '' } = contextOf(read);
    const collection = collectionOf(this.server, read);
    if (since === undefined) {
      yield* shapeRows(collection, shaping, slice);
      return;
    }
    let batch = 0;
    for await (const keys of changedKeys(this.server, facts, { watermark: since }, timeAt(time)))
      yield* changedRows(collection, shaping.data, keys, timeAt(time), ++batch);
    await collection.requireSame();
  }

  /** Returns the collection with the fields of all its documents, as it is at the held snapshot if there is one. */
  private async comparedCollection({ selection }: ComparedRows): Promise<Collection> {
    return (await this.surveyOf(selection, withAllRows(selection))).collection.at(this.heldTime);
  }

  private tables(): WebSource {
    return new WebSource({
      tableNames: () => Promise.resolve([]),
      table: async (selection) => (await this.surveyOf(selection)).collection,
    });
  }

  private requireChanges({ facts }: Collection, key: string[] = []): void {
    const refusals: [applies: boolean, reason: string][] = [
      [
        !this.server.isReplicated,
        'cdc needs a replica set, which may have a single member: start mongod with --replSet',
      ],
      [facts.uuid === null, 'a view or a time series has no change stream'],
      [facts.isCapped, 'the change stream does not name the documents that a capped collection drops; use a cursor'],
      [key.join() !== '_id', 'a delete names only the _id, so "key" must be that'],
    ];
    const [, reason] = refusals.find(([applies]) => applies) ?? [];
    if (reason) throw new MillraceError('invalid_config', reason);
  }

  private async now(): Promise<Timestamp> {
    return (await this.server.latestTime()) as Timestamp;
  }

  private surveyOf(selection: SourceSelection, surveyed = selection): Promise<Survey> {
    const survey = this.surveys.get(selection) ?? explained(surveyCollection(this.server, surveyed));
    this.surveys.set(selection, survey);
    return survey;
  }
}
