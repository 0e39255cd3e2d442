import { closeSync, fstatSync, openSync, realpathSync, statSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { constants, DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';
import { BinaryRows } from './binary-rows.js';
import { addFunctions } from './functions.js';
import { insertRows } from './insert-rows.js';
import {
  CHANGED_VALUE,
  CODE_PREFIX,
  type InsertedColumn,
  type OpenRequest,
  type Requests,
  type ResultColumn,
  type StoredTable,
} from './requests.js';
import { surveyPages } from './survey-pages.js';
import { TablePages } from './table-pages.js';

/** After this long a step gives up its place, and is tried again for as long as the run's patience lasts. */
const LOCK_WAIT_MS = 5000;
const PIECE_BYTES = 1024 * 1024;

type Value = string | number | bigint | Uint8Array | null;

/** One connection of the driver, whose calls all block. */
export class Database implements Requests {
  private connection?: DatabaseSyncInstance;
  /** The driver's iterator does not keep its statement from being garbage collected, and would then read freed memory. */
  private reading?: { statement?: StatementSyncInstance; pieces: Iterator<unknown> };
  private binary?: BinaryRows;
  /** It stays open as long as the connection, since closing any descriptor of a file frees the process's locks on it. */
  private file?: { descriptor: number; path: string };
  private isUtf8 = true;
  private lines: Uint8Array[] = [];
  private bytes = 0;
  private toUtf8 = (bytes: Uint8Array): Uint8Array => bytes;

  /**
   * A session that only reads still opens the file for writing where it may. Otherwise it could neither roll back what
   * a crashed writer has left, nor remove the files that it makes beside a database in WAL mode.
   */
  open({ path, writes, isConfined }: OpenRequest): void {
    // SQLite keeps the log beside the real file, and not beside a link to it.
    if (!writes && path !== ':memory:') this.file = { descriptor: openSync(path, 'r'), path: realpathSync(path) };
    const connection = (this.connection = new DatabaseSync(path, { timeout: LOCK_WAIT_MS }));
    // This fails for a file that is no database, and reading the schema settles the encoding.
    const [[pages, encoding = 'UTF-8'] = []] = this.query(
      'SELECT page_count, encoding, (SELECT count(*) FROM sqlite_schema) FROM pragma_page_count, pragma_encoding',
    );
    const decoder = new TextDecoder(String(encoding), { ignoreBOM: true, fatal: true });
    this.isUtf8 = encoding === 'UTF-8';
    this.toUtf8 = this.isUtf8 ? (bytes) => bytes : (bytes) => Buffer.from(decoder.decode(bytes));
    addFunctions(connection, this.toUtf8);
    connection.function('millrace_fills_piece', { directOnly: true }, (line: Uint8Array) => {
      this.lines.push(line);
      return Number((this.bytes += line.length) >= PIECE_BYTES);
    });
    connection.exec(writes ? 'PRAGMA synchronous = FULL; PRAGMA cache_size = -32000' : 'PRAGMA query_only = ON');
    // A new file gives back the space of its work tables, and so is no larger than its rows need.
    if (writes && pages === '0') connection.exec('PRAGMA auto_vacuum = FULL');
    if (!isConfined) return;
    // VACUUM attaches a file without a name, and VACUUM INTO one with a name.
    connection.setAuthorizer((action, file) =>
      action === constants.SQLITE_ATTACH && file !== '' ? constants.SQLITE_DENY : constants.SQLITE_OK,
    );
  }

  query(sql: string): (string | null)[][] {
    const textOf = (value: Value): string | null =>
      value instanceof Uint8Array ? `\\x${Buffer.from(value).toString('hex')}` : value === null ? null : String(value);
    return (this.prepare(sql).all() as Value[][]).map((row) => row.map(textOf));
  }

  execute(sql: string): number {
    this.opened.exec(sql);
    return Number(this.query('SELECT changes()')[0]?.[0]);
  }

  columnsOf(sql: string): ResultColumn[] {
    return this.prepare(sql)
      .columns()
      .map(({ name, type }) => ({ name, declared: type }));
  }

  async survey({ rootPage, columns }: StoredTable): Promise<boolean[]> {
    const file = this.fileOfSnapshot();
    return file === undefined || rootPage === undefined ? [] : surveyPages({ file, rootPage, columns });
  }

  /**
   * The query gives lines, in a column `line`. A function collects them, which takes half as long as returning a row for
   * each. OFFSET keeps SQLite from calling it before the query's own conditions.
   */
  beginRead(sql: string, binary?: StoredTable): void {
    this.reading?.pieces.return?.();
    [this.lines, this.bytes, this.binary] = [[], 0, binary && new BinaryRows(binary.columns)];
    const file = this.fileOfSnapshot();
    if (this.binary && binary?.rootPage !== undefined && file !== undefined) {
      this.reading = { pieces: new TablePages(file).visit(binary.rootPage, this.binary) };
      return;
    }
    const statement = this.prepare(
      `SELECT 1 FROM (SELECT line FROM (${sql}) LIMIT -1 OFFSET 0) WHERE millrace_fills_piece(line)`,
    );
    this.reading = { statement, pieces: statement.iterate() };
  }

  read(): Uint8Array | null {
    const { binary } = this;
    if (!binary) return this.nextLines();
    while (this.reading && binary.length < PIECE_BYTES) {
      const lines = this.nextLines();
      if (lines) binary.addLines(lines);
    }
    if (binary.areUsual.includes(false)) throw new Error(`${CODE_PREFIX}plan_outdated ${CHANGED_VALUE}`);
    return binary.length > 0 ? binary.take() : null;
  }

  insert(table: string, columns: InsertedColumn[], chunk: Uint8Array): number {
    return insertRows(this.opened, table, columns, chunk);
  }

  /** The driver lets go of the file, and folds a log back into it, only once its statements are garbage collected. */
  async close(): Promise<void> {
    const { connection, file } = this;
    this.reading?.pieces.return?.();
    this.connection = this.reading = this.binary = this.file = undefined;
    if (connection?.isTransaction) connection.exec('ROLLBACK');
    connection?.close();
    globalThis.gc?.();
    await setImmediate();
    if (file) closeSync(file.descriptor);
  }

  private nextLines(): Uint8Array | null {
    if (this.reading?.pieces.next().done) this.reading = undefined;
    const { lines } = this;
    [this.lines, this.bytes] = [[], 0];
    return lines.length > 0 ? this.toUtf8(Buffer.concat(lines)) : null;
  }

  /**
   * Returns the file's descriptor, if the file alone has all that the open transaction sees. It then cannot change:
   * the shared lock keeps a commit out in rollback mode, and in WAL mode no checkpoint passes a reader's snapshot.
   */
  private fileOfSnapshot(): number | undefined {
    if (!this.file || !this.isUtf8 || !this.opened.isTransaction) return undefined;
    const { descriptor, path } = this.file;
    const [file, log] = [path, `${path}-wal`].map((name) => statSync(name, { bigint: true, throwIfNoEntry: false }));
    const isReplaced = file?.ino !== fstatSync(descriptor, { bigint: true }).ino;
    return isReplaced || log?.size ? undefined : descriptor;
  }

  private prepare(sql: string): StatementSyncInstance {
    const statement = this.opened.prepare(sql);
    statement.setReadBigInts(true);
    statement.setReturnArrays(true);
    return statement;
  }

  private get opened(): DatabaseSyncInstance {
    if (!this.connection) throw new Error('the session is closed');
    return this.connection;
  }
}
