import { appendFile, open } from 'node:fs/promises';
import { join } from 'node:path';
import { type FileSettings, MillraceError, type SourceUse, type Unreadable } from '#model';
import { makeScratchFolder, type ScratchFolder } from '#staging';
import { SqlSource } from '#kits/database/sql-source';
import { leaseMemory } from '../../duckdb/instances.js';
import { DuckDbSession } from '../../duckdb/session.js';
import type { TableFile } from '../tables/file-tables.js';
import { FILE_COLUMN } from '../tables/loaded-files.js';
import type { FileBytes } from './file-bytes.js';
import type { BadLine, Field, FileColumn, FileOutline, FormatReader, Workspace } from './format-reader.js';

// A type alias, since an interface would not count as JSON.
/**
 * What planning found out about a table. Another process uses it to read the same columns from any
 * of the files.
 */
export type TableShape = {
  table: string;
  fields: Field[];
  columns: FileColumn[];
  captured: string[];
  audit?: SourceUse['audit'];
  withFileColumn: boolean;
};

/** How many characters of an unreadable line are kept in its rejected row. */
const SHOWN_LENGTH = 10_000;

/**
 * Exposes files as a view in a private DuckDB database, so that they can be read like any SQL
 * source.
 */
export class FileView {
  readonly source: SqlSource;
  /** The number of unreadable lines in each file. */
  readonly badLines = new Map<TableFile, number>();
  reader!: FormatReader;
  private readonly files: TableFile[] = [];

  private constructor(
    readonly session: DuckDbSession,
    private readonly scratch: ScratchFolder,
    private readonly setsAside: boolean,
  ) {
    this.source = new SqlSource(session);
  }

  static async open(settings: FileSettings, setsAside: boolean, signal?: AbortSignal): Promise<FileView> {
    const makeReader = await readerOf(settings);
    const session = await DuckDbSession.open(leaseMemory(), signal);
    const view = new FileView(session, await makeScratchFolder(), setsAside);
    const onBadLine: Workspace['onBadLine'] = (bytes, bad) => view.setAside(bytes.file, bad);
    view.reader = makeReader({ session, folder: view.scratch.path, settings, onBadLine });
    // Each thread has its own buffers. With one thread, memory use is the same on any machine and
    // rows stay in order.
    await session.execute('SET threads = 1');
    return view;
  }

  /** Files are numbered from 1, in the order in which they are added. */
  async add(bytes: FileBytes): Promise<FileOutline> {
    try {
      return await this.reader.add(bytes, this.files.push(bytes.file));
    } catch (error) {
      throw MillraceError.from(error).at(bytes.file.path);
    }
  }

  /** Creates the view over all added files, except those whose numbers are in `leftOut`. */
  async create(shape: TableShape, leftOut: number[] = []): Promise<void> {
    const { session, files } = this;
    const { dialect } = session;
    const columns = [...shape.columns];
    // The values are kept in a list, not a table, since for a join DuckDB might load all of the
    // files' rows into memory.
    const addForEachFile = async (name: string, valueOf: (file: TableFile) => string | null): Promise<void> => {
      const variable = `column${columns.length}`;
      const values = files.map((file) => dialect.literal(valueOf(file)));
      await session.execute(`SET VARIABLE ${variable} = CAST([${values.join(', ')}] AS VARCHAR[])`);
      columns.push({ name, sql: `getvariable('${variable}')[_file]` });
    };
    for (const [index, name] of shape.captured.entries())
      await addForEachFile(name, (file) => file.captures[index] ?? null);
    if (shape.audit) {
      await addForEachFile(shape.audit.name, ({ path }) => path);
      columns.push({ name: shape.audit.record, sql: '_record' });
    }
    if (shape.withFileColumn) await addForEachFile(FILE_COLUMN, ({ name }) => name);
    const folded = columns.map(({ name }) => name.toLowerCase());
    const twice = columns.find(({ name }, index) => folded.indexOf(name.toLowerCase()) < index);
    if (twice) {
      const remedy = 'give another name in group.columns or options.auditPrefix';
      throw new MillraceError('invalid_config', `the files have a column "${twice.name}" of their own; ${remedy}`);
    }
    const view = `${dialect.identifier(shape.table)} (${dialect.identifiers(columns.map(({ name }) => name))})`;
    const values = columns.map(({ sql }) => sql).join(', ');
    await session.execute(
      `CREATE VIEW ${view} AS SELECT ${values} FROM ${this.reader.relation(shape.fields, leftOut)}`,
    );
  }

  async *unreadable(): AsyncGenerator<Unreadable> {
    if (this.badLines.size === 0) return;
    for await (const json of (await open(this.badLinesPath)).readLines()) yield JSON.parse(json) as Unreadable;
  }

  /** Replaces the path of a scratch file in DuckDB's error with the path of the user's file. */
  explain(error: unknown): MillraceError {
    const failure = MillraceError.from(error);
    const [before = '', after] = failure.message.split(join(this.scratch.path, '/'));
    if (after === undefined) return failure;
    return new MillraceError(
      failure.code,
      before + after.replace(/^\d+/, (number) => this.files[Number(number) - 1]?.path ?? ''),
    );
  }

  async close(): Promise<void> {
    await this.session.close();
    await this.scratch.remove();
  }

  private get badLinesPath(): string {
    return join(this.scratch.path, 'bad-lines');
  }

  private async setAside(file: TableFile, { line, problem, text }: BadLine): Promise<void> {
    if (!this.setsAside) throw new MillraceError('bad_file', `line ${line} ${problem}`);
    this.badLines.set(file, (this.badLines.get(file) ?? 0) + 1);
    const values = { file: file.path, line: String(line), text: text.slice(0, SHOWN_LENGTH) };
    const unreadable: Unreadable = { reason: `${file.path}: line ${line} ${problem}`, values };
    await appendFile(this.badLinesPath, `${JSON.stringify(unreadable)}\n`);
  }
}

async function readerOf({ format = 'delimited' }: FileSettings): Promise<(workspace: Workspace) => FormatReader> {
  if (format === 'delimited') {
    const { DelimitedReader } = await import('../delimited/delimited-reader.js');
    return (workspace) => new DelimitedReader(workspace);
  }
  if (format === 'parquet') {
    const { ParquetReader } = await import('../parquet/parquet-reader.js');
    return (workspace) => new ParquetReader(workspace);
  }
  if (format !== 'jsonl' && format !== 'xml') {
    throw new MillraceError(
      'invalid_config',
      `${format} files can only be written; delimited, parquet, jsonl and xml are read`,
    );
  }
  const { RecordReader } = await import('../records/record-reader.js');
  const records =
    format === 'xml'
      ? (await import('../records/xml-records.js')).XML
      : (await import('../records/json-lines.js')).JSON_LINES;
  return (workspace) => new RecordReader(workspace, records);
}
