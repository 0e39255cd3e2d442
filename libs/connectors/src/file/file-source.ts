import { basename } from 'node:path';
import {
  addressOf,
  capturedColumnsOf,
  type CheckRequest,
  type ChecksumRequest,
  type ComparedRows,
  type FileGrouping,
  type FileSettings,
  type Incremental,
  itemAt,
  type Json,
  type ListedTable,
  MillraceError,
  type Partition,
  type Position,
  type PreparedRead,
  type ReadPlan,
  type ReadRequest,
  type RowChecksum,
  type RowChooser,
  type RowSet,
  type ScanRequest,
  type Source,
  type SourceDescription,
  type SourceSelection,
} from '#model';
import { stateAt, toPosition } from '#kits/database/cursor-position';
import { type ExaminedTable, examineTable } from './reading/examine-table.js';
import { examinePlainFile, mayBePlain } from './reading/plain-file.js';
import { cursorIn, prepareFiles, selectionIn } from './reading/prepare-files.js';
import { type FileContext, type FileSlice, readFiles } from './reading/read-files.js';
import type { FileStore } from '#kits/files/stores/file-store';
import type { FileConfig } from './settings.js';
import { FileTables } from './tables/file-tables.js';
import { GrowingFiles } from './tables/growing-files.js';
import type { FileTable, TableFile } from './tables/table-file.js';
import { FILE_COLUMN, LoadedFiles, naturalOrderSql } from './tables/loaded-files.js';

/** The files of a folder or a bucket as tables. */
export class FileSource implements Source {
  private readonly examined = new Map<SourceSelection, ExaminedTable>();
  private readonly sampled = new Map<SourceSelection, ExaminedTable>();
  private readonly growing: GrowingFiles;
  private unlisted: string[] = [];

  constructor(
    private readonly config: FileConfig,
    private readonly store: FileStore,
    private readonly signal?: AbortSignal,
  ) {
    this.growing = new GrowingFiles(store, signal);
  }

  async list(_schema?: string, file?: FileSettings): Promise<ListedTable[]> {
    const { names, passedOver } = await this.tablesOf({ file }).survey();
    this.unlisted = passedOver;
    return names.map((name) => ({ name, kind: 'table', inDefaultSchema: true }));
  }

  passedOver(): string[] {
    return this.unlisted;
  }

  async grouping(file?: FileSettings): Promise<FileGrouping> {
    const { group } = this.settingsOf({ file });
    return { columns: group ? capturedColumnsOf(group) : [], files: await this.tablesOf({ file }).grouping() };
  }

  async *scan(request: ScanRequest): AsyncGenerator<Uint8Array> {
    const table = await this.examine(request.selection);
    yield* table.view.source.scan({ ...request, selection: selectionIn(table, request.selection) });
  }

  async check({ selection, columns, incremental }: CheckRequest): Promise<void> {
    const table = await this.outline(selection);
    await table.view.source.check({
      selection: selectionIn(table, selection),
      columns,
      incremental: table.loaded || !incremental ? undefined : cursorIn(table, incremental),
    });
  }

  async describe(selection: SourceSelection): Promise<SourceDescription> {
    const table = await this.outline(selection);
    const { columns } = await table.view.source.describe(selectionIn(table, selection));
    return {
      // Only the last part of the path is used, so that a project can be moved.
      identity: `${this.placeName}/${table.shape.table.toLowerCase()}`,
      columns: columns.filter(({ name }) => name !== FILE_COLUMN),
      primaryKey: [],
      constraints: {},
      files: table.listed.map(({ path }) => path),
      reading: table.reading,
      memory: table.memory as Json,
      warnings: table.warnings,
    };
  }

  async prepare(request: ReadRequest): Promise<PreparedRead> {
    const read = await prepareFiles(await this.outline(request.selection), request);
    // This session stays open until the files are extracted, but no longer needs its scratch copy
    // of them.
    await this.closeViews();
    return read;
  }

  async *read(read: ReadPlan, partition: Partition): AsyncGenerator<Uint8Array> {
    try {
      yield* readFiles(this.store, this.settingsOf(read.selection), read, partition, this.signal);
    } finally {
      // The check also runs after a failure, since a changed file may be the cause.
      await this.refuseChanged(read.selection, partition.slice as FileSlice);
    }
  }

  /** Builds the checksum from the files' versions, so that no file is opened. */
  async checksum({ selection, oldest, previous }: ChecksumRequest): Promise<RowChecksum> {
    const { files } = await this.find(selection);
    return {
      value: JSON.stringify(files.map(({ path, version }) => [path, version])),
      oldestRow: oldest && (files[0]?.name ?? null),
      lostOldestRow: typeof previous?.oldestRow === 'string' && files.every(({ name }) => name !== previous.oldestRow),
    };
  }

  async positionAt(selection: SourceSelection, incremental: Incremental, watermark: string): Promise<Position> {
    const table = await this.examine(selection);
    if (table.loaded) return LoadedFiles.positionAt(watermark);
    return table.view.source.positionAt(selectionIn(table, selection), cursorIn(table, incremental), watermark);
  }

  async compare(request: ComparedRows): Promise<RowSet> {
    const table = await this.examine(request.selection);
    const selection = selectionIn(table, request.selection);
    const { source, session } = table.view;
    const { loaded, rankBy } = request;
    if (!table.loaded) return source.compare({ ...request, selection, loaded: table.isEmpty ? undefined : loaded });
    const files = loaded && LoadedFiles.of(this.settingsOf(request.selection), loaded.incremental, loaded.position);
    const pending = table.listed.filter((file) => files?.has(file) === false).map(({ name }) => name);
    // The comparison is given a cursor that is 1 for the files that are not yet loaded, and a
    // watermark of 0.
    const expression = `CAST(${FILE_COLUMN} IN (${['', ...pending].map((name) => session.dialect.literal(name)).join(', ')}) AS INTEGER)`;
    const isRankedByFile =
      rankBy && !rankBy.expression && (rankBy.column ?? table.loaded.column) === table.loaded.column;
    const position = toPosition(stateAt('0'));
    return source.compare({
      ...request,
      selection,
      loaded: { incremental: { expression }, position },
      rankBy: isRankedByFile
        ? { expression: naturalOrderSql(session.dialect.identifier(table.loaded.column)) }
        : rankBy,
    });
  }

  async *readChosen(read: ReadPlan, request: ComparedRows, choose: RowChooser): AsyncGenerator<Uint8Array> {
    const context = read.context as FileContext;
    for await (const slice of choose(await this.compare(request))) {
      for (const partition of read.partitions) yield* this.read({ ...read, context: { ...context, slice } }, partition);
    }
  }

  async close(): Promise<void> {
    await this.closeViews();
    await this.store.close();
  }

  private async closeViews(): Promise<void> {
    const tables = [...this.examined.values(), ...this.sampled.values()];
    this.sampled.clear();
    this.examined.clear();
    for (const { view } of tables) await view.close();
  }

  /**
   * Finds the table's columns and types. Unlike with `examine`, the view may hold only a sample of
   * the rows.
   */
  private async outline(selection: SourceSelection): Promise<ExaminedTable> {
    const known = this.examined.get(selection) ?? this.sampled.get(selection);
    if (known) return known;
    const [found, settings] = [await this.find(selection), this.settingsOf(selection)];
    const examine = (file: TableFile): Promise<ExaminedTable> =>
      examineTable(this.store, { ...found, files: [file] }, settings, selection.use ?? {}, this.signal);
    const table =
      mayBePlain(found, settings, selection) &&
      (await examinePlainFile(this.store, itemAt(found.files, 0), settings, examine));
    if (!table) return this.examine(selection, found);
    this.sampled.set(selection, table);
    return table;
  }

  private async examine(selection: SourceSelection, found?: FileTable): Promise<ExaminedTable> {
    const { store, signal } = this;
    const settings = this.settingsOf(selection);
    const table =
      this.examined.get(selection) ??
      (await examineTable(store, found ?? (await this.find(selection)), settings, selection.use ?? {}, signal));
    this.examined.set(selection, table);
    return table;
  }

  /** Finds the table's files. A folder has no schemas, so a dot is part of the table's name. */
  private find(selection: SourceSelection): Promise<FileTable> {
    const { table = '', use } = selection;
    // An incremental table may have no files, since they are often moved away once they are loaded.
    const mayBeEmpty = use?.from?.kind === 'files' && use.memory !== undefined;
    return this.growing.whenQuiet(() => this.tablesOf(selection).find(table, mayBeEmpty), this.settingsOf(selection));
  }

  /**
   * Fails if a file changed after planning, since the plan's types and digests describe the earlier
   * content.
   */
  private async refuseChanged(selection: SourceSelection, { files }: FileSlice): Promise<void> {
    if (files.length === 0) return;
    const now = await this.tablesOf(selection).find(selection.table ?? '', true);
    const versions = new Map(now.files.map(({ path, version }) => [path, version]));
    const changed = files.find(({ path, version }) => versions.get(path) !== version);
    if (changed) throw new MillraceError('plan_outdated', `${changed.path} changed during the run`);
  }

  private tablesOf(selection: Pick<SourceSelection, 'file'>): FileTables {
    return new FileTables(this.store, this.settingsOf(selection), this.placeName);
  }

  /** The last part of the path, without the login and the query of an address. */
  private get placeName(): string {
    const { path } = this.config;
    return basename(/^(https|s?ftp):\/\//.test(path) ? (addressOf(this.config) ?? '') : path);
  }

  private settingsOf({ file }: Pick<SourceSelection, 'file'>): FileSettings {
    return { ...this.config, ...file };
  }
}
