import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import type { QueryOptions } from 'mysql2';
import { type EarlyChunk, isTemporal, itemAt, MillraceError, showTableName, type TableName } from '#model';
import type { ChunkDestination, ForeignKey, TargetStructure } from '#sql';
import { bytesOf } from '#staging';
import { type DirectLoads, queryTexts, type WritingSession } from '#kits/database/session';
import type { StructureWriter } from '#kits/structure/structure-writer';
import { isOf } from './catalog.js';
import { insertStatements, loadDataStatement, explainBadValue } from './chunk-statements.js';
import { MysqlDialect } from './dialect.js';
import { oldMysqlDialect } from './old-dialect.js';
import { A_WEEK_IN_SECONDS, MysqlSession } from './session.js';
import { foreignKeysAround, structureOf } from './target-structure.js';

const FROZEN_AFTER_SECONDS = 30;
const PACKET_BYTES = 64 * 1024;
const INSERT_CHARACTERS = 256 * 1024;

export class MysqlWriter extends MysqlSession implements WritingSession {
  readonly directLoads: DirectLoads = {
    // A table that exists may have triggers and foreign keys, and TRUNCATE would commit.
    suits: (_access, isNew) => isNew,
    fill: async (_table, into, rows) => this.copyAhead(await this.withLiteralTimes(into), rows.chunks()),
  };
  private localInfile?: boolean;

  override async open(): Promise<this> {
    await super.open({
      default_storage_engine: 'InnoDB',
      explicit_defaults_for_timestamp: 1,
      innodb_lock_wait_timeout: A_WEEK_IN_SECONDS,
      // The timeout is short, since all readers of a table wait while DDL waits for it.
      lock_wait_timeout: 3,
      sql_notes: 1,
    });
    // MySQL and MariaDB each skip the versioned comment that is meant for the other.
    const [[lowerCase, ...required] = []] = await this.query(
      'SELECT @@lower_case_table_names /*!80023 , @@sql_require_primary_key */ /*M!100303 , @@innodb_force_primary_key */',
    ).catch(async (error: unknown) => {
      await this.close();
      throw error;
    });
    const rules = { foldsTableNames: lowerCase === '1', requiresPrimaryKey: required.includes('1') };
    this.dialect = new MysqlDialect(this.dialect.isMariadb, { ...rules, lacksMd5: this.dialect.lacksMd5 });
    return this;
  }

  protected override check(): void {
    if (this.dialect === oldMysqlDialect)
      throw new MillraceError('invalid_config', 'a target needs MySQL 8.0.17 or later');
  }

  get variant(): string {
    return this.dialect.isMariadb ? 'mariadb' : 'mysql';
  }

  structureOf(table: Required<TableName>, forRejects: boolean, keys?: ForeignKey[]): Promise<TargetStructure> {
    return structureOf(this, table, forRejects, keys);
  }

  async structureWriter(): Promise<StructureWriter> {
    const { MysqlStructureWriter } = await import('./structure/structure-writer.js');
    return new MysqlStructureWriter(this);
  }

  foreignKeysAround(tables: Required<TableName>[]): Promise<ForeignKey[]> {
    return foreignKeysAround(this, tables);
  }

  async copyIn(table: ChunkDestination, chunk: EarlyChunk): Promise<number> {
    return this.copyBytes(table, await bytesOf(chunk.open()));
  }

  /** LOAD DATA would compute a constant's expression anew for each row. */
  private async withLiteralTimes(table: ChunkDestination): Promise<ChunkDestination> {
    const constants: NonNullable<ChunkDestination['constants']> = [];
    for (const constant of table.constants ?? []) {
      const { target, value } = constant;
      const isTime = isTemporal(target.type) && target.type.kind !== 'date';
      const [time] = isTime ? await queryTexts(this, `SELECT CAST(${value} AS CHAR)`) : [];
      constants.push(time ? { ...constant, value: `TIMESTAMP ${this.dialect.literal(time)}` } : constant);
    }
    return { ...table, constants };
  }

  /** Reads each chunk while the one before is loaded, so that the server never waits for it. */
  private async copyAhead(table: ChunkDestination, chunks: AsyncIterable<EarlyChunk>): Promise<number> {
    let loading = Promise.resolve(0);
    try {
      for await (const chunk of chunks) {
        const bytes = await bytesOf(chunk.open());
        const rows = await loading;
        loading = this.copyBytes(table, bytes).then((more) => rows + more);
        // Its failure is thrown where it is awaited.
        loading.catch(() => undefined);
      }
    } finally {
      await loading;
    }
    return loading;
  }

  private async copyBytes(table: ChunkDestination, bytes: Buffer): Promise<number> {
    this.localInfile ??= (await queryTexts(this, 'SELECT @@local_infile + 0'))[0] === '1';
    if (this.localInfile) {
      // Whatever file the server asks for, it gets this chunk.
      const infileStreamFactory = (): Readable => Readable.from(packetsOf(bytes));
      try {
        return await this.load({ sql: loadDataStatement(this.dialect, table), infileStreamFactory }, table, bytes, 0);
      } catch (error) {
        // `local_infile` has been switched off meanwhile, or a proxy forbids it.
        if (MillraceError.from(error).code !== 'permission_denied') throw error;
        this.localInfile = false;
      }
    }
    let rows = 0;
    for (const sql of insertStatements(
      this.dialect,
      table,
      bytes,
      Math.min(INSERT_CHARACTERS, this.maxPacketBytes / 4),
    )) {
      // The server would close the connection, which would look like an error worth retrying.
      if (Buffer.byteLength(sql) + 16 > this.maxPacketBytes) throw this.tooLong('a row, as text,');
      rows += await this.load({ sql }, table, bytes, rows);
    }
    return rows;
  }

  async limitIdleTime(limited: boolean): Promise<void> {
    const seconds = limited ? FROZEN_AFTER_SECONDS : A_WEEK_IN_SECONDS;
    await this.execute(`SET wait_timeout = ${seconds}, net_read_timeout = ${seconds}`);
  }

  async exclusively<T>(table: Required<TableName>, action: () => Promise<T>): Promise<T> {
    await this.refuseWithoutTransactions(table);
    const lock = `'millrace ${createHash('sha1').update(showTableName(table).toLowerCase()).digest('hex')}'`;
    // A loader that freezes must not hold the lock for ever.
    await this.limitIdleTime(true);
    const [granted] = await queryTexts(this, `SELECT GET_LOCK(${lock}, ${A_WEEK_IN_SECONDS})`);
    if (granted !== '1') throw new MillraceError('conflict', `the wait for ${showTableName(table)} was interrupted`);
    try {
      return await action();
    } finally {
      // If this fails the session is gone, and its lock with it.
      await this.execute(`DO RELEASE_LOCK(${lock})`).catch(() => undefined);
    }
  }

  /**
   * Runs a load and fails at any warning: LOAD DATA LOCAL only warns when it changes a value, and
   * even a strict INSERT only notes that it rounds.
   */
  private async load(
    statement: QueryOptions,
    table: ChunkDestination,
    chunk: Buffer,
    rowsBefore: number,
  ): Promise<number> {
    try {
      const { changed, warnings } = await this.run(statement);
      if (warnings === 0) return changed;
      const [, , message] = itemAt(await this.query('SHOW WARNINGS LIMIT 1'), 0);
      throw new MillraceError('bad_value', String(message));
    } catch (error) {
      const failure = MillraceError.from(error);
      throw failure.code === 'bad_value' ? explainBadValue(failure, table, chunk, rowsBefore) : failure;
    }
  }

  private async refuseWithoutTransactions(table: Required<TableName>): Promise<void> {
    const [engine] = await queryTexts(
      this,
      `SELECT engine FROM information_schema.engines WHERE transactions <> 'YES'
       AND engine = (SELECT engine FROM information_schema.tables WHERE ${isOf(this.dialect, table)})`,
    );
    if (engine === undefined) return;
    throw new MillraceError(
      'invalid_config',
      `${showTableName(table)} uses ${engine}, which cannot roll back a failed load; convert it to InnoDB`,
    );
  }
}

function* packetsOf(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at < bytes.length; at += PACKET_BYTES) yield bytes.subarray(at, at + PACKET_BYTES);
}
