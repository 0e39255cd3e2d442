import { posix } from 'node:path';
import {
  capturedColumnsOf,
  type FileReading,
  type FileSettings,
  isNamedAfter,
  itemAt,
  MillraceError,
  type SourceUse,
} from '#model';
import type { FileStore } from '#kits/files/stores/file-store';
import { compressionOf } from '../tables/file-kinds.js';
import { innerTablesOf } from '../tables/inner-tables.js';
import { typeOfKey } from '../tables/key-folders.js';
import { type FileTable, shownPath, showPaths, type TableFile } from '../tables/table-file.js';
import { LoadedFiles } from '../tables/loaded-files.js';
import { describeReading } from './describe-reading.js';
import { FileBytes } from './file-bytes.js';
import { FileView, type TableShape } from './file-view.js';
import { FileWarnings } from './file-warnings.js';
import { type FileColumn, type FileOutline, NO_VALUES_SQL, type Typing } from './format-reader.js';
import type { NamedFile, Sources } from './format-readers.js';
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
  reading: FileReading;
  isEmpty: boolean;
  hasBadLines: boolean;
  skippedAny: boolean;
  /** If set, the view has only a sample of the rows. */
  plain?: PlainFile;
  warnings: string[];
}

const TYPES_OF_KIND = { number: /^(BIGINT|DECIMAL|DOUBLE)/, date: /^(DATE|TIMESTAMP)/, boolean: /^BOOLEAN/ };

interface ReadFile extends FileOutline, NamedFile {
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
  // Lines may not count as rejected if their file is skipped later, or if an earlier run has rejected them.
  const allCount = !use.skipBadFiles && (!use.from || use.from.kind === 'files');
  const rejects = use.setsAside ? { max: allCount ? use.maxRejects : undefined } : undefined;
  const view = await FileView.open(settings, rejects, signal);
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
  private readonly digests = new Map<string, Promise<string>>();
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
    const read = this.ofOneShape(await this.readAll(await this.withMembers([...chosen, ...sample])));
    const typing = await this.typesOf(read);
    const kept = sample.length > 0 ? [] : read;
    const shape: TableShape = {
      table: table.name,
      fields: typing.fields,
      format: typing.format,
      mixed: typing.mixed,
      columns: typing.columns,
      captured: settings.group ? capturedColumnsOf(settings.group) : (table.keys ?? []),
      keyTypes: table.keys?.map((key, index) => this.typeOfKey(key, index)),
      audit: use.audit,
      withFileColumn: loaded !== undefined,
    };
    await view.create(shape, sample.length > 0 ? [...this.leftOut, ...read.map(({ number }) => number)] : this.leftOut);
    // An empty file is not recorded as loaded, since it may still be waiting for its content.
    for (const { file, names, digest } of kept) if (names.length > 0) loaded?.add(file, digest, use.span);
    const described = await view.session.catalog.queryColumns(`FROM ${view.session.dialect.identifier(table.name)}`);
    const place = table.files.length === 1 ? shownPath(itemAt(table.files, 0)) : `table "${table.name}"`;
    const warnings = [...this.warnings.list(), ...typing.warnings.map((warning) => `${place}: ${warning}`)];
    const memory = typing.columns.map(({ name, spelling }, index) => ({
      name,
      spelling,
      type: itemAt(described, index).native.name,
    }));
    return {
      view,
      shape,
      listed: table.files,
      files: kept.map(({ file }) => file),
      loaded,
      memory,
      reading: describeReading(read, memory),
      isEmpty: kept.every(({ rows }) => rows === 0),
      hasBadLines: kept.some(({ file }) => view.badLines.has(file)),
      skippedAny: this.leftOut.length > 0,
      warnings: [...(table.warnings ?? []), ...(sample.length > 0 ? [] : warnings)],
    };
  }

  private async choose(): Promise<TableFile[]> {
    const { table, use, loaded } = this;
    if (!loaded) return table.files;
    LoadedFiles.requireAll(use.reloadsUpTo, table.files);
    const run = { span: use.span, idempotent: use.idempotent === true };
    return loaded.choose(
      table.files,
      run,
      (file) => this.digestOf(file),
      (file, warning) => this.warnings.add(file, warning),
    );
  }

  /** The digest of an archive is that of all its members, since it is loaded as one file. */
  private digestOf(file: TableFile): Promise<string> {
    const digest =
      this.digests.get(file.path) ??
      new FileBytes(this.store, { ...file, member: undefined })
        .digest()
        .catch((error: unknown) => Promise.reject(MillraceError.from(error).at(file.path)));
    this.digests.set(file.path, digest);
    return digest;
  }

  /** Puts its members in the place of each archive, except those that the table has or had as files of their own. */
  private async withMembers(files: TableFile[]): Promise<TableFile[]> {
    const { store, settings, table, loaded } = this;
    const listed = new Set(table.files.map(({ name }) => name));
    const all: TableFile[][] = [];
    for (const file of files) {
      if (compressionOf(file.path) !== 'zip' || file.member !== undefined) all.push([file]);
      else {
        const inner = await innerTablesOf(store, file, settings).catch((error: unknown) => {
          this.skip({ file, number: 0 }, MillraceError.from(error));
        });
        const isKnown = ({ member = '' }: TableFile): boolean => {
          const name = posix.join(posix.dirname(file.path), posix.basename(member));
          return name !== file.name && (listed.has(name) || loaded?.hasName(name) === true);
        };
        const members = inner?.tables.map((one) => one.file) ?? [];
        const passedOver = [...(inner?.passedOver ?? []), ...members.filter(isKnown).map(shownPath)];
        if (passedOver.length > 0) this.warnings.add(file, `passed over ${showPaths(passedOver)}`);
        all.push(members.filter((member) => !isKnown(member)));
      }
    }
    return all.flat();
  }

  private typeOfKey(key: string, index: number): string {
    const keepsText = this.use.textColumns?.some((column) => isNamedAfter(column, key));
    return keepsText ? 'VARCHAR' : typeOfKey(this.table.files.map(({ captures }) => captures[index] ?? null));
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
        const digest = tracked && (await (file.member === undefined ? bytes.digest() : this.digestOf(file)));
        read.push({ ...outline, file, number, digest: digest || '' });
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
    const mayDiffer = read.some(({ file, format }) => file.member !== undefined || format !== read[0]?.format);
    const problems = settings.group || (mayDiffer && read.length > 1) ? otherShapes(shapes, known) : [];
    return read.filter((one, index) => {
      const problem = problems[index];
      if (problem)
        this.skip(
          one,
          new MillraceError('bad_file', problem).at(shownPath(one.file)),
          '; correct it, or set options.skipBadFiles',
        );
      else for (const warning of one.warnings) this.warnings.add(one.file, warning);
      if (one.names.length === 0) this.noteEmpty(one);
      return !problem;
    });
  }

  /**
   * Reports an empty file that should have a header, since it may be broken and not merely have no
   * rows.
   */
  private noteEmpty({ file, format }: ReadFile): void {
    const { group, header, skipRows } = this.settings;
    if (!['delimited', 'xlsx'].includes(format) || header === false) return;
    const problem = `is empty: it has no rows${skipRows ? ` after the ${skipRows} of "skipRows"` : ''}`;
    if (!group) throw new MillraceError('bad_file', problem).at(shownPath(file));
    this.warnings.add(file, problem);
  }

  private skip({ file, number }: Pick<ReadFile, 'file' | 'number'>, error: MillraceError, remedy = ''): void {
    const { settings, use } = this;
    if (error.code !== 'bad_file' || !settings.group) throw error;
    if (!use.skipBadFiles) throw new MillraceError(error.code, error.message + remedy);
    this.leftOut.push(number);
    this.warnings.add(file, `was skipped: ${error.message.slice(`${shownPath(file)}: `.length)}`);
  }

  private async typesOf(read: ReadFile[]): Promise<Typing & Sources> {
    const { earlier, table } = this;
    const { textColumns = [], typedColumns = [], normalizeDateTime } = this.use;
    const remembered = new Map(earlier.map((column) => [column.name.toLowerCase(), column]));
    const before = (name: string): ColumnMemory[number] | undefined => remembered.get(name.toLowerCase());
    const wasText = (name: string): boolean => before(name)?.type === 'VARCHAR';
    const hints = {
      normalizeDateTime,
      keepsText: (name: string) => textColumns.some((column) => isNamedAfter(column, name)),
      earlierFormatOf: (name: string) => before(name)?.spelling,
      wasText,
      loadedKindOf: (name: string) => {
        const kind = typedColumns.find((column) => isNamedAfter(column.name, name))?.kind;
        // A column that the files had as another kind, such as 0 and 1 for booleans, is converted by the loader.
        const type = before(name)?.type ?? '"NULL"';
        const isSame = type === '"NULL"' ? kind === 'number' : kind && TYPES_OF_KIND[kind].test(type);
        return earlier.length > 0 && isSame ? kind : undefined;
      },
    };
    const typing = await this.view.readers.typesOf(read, this.leftOut, hints, (name) => before(name)?.name);
    const found =
      typing.columns.length > 0
        ? typing.columns
        : earlier.map(({ name, spelling }) => ({ name, spelling, sql: NO_VALUES_SQL }));
    if (found.length === 0) {
      const skipped = this.warnings.list().map((warning) => `; ${warning}`);
      throw new MillraceError(
        'bad_file',
        `table "${table.name}" is empty: it has no names and no values${skipped.join('')}`,
      );
    }
    const columns = found.map((column): FileColumn => {
      const { name, sql } = column;
      const type = before(name)?.type;
      return {
        ...column,
        hasNoValues: sql === NO_VALUES_SQL,
        sql: sql === NO_VALUES_SQL && type && type !== '"NULL"' ? `CAST(NULL AS ${type})` : sql,
      };
    });
    return { ...typing, columns };
  }
}

// A type alias, since an interface would not count as JSON.
export type PlainDialect = { delimiter: string; lineEnd: string; rewrites?: number[] };

/** A file in UTF-8 whose every row a database could load as it is, or after a rewriting of its bytes. */
export interface PlainFile {
  dialect: PlainDialect;
  /** Ascending byte offsets of row boundaries, from the end of the header to the end of the last row. */
  cuts: number[];
}
