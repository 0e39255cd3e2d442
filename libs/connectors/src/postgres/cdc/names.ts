import { createHash } from 'node:crypto';
import type { FeedName, FeedUse, TableName } from '#model';
import { oidOf } from '../catalog.js';

/** What a table's reader uses in the source. */
export interface FeedObjects {
  slot: string;
  publication: string;
  /** The publication whose comment says how far this reader is. One that needs none may lack the right to make it. */
  bookmark: string | null;
}

/** Slots belong to the whole server, so the name tells databases apart. */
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

/** The same for several tables. Each row has the index of a table, and an id. */
export function treesOf(tables: Required<TableName>[]): string {
  return `SELECT place - 1 AS place, id FROM unnest(ARRAY[${tables.map(oidOf).join(', ')}]::oid[]) WITH ORDINALITY AS listed (root, place),
    LATERAL (SELECT root UNION SELECT relid::oid FROM pg_partition_tree(root)) AS tree (id)`;
}

function shortHash(parts: string[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 12);
}
