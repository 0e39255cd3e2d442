import type { TableName } from '#model';
import { SMALL_TABLE_BYTES, type TableActivity } from '#kits/database/table-activity';
import type { TableQueries } from './table-oid.js';

const REMOVALS = "pg_stat_get_tuples_updated(oid) || '/' || pg_stat_get_tuples_deleted(oid)";

/**
 * Detects changes from the statistics counters, and from the table's file node, which changes when
 * it is truncated or recreated.
 */
export class PostgresActivity implements TableActivity {
  constructor(private readonly session: TableQueries) {}

  version(table: Required<TableName>): Promise<string | null> {
    return this.counters(table, `pg_stat_get_tuples_inserted(oid) || '/' || ${REMOVALS}`, 0);
  }

  checkpoint(table: Required<TableName>): Promise<string | null> {
    return this.counters(table, REMOVALS, SMALL_TABLE_BYTES);
  }

  async onlyGrewSince(table: Required<TableName>, checkpoint: string): Promise<boolean> {
    return (await this.checkpoint(table)) === checkpoint;
  }

  /**
   * Hashes the counters. Returns null on a replica, which does not count the changes that it
   * replays, and for views and foreign tables, which have no counters.
   */
  private async counters(table: Required<TableName>, counted: string, leastBytes: number): Promise<string | null> {
    const [[counters = null] = []] = await this.session.queryAbout(
      table,
      (oid) =>
        `WITH RECURSIVE tree (id) AS (SELECT ${oid} UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = id)
       SELECT md5(string_agg(relfilenode || '/' || ${counted}, ' ' ORDER BY oid)) FROM tree JOIN pg_class ON oid = id
       HAVING bool_and(relkind IN ('r', 'p')) AND sum(pg_relation_size(oid)) >= ${leastBytes}
         AND NOT pg_is_in_recovery() AND current_setting('track_counts')::boolean`,
    );
    return counters;
  }
}
