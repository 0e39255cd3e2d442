import type { DescribedRelation } from '#kits/database/described-relation';
import { queryTexts, type Session } from '#kits/database/session';
import { objectId } from './catalog.js';
import { sqlServerDialect as dialect } from './dialect.js';

/**
 * Without row versioning, a scan misses a row that an update moves behind it, and meets twice one that moves ahead.
 * - `versioned`: the database has row versioning, so nothing moves.
 * - `byKey`: the scan follows the primary key's index, in which a row moves only when it gets another key.
 * - `locked`: the scan keeps what it has read locked until it ends.
 */
export type Scan = { kind: 'versioned' } | { kind: 'byKey'; index: string } | { kind: 'locked' };

export interface Origin {
  column: string;
  /** Null if the column is from the connection's own database, or is computed. */
  otherDatabase: string | null;
}

const MEMORY_OPTIMIZED = 'memory';

/** Where the columns of a view or a query come from. The server adds the key of each table that takes part. */
export async function originsOf(session: Session, { relation }: DescribedRelation): Promise<Origin[]> {
  const rows = await session.query(
    `SELECT name, CASE WHEN source_server IS NOT NULL THEN CONCAT(source_server, '.', source_database)
       WHEN DB_ID(source_database) <> DB_ID() THEN source_database END
     FROM sys.dm_exec_describe_first_result_set(${dialect.literal(`SELECT * ${relation.from()}`)}, NULL, 1)`,
  );
  return rows.map(([column, otherDatabase = null]) => ({ column: String(column), otherDatabase }));
}

export async function chooseScan(session: Session, source: DescribedRelation, origins: Origin[]): Promise<Scan> {
  const others = new Set(origins.flatMap(({ otherDatabase }) => otherDatabase ?? []));
  const names = ['DB_NAME()', ...[...others].map((name) => dialect.literal(name))];
  const unversioned = await session.query(
    `SELECT name FROM sys.databases WHERE name IN (${names.join(', ')})
     AND snapshot_isolation_state <> 1 AND is_read_committed_snapshot_on = 0 AND is_read_only = 0`,
  );
  if (unversioned.length === 0) return { kind: 'versioned' };
  if (!source.table) return { kind: 'locked' };
  const id = objectId(source.table);
  const [index] = await queryTexts(
    session,
    `SELECT CASE WHEN OBJECTPROPERTY(${id}, 'TableIsMemoryOptimized') = 1 THEN '${MEMORY_OPTIMIZED}'
       ELSE (SELECT CAST(index_id AS varchar(10)) FROM sys.indexes
             WHERE object_id = ${id} AND is_primary_key = 1 AND is_disabled = 0) END`,
  );
  // A memory-optimized table always has row versions.
  if (index === MEMORY_OPTIMIZED) return { kind: 'versioned' };
  return index === undefined ? { kind: 'locked' } : { kind: 'byKey', index };
}
