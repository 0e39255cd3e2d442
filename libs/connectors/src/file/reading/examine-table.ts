import { capturedColumnsOf, type FileSettings, itemAt, MillraceError, type SourceUse } from '#model';
import type { FileStore } from '#kits/files/stores/file-store';
import type { FileTable, TableFile } from '../tables/file-tables.js';
import { LoadedFiles } from '../tables/loaded-files.js';
import { FileBytes } from './file-bytes.js';
import { FileView, type TableShape } from './file-view.js';
import { FileWarnings } from './file-warnings.js';
import { type FileOutline, MAX_COLUMNS, NO_VALUES_SQL, type Typing } from './format-reader.js';
import { otherShapes } from './other-shapes.js';

/** The columns that a run found in the files. They are stored in the state for the next run. */
export type ColumnMemory = { name: string; type: string; spelling?: string }[];

export interface ExaminedTable {
  view: FileView;
  shape: TableShape;
  /** All files that the table has now. */
  listed: TableFile[];
  /** The files that this run reads. */
  files: TableFile[];
  /** The record of loaded files, as it will be after this run. */
  loaded?: LoadedFiles;
  memory: ColumnMemory;
  isEmpty: boolean;
  hasBadLines: boolean;
  skippedAny: boolean;
  /** If set, the view has only a sample of the rows. */
  plain?: PlainFile;
  warnings: string[];
}

interface ReadFile extends FileOutline {
  file: TableFile;
  number: number;
  digest: string;
}

/** Reads every file that a run needs, to check each row and to find the columns and their types. */
export async function examineTable(
  store: FileStore,
  table: FileTable,
  settings: FileSettings,
  use: Partial<SourceUse>,
  signal?: AbortSignal,
): Promise<ExaminedTable> {
  const view = await FileView.open(settings, use.setsAside === true, signal);
  try {
    return await new Examination(store, table, settings, use, view).run();
  } catch (error) {
    await view.close();
    throw view.explain(error);
  }
}

class Examination {
  private readonly warnings = new FileWarnings();
  private readonly leftOut: number[] = [];
  private readonly earlier: ColumnMemory;
  private readonly loaded?: LoadedFiles;

  constructor(
    private readonly store: FileStore,
    private readonly table: FileTable,
    private readonly settings: FileSettings,
    private readonly use: Partial<SourceUse>,
    private readonly view: FileView,
  ) {
    this.earlier = (use.memory as ColumnMemory | undefined) ?? [];
    this.loaded = LoadedFiles.of(settings, use.incremental, use.from);
  }

  async run(): Promise<ExaminedTable> {
    const { table, settings, use, view, loaded } = this;
    const chosen = await this.choose();
    // If there is nothing to read and no earlier run stored the columns, they are taken from the
    // newest file.
    const sample = chosen.length === 0 && this.earlier.length === 0 ? table.files.slice(-1) : [];
    const read = this.ofOneShape(await this.readAll([...chosen, ...sample]));
    const typing = await this.typesOf(read);
    const kept = sample.length > 0 ? [] : read;
    const shape: TableShape = {
      table: table.name,
      fields: typing.fields,
      columns: typing.columns,
      captured: settings.group ? capturedColumnsOf(settings.group) : [],
      audit: use.audit,
      withFileColumn: loaded !== undefined,
    };
    await view.create(shape, sample.length > 0 ? [1] : this.leftOut);
    // An empty file is not recorded as loaded, since it may still be waiting for its content.
    for (const { file, names, digest } of kept) if (names.length > 0) loaded?.add(file, digest, use.span);
    const described = await view.session.catalog.queryColumns(`FROM ${view.session.dialect.identifier(table.name)}`);
    const place = table.files.length === 1 ? itemAt(table.files, 0).path : `table "${table.name}"`;
    return {
      view,
      shape,
      listed: table.files,
      files: kept.map(({ file }) => file),
      loaded,
      memory: typing.columns.map(({ name, spelling }, index) => ({
        name,
        spelling,
        type: itemAt(described, index).native.name,
      })),
      isEmpty: kept.every(({ rows }) => rows === 0),
      hasBadLines: kept.some(({ file }) => view.badLines.has(file)),
      skippedAny: this.leftOut.length > 0,
      warnings:
        sample.length > 0 ? [] : [...this.warnings.list(), ...typing.warnings.map((warning) => `${place}: ${warning}`)],
    };
  }

  private async choose(): Promise<TableFile[]> {
    const { store, table, use, loaded } = this;
    if (!loaded) return table.files;
    LoadedFiles.requireAll(use.reloadsUpTo, table.files);
    const digestOf = (file: TableFile): Promise<string> =>
      new FileBytes(store, file)
        .digest()
        .catch((error: unknown) => Promise.reject(MillraceError.from(error).at(file.path)));
    const run = { span: use.span, idempotent: use.idempotent === true };
    return loaded.choose(table.files, run, digestOf, (file, warning) => this.warnings.add(file, warning));
  }

  private async readAll(files: TableFile[]): Promise<ReadFile[]> {
    const read: ReadFile[] = [];
    const tracked = this.loaded !== undefined;
    let number = 0;
    for (const bytes of FileBytes.withPrefetch(this.store, files, tracked)) {
      const { file } = bytes;
      number++;
      try {
        const outline = await this.view.add(bytes);
        read.push({ ...outline, file, number, digest: tracked ? await bytes.digest() : '' });
      } catch (error) {
        this.skip({ file, number }, MillraceError.from(error));
      }
    }
    return read;
  }

  private ofOneShape(read: ReadFile[]): ReadFile[] {
    const { settings, use, earlier } = this;
    const known = use.from && earlier.length > 0 ? earlier.map(({ name }) => name) : undefined;
    const shapes = read.map(({ names }) => names);
    const problems = settings.group ? otherShapes(shapes, known) : [];
    return read.filter((one, index) => {
      const problem = problems[index];
      if (problem)
        this.skip(
          one,
          new MillraceError('bad_file', problem).at(one.file.path),
          '; correct it, or set options.skipBadFiles',
        );
      else for (const warning of one.warnings) this.warnings.add(one.file, warning);
      if (one.names.length === 0) this.noteEmpty(one.file);
      return !problem;
    });
  }

  /**
   * Reports an empty file that should have a header, since it may be broken and not merely have no
   * rows.
   */
  private noteEmpty(file: TableFile): void {
    const { format = 'delimited', group, header, skipRows } = this.settings;
    if (format !== 'delimited' || header === false) return;
    const problem = `is empty: it has no rows${skipRows ? ` after the ${skipRows} of "skipRows"` : ''}`;
    if (!group) throw new MillraceError('bad_file', problem).at(file.path);
    this.warnings.add(file, problem);
  }

  private skip({ file, number }: Pick<ReadFile, 'file' | 'number'>, error: MillraceError, remedy = ''): void {
    const { settings, use } = this;
    if (error.code !== 'bad_file' || !settings.group) throw error;
    if (!use.skipBadFiles) throw new MillraceError(error.code, error.message + remedy);
    this.leftOut.push(number);
    this.warnings.add(file, `was skipped: ${error.message.slice(`${file.path}: `.length)}`);
  }

  private async typesOf(read: ReadFile[]): Promise<Typing> {
    const { reader } = this.view;
    const { earlier, table } = this;
    const { textColumns = [], normalizeDateTime } = this.use;
    const before = (name: string): ColumnMemory[number] | undefined =>
      earlier.find((column) => column.name.toLowerCase() === name.toLowerCase());
    const byKey = new Map<string, string>();
    for (const name of read.flatMap(({ names }) => names)) {
      const key = reader.caseSensitive ? name : name.toLowerCase();
      if (!byKey.has(key)) byKey.set(key, reader.caseSensitive ? name : (before(name)?.name ?? name));
    }
    if (byKey.size > MAX_COLUMNS) {
      throw new MillraceError('bad_file', `table "${table.name}" has more columns than the limit of ${MAX_COLUMNS}`);
    }
    const texts = new Set(textColumns.map((name) => name.toLowerCase()));
    const typing = await reader.typesOf([...byKey.values()], this.leftOut, {
      normalizeDateTime,
      keepsText: (name) => texts.has(name.toLowerCase()),
      earlierFormatOf: (name) => before(name)?.spelling,
    });
    const found =
      typing.columns.length > 0 ? typing.columns : earlier.map((column) => ({ ...column, sql: NO_VALUES_SQL }));
    if (found.length === 0) {
      const skipped = this.warnings.list().map((warning) => `; ${warning}`);
      throw new MillraceError(
        'bad_file',
        `table "${table.name}" is empty: it has no names and no values${skipped.join('')}`,
      );
    }
    const columns = found.map(({ name, sql, spelling }) => {
      const type = before(name)?.type;
      return {
        name,
        spelling,
        hasNoValues: sql === NO_VALUES_SQL,
        sql: sql === NO_VALUES_SQL && type && type !== '"NULL"' ? `CAST(NULL AS ${type})` : sql,
      };
    });
    return { ...typing, columns };
  }
}

/** A comma-separated file, in UTF-8, whose every row a database could load as it is. */
export interface PlainFile {
  lineEnd: string;
  /**
   * Ascending byte offsets of row boundaries, from the end of the header to the end of the last
   * row.
   */
  cuts: number[];
}
