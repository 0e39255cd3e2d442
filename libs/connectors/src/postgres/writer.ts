import { pipeline } from 'node:stream/promises';
import { from as copyFrom } from 'pg-copy-streams';
import {
  type ChunkFormat,
  type Column,
  type DirectRows,
  type EarlyChunk,
  type EnumChange,
  itemAt,
  MillraceError,
  type NamedType,
  type TableName,
} from '#model';
import type { ChunkDestination, TargetStructure } from '#sql';
import { type DirectLoads, queryTexts, type WritingSession } from '#kits/database/session';
import type { Dependents } from '#kits/database/target-features';
import type { StructureWriter } from '#kits/structure/structure-writer';
import { framed } from './binary-framing.js';
import { dependentsOf, viewsOn } from './dependent-views.js';
import { inShortRuns, watchdogFor, whileFillingTable } from './direct-load.js';
import { typesIn } from './enum-catalog.js';
import { changeEnum } from './enum-changes.js';
import { PostgresSession } from './session.js';
import { structureOf } from './target-structure.js';

const COPY_OPTIONS: Record<ChunkFormat, string> = {
  'pg-binary': 'FORMAT binary',
  'plain-csv': 'FORMAT csv',
  csv: "FORMAT csv, NULL 'NULL'",
};

export class PostgresWriter extends PostgresSession implements WritingSession {
  readonly directLoads: DirectLoads = {
    // A new table needs none, since its work table becomes the target. A pooler may have no second session to give.
    suits: (access) => access?.takesChunks === true && !this.isPooled,
    fill: (table, into, rows) => whileFillingTable(this, table, into, () => this.copyWatched(into, rows)),
  };

  override open(): Promise<this> {
    // A loader that freezes inside a transaction must not hold the target's lock for ever.
    return super.open({ idle_in_transaction_session_timeout: '30s', default_transaction_isolation: 'read committed' });
  }

  structureOf(table: Required<TableName>, forRejects: boolean): Promise<TargetStructure> {
    return structureOf(this, table, forRejects);
  }

  async structureWriter(): Promise<StructureWriter> {
    const { PostgresStructureWriter } = await import('./structure/structure-writer.js');
    return new PostgresStructureWriter(this);
  }

  dependentsOf(table: Required<TableName>, columns?: string[]): Promise<Dependents> {
    return dependentsOf(this, table, columns);
  }

  viewsOver(table: Required<TableName>): Promise<TableName[]> {
    return viewsOn(this, table);
  }

  typesIn(schema: string): Promise<NamedType[]> {
    return typesIn(this, schema);
  }

  changeEnum(change: EnumChange): Promise<void> {
    return changeEnum(this, change);
  }

  async publishesNewTables(schema: string): Promise<boolean> {
    const [[allTables, hasSchemas] = []] = await this.query(
      "SELECT bool_or(puballtables), count(*) > 0 AND to_regclass('pg_publication_namespace') IS NOT NULL FROM pg_publication",
    );
    if (allTables === 't' || hasSchemas !== 't') return allTables === 't';
    const named = `(SELECT oid FROM pg_namespace WHERE nspname = ${this.dialect.literal(schema)})`;
    return (await this.query(`SELECT 1 FROM pg_publication_namespace WHERE pnnspid = ${named}`)).length > 0;
  }

  /**
   * Returns the texts that the column's type refuses. Before PostgreSQL 16, only enum labels can be
   * tested without an error.
   */
  async refusedValues({ native }: Column, texts: string[]): Promise<string[]> {
    const type = this.dialect.literal(native.name);
    const [canTest] = await queryTexts(this, "SELECT to_regproc('pg_input_is_valid') IS NOT NULL");
    const isValid =
      canTest === 't'
        ? `pg_input_is_valid(value, ${type})`
        : `coalesce((SELECT bool_or(enumlabel = value) FROM pg_enum WHERE enumtypid = ${type}::regtype), TRUE)`;
    const listed = this.dialect.literal(JSON.stringify(texts));
    return queryTexts(this, `SELECT value FROM json_array_elements_text(${listed}) WHERE NOT ${isValid}`);
  }

  async tryLock(table: string): Promise<boolean> {
    try {
      await this.execute(`SAVEPOINT trying; LOCK TABLE ${table} IN ACCESS EXCLUSIVE MODE NOWAIT; RELEASE trying`);
      return true;
    } catch (error) {
      if (MillraceError.from(error).code !== 'conflict') throw error;
      await this.execute('ROLLBACK TO trying; RELEASE trying');
      return false;
    }
  }

  copyIn(table: ChunkDestination, chunk: EarlyChunk): Promise<number> {
    return this.copyAll(table, [chunk]);
  }

  copyAll(table: ChunkDestination, chunks: EarlyChunk[]): Promise<number> {
    return this.copyStream(table, itemAt(chunks, 0).format, chunks);
  }

  /** Sends all chunks in one COPY, since each COPY takes two round trips in which no row moves. */
  async copyStream(
    table: ChunkDestination,
    format: ChunkFormat,
    chunks: Iterable<EarlyChunk> | AsyncIterable<EarlyChunk>,
    freezes = false,
  ): Promise<number> {
    async function* rows(): AsyncGenerator<Uint8Array> {
      for await (const chunk of chunks) yield* chunk.open();
    }
    const columns = this.dialect.identifiers(table.chunkColumns.map(({ name }) => name));
    const options = `${COPY_OPTIONS[format]}${freezes ? ', FREEZE' : ''}`;
    const copy = copyFrom(`COPY ${table.name} (${columns}) FROM STDIN (${options})`);
    const send = (): Promise<void> =>
      this.explained(() => pipeline(format === 'pg-binary' ? framed(rows()) : rows(), this.client.query(copy)));
    await (this.bundler?.inTurn(send) ?? send());
    return copy.rowCount;
  }

  private async copyWatched(into: ChunkDestination, direct: DirectRows): Promise<number> {
    const watchdog = await new PostgresSession(this.config, this.signal).open();
    try {
      const failed = new AbortController();
      watchdog.execute(await watchdogFor(this)).catch((error: unknown) => failed.abort(error));
      let rows = 0;
      for await (const chunks of inShortRuns(direct.chunks())) {
        failed.signal.throwIfAborted();
        rows += await this.copyStream(into, direct.format, chunks, true);
      }
      return rows;
    } finally {
      await watchdog.close();
    }
  }
}
