import { createHash } from 'node:crypto';
import type { FeedName, FeedUse, TableName } from '#model';
import { oidOf } from '../table-oid.js';

/** What a table's reader uses in the source. */
export interface FeedObjects {
  slot: string;
  publication: string;
  /**
   * The publication whose comment records this reader's position. It is null for the only reader of
   * a user's own publication, since that user may lack the right to create one.
   */
  bookmark: string | null;
}

/**
 * Names a feed's slot. Slot names are server-wide, so the name includes a hash of the database's.
 */
export function slotNameOf({ slot, name, suffix }: FeedName, database: string): string {
  const readable = name.toLowerCase().replace(/[^a-z\d]+/g, '_');
  return slot ?? `millrace_${readable.slice(0, 30)}_${shortHash([database, name])}${suffix ? `_${suffix}` : ''}`;
}

export function objectsOf(feed: FeedUse, database: string): FeedObjects {
  const slot = slotNameOf(feed, database);
  const own = `${slot.slice(0, 50)}_${shortHash([slot, feed.reader])}`;
  const alone = feed.publication !== undefined && feed.reader === feed.name;
  return { slot, publication: feed.publication ?? own, bookmark: alone ? null : own };
}

/** A query for the ids of the table and its partitions. */
export function treeOf(table: Required<TableName>): string {
  return `SELECT ${oidOf(table)} UNION SELECT relid::oid FROM pg_partition_tree(${oidOf(table)})`;
}

/**
 * A query for the ids of several tables and their partitions. Each row has a table's index and an
 * id.
 */
export function treesOf(tables: Required<TableName>[]): string {
  return `SELECT place - 1 AS place, id FROM unnest(ARRAY[${tables.map(oidOf).join(', ')}]::oid[]) WITH ORDINALITY AS listed (root, place),
    LATERAL (SELECT root UNION SELECT relid::oid FROM pg_partition_tree(root)) AS tree (id)`;
}

function shortHash(parts: string[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 12);
}
