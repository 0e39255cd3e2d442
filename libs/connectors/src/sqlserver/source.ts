import {
  type CheckRequest,
  MillraceError,
  type Partition,
  type PreparedRead,
  type ReadPlan,
  type ReadRequest,
} from '#model';
import { describeCursor } from '#kits/database/cursor-position';
import type { DescribedRelation } from '#kits/database/described-relation';
import { type ReadContext, SqlSource } from '#kits/database/sql-source';
import { sqlServerDialect as dialect } from './dialect.js';
import type { SqlServerReader } from './reader.js';
import { chooseScan, type Origin, originsOf } from './scan.js';

type LockingContext = ReadContext & { locks?: true };

const WRITERS_WAIT =
  'the source has no row versioning and no primary key to read along, so its writers wait while it is read; ' +
  'to avoid that, run ALTER DATABASE … SET ALLOW_SNAPSHOT_ISOLATION ON';

/** Adds what depends on the databases that a read reaches: their row versioning, and their `rowversion` counters. */
export class SqlServerSource extends SqlSource {
  constructor(private readonly reader: SqlServerReader) {
    super(reader);
  }

  override async check(request: CheckRequest): Promise<void> {
    await super.check(request);
    const source = await this.relationOf(request.selection);
    await this.refuseForeignRowVersion(source, request, await originsOf(this.reader, source));
  }

  override async prepare(request: ReadRequest): Promise<PreparedRead> {
    const source = await this.relationOf(request.selection);
    const origins = await originsOf(this.reader, source);
    await this.refuseForeignRowVersion(source, request, origins);
    const scan = await chooseScan(this.reader, source, origins);
    const read = await super.prepare(request);
    if (scan.kind === 'versioned') return read;
    // A row that moves has been updated, so its cursor value brings it into the next run. This run
    // may read it twice.
    if (request.incremental && request.from) return { ...read, consistent: false };
    const context = read.context as ReadContext;
    if (scan.kind === 'locked' || !source.table) {
      const locking: LockingContext = { ...context, locks: true };
      return { ...read, context: locking, warnings: [...read.warnings, WRITERS_WAIT] };
    }
    const table = `FROM ${[dialect.table(source.table), request.selection.alias ?? []].flat().join(' ')}`;
    const alongKey = (sql: string): string => sql.replace(table, () => `${table} WITH (INDEX(${scan.index}))`);
    return {
      ...read,
      context: { ...context, from: alongKey(context.from) },
      statements: read.statements.map(alongKey),
    };
  }

  override async *read(read: ReadPlan, partition: Partition): AsyncGenerator<Uint8Array> {
    this.reader.locksRows = (read.context as LockingContext | null)?.locks === true;
    yield* super.read(read, partition);
  }

  /**
   * Refuses a rowversion cursor from another database. Each database has its own counter, and
   * MIN_ACTIVE_ROWVERSION() covers only the current one.
   */
  private async refuseForeignRowVersion(
    source: DescribedRelation,
    { incremental }: CheckRequest,
    origins: Origin[],
  ): Promise<void> {
    if (!incremental || origins.every(({ otherDatabase }) => otherDatabase === null)) return;
    const { isRowVersion, column } = await describeCursor(this.reader, source, incremental);
    if (!isRowVersion && !source.relation.hasRowVersionPlaceholder) return;
    // An expression could read any of the tables, so all of them are checked.
    const own = isRowVersion ? origins.filter((origin) => origin.column === column.name) : [];
    const database = (own.length > 0 ? own : origins).find(({ otherDatabase }) => otherDatabase)?.otherDatabase;
    if (!database) return;
    throw new MillraceError(
      'invalid_config',
      `the row version comes from database ${database}, whose open transactions this connection cannot see, so rows ` +
        'would be missed; read it through a connection whose "database" is that one',
    );
  }
}
