import {
  MillraceError,
  type ChunkFormat,
  type ColumnTraits,
  type SourceStructure,
  type StructureScope,
  type TableName,
  type TraitsRequest,
} from '#model';
import { rangePartitions, type Row, type SqlPartition } from '#sql';
import type { DescribedRelation } from '#kits/database/described-relation';
import type { CopyQuery, ReadingSession } from '#kits/database/session';
import { unframed } from './binary-framing.js';
import { oidOf } from './table-oid.js';
import { traitsOf } from './column-traits.js';
import { CopyOut } from './copy-out.js';
import { isInvalidText, locateInvalidText } from './invalid-text.js';
import { PostgresLateCommits, READER_NAME } from './late-commits.js';
import { PostgresSession } from './session.js';
import { PostgresSnapshots } from './snapshots.js';

export class PostgresReader extends PostgresSession implements ReadingSession {
  readonly formats: ChunkFormat[] = ['pg-binary', 'csv'];
  readonly lateCommits: PostgresLateCommits = new PostgresLateCommits(this);
  readonly snapshots: PostgresSnapshots = new PostgresSnapshots(this);

  override open(): Promise<this> {
    // The idle timeout is off, since the session that keeps the snapshot is idle for as long as
    // extraction takes.
    return super.open({
      application_name: READER_NAME,
      default_transaction_read_only: 'on',
      idle_in_transaction_session_timeout: '0',
    });
  }

  /** A domain is no type here, since its columns count as its base type. */
  async spellType(typeName: string): Promise<string | undefined> {
    const [modifier = ''] = /\(.*\)/.exec(typeName) ?? [];
    const name = this.dialect.literal(typeName.replace(modifier, modifier && ' '));
    const [[spelled] = []] = await this.query(
      `SELECT format_type(oid, NULL) FROM pg_type WHERE oid = to_regtype(${name}) AND typtype <> 'd'`,
    ).catch((error: unknown): Row[] => {
      // A name of several words that is no type, such as `int unsigned`, is a syntax error.
      if (MillraceError.from(error).code !== 'database_error') throw error;
      return [];
    });
    return spelled?.replace(/(\[\])?$/, `${modifier}$1`);
  }

  traitsOf(source: DescribedRelation, request: TraitsRequest): Promise<Map<string, ColumnTraits>> {
    return traitsOf(this, source, request);
  }

  /**
   * Locks every table behind the query ACCESS SHARE by planning it, since LOCK TABLE cannot take a
   * query.
   */
  async pin(from: string): Promise<void> {
    await this.query(`${this.inTransaction ? '' : `${this.dialect.begin()}; `}SELECT 1 ${from} LIMIT 0`);
  }

  /**
   * Makes the server fail any query that a row-level security policy would filter, even through a
   * view or a function.
   */
  async refuseHiddenRows(refuses: boolean): Promise<void> {
    await this.query(`SET ${this.bundler ? 'LOCAL ' : ''}row_security = ${refuses ? 'off' : 'on'}`);
  }

  async describeStructure(scope: StructureScope): Promise<SourceStructure> {
    const { describeStructure } = await import('./structure/describe-structure.js');
    return describeStructure(this, scope);
  }

  /** The statements `before` and `after` share the round trip. */
  async shapeOf(query: string, before = '', after = ''): Promise<string> {
    const fields = await this.fieldsOf(
      [before, `SELECT * FROM (${query}) planned LIMIT 0`, after].filter(Boolean).join('; '),
    );
    return fields.map(({ dataTypeID, dataTypeModifier }) => `${dataTypeID}:${dataTypeModifier}`).join();
  }

  guardRead(query: string, shape: string | undefined, rows: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    return this.snapshots.guard(query, shape, rows);
  }

  async storagePartitions(table: Required<TableName>, count: number): Promise<SqlPartition[] | null> {
    // For a partitioned table, each page range is read from every partition. A grant of columns
    // does not cover ctid.
    const [[pages, stored] = []] = await this.query(
      `SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int,
         bool_and(relkind IN ('r', 'm', 'p')) AND has_table_privilege(${oidOf(table)}, 'SELECT')
       FROM pg_class WHERE oid = ${oidOf(table)} OR oid IN (SELECT relid FROM pg_partition_tree(${oidOf(table)}))`,
    );
    if (stored !== 't') return null;
    const step = Math.max(1, Math.ceil(Number(pages) / count));
    const cuts = Array.from({ length: count - 1 }, (_, index) => `(${(index + 1) * step},0)`);
    // A ctid is never NULL, and without that test the first range can use a range scan like the
    // others.
    return rangePartitions(this.dialect, 'ctid', this.dialect.declaredAs('page', 'tid'), cuts).map(
      ({ label, slice }) => ({
        label: label.replace(/\((\d+),0\)/g, '$1'),
        slice: slice.replace(' OR ctid IS NULL', ''),
      }),
    );
  }

  copyOut(query: CopyQuery): AsyncIterable<Uint8Array> {
    return this.bundler?.streamInTurn(this.copy(query)) ?? this.copy(query);
  }

  private async *copy(query: CopyQuery): AsyncGenerator<Uint8Array> {
    const { columns, from, format } = query;
    const { dialect } = this;
    // The driver sends a COPY alone, so behind a pooler it has its settings only inside a transaction.
    const ownTransaction = this.isPooled && !this.inTransaction;
    if (ownTransaction) await this.execute(dialect.begin());
    const binary = format === 'pg-binary';
    const values = columns.map(({ expression, column }) => {
      if (!binary) return dialect.toText(expression, column);
      return dialect.cast(expression, dialect.storedAs(column));
    });
    const options = binary ? 'FORMAT binary' : "FORMAT csv, FORCE_QUOTE *, NULL 'NULL'";
    const ended = this.noteRunning();
    const copy = this.client.query(new CopyOut(`COPY (SELECT ${values.join(', ')} ${from}) TO STDOUT (${options})`));
    let whole = false;
    try {
      yield* binary ? unframed(copy) : (copy as AsyncIterable<Uint8Array>);
      whole = true;
      ended();
    } catch (error) {
      throw isInvalidText(error) && !this.bundler ? await locateInvalidText(this, query, error) : this.explain(error);
    } finally {
      // A COPY cannot be abandoned halfway, so the connection is closed.
      if (!whole) this.cut();
    }
    if (ownTransaction) await this.execute('COMMIT');
  }
}
