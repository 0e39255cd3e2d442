import { MillraceError } from '#model';
import type { Database } from './database.js';
import type { SecretBox } from './secret-box.js';

export interface Reencryption {
  reencrypted: number;
  /** Records that none of the keys opens. They stay as they are. */
  unreadable: number;
}

interface SealedColumn {
  table: string;
  column: string;
  /** The kind of record, such as `connection` for `_millrace_service_connections`. */
  kind: string;
  key: string;
}

const BATCH_ROWS = 200;

/** Finds the encrypted columns by their names, so that a table that is added later is covered too. */
const SEALED_COLUMNS = `
  SELECT attrelid::regclass::text AS table, quote_ident(attname) AS column,
    substring(relname FROM '^_millrace_service_(.*)s$') AS kind,
    (SELECT k.attname FROM pg_attribute k WHERE k.attrelid = indrelid AND k.attnum = indkey[0]) AS key
  FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid JOIN pg_index ON indrelid = attrelid AND indisprimary
  WHERE relname ~ '^_millrace_service_' AND pg_table_is_visible(attrelid) AND attname ~ '^sealed'`;

/**
 * Re-encrypts with the current key what earlier keys encrypted. It can run beside other work, and in several processes.
 */
export class KeyRotation {
  constructor(
    private readonly database: Database,
    private readonly box: SecretBox,
  ) {}

  async reencrypt(): Promise<Reencryption> {
    const counts = { reencrypted: 0, unreadable: 0 };
    for (const sealed of await this.database.query<SealedColumn>(SEALED_COLUMNS)) {
      const { table, column, kind, key } = sealed;
      for await (const { id, envelope } of this.outdated(sealed)) {
        const renewed = this.renew(key === 'name' ? `${kind} "${id}"` : `${kind} ${id}`, envelope);
        if (renewed === null) {
          counts.unreadable++;
          continue;
        }
        // The value is replaced only if it is unchanged, so that a concurrent edit is not undone.
        const changed = await this.database.query(
          `UPDATE ${table} SET ${column} = $1 WHERE ${key} = $2 AND ${column} = $3 RETURNING 1`,
          [renewed, id, envelope],
        );
        counts.reencrypted += changed.length;
      }
    }
    return counts;
  }

  private async *outdated({ table, column, key }: SealedColumn): AsyncGenerator<{ id: string; envelope: string }> {
    let after: string[] = [];
    do {
      const batch = await this.database.query<{ id: string; envelope: string }>(
        `SELECT ${key} AS id, ${column} AS envelope FROM ${table}
         WHERE NOT starts_with(${column}, $1) ${after.length > 0 ? `AND ${key} > $2` : ''}
         ORDER BY ${key} LIMIT ${BATCH_ROWS}`,
        [this.box.prefix, ...after],
      );
      yield* batch;
      after = batch.slice(BATCH_ROWS - 1).map(({ id }) => id);
    } while (after.length > 0);
  }

  private renew(subject: string, envelope: string): string | null {
    try {
      return this.box.seal(subject, this.box.open(subject, envelope));
    } catch (error) {
      if (error instanceof MillraceError) return null;
      throw error;
    }
  }
}
