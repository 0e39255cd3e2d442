import { addedColumn, MillraceError, type Position, type ReadRequest } from '#model';
import type { DescribedRelation, SelectedColumn } from './described-relation.js';

/** A change feed that SQL can read: the keys that have changed since a position, each once, with its present row. */
export interface ChangeTable {
  /**
   * Returns the feed's current position, and fails if the source has no feed. It is called before any row is read, so
   * no change is missed.
   */
  position(source: DescribedRelation): Promise<Position>;
  /**
   * Returns the changes since the position, and fails if the source no longer keeps it. A row outside `filter` counts
   * as deleted.
   */
  since(source: DescribedRelation, position: Position, filter?: string): Promise<Changes>;
}

export interface Changes {
  /** `FROM … WHERE …`, with the table's columns. */
  from: string;
  /** The expression for each row's `change`. */
  change: string;
  /** A query that returns a row if the source has meanwhile discarded changes after the position. */
  lost: string;
}

export interface FeedPart extends Partial<Changes> {
  position: Position;
  selected: SelectedColumn[];
}

export function requireFeed(feed: ChangeTable | undefined): ChangeTable {
  if (!feed) throw new MillraceError('invalid_config', 'this source has no such change feed');
  return feed;
}

/** Prepares a read of the changes since the last run, or of all rows for a first run. */
export async function prepareFeed(
  feed: ChangeTable,
  source: DescribedRelation,
  request: ReadRequest,
  selected: SelectedColumn[],
): Promise<FeedPart> {
  const position = await feed.position(source);
  const { primaryKey } = source;
  if (request.key.length !== primaryKey.length || !primaryKey.every((name) => request.key.includes(name))) {
    throw new MillraceError(
      'invalid_config',
      `a delete names only the source's primary key, so "key" must be that: ${primaryKey.join(', ')}`,
    );
  }
  if (!request.from) return { position, selected };
  const changes = await feed.since(source, request.from, request.selection.filter);
  const column = { ...addedColumn('_millrace_change', { kind: 'text', length: 1 }), role: 'change' } as const;
  return { ...changes, position, selected: [...selected, { expression: changes.change, column }] };
}
